// The facts of a script's run, and what they fold to. They are a stored format: see core/facts.ts.
import type { RunFact, Stamped } from "../../core/facts.ts";
import type { Json } from "../../core/json.ts";
import type { Reason } from "../../core/reason.ts";
import {
  type CallFact,
  type CallRequest,
  type CallState,
  type Calls,
  foldCall,
  noCalls,
  openCall,
} from "../pipeline/calls.ts";

export const PROGRAM = "script";

/** A script has no turns, so all its calls belong to this one. */
export const TURN_ID = "script";

export type Failure = Reason & { line?: number };

/** The script ran until it had to wait again. */
export interface ScriptAdvanced {
  type: "script_advanced";
  /** How many results it had been given by then, in the order in which their calls settled. */
  given: number;
  calls?: CallRequest[];
  logs?: string;
  returned?: { value?: Json };
  failure?: Failure;
}

export type ScriptFact = CallFact | ScriptAdvanced;

export interface State {
  code: string;
  startedAt: number;
  lastAt: number;
  calls: Calls;
  /** The place of each call among those that the script has made. */
  made: Map<CallState, number>;
  /** The same calls, in the order in which they settled. */
  settled: CallState[];
  /** How many of `settled` the script has been given. Absent until it has first run. */
  given?: number;
  logs: string;
  /** `early` if it had calls whose results it had not been given. */
  returned?: { value?: Json; early: boolean };
  failure?: Failure;
}

export function start(): State {
  return { code: "", startedAt: 0, lastAt: 0, calls: noCalls(), made: new Map(), settled: [], logs: "" };
}

export function fold(state: State, fact: Stamped<ScriptFact | RunFact>): void {
  state.lastAt = fact.at;
  if (fact.type !== "script_advanced") {
    const call = foldCall(state.calls, fact);
    if (call && fact.type === "tool_settled") state.settled.push(call);
    if (fact.type === "started") {
      state.code = String(fact.input);
      state.startedAt = fact.at;
    }
    return;
  }
  for (const request of fact.calls ?? []) state.made.set(openCall(state.calls, request, TURN_ID), state.made.size);
  state.given = fact.given;
  state.logs += fact.logs ?? "";
  state.failure ??= fact.failure;
  if (fact.returned) state.returned = { ...fact.returned, early: fact.given < state.made.size };
}
