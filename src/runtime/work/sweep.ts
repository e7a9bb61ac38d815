// Finds the runs that nobody is advancing and somebody should. Each look costs a few indexed pages, whatever is stored.

import { messageOf } from "../../core/errors.ts";
import type { RunQuery, RunRow } from "../../core/store.ts";
import { isParked } from "../../core/store.ts";
import { blockerOf } from "../../engine/order.ts";
import { Wakeup } from "../../platform/wakeup.ts";
import { isScored } from "../evaluation-jobs.ts";
import type { Host } from "../host.ts";
import type { Worker } from "./worker.ts";

const LOOK_EVERY_MS = 500;
const PAGE = 100;
/** A process that has just stored a run is about to claim it. */
const CLAIM_GRACE_MS = 2000;
/** Leaves most places to other runs during an outage. */
const RETRIES_AT_ONCE = 4;

/** One kind of run of one agent, and how far through them the sweep has come. */
interface Scan {
  query: Omit<RunQuery, "limit">;
  wants(row: RunRow): boolean | Promise<boolean>;
  after?: number;
  /** Until then it reads page after page. Afterwards it reads one at each look, unless it finds work. */
  hasReachedEnd?: true;
}

/** Sweeps until the worker stops or the runtime closes. A store that fails is reported, and tried again. */
export async function sweepUntilStopped(host: Host, worker: Worker, { keepsAlive = false } = {}): Promise<void> {
  const sweep = new Sweep(host, worker);
  const pace = paceOf(host, worker, keepsAlive);
  for (let told = ""; worker.isWorking; ) {
    const hasMore = await host.engine.track(sweep.look()).catch((error) => {
      const text = `Unfinished runs could not be looked for: ${messageOf(error)}`;
      if (text !== told) host.notify({ text });
      told = text;
    });
    await (hasMore ? new Promise(setImmediate) : pace.wait());
  }
  pace.end();
}

/** Sweeps until a look through all runs finds nothing to do. Resolves to false if the worker is stopped before that. */
export async function sweepUntilIdle(host: Host, worker: Worker): Promise<boolean> {
  const sweep = new Sweep(host, worker);
  const pace = paceOf(host, worker, true);
  try {
    while (worker.isWorking) {
      const wasIdle = worker.isIdle;
      if (wasIdle) sweep.restart();
      while (await sweep.look()) await new Promise(setImmediate);
      if (wasIdle && !sweep.hasFound) return worker.isWorking;
      await pace.wait();
    }
    return false;
  } finally {
    pace.end();
  }
}

/** Waits for the next look: half a second, or until the worker has room or has stopped. */
function paceOf(host: Host, worker: Worker, keepsAlive: boolean): { wait(): unknown; end(): void } {
  const wakeup = new Wakeup();
  const timer = setInterval(wakeup.wake, LOOK_EVERY_MS);
  if (!keepsAlive) timer.unref();
  const unlisten = host.engine.whenClosing(wakeup.wake);
  worker.onRoom = wakeup.wake;
  return {
    wait: () => wakeup.wait(),
    end() {
      clearInterval(timer);
      unlisten();
    },
  };
}

class Sweep {
  /** Whether it has taken up a run since its start, or seen one that it will take unless another process soon does. */
  hasFound = false;
  readonly #host: Host;
  readonly #worker: Worker;
  readonly #scans: Scan[];
  #retries = 0;

  constructor(host: Host, worker: Worker) {
    this.#host = host;
    this.#worker = worker;
    this.#scans = [...worker.agents.keys()].flatMap((agent): Scan[] => {
      const unended = { agent, parent: null, ended: false };
      const unlessClustered: Scan[] = [
        { query: { ...unended, status: "running" }, wants: (row) => this.#isOrphan(row) },
        { query: { agent, parent: null, unread: true }, wants: isPaused },
        { query: { agent, parent: null, waking: true }, wants: ({ wakeAt }) => (wakeAt as number) <= Date.now() },
      ];
      return [
        // A cluster's workers look for these themselves.
        ...(host.cluster ? [] : unlessClustered),
        { query: { ...unended, status: "failed" }, wants: (row) => this.#isWorthRetrying(row) },
        { query: { agent, parent: null, unclaimed: true }, wants: (row) => this.#isNext(row) },
      ];
    });
  }

  restart(): void {
    this.hasFound = false;
    for (const scan of this.#scans) Object.assign(scan, { after: undefined, hasReachedEnd: undefined });
  }

  /** Reads one page of each scan. Resolves to whether to go on at once. */
  async look(): Promise<boolean> {
    let hasMore = false;
    for (const scan of [...this.#scans]) {
      if (!this.#worker.hasRoom) return false;
      hasMore = (await this.#page(scan)) || hasMore;
      // The scan that filled the room goes to the back, so that a long one cannot keep the others out.
      this.#scans.push(this.#scans.shift() as Scan);
    }
    return hasMore;
  }

  async #page(scan: Scan): Promise<boolean> {
    const rows = await this.#host.storage.list({ ...scan.query, after: scan.after, limit: PAGE });
    let took = false;
    for (const row of rows) {
      if (!this.#worker.hasRoom) return false;
      // Deadlines come earliest first, so their one page is always the right one.
      if (!scan.query.waking) scan.after = row.no;
      // On a cluster, no claim shows whether the process that feeds a job is alive.
      if (row.job !== null && this.#host.cluster) continue;
      if (this.#worker.passesOver(row) || !(await scan.wants(row))) continue;
      if (await isScored(this.#host.storage, row)) continue;
      this.#take(row);
      took = true;
      this.hasFound = true;
    }
    if (rows.length === PAGE && !scan.query.waking) return took || !scan.hasReachedEnd;
    scan.after = undefined;
    scan.hasReachedEnd = true;
    return false;
  }

  async #take(row: RunRow): Promise<void> {
    const retry = Number(isRetry(row));
    this.#retries += retry;
    await this.#worker.takeUp(row);
    this.#retries -= retry;
  }

  async #isOrphan({ no, owner }: RunRow): Promise<boolean> {
    const { storage } = this.#host;
    return owner === storage.owner || !(await storage.isOwned(no));
  }

  async #isWorthRetrying(row: RunRow): Promise<boolean> {
    if (this.#worker.retryAt(row) > Date.now() || (isRetry(row) && this.#retries >= RETRIES_AT_ONCE)) return false;
    return this.#isAbandoned(row);
  }

  async #isNext(row: RunRow): Promise<boolean> {
    if (!(await this.#worker.jobs.isLeft(row, 0)) || (await blockerOf(this.#host.storage, row))) return false;
    return this.#isAbandoned(row, row.createdAt + CLAIM_GRACE_MS);
  }

  /** Whether the process that stored the run, or that works on its job, has had its time to go on with it. */
  async #isAbandoned(row: RunRow, from = 0): Promise<boolean> {
    const { jobs } = this.#worker;
    if (!(await jobs.isLeft(row, 0))) return false;
    const isAbandoned = Date.now() >= from && (await jobs.isLeft(row));
    this.hasFound ||= !isAbandoned;
    return isAbandoned;
  }
}

function isPaused(row: RunRow): boolean {
  return isParked(row) || row.status === "failed";
}

function isRetry({ status, summary }: RunRow): boolean {
  return status === "failed" && summary?.reason?.code !== "interrupted";
}
