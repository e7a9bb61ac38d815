// Compares an evaluation with an earlier one, row by row.

import type { Definition } from "../agents/definition.ts";
import { type Fields, partRead } from "../agents/fields-read.ts";
import { resultOf } from "../agents/result.ts";
import { TreadleError } from "../core/errors.ts";
import { canonical, type Json } from "../core/json.ts";
import type { Result } from "../core/result.ts";
import { eachRun } from "../core/store.ts";
import { idOfFirstTry } from "../jobs/identity.ts";
import { isScored } from "../runtime/evaluation-jobs.ts";
import type { Host } from "../runtime/host.ts";
import { currentJob, latestEvaluationName } from "../runtime/job-names.ts";
import { hasRuns } from "../runtime/job-values.ts";
import type { Labeller } from "./labels.ts";
import type { Evaluation, ScoredRow } from "./options.ts";
import type { Scorer } from "./scorer.ts";
import { differenceOf } from "./scores.ts";
import { grouped } from "./seeded.ts";

type Earlier<Output = unknown> = { input: Json; result: Result<Output> };

/** The earlier results, in the order of their records. */
export async function earlierResults<Item, Output>(
  host: Host,
  definition: Definition,
  { withoutLabel }: Labeller<Item>,
  against: Evaluation<Item, Output> | string,
  scope = "",
): Promise<Earlier<Output>[]> {
  if (typeof against !== "string") return against.rows;
  const lastTries = new Map<string, Earlier>();
  for await (const row of eachRun(host.storage, { scope, job: await jobMeantBy(host, scope, against), parent: null })) {
    const log = await host.engine.read(row);
    if (row.ended || row.status === "waiting_for_review")
      lastTries.set(idOfFirstTry(row.id), {
        input: withoutLabel(log.started.input),
        result: await resultOf(log, definition),
      });
  }
  if (lastTries.size === 0) throw new TreadleError("bad_input", `The job "${against}" has no runs in this store.`);
  return [...lastTries.values()] as Earlier<Output>[];
}

/**
 * The stored job that a name refers to. The full name from an evaluation is used as it is. Any other name means that
 * job's latest fresh start or, if that has no runs, its latest evaluation.
 */
async function jobMeantBy(host: Host, scope: string, name: string): Promise<string> {
  const { storage } = host;
  if (await isScored(storage, { scope, job: name })) return name;
  const job = await currentJob(host, scope, name);
  if (await hasRuns(storage, scope, job)) return job;
  return String((await storage.value(latestEvaluationName(scope, name))) ?? job);
}

/** The earlier results are scored anew, so that a changed metric or label does not pass for a change in the agent. */
export async function gainOver<Item, Output>(
  earlier: readonly Earlier<Output>[],
  rows: readonly ScoredRow<Item, Output>[],
  scoreOf: Scorer<Item, Output>,
  fields: Fields,
): Promise<Evaluation["gain"]> {
  const partners = partnersOf(rows, earlier, fields);
  const differences: number[] = [];
  for (const row of rows) {
    const result = partners.get(row);
    if (result) differences.push(row.score - (await scoreOf(row, result)));
  }
  if (differences.length === 0)
    throw new TreadleError("bad_input", "The job to compare with has none of these records.");
  const count = (sign: number): number => differences.filter((difference) => Math.sign(difference) === sign).length;
  return { ...differenceOf(differences), compared: differences.length, better: count(1), worse: count(-1) };
}

/** Pairs equal inputs first, and then those that are equal in the `fields` that the agent is given. */
function partnersOf<Output>(
  rows: readonly { input: Json }[],
  earlier: readonly Earlier<Output>[],
  fields: Fields,
): Map<object, Result<Output>> {
  const partners = new Map<object, Result<Output>>();
  const free = new Set(earlier);
  for (const compared of fields ? [undefined, fields] : [undefined]) {
    const byInput = grouped([...free], ({ input }) => partRead(input, compared));
    for (const row of rows) {
      const partner = partners.has(row) ? undefined : byInput.get(canonical(partRead(row.input, compared)))?.shift();
      if (!partner) continue;
      partners.set(row, partner.result);
      free.delete(partner);
    }
  }
  return partners;
}
