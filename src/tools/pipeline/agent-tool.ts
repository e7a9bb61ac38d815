import { codeOf, messageOf } from "../../core/errors.ts";
import type { Json, JsonObject } from "../../core/json.ts";
import type { Result } from "../../core/result.ts";
import type { Tool } from "../../core/tool.ts";
import { traceTool } from "../../telemetry/index.ts";
import type { Toolbox } from "../toolbox.ts";
import type { CallState } from "./calls.ts";
import { recordResult } from "./result.ts";
import type { CallOutcome } from "./session.ts";
import { failure, type ToolSession } from "./session.ts";

/** An agent as a tool. Its call is a child run, which resumes by itself, so its outcome is never unknown. */
export interface AgentTool extends Tool {
  readonly agent: object;
  /** Whether all that its run can do goes through the pipeline. */
  readonly runsInReplay?: boolean;
  inputOf(args: JsonObject): Json;
}

/** A tool whose call is a script that calls others. That is a child run too. */
export interface ScriptTool extends Tool {
  readonly behind: Toolbox;
  readonly runsInReplay: true;
  runScript(session: ToolSession, call: CallState): Promise<CallOutcome>;
}

export function isScriptTool(tool: Tool): tool is ScriptTool {
  return "runScript" in tool;
}

export function runsAsChild(tool: Tool): tool is AgentTool | ScriptTool {
  return isAgentTool(tool) || isScriptTool(tool);
}

export function isAgentTool(tool: Tool): tool is AgentTool {
  return "agent" in tool;
}

export function runChild(session: ToolSession, call: CallState, tool: AgentTool | ScriptTool): Promise<CallOutcome> {
  return traceTool({ run: session.io.run, tool, call }, () =>
    isScriptTool(tool) ? tool.runScript(session, call) : observe(session, call, tool),
  );
}

/** To go on without a child that has begun would hide what it has done, and drop the calls that a person has approved. */
export function haltWithoutChild({ io }: ToolSession, call: CallState, why: string): "halted" {
  const message = `${why} Resume it with the code that it had, or cancel it.`;
  io.haltForChild(call.request.id, { code: "cannot_resume", message });
  return "halted";
}

async function observe(session: ToolSession, call: CallState, tool: AgentTool): Promise<CallOutcome> {
  let result: Result | "unfinished";
  try {
    result = await session.io.child(call.request.id, tool.agent, tool.inputOf(call.args));
  } catch (error) {
    if (codeOf(error) === "wrong_agent") return haltWithoutChild(session, call, messageOf(error));
    if (codeOf(error) !== "too_deep") throw error;
    return failure("tool_error", `${tool.name} failed: ${messageOf(error)}`);
  }
  if (result === "unfinished") return "recorded";
  if (result.success) return recordResult(session, call, tool, result.output);
  return failure("tool_error", `${tool.name} did not finish (${result.reason.code}): ${result.reason.message}`);
}
