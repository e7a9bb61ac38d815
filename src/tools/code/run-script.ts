// A call of run_code, as its parent sees it: a child run, whose ending becomes the call's observation.
import { codeOf, messageOf } from "../../core/errors.ts";
import type { Actor, Io } from "../../core/program.ts";
import type { Result } from "../../core/result.ts";
import type { ScriptTool } from "../pipeline/agent-tool.ts";
import type { CallState } from "../pipeline/calls.ts";
import { recordResult } from "../pipeline/result.ts";
import { type CallOutcome, failure, type ToolSession } from "../pipeline/session.ts";
import { shownAs } from "../returns.ts";
import { scriptActor } from "./actor.ts";
import type { ScriptOutput } from "./ending.ts";
import type { ScriptProgram } from "./named-tools.ts";
import { cancelledObservation, withoutLongResult } from "./reader.ts";
import { ScriptRunner } from "./runner.ts";
import type { Limits } from "./sandbox/protocol.ts";
import { PROGRAM, type ScriptFact, type State } from "./state.ts";

/** Models often put code in a Markdown fence. The line breaks stay, so that the numbers of the lines do. */
const FENCED = /^(\s*)```\w*[ \t]*(\r?\n[\s\S]*)```\s*$/;

export async function runScript(
  session: ToolSession,
  call: CallState,
  tool: ScriptTool,
  limits: Limits,
): Promise<CallOutcome> {
  const { scrub } = session;
  const { behind: toolbox } = tool;
  const callId = call.request.id;
  let runner: ScriptRunner | undefined;
  const program: ScriptProgram = {
    program: PROGRAM,
    name: tool.name,
    toolbox,
    async createActor(claimed) {
      const io = claimed as Io<State, ScriptFact>;
      runner?.close();
      runner = new ScriptRunner(io, { toolbox, limits, callId, scrub });
      return scriptActor(session, io, toolbox, runner) as Actor;
    },
  };
  let result: Result | "unfinished";
  try {
    result = await session.io.child(callId, program, scrub(String(call.args.code).replace(FENCED, "$1$2")));
  } catch (error) {
    if (codeOf(error) !== "too_deep") throw error;
    return failure("tool_error", `${tool.name} failed: ${messageOf(error)}`);
  } finally {
    runner?.close();
  }
  if (result === "unfinished") return "recorded";
  if (result.status === "cancelled") return cancelledObservation((await session.io.readChild(callId))?.state as State);

  const calls = result.trace.flatMap((turn) => turn.calls.map(withoutLongResult));
  if (!result.success) return { ...failure(result.reason.code, result.reason.message), calls };
  const { value, text, ...notes } = result.output as ScriptOutput;
  return recordResult(session, call, tool, text === undefined ? value : shownAs(value, text), { ...notes, calls });
}
