// A run's steps, with controls for moving through a long one.
import type { VNode } from "preact";
import { useEffect, useLayoutEffect, useRef, useState } from "preact/hooks";
import { counted } from "../format.ts";
import { oneLine } from "../ui/value.tsx";
import { currentStep } from "./current-step.ts";
import { isOver } from "./state.ts";
import { type Range, SHOWN, Steps } from "./steps.tsx";
import type { View } from "./view.ts";

/** With fewer steps, scrolling is enough. */
const LONG = 8;

export function StepList(view: View): VNode {
  const { state, now } = view;
  const { steps, replies } = state;
  const [chosen, setChosen] = useState<Range>([0, SHOWN]);
  const [follows, setFollows] = useState(false);
  const jump = useRef<() => void>(undefined);
  const end = useRef<HTMLDivElement>(null);
  const latest: Range = [Math.max(0, steps.length - SHOWN / 2), steps.length + SHOWN / 2];
  const range = follows && steps.length > chosen[1] ? latest : chosen;
  const toEnd = (): void => end.current?.scrollIntoView({ block: "end" });

  function show(range: Range, then?: () => void): void {
    setFollows(false);
    setChosen([...range]);
    jump.current = then;
  }

  function toTurn(number: number): void {
    const place = steps.findIndex((step) => step.kind === "turn" && step.number === number);
    if (place < 0) return;
    const isDrawn = place >= range[0] && place < range[1];
    const around: Range = [Math.max(0, place - 2), place + SHOWN];
    show(isDrawn ? range : around, () => document.getElementById(`turn-${number}`)?.scrollIntoView());
  }

  useLayoutEffect(() => {
    if (follows) toEnd();
    jump.current?.();
    jump.current = undefined;
  });

  // Scrolling by hand stops following.
  useEffect(() => {
    if (!follows) return;
    const left = new AbortController();
    for (const type of ["wheel", "touchmove"]) addEventListener(type, () => show(range), { signal: left.signal });
    return () => left.abort();
  }, [follows, range[0]]);

  return (
    <section class="card" aria-label="Steps">
      <header class={steps.length > LONG ? "stuck" : undefined}>
        <h2>
          Steps <span class="faint">{replies > 0 && counted(replies, "turn")}</span>
        </h2>
        {steps.length > LONG && (
          <div class="row">
            {replies > 1 && (
              <input
                type="number"
                min={1}
                max={replies}
                aria-label="Go to turn"
                placeholder="Turn"
                onChange={({ currentTarget }) => toTurn(Number(currentTarget.value))}
              />
            )}
            <button type="button" onClick={() => show(range[0] > 0 ? [0, SHOWN] : range, () => scrollTo(0, 0))}>
              Top
            </button>
            <button type="button" onClick={() => show(steps.length > range[1] ? latest : range, toEnd)}>
              Latest
            </button>
            {!isOver(state) && (
              <button type="button" aria-pressed={follows} onClick={() => (follows ? show(range) : setFollows(true))}>
                Follow
              </button>
            )}
          </div>
        )}
        {steps.length > LONG && !isOver(state) && <p class="faint cut">{oneLine(currentStep(state, now))}</p>}
      </header>
      <Steps {...view} range={range} onRange={show} />
      <div ref={end} />
    </section>
  );
}
