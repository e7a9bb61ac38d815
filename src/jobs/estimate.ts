// What a whole job will use, from the runs of a sample of its records.
import { fingerprint } from "../core/ids.ts";
import type { Log } from "../engine/log.ts";
import type { Host } from "../runtime/host.ts";
import { idOfTry, tryOf } from "./identity.ts";
import { type Range, type Sample, sampleOf, totalOf } from "./sampling.ts";

export interface JobEstimate {
  inputTokens: Range;
  outputTokens: Range;
  tokens: Range;
  /** Absent if a run used a model without a price. */
  cost: Range | undefined;
  ms: Range;
}

/** Tokens vary only with the records. Time also varies with the load on a server, and the first runs start cold. */
const DRIFT = 1.25;

/** The same job and records give the same sample, so asking again costs nothing. */
export function sampleFor(job: string, sizes: readonly number[], count: number): Sample {
  return sampleOf(sizes, count, Number.parseInt(fingerprint(job).slice(0, 8), 16) / 2 ** 32);
}

/** `ids` are those of the sample's rows, in its order. */
export async function estimateFrom(
  host: Host,
  sample: Sample,
  ids: readonly string[],
  { scope, concurrency }: { scope: string; concurrency: number },
): Promise<JobEstimate> {
  const records: Use[][] = [];
  for (const id of ids) records.push(await triesOf(host, scope, id));
  const measured = (of: (use: Use) => number): number[] =>
    records.map((tries) => tries.reduce((total, use) => total + of(use), 0));
  const total = (of: (use: Use) => number): Range => totalOf(sample, measured(of));
  const paid = records.flat().filter(({ usage }) => usage.totalTokens > 0);
  const isPriced = paid.length > 0 && paid.every(({ usage }) => usage.cost !== undefined);
  const active = total(({ activeMs }) => activeMs);
  const longest = measured(({ activeMs }) => activeMs).reduce((most, ms) => Math.max(most, ms), 0);
  const wall = (ms: number): number => Math.max(longest, ms / concurrency);
  return {
    inputTokens: total(({ usage }) => usage.inputTokens),
    outputTokens: total(({ usage }) => usage.outputTokens),
    tokens: total(({ usage }) => usage.totalTokens),
    cost: isPriced ? total(({ usage }) => usage.cost ?? 0) : undefined,
    // The last run may start when all the others are nearly through.
    ms: { value: wall(active.value), low: wall(active.low) / DRIFT, high: wall(active.high) * DRIFT + longest },
  };
}

type Use = Pick<Log, "usage"> & { activeMs: number };

/** A run, and the failed tries that led up to it. A record that was refused has none. */
async function triesOf(host: Host, scope: string, id: string): Promise<Use[]> {
  const uses: Use[] = [];
  for (let attempt = tryOf(id); attempt > 0; attempt--) {
    const row = await host.find(idOfTry(id, attempt), scope);
    if (!row || (uses.length > 0 && row.status !== "failed")) break;
    const log = await host.engine.read(row);
    uses.push({ usage: log.usage, activeMs: log.spend().activeMs });
  }
  return uses;
}
