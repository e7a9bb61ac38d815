// The tool calls of a run that went wrong. The model is told of those and goes on, so a run may complete all the same.

import { clip } from "../core/text.ts";
import type { Engine } from "../engine/engine.ts";
import type { Log } from "../engine/log.ts";
import { type CallState, keyOf, type Observation, textOfObservation } from "../tools/pipeline/calls.ts";
import { callsOf } from "../tools/pipeline/earlier-writes.ts";

/** A tool call that failed. One that a guard, a reviewer or a check refused is not among them. */
export interface FailedCall {
  name: string;
  code: string;
  message: string;
  /** Whether a later call made up for it: the same call, or after a mistake of the model's, a corrected one. */
  recovered: boolean;
}

type Call = Pick<CallState, "name" | "args" | "key">;

const MESSAGE_LENGTH = 300;

/** For each code that counts as a failure, which later call that worked makes up for it. */
const MAKES_UP: Readonly<Record<string, (failed: Call, later: Call) => boolean>> = {
  tool_error: isSameCall,
  timeout: isSameCall,
  bad_result: isSameCall,
  outcome_unknown: isSameCall,
  invalid_arguments: isSameTool,
  script_error: isSameTool,
  script_limit: isSameTool,
  script_diverged: isSameTool,
  unknown_tool: () => true,
};

function isSameTool(failed: Call, later: Call): boolean {
  return failed.name === later.name;
}

function isSameCall(failed: Call, later: Call): boolean {
  return failed.name === later.name && keyOf(failed) === keyOf(later);
}

/** Those of its child runs included. For a script's run, `afterwards` are the calls that worked in later scripts. */
export async function failedCallsOf(engine: Engine, log: Log, afterwards: readonly Call[] = []): Promise<FailedCall[]> {
  const { failed, started } = callsOf(log);
  const calls: FailedCall[] = [];
  for (const { call, startedBefore } of failed) {
    const observation = call.observation as Observation;
    const code = observation.error as string;
    const makesUp = MAKES_UP[code];
    if (!makesUp) continue;
    const worked = started.slice(startedBefore).filter(({ observation }) => observation && !observation.error);
    const recovered = [...worked, ...afterwards].some((later) => makesUp(call, later));
    calls.push({ name: call.name, code, message: clip(textOfObservation(observation), MESSAGE_LENGTH), recovered });
  }
  for (const [callId, { no }] of log.children) {
    const script = started.findIndex(({ request, observation }) => request.id === callId && observation?.calls);
    // An agent that gave no answer has been counted, as the call that started it.
    if (script < 0 && failed.some(({ call }) => call.request.id === callId)) continue;
    const inLaterScripts = script < 0 ? [] : started.slice(script + 1).flatMap(completedInScript);
    const child = await engine.storage.find(no);
    if (child) calls.push(...(await failedCallsOf(engine, await engine.read(child), inLaterScripts)));
  }
  return calls;
}

/** By the tool's name. */
export type CallCounts = Map<string, { count: number; example: string }>;

export function countFailedCalls(counts: CallCounts, calls: readonly FailedCall[] = []): void {
  for (const { name, code, message } of calls) {
    // A model can make up any number of names.
    const key = code === "unknown_tool" ? code : name;
    const { count = 0, example = message } = counts.get(key) ?? {};
    counts.set(key, { count: count + 1, example });
  }
}

function completedInScript({ observation }: CallState): Call[] {
  return (observation?.calls ?? []).flatMap(({ name, args, status }) => (status === "completed" ? { name, args } : []));
}

/** The tools with a failure that nothing made up for. */
export function failedTools(calls: readonly FailedCall[]): string[] {
  return [...new Set(calls.filter(({ recovered }) => !recovered).map(({ name }) => name))];
}
