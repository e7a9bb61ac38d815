// A call whose tool has returned a wait in place of a result.
import type { Tool } from "../../core/tool.ts";
import { LAST_DATE } from "../../platform/timers.ts";
import type { ToolWait } from "../returns.ts";
import type { CallState, Observation } from "./calls.ts";
import { askAbout, reasonOf } from "./review.ts";
import { failure, type ToolSession } from "./session.ts";

export function startWaiting(session: ToolSession, call: CallState, tool: Tool, wait: ToolWait): "recorded" {
  const { io, scrub } = session;
  const callId = call.request.id;
  if (wait.for === "input") {
    const { message, schema, args, role, external, deadlineMs, continuation } = wait;
    const question = {
      kind: "input",
      message: scrub(message),
      ...(schema && { schema }),
      ...(args && { args }),
      ...(role && { role }),
      ...(external && { external }),
    } as const;
    return askAbout(session, call, tool, question, deadlineMs, continuation);
  }
  if (wait.for === "time") io.waitFor({ callId, until: wait.until });
  else {
    const until = Math.ceil(Date.now() + (wait.deadlineMs ?? Infinity));
    io.waitFor({ callId, signal: wait.name, ...(until <= LAST_DATE && { until }) });
  }
  return "recorded";
}

/** The value that arrived, or what the model is told if none did. */
export function arrivalOf({ wait, outcomeReview }: CallState): { value: unknown } | { failure: Observation } {
  if (wait?.ended?.signal) return { value: wait.ended.signal.value };
  if (wait?.ended) {
    if (wait.signal === undefined)
      return { value: `The wait is over. It is now ${new Date(wait.ended.at).toISOString()}.` };
    return { failure: failure("deadline_passed", `The signal "${wait.signal}" did not come before the deadline.`) };
  }
  const decided = outcomeReview?.decided;
  if (decided?.decision.decision === "answer") return { value: decided.decision.value };
  if (decided?.expired) return { failure: failure("deadline_passed", "Nobody answered before the deadline.") };
  return { failure: failure("denied", `The request was declined, and has no answer.${reasonOf(decided)}`) };
}
