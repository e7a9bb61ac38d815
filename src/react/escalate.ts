// Handing a run that its model cannot finish to a stronger one.

import type { Reason } from "../core/reason.ts";
import { writesIn } from "../tools/pipeline/earlier-writes.ts";
import { failure } from "../tools/pipeline/session.ts";
import type { ConfiguredModel, Policy } from "./config.ts";
import type { ReactSession } from "./session.ts";
import { roundOf, type State } from "./state.ts";

export function mayEscalate({ escalation, closing }: State, { strongerModels }: Policy): boolean {
  return strongerModels !== undefined && !escalation && !closing;
}

export async function escalate({ io, state }: ReactSession, reason: Reason): Promise<void> {
  // Only a write that threw an error is worth another try.
  const finishedWrites = await writesIn(
    io,
    state.calls.started,
    ({ observation }) => observation?.error !== "tool_error",
  );
  for (const { request, name } of roundOf(state)?.calls ?? [])
    io.record({
      type: "tool_settled",
      callId: request.id,
      ...failure("escalated", `${name} did not run, since the limit of rounds was reached.`),
    });
  io.record({ type: "escalated", reason, feedback: briefing(state, reason), finishedWrites });
}

/** With nothing done and no answer turned down, the stronger model gets the task as if it were the first. */
function briefing({ calls, rejection }: State, { code }: Reason): string | undefined {
  const notes = [
    calls.started.length > 0 && "The calls above have been made, and their results are real. Go on from here.",
    code === "answer_rejected" && `An earlier answer was not accepted: ${rejection?.reason}`,
  ];
  return notes.filter(Boolean).join("\n") || undefined;
}

/** The models that the run has now. */
export function modelsOf({ state, config }: ReactSession): readonly ConfiguredModel[] {
  return (state.escalation && config.strongerModels) || config.models;
}
