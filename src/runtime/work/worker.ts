// Advances stored runs, so many at once, and remembers which of them to leave alone for a while.
import { AsyncResource } from "node:async_hooks";
import type { CallOptions } from "../../agents/call-options.ts";
import { invalidOption } from "../../core/options.ts";
import { hasEnded, type Result } from "../../core/result.ts";
import type { RunRow } from "../../core/store.ts";
import type { AdvanceOptions } from "../../engine/engine.ts";
import type { Host } from "../host.ts";
import { finish, type Launched, relaunch } from "../runs.ts";
import { Jobs } from "./jobs.ts";
import { Pool } from "./pool.ts";

const FIRST_BACK_OFF_MS = 2000;
const LONGEST_BACK_OFF_MS = 900_000;

export const DEFAULT_CONCURRENCY = 32;

/** The agent that a run goes on with, and the options of the call. */
export interface Origin {
  agent: { name: string };
  call: CallOptions;
}

export interface WorkerOptions extends Pick<AdvanceOptions, "yieldSignal" | "stopSignal"> {
  agents: readonly Origin["agent"][];
  call: CallOptions;
  concurrency: number;
  /** With `false`, it advances only the runs that it is handed. */
  takesUp?: boolean;
  /** With `false`, a run that has failed here is not tried again. */
  retries?: boolean;
  /** With `false`, no sweep goes with it, so the runtime is left to wake the runs that park here. */
  isSwept?: boolean;
  /** Is told what came of each attempt. One that threw has no result. */
  onAttempt?(row: RunRow, result: Result | undefined): void;
}

export class Worker<Agent extends Origin["agent"] = Origin["agent"]> {
  readonly agents = new Map<string, Agent>();
  readonly jobs: Jobs;
  /** Told when half the room is free again, so that the store is not searched for each single place, and when all is. */
  onRoom: (() => void) | undefined;
  readonly #host: Host;
  readonly #options: WorkerOptions;
  readonly #pool: Pool;
  /** How many tasks each run has in the pool. */
  readonly #held = new Map<number, number>();
  readonly #setbacks = new Map<number, { count: number; until: number }>();
  /** Keeps a run that is taken up out of the trace of whatever happened to come before it. */
  readonly #background = new AsyncResource("TreadleWorker");
  readonly #takenUp = new Set<Promise<boolean>>();

