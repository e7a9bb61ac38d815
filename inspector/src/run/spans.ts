// Where a run's time went.
import { isDraft } from "../../../src/core/withdrawals.ts";
import type { RunDetail } from "../../../src/server/inspector/shapes.ts";
import { type Call, isSkipped, type RunState, type Timed } from "./state.ts";

/** Where spans overlap, the time goes to the kind that comes first here. */
export const KINDS = ["down", "halt", "person", "wait", "retry", "model", "tool", "other"] as const;
export type Kind = (typeof KINDS)[number];

export interface Span {
  kind: Kind;
  label: string;
  depth: number;
  from: number;
  to: number;
  failed?: boolean;
}

export const turnName = (number: number): string => `Turn ${number}`;

/** How long something took, without the time in which no process had the run. */
export function timeTaken({ startedAt, endedAt }: Timed, now: number, downtimes: RunDetail["downtimes"]): number {
  const end = endedAt ?? now;
  const overlaps = downtimes.map(({ from, to }) => Math.max(0, Math.min(to, end) - Math.max(from, startedAt)));
  return overlaps.reduce((left, overlap) => left - overlap, end - startedAt);
}

/** In the order of the run's steps. What is still going on lasts until `now`. */
export function spansOf(state: RunState, now: number, depth = 0): Span[] {
  const span = (kind: Kind, label: string, { startedAt, endedAt }: Timed, failed?: boolean): Span => ({
    kind,
    label,
    depth,
    from: Math.min(startedAt, now),
    to: Math.min(now, Math.max(startedAt, endedAt ?? now)),
    failed,
  });
  const ofCall = ({ tool, startedAt, endedAt, failure, child, wait }: Call): Span[] => [
    ...(startedAt === undefined
      ? []
      : [span("tool", tool, { startedAt, endedAt: wait?.startedAt ?? endedAt }, failure !== undefined)]),
    ...(wait ? [span("wait", wait.signal ?? "Sleep", { startedAt: wait.startedAt, endedAt })] : []),
    ...(child ? spansOf(child, now, depth + 1) : []),
  ];
  const own = state.steps.slice(state.steps.findLastIndex(({ kind }) => kind === "forked") + 1);
  return own.flatMap((step): Span[] => {
    switch (step.kind) {
      case "turn": {
        const failed = step.withdrawn !== undefined && !isDraft(step.withdrawn);
        return [
          span(step.isBatched ? "wait" : "model", turnName(step.number), step, failed),
          ...step.calls.flatMap(ofCall),
        ];
      }
      case "retries":
        return [span("retry", "Retrying", step)];
      case "call":
        return ofCall(step.call);
      case "child":
        return spansOf(step.child, now, depth + 1);
      case "action":
        return isSkipped(step) ? [] : [span("other", step.action, step, step.failure !== undefined)];
      case "review":
        return [span("person", "Review", step)];
      case "compaction":
        return [span("model", "Compaction", step)];
      case "checkpoint":
        return [span("model", "Checkpoint", step)];
      case "halt":
        return [span("halt", "Halted", step)];
      default:
        return [];
    }
  });
}

/** A day's wait would leave the work no room, so each wait is drawn at most this share of the working time long. */
const WAIT_SHARE = 0.25;
const IDLE: readonly Kind[] = ["down", "halt", "person", "wait"];

/** Where a moment lies on the timeline, from 0 to 1, and whether a span is drawn shorter than it was. */
export function axisOf(
  spans: readonly Span[],
  from: number,
  to: number,
): { at(time: number): number; shortens(span: Span): boolean } {
  const waits: Span[] = [];
  for (const span of spans.filter(({ kind }) => IDLE.includes(kind)).sort((a, b) => a.from - b.from))
    if (span.from >= (waits.at(-1)?.to ?? from)) waits.push(span);
  const longest = Math.max(1, WAIT_SHARE * waits.reduce((rest, wait) => rest - (wait.to - wait.from), to - from));
  const long = waits.filter((wait) => wait.to - wait.from > longest);
  const drawn = (time: number): number =>
    long.reduce((sum, wait) => {
      const passed = Math.max(0, Math.min(time, wait.to) - wait.from);
      return sum - passed * (1 - longest / (wait.to - wait.from));
    }, time - from);
  const whole = Math.max(1, drawn(to));
  return { at: (time) => drawn(time) / whole, shortens: (span) => long.includes(span) };
}

/** Gives each moment to one kind, so that the shares add up to the whole time. */
export function sharesOf(spans: readonly Span[], from: number, to: number): Record<Kind, number> {
  const shares = { down: 0, halt: 0, person: 0, wait: 0, retry: 0, model: 0, tool: 0, other: 0 };
  const open = { ...shares };
  const edges = spans.flatMap(({ kind, from, to }) => [
    { at: from, kind, change: 1 },
    { at: to, kind, change: -1 },
  ]);
  let last = from;
  for (const { at, kind, change } of edges.sort((a, b) => a.at - b.at)) {
    const until = Math.min(to, Math.max(last, at));
    shares[KINDS.find((kind) => open[kind] > 0) ?? "other"] += until - last;
    open[kind] += change;
    last = until;
  }
  shares.other += to - last;
  return shares;
}
