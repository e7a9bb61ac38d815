// `run --estimate`: runs a sample of a file's records as part of their job, and says what the whole will use.
import { fieldsGiven, partRead } from "../../agents/fields-read.ts";
import { TreadleError } from "../../core/errors.ts";
import { asText, toJson } from "../../core/json.ts";
import { invalidOption } from "../../core/options.ts";
import { hasEnded } from "../../core/result.ts";
import { counted } from "../../core/text.ts";
import { estimateFrom, type JobEstimate, sampleFor } from "../../jobs/estimate.ts";
import { concurrencyOf } from "../../jobs/options.ts";
import { runAll, Unreadable } from "../../jobs/run-all.ts";
import type { Range, Sample } from "../../jobs/sampling.ts";
import { estimateText } from "../../models/tokens.ts";
import type { Host } from "../../runtime/host.ts";
import { resolveAgent } from "../../runtime/runs.ts";
import { EXIT, exitCodeOf } from "../exit.ts";
import { callOf } from "../flags.ts";
import type { InputRecord, Inputs } from "../input/records.ts";
import { duration, print, screen, table } from "../output/screen.ts";
import { showSteps } from "../output/steps.ts";
import { REDRAW_MS, Tally } from "../output/tally.ts";
import { isInMemory } from "../store.ts";
import { type Job, jobOptionsOf, jobRecords, openJobInputs } from "./job.ts";

export const DEFAULT_SAMPLE = 50;
export const MIN_SAMPLE = 5;

export async function estimate(host: Host, job: Job, count: number, interrupted: AbortSignal): Promise<number> {
  const { flags } = job;
  if (flags.key !== undefined)
    throw invalidOption("A sample would run a key's records out of their order. With --key, try --limit instead.");
  const measured = job.source === "-" ? undefined : await openJobInputs(job);
  if (!measured?.file.scan) throw invalidOption("--estimate reads the records twice, so it needs a file.");
  const sample = sampleFor(job.name, await sizesOf(host, job, measured, interrupted), count);
  if (interrupted.aborted) return EXIT.interrupted;
  if (sample.records === 0) throw new TreadleError("bad_input", "There is no readable record to take a sample of.");
  const described = `${sample.picks.length.toLocaleString("en-US")} of ${counted(sample.records, "record")}`;
  screen.line(`Running a sample: ${described}, of all sizes. These are real runs, and their tools run.`);

  const inputs = await openJobInputs(job);
  await measured.file.checkUnchanged();
  const tally = new Tally();
  tally.total = sample.picks.length;
  const { records, formerInputOf } = jobRecords(host, job, { ...inputs, records: picked(inputs, sample) });
  const options = { ...jobOptionsOf(job, inputs.file, tally), order: "input" as const, limit: undefined };
  const rows = runAll(host, job.loaded.agent, records, options, { formerInputOf, ownRedo: { redo: undefined } });
  const redraw = screen.isTerminal ? setInterval(() => tally.draw(), REDRAW_MS) : undefined;
  const ids: string[] = [];
  let unfinished = 0;
  try {
    for await (const row of rows) {
      if (flags.steps) showSteps(row);
      ids.push(row.id);
      if (!hasEnded(row)) unfinished++;
    }
  } finally {
    clearInterval(redraw);
  }
  tally.summarise(job.name);
  if (interrupted.aborted || tally.stoppedBy) {
    screen.line("The sample is not complete, so there is no estimate.");
    return interrupted.aborted ? EXIT.interrupted : EXIT.incomplete;
  }

  const concurrency = concurrencyOf(host, flags);
  const whole = await estimateFrom(host, sample, ids, { scope: flags.scope ?? "", concurrency });
  print(`Estimate for the whole job, from ${described}:\n${tableOf(whole, concurrency)}`);
  if (sample.picks.length < sample.records)
    print("A few costly records that the sample did not meet could take the job past these ranges.");
  const incomplete = ids.length - (tally.statuses.get("completed") ?? 0);
  if (incomplete > 0) {
    const open = unfinished > 0 ? `, and ${unfinished} of those will use more` : "";
    print(`The figures may be too low: ${counted(incomplete, "run")} of the sample did not complete${open}.`);
  }
  if (isInMemory(flags)) screen.line("A store in memory does not keep the sample's results.", "yellow");
  else
    screen.line(`The results are kept. For the rest, run this without --estimate${flags.fresh ? " or --fresh" : ""}.`);
  return exitCodeOf(tally.statuses.keys());
}

/** In tokens, of what the agent is given. A record that cannot be read costs nothing, and is left out. */
async function sizesOf(host: Host, { loaded, flags }: Job, inputs: Inputs, stop: AbortSignal): Promise<number[]> {
  const fields = fieldsGiven(await resolveAgent(host, loaded.agent, callOf(flags)));
  const sizes: number[] = [];
  let seen = 0;
  for await (const { input } of inputs.records) {
    if (seen++ === flags.limit || stop.aborted) break;
    if (!(input instanceof Unreadable)) sizes.push(estimateText(asText(partRead(toJson(input), fields))));
  }
  const unreadable = Math.min(seen, flags.limit ?? seen) - sizes.length;
  if (unreadable > 0 && !stop.aborted)
    screen.line(`Left out, as they will fail: ${counted(unreadable, "unreadable record")}.`, "yellow");
  return sizes;
}

async function* picked({ records }: Inputs, { picks }: Sample): AsyncGenerator<InputRecord> {
  const wanted = new Set(picks.map(({ index }) => index));
  let index = 0;
  for await (const record of records) {
    if (!(record.input instanceof Unreadable) && wanted.delete(index++)) yield record;
    if (wanted.size === 0) return;
  }
}

function tableOf({ tokens, inputTokens, outputTokens, cost, ms }: JobEstimate, concurrency: number): string {
  const line = (name: string, { value, low, high }: Range, text: (value: number) => string): string[] => [
    `  ${name}`,
    text(value),
    `(${text(low)} to ${text(high)})`,
  ];
  const whole = (value: number): string => Math.round(value).toLocaleString("en-US");
  const money = (value: number): string => value.toLocaleString("en-US", { maximumSignificantDigits: 4 });
  return table([
    line("Tokens", tokens, whole),
    line("  input", inputTokens, whole),
    line("  output", outputTokens, whole),
    cost ? line("Cost", cost, money) : ["  Cost", "unknown", "(the model has no price)"],
    line(`Time, ${concurrency} at once`, ms, duration),
  ]);
}
