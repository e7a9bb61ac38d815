// Runs that an earlier pass left unfinished on a key, for records that have since been edited, moved or removed.
import { eachRun, type RunRow } from "../core/store.ts";
import type { Engine } from "../engine/engine.ts";
import { requestCancel } from "../engine/inbox.ts";
import type { Log } from "../engine/log.ts";
import { settle } from "../engine/settle.ts";
import type { RunSet } from "./identity.ts";

const RECORD_MOVED = "record_moved";
/** Version 0.1.0 stored this sentence and no cause. */
const OLD_WORDING = "Its record is no longer at this place in the job.";
const EFFECTS = ["tool_started", "stepped", "acted", "child_advanced"];

/** Such a run did nothing, so its record gets a new one if it turns up after all. */
export function wasCancelledAsOrphan(log: Log | undefined): boolean {
  if (log?.ended?.status !== "cancelled") return false;
  return log.cancellation?.cause === RECORD_MOVED || log.cancellation?.reason === OLD_WORDING;
}

/** Finds the orphans during one pass. It is told of each key's runs in order, as they are admitted. */
export class OrphanedRuns {
  readonly #engine: Engine;
  readonly #seen: RunSet;
  readonly #blockers = new Map<string, RunRow>();

  constructor(engine: Engine, seen: RunSet) {
    this.#engine = engine;
    this.#seen = seen;
  }

  /**
   * Cancels those ahead of a run, which would otherwise be run for nobody. Resolves to one that has already had effects,
   * since only a person can say whether that should be finished.
   */
  async clearAhead({ scope, key, job, no }: RunRow): Promise<RunRow | undefined> {
    if (key === null) return undefined;
    const { storage } = this.#engine;
    for await (const ahead of eachRun(storage, { scope, key, ended: false, before: no, newestFirst: true }, 1)) {
      // All that is ahead of a run that this pass has seen was dealt with then.
      if (this.#seen.has(ahead.no)) break;
      if (ahead.job !== job || (await storage.isOwned(ahead.no))) continue;
      if ((await storage.read(ahead.no)).some(({ type }) => EFFECTS.includes(type))) this.#blockers.set(key, ahead);
      else if (
        await requestCancel(this.#engine, ahead, {
          reason: "Its record was edited, moved or removed.",
          cause: RECORD_MOVED,
        })
      )
        await settle(this.#engine, ahead, {});
    }
    // One that has turned up meanwhile was only moved.
    const blocker = this.#blockers.get(key);
    return blocker && !this.#seen.has(blocker.no) ? blocker : undefined;
  }
}
