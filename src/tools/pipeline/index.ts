// The one way that a tool is called: offered? → arguments → guards → approval → run → redact → record → review.

import { canonical, type JsonObject, toJson } from "../../core/json.ts";
import type { ReviewRequest } from "../../core/review.ts";
import { type Checked, isStandard } from "../../core/schema.ts";
import type { Tool } from "../../core/tool.ts";
import { droppedByUnion, unknownArguments } from "../../replies/stray-keys.ts";
import { shapeOf } from "../tool.ts";
import { haltWithoutChild, runChild, runsAsChild } from "./agent-tool.ts";
import type { Observation } from "./calls.ts";
import { type CallState, editOf } from "./calls.ts";
import { type CallCommand, isUnbegunWrite } from "./due-calls.ts";
import { earlierWrite, questionAfter } from "./earlier-writes.ts";
import { checkBefore } from "./guards.ts";
import { recover, withoutTool } from "./interrupted.ts";
import { invoke } from "./invoke.ts";
import { replayCall } from "./replay.ts";
import { recordResult } from "./result.ts";
import {
  askAbout,
  askSinceItCannotRun,
  deniedBy,
  isApproved,
  questionFor,
  resultReviewed,
  WITHDRAWN_BY_STEERING,
} from "./review.ts";
import type { CallOutcome } from "./session.ts";
import { failure, type ToolSession } from "./session.ts";
import { arrivalOf } from "./wait.ts";

/** Takes a call as far as it can go: to its observation, or to a wait. */
export async function performCall(session: ToolSession, { call, screenOnly }: CallCommand): Promise<void> {
  const observation = await advanceCall(session, call, screenOnly);
  if (typeof observation === "string") return;
  // A retry that is refused must not be taken for a write that never ran.
  if (
    observation.error &&
    call.attempts > 0 &&
    !call.continuation &&
    call.effect === "write" &&
    (call.phase === "new" || call.phase === "screened")
  ) {
    observation.result += " An earlier attempt at it was interrupted, and may have taken effect.";
  }
  session.io.record({ type: "tool_settled", callId: call.request.id, ...observation });
}

async function advanceCall(session: ToolSession, call: CallState, screenOnly: boolean): Promise<CallOutcome> {
  if (call.phase === "held") return resultReviewed(call);
  const denied = deniedBy(call);
  // A request that steering has withdrawn is stored as an expired one.
  if (isHeldBack(session, call) && (!denied || call.review?.decided?.expired)) return holdBack(session, call);
  if (denied) return denied;

  const toolbox = await session.toolbox();
  const tool = toolbox.find(call.request);
  if (call.phase === "waiting") {
    const arrival = arrivalOf(call);
    // What has arrived is not lost with a tool that has since been removed.
    return "failure" in arrival
      ? arrival.failure
      : recordResult(session, call, tool ?? ({ name: call.name } as Tool), arrival.value);
  }
  const begun = call.phase === "running" || call.phase === "interrupted";
  if (begun && call.childRunId && !(tool && runsAsChild(tool)))
    return haltWithoutChild(session, call, `The run waits in ${call.name}, which the agent no longer has.`);
  const inDoubt = begun && (call.effect === "write" || (tool !== undefined && tool.effect !== "read"));
  if (!tool && inDoubt) return withoutTool(session, call);
  if (!tool && isApproved(call)) return askSinceItCannotRun(session, call, "the agent no longer has that tool.");
  if (!tool) return failure("unknown_tool", toolbox.whyNot(call.request));
  if (begun && runsAsChild(tool)) return runChild(session, call, tool);
  if (inDoubt) return recover(session, call, tool);

  const edited = editOf(call);
  // A program that gives more than a tool takes means to. A model or a reviewer has made a mistake.
  const isFromModel = session.inView !== undefined || session.inScript === true;
  const checked = await checkArguments(tool, edited ?? call.args, edited !== undefined || isFromModel);
  if (checked.problem !== undefined) {
    const problem = session.scrub(checked.problem);
    if (!edited && isApproved(call))
      return askSinceItCannotRun(session, call, `its arguments no longer fit the tool (${problem}).`);
    if (!edited) return failure("invalid_arguments", `The arguments for ${tool.name} are not valid: ${problem}.`);
    const message = `The edited arguments are not valid (${problem}). Run ${tool.name}?`;
    const original = await shapeOf(tool).input.check(toJson(call.args));
    const args = original.problem === undefined ? original.value : call.args;
    return askAbout(session, call, tool, { kind: "call", message, ...shown(args, call.args) });
  }

  const args = checked.value as never;
  const verdict = await (session.io.replay ? replayCall : admit)(session, call, tool, args, screenOnly);
  if (verdict !== "run") return verdict;
  if (screenOnly) {
    session.io.record({ type: "tool_screened", callId: call.request.id });
    return "recorded";
  }

  if (isHeldBack(session, call)) return holdBack(session, call);
  const start = (): void => {
    const effect = tool.effect ?? "write";
    session.io.record({ type: "tool_started", callId: call.request.id, attempt: call.attempts + 1, effect, edited });
  };
  if (call.attempts > 0) start();
  else if (!(await session.io.spend("tool", start))) return "halted";
  await session.io.commit();
  return runsAsChild(tool) ? runChild(session, call, tool) : invoke(session, call, tool, args);
}

