import type { VNode } from "preact";
import { useState } from "preact/hooks";
import { compact } from "../format.ts";

interface Bar {
  /** From the bottom up. */
  parts: { tone: string; value: number }[];
  /** Read out when the bar is pointed at. */
  description: string;
  marked?: boolean;
}

interface BarsProps {
  label: string;
  bars: readonly Bar[];
  /** The top of the scale, if it is not just to fit the bars. */
  top?: number;
  ends: [string, string];
  legend: readonly (readonly [tone: string, name: string])[];
}

const heightOf = (bar: Bar): number => bar.parts.reduce((sum, { value }) => sum + value, 0);

function roundedUp(value: number): number {
  const unit = 10 ** Math.floor(Math.log10(Math.max(1, value)));
  return ([2, 4, 6, 8].find((times) => times * unit >= value) ?? 10) * unit;
}

/** A bar chart that is read with a pointer or the arrow keys. */
export function Bars({ label, bars, top, ends, legend }: BarsProps): VNode {
  const [picked, setPicked] = useState<number>();
  const tallest = bars.reduce((most, bar) => Math.max(most, heightOf(bar)), 0);
  const scale = top === undefined ? roundedUp(tallest) : Math.max(top, tallest);
  const last = bars.length - 1;
  const now = Math.min(picked ?? last, last);

  function onKeyDown(event: KeyboardEvent): void {
    const next = { ArrowLeft: now - 1, ArrowRight: now + 1, Home: 0, End: last }[event.key];
    if (next === undefined) return;
    event.preventDefault();
    setPicked(Math.max(0, Math.min(last, next)));
  }

  return (
    <div class="chart">
      <div class="scale" aria-hidden="true">
        <span>{compact(scale)}</span>
        <span>{compact(scale / 2)}</span>
        <span>0</span>
      </div>
      <div
        class={bars.length > 48 ? "bars dense" : "bars"}
        role="slider"
        tabIndex={0}
        aria-label={label}
        aria-valuemin={0}
        aria-valuemax={last}
        aria-valuenow={now}
        aria-valuetext={bars[now]?.description}
        onKeyDown={onKeyDown}
        onFocus={() => setPicked(now)}
        onBlur={() => setPicked(undefined)}
        onPointerLeave={() => setPicked(undefined)}
      >
        {bars.map((bar, index) => (
          <div
            key={index}
            class={`bar${index === picked ? " picked" : ""}${bar.marked ? " marked" : ""}`}
            onPointerEnter={() => setPicked(index)}
          >
            {bar.parts.map(
              ({ tone, value }) =>
                value > 0 && <i key={tone} class={`tone-${tone}`} style={{ height: `${(100 * value) / scale}%` }} />,
            )}
          </div>
        ))}
      </div>
      <div class="ends" aria-hidden="true">
        <span>{ends[0]}</span>
        <span>{ends[1]}</span>
      </div>
      <p class="legend">
        {picked === undefined
          ? legend.map(([tone, name]) => (
              <span key={tone}>
                <i class={`tone-${tone}`} />
                {name}
              </span>
            ))
          : bars[now]?.description}
      </p>
    </div>
  );
}

/** Shares of a whole, side by side. */
export function Meter({ label, parts, total }: { label: string; parts: Bar["parts"]; total: number }): VNode {
  return (
    <div class="meter" role="img" aria-label={label}>
      {parts.map(
        ({ tone, value }) =>
          value > 0 && <i key={tone} class={`tone-${tone}`} style={{ width: `${(100 * value) / total}%` }} />,
      )}
    </div>
  );
}
