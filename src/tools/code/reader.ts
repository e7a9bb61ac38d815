import type { Reader } from "../../core/program.ts";
import type { TraceCall, TraceTurn } from "../../core/result.ts";
import { noUsage } from "../../core/usage.ts";
import { callEvents, callsThatRan, type Observation, traceOfCall } from "../pipeline/calls.ts";
import { cancelledText } from "./ending.ts";
import { fold, type ScriptFact, type State, start, TURN_ID } from "./state.ts";

export const scriptReader: Reader<State, ScriptFact> = {
  start,
  fold,
  progress: new Set(["script_advanced", "tool_held", "tool_settled"]),
  events: ({ calls }, fact) => (fact.type === "script_advanced" ? [] : callEvents(calls, fact)),
  report: (state) => ({ iterations: 0, toolCalls: callsThatRan(state.calls), trace: [turnOf(state)] }),
  cancelledCall: (state, callId) => ({ type: "tool_settled", callId, ...cancelledObservation(state) }),
};

/** A longer result of a script's call stays in the script's own run, and out of its parent's log. */
const MAX_TRACED_LENGTH = 500;

export function withoutLongResult(call: TraceCall): TraceCall {
  const { observation, ...rest } = call;
  return JSON.stringify(observation ?? null).length <= MAX_TRACED_LENGTH ? call : rest;
}

/** The engine ends a cancelled script, so the reason of its run does not list the calls that it had made. */
export function cancelledObservation(state: State): Observation {
  return { error: "cancelled", result: cancelledText(state), calls: turnOf(state).calls.map(withoutLongResult) };
}

/** The script stands where a model's text would. */
function turnOf({ code, made, startedAt, lastAt }: State): TraceTurn {
  return {
    turnId: TURN_ID,
    model: "",
    protocol: "native",
    reasoning: "",
    text: code,
    calls: Array.from(made.keys(), traceOfCall),
    usage: noUsage(),
    startedAt,
    endedAt: lastAt,
  };
}
