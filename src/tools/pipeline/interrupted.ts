// What is done about a write that may or may not have happened.

import { codeOf, fieldOf, messageOf } from "../../core/errors.ts";
import { toJson } from "../../core/json.ts";
import type { Finding, Tool } from "../../core/tool.ts";
import { shapeOf } from "../tool.ts";
import { attempt } from "./attempt.ts";
import type { CallState, Observation } from "./calls.ts";
import { readingsOf, recordReported } from "./reported-result.ts";
import { askAbout, reasonOf } from "./review.ts";
import type { CallOutcome } from "./session.ts";
import { failure, type ToolSession } from "./session.ts";

/** After so many timeouts or lost connections in a row, a person is asked whatever the tool says. */
const MAX_INTERRUPTIONS = 3;

const LOST = new Set([
  "outcome_unknown",
  "ECONNRESET",
  "ECONNABORTED",
  "EPIPE",
  "ETIMEDOUT",
  "UND_ERR_SOCKET",
  "UND_ERR_HEADERS_TIMEOUT",
  "UND_ERR_BODY_TIMEOUT",
]);

/** Whether an error leaves it open that the other side acted. A refused connection does not. */
export function isLostConnection(error: unknown, depth = 0): boolean {
  if (depth > 5 || error === undefined) return false;
  const neverSent = fieldOf(error, "syscall") === "connect";
  if (fieldOf(error, "name") === "TimeoutError" || (LOST.has(codeOf(error) ?? "") && !neverSent)) return true;
  return isLostConnection(fieldOf(error, "cause"), depth + 1);
}

export async function recover(session: ToolSession, call: CallState, tool: Tool): Promise<CallOutcome> {
  const { onInterrupted = "ask" } = tool;
  const decision = call.outcomeReview?.decided?.decision;
  const clear = (): CallOutcome => {
    session.io.record({ type: "tool_cleared", callId: call.request.id });
    return "recorded";
  };
  const ask = (note = ""): CallOutcome => {
    const message = `${tool.name} was interrupted (${causeOf(call)}), and may or may not have taken effect.${note}`;
    return askAbout(session, call, tool, { kind: "interrupted", message });
  };

  if (decision?.decision === "retry") return clear();
  if (decision?.decision === "happened")
    return recordReported(session, call, tool, session.inScript ? readingsOf(decision.result) : [decision.result]);
  if (decision || onInterrupted === "report") return unknownOutcome(call);
  if (onInterrupted === "ask") return ask();
  const mayRetry = call.interruptions < MAX_INTERRUPTIONS;
  if (onInterrupted === "retry") return mayRetry ? clear() : ask();

  const checked = await shapeOf(tool).input.check(toJson(call.args));
  if (checked.problem !== undefined) return ask();
  const found = await attempt(session, call, tool, (ctx) => onInterrupted(checked.value as never, ctx));
  if (found.kind === "threw") return ask(` Finding out failed: ${session.scrub(messageOf(found.error))}`);
  const finding = found.kind === "returned" ? (found.value as Finding) : undefined;
  if (finding?.happened === true) return recordReported(session, call, tool, [finding.result], found.notes);
  return finding?.happened === false && mayRetry ? clear() : ask();
}

/** The tool is gone, so nothing can be retried or found out. A person's word still counts. */
export function withoutTool({ inScript }: ToolSession, call: CallState): Observation {
  const decision = call.outcomeReview?.decided?.decision;
  if (decision?.decision !== "happened") return unknownOutcome(call);
  return inScript
    ? { result: "The tool is gone, so no result can be checked.", resultUnknown: true }
    : { result: toJson(decision.result ?? "Done.") };
}

export function unknownOutcome(call: CallState, cause = causeOf(call)): Observation {
  const text = `The call to ${call.name} was interrupted (${cause}). Its outcome is unknown: it may or may not have taken effect.`;
  return failure("outcome_unknown", text + reasonOf(call.outcomeReview?.decided));
}

function causeOf(call: CallState): string {
  return call.cause ?? "the process stopped";
}
