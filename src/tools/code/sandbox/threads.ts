// The threads that scripts run in. The whole process shares a few.
import type { Worker } from "node:worker_threads";

/** Node has it, and TypeScript declares it only for browsers. */
declare const WebAssembly: { compile(bytes: Uint8Array): Promise<object> };

const MAX_THREADS = 8;
const KEEP_FREE_MS = 5000;
/** The stack has room for QuickJS's own to overflow first. The heap is for stripping types, and for messages. */
const RESOURCE_LIMITS = { stackSizeMb: 16, maxOldGenerationSizeMb: 256 };

let taken = 0;
/** Each with the timer that ends it. */
const free = new Map<Worker, NodeJS.Timeout>();
const waiting: (() => void)[] = [];
/** For each script that has long waited for a call, the way to make it give its thread back. */
const idle = new Set<() => void>();
let loaded: Promise<() => Worker> | undefined;

async function load(): Promise<() => Worker> {
  const [{ Worker }, { workerSource, wasmBase64 }] = await Promise.all([
    import("node:worker_threads"),
    import("#sandbox"),
  ]);
  const workerData = await WebAssembly.compile(Buffer.from(wasmBase64, "base64"));
  return () => {
    const options = { eval: true, workerData, env: {}, execArgv: [], resourceLimits: RESOURCE_LIMITS };
    const thread = new Worker(workerSource, options);
    // An error matters only to a script that is running, which listens for itself.
    return thread.on("error", () => {}).on("exit", () => free.delete(thread));
  };
}

export async function takeThread(): Promise<Worker> {
  loaded ??= load();
  const newThread = await loaded;
  if (taken < MAX_THREADS) taken++;
  else {
    await new Promise<void>((resolve) => {
      waiting.push(resolve);
      idle.values().next().value?.();
    });
  }
  for (const [thread, timer] of free) {
    clearTimeout(timer);
    free.delete(thread);
    return thread;
  }
  try {
    return newThread();
  } catch (error) {
    releaseSlot();
    throw error;
  }
}

export function releaseThread(thread: Worker, isReusable: boolean): void {
  const end = (): void => {
    free.delete(thread);
    void thread.terminate();
  };
  thread.unref();
  if (isReusable) free.set(thread, setTimeout(end, KEEP_FREE_MS).unref());
  else end();
  releaseSlot();
}

function releaseSlot(): void {
  const next = waiting.shift();
  if (next) next();
  else taken--;
}

/** After `afterMs`, calls `giveUp` as soon as another script needs a thread. Returns the way to take the offer back. */
export function offerThread(afterMs: number, giveUp: () => void): () => void {
  const timer = setTimeout(() => (waiting.length > 0 ? giveUp() : idle.add(giveUp)), afterMs);
  return () => {
    clearTimeout(timer);
    idle.delete(giveUp);
  };
}
