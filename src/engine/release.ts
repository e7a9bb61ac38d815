// Giving a claim up when nothing more is due: the run ends, waits, or is left as a resumable failure.

import type { Ended, Paused, Stamped } from "../core/facts.ts";
import type { Actor } from "../core/program.ts";
import type { Reason } from "../core/reason.ts";
import type { Release } from "../core/store.ts";
import { LAST_DATE } from "../platform/timers.ts";
import type { ChildRuns } from "./children.ts";
import type { RunIo } from "./io.ts";
import type { Log } from "./log.ts";
import { reasonToWait } from "./waits.ts";

export const INTERRUPTED: Reason = {
  code: "interrupted",
  message: "The process stopped before the run had finished. Run it again to go on from here.",
};

/** Resolves to false, with the claim kept, if a letter has reached the inbox meanwhile. `unchanged` is the run's last pause, if nothing has happened since. */
export async function release(
  io: RunIo,
  children: ChildRuns,
  actor: Actor | undefined,
  unchanged: Paused | undefined,
): Promise<boolean> {
  const { log, engine, options } = io;
  if (log.cancellation || ((log.ended || io.ending) && log.children.size > 0)) await children.cancel(io, true);
  if (log.cancellation && !log.ended && !io.ending) {
    const reason = { code: "cancelled", message: log.cancellation.reason ?? "The run was cancelled." };
    io.record<Ended>({ type: "ended", status: "cancelled", reason });
  }
  const ending = log.ended ?? io.ending;
  const wakeAt = ending ? null : wakeTimeOf(log);
  if (!(await (ending ? end(io, ending) : park(io, pauseOf(io, actor), wakeAt, unchanged)))) return false;
  const awaitsSignal = log.waits().some(({ signal }) => signal !== undefined);
  if (!options.parent) engine.onRelease?.({ no: log.row.no, wakeAt, awaitsSignal, binding: options.binding });
  return true;
}

function end({ log, writer }: RunIo, ending: Ended): Promise<boolean> {
  const { status, reason } = ending;
  const summary = { usage: { ...log.usage }, reason };
  const ended: Release = { status, ended: true, wakeAt: null, summary, answer: log.answer(ending) };
  return log.ended ? writer.commit(ended) : writer.commit(ended, { ...ending, at: Date.now() }, true);
}

function park(
  { log, writer }: RunIo,
  pause: Stamped<Paused>,
  wakeAt: number | null,
  unchanged: Paused | undefined,
): Promise<boolean> {
  const { status, reason } = pause;
  const reviews = log.reviews();
  const summary = { usage: { ...log.usage }, reason, ...(reviews.length > 0 && { reviews }) };
  const parked: Release = { status, ended: false, wakeAt, summary };
  if (status === "failed") return writer.commit(parked, pause);
  // Resuming a run that still has to wait leaves its log as it was.
  return unchanged?.status === status ? writer.restore(parked, unchanged) : writer.commit(parked, pause, true);
}

function wakeTimeOf(log: Log): number | null {
  const times = [...log.reviews().map(({ deadline }) => deadline), ...log.waits().map(({ until }) => until)];
  const first = Math.min(...times.map((time) => time ?? Infinity));
  return first === Infinity ? null : Math.min(first, LAST_DATE);
}

/** A run with an open request is waiting even if it also halted, so that the request stays in sight. */
function pauseOf({ log, halted }: RunIo, actor: Actor | undefined): Stamped<Paused> {
  const at = Date.now();
  const [request] = log.reviews();
  if (request) {
    const reason = request.reason ?? { code: "review_required", message: request.message };
    return { type: "paused", status: "waiting_for_review", reason, at };
  }
  const [wait] = log.waits();
  if (wait && actor?.decide().length === 0) return { type: "paused", status: "queued", reason: reasonToWait(wait), at };
  return { type: "paused", status: "failed", reason: halted ?? INTERRUPTED, at };
}
