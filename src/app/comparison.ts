// Compares an evaluation with an earlier one, row by row.
import { differenceOf } from "../batch/scores.ts";
import { TreadleError } from "../core/errors.ts";
import { fingerprint } from "../core/ids.ts";
import type { Result } from "../core/result.ts";
import { eachRun } from "../core/store.ts";
import { isScored } from "../engine/scored-jobs.ts";
import { resultOf } from "./bind.ts";
import type { Definition } from "./definition.ts";
import type { Evaluation, ScoredRow, Scorer } from "./evaluate.ts";
import type { Host } from "./host.ts";
import { currentJob } from "./job-names.ts";
import type { Labeller } from "./labels.ts";

/** By the fingerprint of their input. */
export async function earlierResults<Item, Output>(
  host: Host,
  definition: Definition,
  { withoutLabel }: Labeller<Item>,
  against: Evaluation<Item, Output> | string,
  scope = "",
): Promise<Map<string, Result>> {
  if (typeof against !== "string")
    return new Map(against.rows.map(({ input, result }) => [fingerprint(input), result]));
  const { engine, storage } = host;
  // An evaluation tells its job's whole name. Any other name stands for its latest fresh start.
  const job = (await isScored(storage, { scope, job: against })) ? against : await currentJob(host, scope, against);
  const results = new Map<string, Result>();
  for await (const row of eachRun(storage, { scope, job, parent: null })) {
    const log = await engine.read(row);
    if (row.ended || row.status === "waiting_for_review")
      results.set(fingerprint(withoutLabel(log.started.input)), await resultOf(log, definition));
  }
  if (results.size === 0) throw new TreadleError("bad_input", `The job "${against}" has no runs in this store.`);
  return results;
}

/** The earlier results are scored anew, so that a changed metric or label does not pass for a change in the agent. */
export async function gainOver<Item, Output>(
  earlier: Map<string, Result<Output>>,
  rows: readonly ScoredRow<Item, Output>[],
  scoreOf: Scorer<Item, Output>,
): Promise<Evaluation["gain"]> {
  const differences: number[] = [];
  for (const row of rows) {
    const result = earlier.get(fingerprint(row.input));
    if (result) differences.push(row.score - (await scoreOf(row, result)));
  }
  if (differences.length === 0)
    throw new TreadleError("bad_input", "The job to compare with has none of these records.");
  const count = (sign: number): number => differences.filter((difference) => Math.sign(difference) === sign).length;
  return { ...differenceOf(differences), rows: differences.length, better: count(1), worse: count(-1) };
}
