// The hooks of OpenTelemetry. Until an SDK is set up, each costs one look at a global, and nothing is loaded.

import { messageOf } from "../core/errors.ts";
import type { OnDelta } from "../core/model.ts";
import { within } from "../platform/timers.ts";
import { loadApi } from "./api.ts";
import type { ClaimedRun, ModelCall, Observed, Reply, ToolUse } from "./subjects.ts";

type Spans = typeof import("./spans.ts");

/** Where every copy of the API package, version 1, keeps what an SDK has registered. */
const REGISTERED = Symbol.for("opentelemetry.js.api.1");
const shared = globalThis as { [REGISTERED]?: { trace?: Provider; metrics?: Provider } };

/** The API keeps an SDK's tracer provider behind a proxy. Flushing is no part of the API, so a provider may lack it. */
interface Provider {
  getDelegate?(): Provider;
  forceFlush?(): Promise<void>;
}

const FLUSH_MS = 5000;

let loading: Promise<Spans | undefined> | undefined;

function spans(): Promise<Spans | undefined> | undefined {
  if (!shared[REGISTERED]?.trace && !shared[REGISTERED]?.metrics) return undefined;
  loading ??= loadApi()
    .then(() => import("./spans.ts"))
    .catch((error) => {
      process.emitWarning(messageOf(error));
      return undefined;
    });
  return loading;
}

export function traceRun<T>(claimedRun: ClaimedRun, work: () => Promise<T>): Promise<T> {
  return spans()?.then((loaded) => loaded?.inRunSpan(claimedRun, work) ?? work()) ?? work();
}

/** `work` is given the listener to pass to the model. */
export function traceModel<T extends Reply>(call: ModelCall, work: (onDelta?: OnDelta) => Promise<T>): Promise<T> {
  return spans()?.then((loaded) => loaded?.inModelSpan(call, work) ?? work(call.onDelta)) ?? work(call.onDelta);
}

export function traceTool<T extends Observed>(use: ToolUse, work: () => Promise<T>): Promise<T> {
  return spans()?.then((loaded) => loaded?.inToolSpan(use, work) ?? work()) ?? work();
}

/** Has the SDK export what it holds, before the process exits. Resolves to whether it did so in time. */
export async function flushTelemetry(): Promise<boolean> {
  const { trace, metrics } = shared[REGISTERED] ?? {};
  const flushes = [trace?.getDelegate?.() ?? trace, metrics].map(async (provider) => provider?.forceFlush?.());
  const flushed = Promise.allSettled(flushes);
  return (await within(FLUSH_MS, flushed)) && (await flushed).every(({ status }) => status === "fulfilled");
}
