import type { VNode } from "preact";
import type { Reason } from "../../../src/core/reason.ts";
import type { Status } from "../../../src/core/result.ts";
import type { Halt } from "../../../src/server/inspector/shapes.ts";
import { STATUS_NAMES } from "../format.ts";

/** A run that waits for a signal, a batch or a time is queued, but not in any queue. */
const WAITS: Readonly<Record<string, string>> = {
  awaiting_signal: "Awaits a signal",
  awaiting_batch: "Awaits a batch",
  sleeping: "Sleeping",
};

export function Badge({ tone, label }: { tone: Status | "wait" | "retry" | "person"; label: string }): VNode {
  return <span class={`badge is-${tone}`}>{label}</span>;
}

export function StatusBadge({ status, reason, halt }: { status: Status; reason?: Reason; halt?: Halt }): VNode {
  if (halt) return <Badge tone="retry" label={halt.retryAt === undefined ? "Halted" : "Will retry"} />;
  const wait = status === "queued" ? WAITS[reason?.code ?? ""] : undefined;
  return wait ? <Badge tone="wait" label={wait} /> : <Badge tone={status} label={STATUS_NAMES[status]} />;
}
