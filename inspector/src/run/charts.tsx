// The two charts of a run: its time, and its model's window.
import type { VNode } from "preact";
import type { RunDetail } from "../../../src/server/inspector/shapes.ts";
import { compact, counted, duration, number, percent } from "../format.ts";
import { Bars, Meter } from "../ui/bars.tsx";
import { Card } from "../ui/parts.tsx";
import { oneLine } from "../ui/value.tsx";
import { axisOf, KINDS, type Kind, type Span, sharesOf, spansOf, turnName } from "./spans.ts";
import type { RunState, WindowUse } from "./state.ts";

const NAMES: Readonly<Record<Kind, string>> = {
  down: "Down",
  halt: "Halted",
  person: "Review",
  wait: "Waiting",
  retry: "Retries",
  model: "Model",
  tool: "Tools",
  other: "Other",
};
const MAX_SPANS = 24;
const MAX_BARS = 120;

export function Timeline({
  state,
  now,
  downtimes,
}: { state: RunState; now: number } & Pick<RunDetail, "downtimes">): VNode {
  const { startedAt } = state;
  const all = [
    ...spansOf(state, now),
    ...downtimes.map((time): Span => ({ kind: "down", label: "Down", depth: 0, ...time })),
  ];
  const shares = sharesOf(all, startedAt, now);
  const total = Math.max(1, now - startedAt);
  const longest = all.toSorted((a, b) => b.to - b.from - (a.to - a.from)).slice(0, MAX_SPANS);
  const axis = axisOf(all, startedAt, now);
  const kinds = KINDS.filter((kind) => shares[kind] > 0);
  return (
    <Card title="Timeline" aside={all.length > MAX_SPANS && `the ${MAX_SPANS} longest of ${number(all.length)}`}>
      <Meter label="Where the time went" total={total} parts={kinds.map((tone) => ({ tone, value: shares[tone] }))} />
      <p class="legend">
        {kinds.map((kind) => (
          <span key={kind}>
            <i class={`tone-${kind}`} />
            {NAMES[kind]} <b>{duration(shares[kind])}</b>
          </span>
        ))}
      </p>
      <ol class="spans">
        {longest
          .sort((a, b) => a.from - b.from || a.depth - b.depth)
          .map((span, index) => (
            <SpanRow key={index} span={span} axis={axis} />
          ))}
      </ol>
    </Card>
  );
}

function SpanRow({ span, axis }: { span: Span; axis: ReturnType<typeof axisOf> }): VNode {
  const { kind, label, depth, from, to, failed } = span;
  const shortened = axis.shortens(span);
  return (
    <li>
      <span class="cut" style={{ paddingLeft: `${Math.min(depth, 3) * 0.6}rem` }}>
        {oneLine(label)}
      </span>
      <span class="track">
        <i
          class={`tone-${failed && kind !== "other" ? "failed" : kind}${shortened ? " shortened" : ""}`}
          title={shortened ? "Drawn shorter than it was" : undefined}
          style={{ left: `${100 * axis.at(from)}%`, width: `${100 * (axis.at(to) - axis.at(from))}%` }}
        />
      </span>
      <span class="amount">{duration(to - from)}</span>
    </li>
  );
}

/** Where there are too many to draw, each bar stands for several: the compaction among them, or else the fullest. */
function downsampled(windowUses: readonly WindowUse[]): WindowUse[] {
  const each = Math.ceil(windowUses.length / MAX_BARS);
  return Array.from({ length: Math.ceil(windowUses.length / each) }, (_, index) => {
    const some = windowUses.slice(index * each, (index + 1) * each);
    return some.find((use) => use.compactedFrom !== undefined) ?? some.reduce((a, b) => (b.used > a.used ? b : a));
  });
}

export function ContextUse({ windowUses }: { windowUses: readonly WindowUse[] }): VNode | null {
  const last = windowUses.at(-1);
  if (!last) return null;
  const { used, window } = last;
  const compactions = windowUses.filter((use) => use.compactedFrom !== undefined).length;
  const nameOf = (use: WindowUse | undefined): string => (use?.turn ? turnName(use.turn) : "Start");
  const bars = downsampled(windowUses).map((use) => ({
    marked: use.compactedFrom !== undefined,
    parts: [{ tone: use.compactedFrom === undefined ? "soft" : "person", value: use.used }],
    description:
      use.compactedFrom === undefined
        ? `${nameOf(use)}: ${number(use.used)} tokens`
        : `Compacted from ${number(use.compactedFrom)} to ${number(use.used)} tokens`,
  }));
  return (
    <Card title="Context window" aside={window ? `${percent(used, window)} of ${compact(window)}` : "size unknown"}>
      <Bars
        label="Tokens in the window after each turn"
        bars={bars}
        top={window}
        ends={[nameOf(windowUses[0]), windowUses.length > 1 ? nameOf(last) : ""]}
        legend={[
          ["soft", "Tokens in use"],
          ...(compactions > 0 ? [["person", counted(compactions, "compaction")] as const] : []),
        ]}
      />
    </Card>
  );
}
