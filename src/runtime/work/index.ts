// `app.work` and `app.tick`: a worker and its sweep, for as long as the caller says.
import { setMaxListeners } from "node:events";
import { type CallOptions, callRules } from "../../agents/call-options.ts";
import { hasDefinition } from "../../agents/definition.ts";
import { invalidOption, is, type Rules } from "../../core/options.ts";
import { isBuilding } from "../../platform/build-phase.ts";
import { LONGEST_TIMER_MS } from "../../platform/timers.ts";
import type { Host } from "../host.ts";
import { isSignal } from "../run-options.ts";
import { sweepUntilIdle, sweepUntilStopped } from "./sweep.ts";
import { DEFAULT_CONCURRENCY, Worker, type WorkerOptions } from "./worker.ts";

/** The options of `work`. */
export interface WorkOptions extends CallOptions {
  /** The agents whose runs are taken up, in every scope. */
  agents: readonly { readonly name: string }[];
  /** When it aborts, no more steps start, and the runs in hand are put down for the next worker. */
  signal?: AbortSignal;
  /** How long a request to a model may go on after that. Running tools are always awaited. The default is 1,000. */
  graceMs?: number;
  /** Runs at once. The default is 32. */
  concurrency?: number;
}

/** The options of `tick`. */
export interface TickOptions extends WorkOptions {
  /** After this long it stops, as for `signal`, and so resolves somewhat later. Without it, there is no limit. */
  forMs?: number;
}

/** What a `tick` did. */
export interface TickReport {
  /** The runs that it took up. */
  runs: number;
  /** Those of them that failed, or threw an error. */
  failed: number;
  /** Whether it was stopped before it had done all that was due. */
  more: boolean;
}

export const workRules: Rules<WorkOptions> = {
  agents: [(value) => Array.isArray(value) && value.every(hasDefinition), "a list of agents"],
  signal: isSignal,
  graceMs: is.amount,
  concurrency: is.positiveCount,
  ...callRules,
};
export const tickRules: Rules<TickOptions> = { ...workRules, forMs: is.positive };

export async function work(host: Host, options: WorkOptions): Promise<void> {
  await withWorker(host, options, {}, (worker) => sweepUntilStopped(host, worker, { keepsAlive: true }));
}

export async function tick(host: Host, options: TickOptions): Promise<TickReport> {
  const hasFailed = new Map<number, boolean>();
  const onAttempt: WorkerOptions["onAttempt"] = ({ no }, result) =>
    hasFailed.set(no, !result || (result.status === "failed" && result.reason.code !== "interrupted"));
  const isDone = await withWorker(host, options, { retries: false, onAttempt }, (worker) =>
    sweepUntilIdle(host, worker),
  );
  return { runs: hasFailed.size, failed: [...hasFailed.values()].filter(Boolean).length, more: !isDone };
}

/** Resolves once `sweep` has, and the worker has put down all that it took up. */
async function withWorker<T>(
  host: Host,
  { agents, model, sampling, fileRoot, concurrency = DEFAULT_CONCURRENCY, signal, graceMs = 1000, forMs }: TickOptions,
  own: Partial<WorkerOptions>,
  sweep: (worker: Worker) => Promise<T>,
): Promise<T> {
  if (host.cluster) throw invalidOption("A cluster's runs are taken up by its workers. Start one with: treadle worker");
  const takesUp = !isBuilding();
  if (!takesUp) host.notify({ text: "No runs are taken up while the app is being built." });
  const [yielding, stopping] = [new AbortController(), new AbortController()];
  setMaxListeners(0, stopping.signal);
  const signals = { yieldSignal: yielding.signal, stopSignal: stopping.signal };
  const call = { model, sampling, fileRoot };
  const worker = new Worker(host, { agents, call, concurrency, takesUp, ...signals, ...own });

  const timers: NodeJS.Timeout[] = [];
  const after = (ms: number, act: () => void): unknown => timers.push(setTimeout(act, Math.min(ms, LONGEST_TIMER_MS)));
  const stop = (): void => {
    yielding.abort();
    worker.onRoom?.();
    after(graceMs, () => stopping.abort());
  };
  if (forMs !== undefined) after(forMs, stop);
  if (signal?.aborted) stop();
  signal?.addEventListener("abort", stop);
  try {
    return await sweep(worker);
  } finally {
    stop();
    await worker.untilIdle();
    signal?.removeEventListener("abort", stop);
    for (const timer of timers) clearTimeout(timer);
  }
}