  constructor(host: Host, options: WorkerOptions & { agents: readonly Agent[] }) {
    for (const agent of options.agents as readonly Agent[]) {
      if (this.agents.has(agent.name))
        throw invalidOption(`Two agents are named "${agent.name}". Give each its own name.`);
      this.agents.set(agent.name, agent);
    }
    this.#host = host;
    this.#options = options;
    this.jobs = new Jobs(host.storage, ({ no }) => this.#held.has(no));
    this.#pool = new Pool(options.concurrency);
  }

  get load(): { running: number; backlog: number } {
    return { running: this.#pool.running, backlog: this.#pool.waiting };
  }

  /** Whether it takes up stored runs at all, or still. */
  get isWorking(): boolean {
    const { takesUp = true, yieldSignal } = this.#options;
    return takesUp && !yieldSignal?.aborted && !this.#host.engine.closing;
  }

  /** Whether another stored run may be taken up. They get in line with the requests, so neither starves the other. */
  get hasRoom(): boolean {
    return this.isWorking && this.#takenUp.size < this.#options.concurrency;
  }

  get isIdle(): boolean {
    return this.#takenUp.size === 0;
  }

  async untilIdle(): Promise<void> {
    while (!this.isIdle) await Promise.all(this.#takenUp);
  }

  /** Whether the run is in hand, or is being left alone after a failure. */
  passesOver({ no }: RunRow): boolean {
    if (this.#held.has(no) || this.#host.engine.shared.advancing.has(no)) return true;
    return (this.#setbacks.get(no)?.until ?? 0) > Date.now();
  }

  /** The earliest time at which a halted run is tried again. A failure in another process has left no setback here. */
  retryAt({ no, updatedAt, summary }: RunRow): number {
    const reason = summary?.reason;
    // A job's budget can be raised without a word to its runs.
    if (reason?.code === "budget_exceeded" && reason.detail?.of !== "job") return Infinity;
    const first = reason?.code === "interrupted" ? 0 : updatedAt + FIRST_BACK_OFF_MS;
    const askedMs = Number(reason?.detail?.retryAfterMs) || 0;
    return Math.max(askedMs && updatedAt + askedMs, this.#setbacks.get(no)?.until ?? first);
  }

  /** Takes a launched run as far as it goes, when its turn comes. */
  advance(launched: Launched): Promise<Result> {
    return launched.log?.ended ? finish(this.#host, launched) : this.#enqueue(launched.row, async () => launched);
  }

  /**
   * Goes on with a stored run in the background, and resolves to whether that went without an error. `origin` is for a
   * run that goes on with another agent or call than this worker's.
   */
  async takeUp(row: RunRow, origin?: Origin): Promise<boolean> {
    const { agent, call } = origin ?? { agent: this.agents.get(row.agent), call: this.#options.call };
    if (agent?.name !== row.agent || !this.isWorking) return false;
    const open = (): Promise<Launched> => relaunch(this.#host, agent, row, call);
    const work = this.#background.runInAsyncScope(() => this.#enqueue(row, open, origin));
    this.#host.inBackground(`Run "${row.id}" could not go on`, work);
    const outcome: Promise<boolean> = work.then(Boolean, () => false).finally(() => this.#leave(outcome));
    this.#takenUp.add(outcome);
    return outcome;
  }

  /** Goes on with the first run of a key, if it was only waiting for its turn. */
  async takeUpNext({ scope, key }: RunRow, origin?: Origin): Promise<void> {
    if (key === null || !this.isWorking) return;
    const [next] = await this.#host.storage.list({ scope, key, ended: false, limit: 1 });
    if (next?.epoch === 0 && (await this.jobs.isLeft(next, 0)) && !this.passesOver(next)) this.takeUp(next, origin);
  }

  #leave(outcome: Promise<boolean>): void {
    this.#takenUp.delete(outcome);
    if (this.isIdle || this.#takenUp.size === Math.floor(this.#options.concurrency / 2)) this.onRoom?.();
  }

  #enqueue(row: RunRow, open: () => Promise<Launched>, origin?: Origin): Promise<Result> {
    const { no, scope, key } = row;
    this.#held.set(no, (this.#held.get(no) ?? 0) + 1);
    const lane = key === null ? String(no) : `${scope}\0${key}`;
    const work = this.#pool.run(lane, () => this.#attempt(row, open, origin));
    return this.#host.engine.track(
      work.finally(() => {
        const others = (this.#held.get(no) ?? 1) - 1;
        if (others > 0) this.#held.set(no, others);
        else this.#held.delete(no);
      }),
    );
  }

  async #attempt(row: RunRow, open: () => Promise<Launched>, origin: Origin | undefined): Promise<Result> {
    const { yieldSignal, stopSignal, isSwept = true, onAttempt } = this.#options;
    let result: Result | undefined;
    try {
      const launched = await open();
      const { advanceOptions } = launched;
      Object.assign(advanceOptions, { watched: true, yieldSignal, stopSignal });
      if (isSwept && advanceOptions.binding) this.#host.waker?.ignore(advanceOptions.binding);
      result = await finish(this.#host, launched);
      if (result.status === "failed" && result.resumable) this.#backOff(row);
      else this.#setbacks.delete(row.no);
      if (hasEnded(result)) await this.takeUpNext(row, origin);
      return result;
    } catch (error) {
      this.#backOff(row);
      throw error;
    } finally {
      onAttempt?.(row, result);
    }
  }

  #backOff({ no }: RunRow): void {
    const count = this.#setbacks.get(no)?.count ?? 0;
    const waitMs = Math.min(FIRST_BACK_OFF_MS * 2 ** count, LONGEST_BACK_OFF_MS) * (0.5 + Math.random() / 2);
    this.#setbacks.set(no, {
      count: count + 1,
      until: this.#options.retries === false ? Infinity : Date.now() + waitMs,
    });
  }
}
