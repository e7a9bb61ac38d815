import { existsSync, mkdirSync, readdirSync, rmdirSync, rmSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { codeOf } from "../../core/errors.ts";
import { type Database, isBusy, openDatabase } from "./driver.ts";

/** A lock file this young may belong to a process that has yet to lock it. */
const SWEEP_AGE_MS = 60_000;

/**
 * Who is alive. An owner holds an exclusive lock on an empty database of its own, beside the store. The system drops
 * that lock when the process dies, however it dies, so there is no lease to wait out and no process id to mistake.
 */
export class Owners {
  readonly #folder: string;
  readonly #self: string;
  readonly #probes = new Map<string, Database>();
  #lock: Database | undefined;

  constructor(storePath: string, self: string) {
    this.#folder = `${storePath}-owners`;
    this.#self = self;
  }

  /** Called before every claim. */
  enter(): void {
    if (this.#lock) return;
    const path = join(this.#folder, this.#self);
    // The last owner to leave removes the folder, perhaps between these two calls.
    while (!existsSync(path)) {
      try {
        mkdirSync(this.#folder, { recursive: true, mode: 0o700 });
        writeFileSync(path, "", { mode: 0o600 });
      } catch (error) {
        if (codeOf(error) !== "ENOENT") throw error;
      }
    }
    const lock = openDatabase(path);
    lock.exec("PRAGMA busy_timeout = 1000; PRAGMA journal_mode = MEMORY; BEGIN EXCLUSIVE");
    this.#lock = lock;
    for (const owner of readdirSync(this.#folder)) {
      const stats = statSync(join(this.#folder, owner), { throwIfNoEntry: false });
      if (stats && Date.now() - stats.mtimeMs > SWEEP_AGE_MS) this.isAlive(owner);
    }
  }

  isAlive(owner: string): boolean {
    if (owner === this.#self) return this.#lock !== undefined;
    const path = join(this.#folder, owner);
    if (!/^\w+$/.test(owner)) return false;
    if (existsSync(path)) {
      const probe = this.#probes.get(owner) ?? openDatabase(path);
      this.#probes.set(owner, probe);
      try {
        probe.exec("PRAGMA busy_timeout = 0; SELECT count(*) FROM sqlite_master");
      } catch (error) {
        if (isBusy(error)) return true;
        if (existsSync(path)) throw error;
      }
    }
    this.#probes.get(owner)?.close();
    this.#probes.delete(owner);
    rmSync(path, { force: true });
    return false;
  }

  leave(): void {
    for (const probe of this.#probes.values()) probe.close();
    this.#probes.clear();
    if (!this.#lock) return;
    this.#lock.close();
    this.#lock = undefined;
    rmSync(join(this.#folder, this.#self), { force: true });
    try {
      rmdirSync(this.#folder);
    } catch {
      // Other owners are still in it.
    }
  }
}
