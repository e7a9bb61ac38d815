// In a replay a call is answered from the record. Only a read can run, and only if that was asked for.

import type { RecordedCall, Replay } from "../../core/facts.ts";
import type { Tool } from "../../core/tool.ts";
import { runsAsChild } from "./agent-tool.ts";
import type { CallState, Observation } from "./calls.ts";
import { actsOnlyThroughTools, earlierWrite, hasSameArguments } from "./earlier-writes.ts";
import { checkBefore } from "./guards.ts";
import { type CallOutcome, failure, type ToolSession } from "./session.ts";

/** `args` are the validated ones. Resolves to "run" for a call that is to be made. */
export async function replayCall(
  session: ToolSession,
  call: CallState,
  tool: Tool,
  args: never,
): Promise<CallOutcome | "run"> {
  const { io } = session;
  const replay = io.replay as Replay;
  const same: number[] = [];
  for (const [index, { name, args: other }] of replay.calls.entries())
    if (name === call.name && (await hasSameArguments(other, call, tool, args))) same.push(index);
  let unused = same.find((index) => !session.calls.matched?.has(index));
  // Whether a read is a repeat, or a target has been inspected, depends on the world as it was. The record has the last word on both.
  const asRecorded = { ...tool, requiresInspection: undefined, repeatable: tool.repeatable || unused !== undefined };
  const verdict = await checkBefore(session, call, asRecorded, args);
  if (typeof verdict === "object") return verdict;
  const next = replay.calls[unused ?? -1];
  const wasDenied = next?.observation.error === "denied" && !next.effect;
  // A call that would no longer be asked about would now run.
  if (wasDenied && verdict === "run" && !(await earlierWrite(session, call, tool, args))) unused = undefined;
  const index = unused ?? same.findLast((each) => replay.calls[each]?.effect === "read");
  const recorded = index === undefined ? undefined : (replay.calls[index] as RecordedCall);
  const runs = actsOnlyThroughTools(tool) && !(runsAsChild(tool) && replay.skipsChildren);
  if (runs && (!recorded || recorded.effect)) return "run";
  if (!recorded) {
    if (replay.liveReads && tool.effect === "read" && !runsAsChild(tool)) return "run";
    return failure(
      "not_recorded",
      `${tool.name} did not run: this is a replay, and the recorded run made no such call.`,
    );
  }

  const callId = call.request.id;
  const { effect, edited, observation } = recorded;
  // These facts share a commit, so a crash never leaves a write in doubt.
  const settle = (): void => {
    if (unused !== undefined) io.record({ type: "tool_matched", callId, index: unused });
    if (effect) io.record({ type: "tool_started", callId, attempt: 1, effect, edited });
    io.record({ type: "tool_settled", callId, ...(observation as unknown as Observation) });
  };
  if (!effect) settle();
  else if (!(await io.spend("tool", settle))) return "halted";
  return "recorded";
}
