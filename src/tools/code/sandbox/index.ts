import type { Worker } from "node:worker_threads";
import { codeOf } from "../../../core/errors.ts";
import { abortable } from "../../../platform/abort.ts";
import { LONGEST_TIMER_MS } from "../../../platform/timers.ts";
import { type CallResult, outOfMemory, outOfTime, type Reply, type Request, type Script } from "./protocol.ts";
import { offerThread, releaseThread, takeThread } from "./threads.ts";

/** How long after its time limit a script's thread is ended. Inside a built-in function, it cannot stop by itself. */
const GRACE_MS = 200;
/** A script keeps its thread at least so long while it waits for a call. */
const KEEP_THREAD_MS = 100;

/** One script, as the host sees it. While it waits it may lose its thread, and then has to be started again. */
export class Sandbox {
  readonly #script: Script;
  readonly #signal: AbortSignal;
  #thread: Worker | undefined;
  #withdrawOffer: (() => void) | undefined;
  #spentMs = 0;
  #isComputing = false;

  constructor(script: Script, signal: AbortSignal) {
    this.#script = script;
    this.#signal = signal;
  }

  get isLive(): boolean {
    return this.#thread !== undefined;
  }

  /** Runs the script from its beginning, with these results. */
  async start(results: CallResult[]): Promise<Reply> {
    const taking = takeThread();
    this.#thread = await abortable(taking, this.#signal).catch((error) => {
      taking.then(
        (thread) => releaseThread(thread, true),
        () => {},
      );
      throw error;
    });
    this.#spentMs = 0;
    return this.#run({ script: this.#script, results });
  }

  /** Only for a script that is live. */
  resume(results: CallResult[]): Promise<Reply> {
    return this.#run({ results });
  }

  close(isReusable = true): void {
    this.#withdrawOffer?.();
    if (this.#thread) releaseThread(this.#thread, isReusable && !this.#isComputing);
    this.#thread = undefined;
  }

  async #run(request: Request): Promise<Reply> {
    this.#withdrawOffer?.();
    this.#isComputing = true;
    const reply = await this.#ask(this.#thread as Worker, request).catch((error) => {
      this.close();
      throw error;
    });
    this.#isComputing = false;
    this.#spentMs = reply.spentMs;
    if (reply.failure) this.close(reply.failure.code !== "script_limit");
    // Losing the thread costs a replay of all that was computed, so a script that has computed more keeps it longer.
    else if (this.isLive) this.#withdrawOffer = offerThread(KEEP_THREAD_MS + 2 * reply.spentMs, () => this.close());
    return reply;
  }

  async #ask(thread: Worker, request: Request): Promise<Reply> {
    const { limits } = this.#script;
    const failed = (failure: Reply["failure"]): Reply => ({ calls: [], logs: "", spentMs: 0, failure });
    let timer: NodeJS.Timeout | undefined;
    let stopListening = (): void => {};
    const replied = new Promise<Reply>((resolve, reject) => {
      // A busy host may reach this timer with the reply already waiting. The immediate lets that be read first.
      const onTimeout = (): unknown => setImmediate(resolve, failed(outOfTime(limits)));
      const onMessage = (message: Reply | "begun"): void => {
        if (message !== "begun") resolve(message);
        else timer = setTimeout(onTimeout, Math.min(limits.timeoutMs - this.#spentMs + GRACE_MS, LONGEST_TIMER_MS));
      };
      const onError = (error: Error): void =>
        codeOf(error) === "ERR_WORKER_OUT_OF_MEMORY" ? resolve(failed(outOfMemory(limits))) : reject(error);
      const onExit = (): void => reject(new Error("The thread of a script's sandbox has ended."));
      thread.on("message", onMessage).on("error", onError).on("exit", onExit);
      stopListening = () => thread.off("message", onMessage).off("error", onError).off("exit", onExit);
    });
    thread.ref();
    thread.postMessage(request);
    try {
      return await abortable(replied, this.#signal);
    } finally {
      clearTimeout(timer);
      stopListening();
    }
  }
}
