// A job's runs belong to whoever is working through it, with options that are not stored.
import { eachRun, type RunRow, type Storage } from "../../core/store.ts";
import { isJobSpent } from "../../engine/budget.ts";

const LOOK_EVERY_MS = 250;
/** A job that is being worked through always has a run under a live owner, but for moments. */
const ABANDONED_AFTER_MS = 5000;

interface Sighting {
  at: number;
  quietSince: number | undefined;
}

export class Jobs {
  readonly #storage: Storage;
  readonly #isOurs: (row: RunRow) => boolean;
  readonly #sightings = new Map<string, Sighting>();

  constructor(storage: Storage, isOurs: (row: RunRow) => boolean) {
    this.#storage = storage;
    this.#isOurs = isOurs;
  }

  /** Whether the run has no job, or one with room in its budget that nobody has been seen working on for so long. */
  async isLeft(row: RunRow, forMs = ABANDONED_AFTER_MS): Promise<boolean> {
    if (row.job === null) return true;
    const job = jobOf(row);
    let last = this.#sightings.get(job);
    if (!last || Date.now() - last.at >= LOOK_EVERY_MS) {
      const isLeft = !(await isJobSpent(this.#storage, row.scope, row.job)) && !(await this.#isWorkedOn(row));
      const quietSince = isLeft ? (last?.quietSince ?? Date.now()) : undefined;
      last = { at: Date.now(), quietSince };
      this.#sightings.set(job, last);
    }
    return last.quietSince !== undefined && last.at - last.quietSince >= forMs;
  }

  async #isWorkedOn(row: RunRow): Promise<boolean> {
    // Not narrowed by job, whose index would take in all its ended runs.
    for await (const other of eachRun(this.#storage, { agent: row.agent, status: "running", ended: false })) {
      if (jobOf(other) === jobOf(row) && !this.#isOurs(other) && (await this.#storage.isOwned(other.no))) return true;
    }
    return false;
  }
}

function jobOf({ scope, job }: RunRow): string {
  return `${scope}\0${job}`;
}
