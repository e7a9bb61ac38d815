import type { RunRow } from "../core/store.ts";
import type { Engine } from "./engine.ts";
import type { Log } from "./log.ts";

/** The logs of runs that are between two slices, so that the next slice reads only what is new. */
export class Folds {
  readonly #logs = new Map<number, Log>();
  readonly #limit: number;

  constructor(limit: number) {
    this.#limit = limit;
  }

  /** The run's log, up to date. It is the caller's alone until it is kept again. */
  async take(engine: Engine, row: RunRow): Promise<Log> {
    const log = this.#logs.get(row.no);
    if (!log) return engine.read(row);
    this.#logs.delete(row.no);
    log.row = row;
    if (log.length < row.length) for (const fact of await engine.storage.read(row.no, log.length)) log.fold(fact);
    return log;
  }

  /** All of the log must be in the store. */
  keep(log: Log): void {
    this.#logs.set(log.row.no, log);
    if (this.#logs.size > this.#limit) this.#logs.delete(this.#logs.keys().next().value as number);
  }
}
