import type { VNode } from "preact";
import { compact, cost, duration, number, STATUS_NAMES } from "../format.ts";
import { Stat } from "../ui/parts.tsx";
import { oneLine, Text, Value } from "../ui/value.tsx";
import { currentStep } from "./current-step.ts";
import { isOver, type RunState } from "./state.ts";

/** The run's answer, why it has none, or what it is doing now. `note` takes the place of the last. */
export function Summary({ state, now, note }: { state: RunState; now: number; note?: string }): VNode {
  const { result } = state;
  if (!result || !isOver(state)) {
    const title = result?.status === "failed" && !note ? "Halted" : "Now";
    return (
      <section class={`card result is-${note ? "other" : (result?.status ?? "running")}`} aria-label={title}>
        <h2>{title}</h2>
        <p class={result ? "text" : "cut"}>{oneLine(note ?? currentStep(state, now))}</p>
      </section>
    );
  }
  const { status, reason, output } = result;
  const title = status === "completed" ? "Answer" : STATUS_NAMES[status];
  return (
    <section class={`card result is-${status}`} aria-label={title}>
      <h2>
        {title} {reason && <code class="faint">{oneLine(reason.code)}</code>}
      </h2>
      {reason && <Text text={reason.message} />}
      {output !== undefined && <Value value={output} />}
    </section>
  );
}

export function RunStats({ state, now }: { state: RunState; now: number }): VNode {
  const usage = state.result?.usage;
  const figures = [
    ["Time", duration(now - state.startedAt)],
    ["Calls", number(state.calls.size)],
    ["Tokens", `${usage?.estimated ? "≈" : ""}${compact(state.tokens)}`],
    ...(usage?.cost === undefined ? [] : [["Cost", cost(usage.cost)]]),
  ];
  return (
    <dl class="stats small">
      {figures.map(([label = "", figure]) => (
        <Stat key={label} label={label}>
          {figure}
        </Stat>
      ))}
    </dl>
  );
}