/** Guards, and then approval. A call that is only screened is refused later, in its turn. */
async function admit(
  session: ToolSession,
  call: CallState,
  tool: Tool,
  args: never,
  screenOnly: boolean,
): Promise<CallOutcome | "run"> {
  const verdict = await checkBefore(session, call, tool, args);
  if (typeof verdict === "object") return screenOnly ? "run" : verdict;
  const before = session.io.earlierWrites && (await earlierWrite(session, call, tool, args));
  if (!needsApproval(session, call, tool, args, verdict === "review" || before !== undefined)) return "run";
  const first = before ? questionAfter(before, tool.name) : questionFor(tool, call);
  const message = call.review ? `${tool.name} has changed since it was approved. Run it?` : first;
  return askAbout(session, call, tool, { kind: "call", message, ...shown(args, editOf(call) ?? call.args) });
}

function isHeldBack({ isSteered }: ToolSession, call: CallState): boolean {
  return isSteered?.() === true && isUnbegunWrite(call);
}

async function holdBack({ io }: ToolSession, { name, review }: CallState): Promise<Observation> {
  if (review && !review.decided) await io.withdrawRequest(review.request, WITHDRAWN_BY_STEERING);
  return failure(
    "steered",
    `${name} did not run, since a new message came first. Read that, and call it again if it is still wanted.`,
  );
}

export function checkArguments(tool: Tool, args: JsonObject, refusesUnknown: boolean): Checked | Promise<Checked> {
  const { input, spec } = shapeOf(tool);
  // The schema and the tool get a copy, so that neither can change the log.
  const checked = input.check(toJson(args));
  if (!refusesUnknown) return checked;
  const withUnknown = (result: Checked): Checked => {
    const unknown =
      unknownArguments(args, spec.parameters, isStandard(tool.input)) ??
      ("value" in result ? droppedByUnion(args, result.value, spec.parameters) : undefined);
    return unknown === undefined ? result : { problem: result.problem ? `${result.problem}; ${unknown}` : unknown };
  };
  return checked instanceof Promise ? checked.then(withUnknown) : withUnknown(checked);
}

function shown(validated: unknown, givenArgs: JsonObject): Pick<ReviewRequest, "args" | "givenArgs"> {
  const args = toJson(validated) as JsonObject;
  return canonical(args) === canonical(givenArgs) ? { args } : { args, givenArgs };
}

/** An approval holds for the tool's version and role, and for the arguments that the person was shown or wrote. */
function needsApproval(
  { scrub }: ToolSession,
  { review }: CallState,
  tool: Tool,
  args: unknown,
  required: boolean,
): boolean {
  if (!review) return required;
  if (tool.reviewRole !== undefined && review.request.role !== tool.reviewRole) return true;
  const isSameSchema = review.binding === shapeOf(tool).binding();
  if (!isSameSchema && review.toolVersion !== tool.version) return true;
  const decision = review.decided?.decision;
  if (decision?.decision === "edit" && isSameSchema) return false;
  const approved = decision?.decision === "edit" ? decision.args : review.request.args;
  return canonical(approved) !== canonical(scrub(toJson(args)));
}
