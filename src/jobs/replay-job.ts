import type { ResolvedAgent } from "../agents/resolve.ts";
import { TreadleError } from "../core/errors.ts";
import { fingerprint, randomId } from "../core/ids.ts";
import { is, type Rules } from "../core/options.ts";
import { eachRun, type RunRow } from "../core/store.ts";
import { Semaphore } from "../platform/semaphore.ts";
import type { Host } from "../runtime/host.ts";
import { currentJob } from "../runtime/job-names.ts";
import { hasRuns } from "../runtime/job-values.ts";
import {
  idOfReplay,
  type ReplayOptions,
  type ReplayReport,
  replayRules,
  replayRun,
} from "../runtime/recorded/replay.ts";
import { idOfTry, tryOf } from "./identity.ts";

/** The options of `replayJob`. */
export interface ReplayJobOptions extends Omit<ReplayOptions, "id"> {
  /** Runs at once. The default is 4. */
  concurrency?: number;
  /** Takes only the first runs. */
  limit?: number;
  /** Is told of a run that has not ended or was cancelled, and so cannot be replayed. */
  onSkip?(runId: string): void;
}

const { id: _, ...ofEachRun } = replayRules;
export const replayJobRules: Rules<ReplayJobOptions> = {
  ...ofEachRun,
  concurrency: is.positiveCount,
  limit: is.positiveCount,
  onSkip: is.function,
};

/** How many reports may wait for a slow one ahead of them, for each run at once. */
const AHEAD = 8;

/** A pass that was cut short goes on under the same agent. One that finished is never reused, since not every change shows in a fingerprint. */
export async function* replayJob(
  host: Host,
  resolved: ResolvedAgent,
  name: string,
  options: ReplayJobOptions,
): AsyncGenerator<ReplayReport> {
  const { storage } = host;
  const { scope = "", concurrency = 4, limit = Infinity, liveReads, onSkip } = options;
  const original = await currentJob(host, scope, name);
  if (!(await hasRuns(storage, scope, original)))
    throw new TreadleError("run_not_found", `There is no job "${name}"${scope && ` in the scope "${scope}"`}.`);
  const unfinished = `replay:${fingerprint([scope, original, resolved.definition.name, resolved.version, liveReads])}`;
  const job = ((await storage.value(unfinished)) as string | undefined) ?? `replay-${randomId(8)}`;
  await storage.commit({ set: [[unfinished, job]] });

  const slots = new Semaphore(concurrency);
  const underway: Promise<ReplayReport | undefined>[] = [];
  let stopped = false;
  const replay = (row: RunRow): Promise<ReplayReport | undefined> =>
    slots.use(async () =>
      stopped
        ? undefined
        : host.use(() => replayRun(host, resolved, row.id, { scope, liveReads, job, id: idOfReplay(job, row) })),
    );
  let taken = 0;
  try {
    for await (const row of eachRun(storage, { scope, job: original, parent: null })) {
      // A record that was tried again or redone is its latest run.
      if (await host.find(idOfTry(row.id, tryOf(row.id) + 1), scope)) continue;
      if (taken++ >= limit) break;
      if (!row.ended || row.status === "cancelled") onSkip?.(row.id);
      else underway.push(replay(row));
      underway.at(-1)?.catch(() => {});
      if (underway.length >= concurrency * AHEAD) yield (await underway.shift()) as ReplayReport;
    }
    while (underway.length > 0) yield (await underway.shift()) as ReplayReport;
    await storage.commit({ set: [[unfinished, undefined]] });
  } finally {
    stopped = true;
    await Promise.allSettled(underway);
  }
}
