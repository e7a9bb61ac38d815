import { setTimeout as sleep } from "node:timers/promises";
import { codeOf, isTreadleError, messageOf, TreadleError } from "../../core/errors.ts";
import { type Database, isBusy, openDatabase } from "./driver.ts";
import { openStoreFile, rollBack } from "./format.ts";
import { Owners } from "./owners.ts";

const WRITES_PER_CHECKPOINT = 400;

export interface OpenFile {
  db: Database;
  owners: Owners;
  realPath: string;
}

interface Write {
  apply(file: OpenFile): unknown;
  resolve(value: never): void;
  reject(error: unknown): void;
}

/** A store file that opens on first use, waits out other writers, and puts concurrent writes in one transaction. */
export class StoreFile {
  readonly #path: string;
  readonly #owner: string;
  readonly #lockTimeoutMs: number;
  #open: OpenFile | undefined;
  #checkpointer: Database | undefined;
  #queue: Write[] = [];
  #flushing: Promise<void> | undefined;
  #sinceCheckpoint = 0;

  constructor(path: string, owner: string, lockTimeoutMs: number) {
    this.#path = path;
    this.#owner = owner;
    this.#lockTimeoutMs = lockTimeoutMs;
  }

  async read<T>(use: (file: OpenFile) => T): Promise<T> {
    for (const since = Date.now(); ; await sleep(5 + Math.random() * 20)) {
      try {
        return use(this.#file());
      } catch (error) {
        if (!isBusy(error) || Date.now() - since >= this.#lockTimeoutMs) throw this.#explain(error);
      }
    }
  }

  /** `apply` may be run again after a rollback. It shares its transaction, so it must not throw to refuse. */
  write<T>(apply: (file: OpenFile) => T): Promise<T> {
    return new Promise((resolve, reject) => {
      this.#queue.push({ apply, resolve, reject });
      this.#flushing ??= this.#flush();
    });
  }

  async close(): Promise<void> {
    await this.#flushing;
    const file = this.#open;
    if (!file) return;
    this.#open = undefined;
    try {
      // libsql closes for real only when its statements are collected, so the log is folded in here. TRUNCATE alone would
      // do that without the lock if another process had it.
      if (this.#sinceCheckpoint > 0) this.#checkpoint(file);
      if (this.#sinceCheckpoint > 0) file.db.exec("PRAGMA wal_checkpoint(TRUNCATE)");
    } catch {
      // The log stays beside the file, and the next process to open it reads it.
    } finally {
      this.#checkpointer?.close();
      this.#checkpointer = undefined;
      file.db.close();
      file.owners.leave();
    }
  }

  #file(): OpenFile {
    if (!this.#open) {
      const { db, realPath } = openStoreFile(this.#path);
      this.#open = { db, realPath, owners: new Owners(realPath, this.#owner) };
    }
    return this.#open;
  }

  async #flush(): Promise<void> {
    while (this.#queue.length > 0) {
      await new Promise(setImmediate);
      const writes = this.#queue;
      this.#queue = [];
      try {
        const results = await this.read((file) => this.#transact(file, writes));
        for (const [index, write] of writes.entries()) write.resolve(results[index] as never);
      } catch (error) {
        for (const write of writes) write.reject(error);
      }
    }
    this.#flushing = undefined;
  }

  #transact(file: OpenFile, writes: Write[]): unknown[] {
    if (this.#sinceCheckpoint >= WRITES_PER_CHECKPOINT) this.#checkpoint(file);
    file.db.exec("BEGIN IMMEDIATE");
    try {
      const results = writes.map((write) => write.apply(file));
      file.db.exec("COMMIT");
      this.#sinceCheckpoint += Math.ceil(writes.length / 4);
      return results;
    } catch (error) {
      rollBack(file.db);
      throw error;
    }
  }

  /**
   * SQLite before 3.51.3 can corrupt a file when one connection resets the write-ahead log while another checkpoints it.
   * So checkpoints are ours to make, from a second connection, while the first keeps all writers out.
   */
  #checkpoint({ db, realPath }: OpenFile): void {
    db.exec("BEGIN IMMEDIATE");
    try {
      this.#checkpointer ??= openDatabase(realPath);
      this.#checkpointer.exec("PRAGMA synchronous = FULL; PRAGMA wal_checkpoint(PASSIVE)");
      this.#sinceCheckpoint = 1;
    } finally {
      rollBack(db);
    }
  }

  #explain(cause: unknown): TreadleError {
    if (isTreadleError(cause)) return cause;
    const said = messageOf(cause);
    const kept = "Everything acknowledged so far is kept";
    if (isBusy(cause)) {
      const message = `${this.#path} has been locked by another program for ${this.#lockTimeoutMs / 1000} s. ${kept}: close that program and run again.`;
      return new TreadleError("store_locked", message, { cause });
    }
    if (/disk is full|no space/i.test(said) || codeOf(cause) === "EDQUOT") {
      const message = `The disk that holds ${this.#path} is full. ${kept}: free some space and run again.`;
      return new TreadleError("store_full", message, { cause });
    }
    const advice = /malformed/.test(said)
      ? "Restore it from a backup"
      : "Check the disk's space and the file's permissions";
    return new TreadleError("store_failed", `The store ${this.#path} cannot be used (${said}). ${advice}.`, { cause });
  }
}
