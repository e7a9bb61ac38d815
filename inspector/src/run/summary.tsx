import type { VNode } from "preact";
import type { Halt } from "../../../src/server/inspector/shapes.ts";
import { cost, duration, number, STATUS_NAMES, tokens } from "../format.ts";
import { Notice, Stat } from "../ui/parts.tsx";
import { oneLine, Text, Value } from "../ui/value.tsx";
import { currentStep, haltText } from "./current-step.ts";
import { isOver, type RunState } from "./state.ts";

interface Props {
  state: RunState;
  now: number;
  halt: Halt | undefined;
  warning: string | undefined;
  /** Takes the place of what the run is doing now. */
  note?: string;
}

/** The run's answer, why it has none, or what it is doing now. */
export function Summary({ state, now, halt, warning, note }: Props): VNode {
  const { result } = state;
  if (!result || !isOver(state)) {
    const [title, tone] = halt ? ["Halted", "retry"] : ["Now", note ? "other" : (result?.status ?? "running")];
    return (
      <section class={`card result is-${tone}`} aria-label={title}>
        <h2>{title}</h2>
        <p class={result ? "text" : "cut"}>{oneLine(note ?? currentStep(state, now))}</p>
        {halt && <p class="faint">{haltText(halt)}</p>}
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
      {warning && <Notice tone="warn">{oneLine(warning)}</Notice>}
    </section>
  );
}

export function RunStats({ state, now }: { state: RunState; now: number }): VNode {
  const usage = state.result?.usage;
  return (
    <dl class="stats small">
      <Stat label="Time">{duration(now - state.startedAt)}</Stat>
      <Stat label="Calls">{number(state.calls.size)}</Stat>
      <Stat label="Tokens">{tokens(state.usage.totalTokens, state.usage)}</Stat>
      {usage?.cost !== undefined && <Stat label="Cost">{cost(usage.cost)}</Stat>}
    </dl>
  );
}
