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

export interface NamedTool {
  name: string;
  required: string[];
}

/** The script ran until it had to wait again. */
export interface ScriptAdvanced {
  type: "script_advanced";
  /** How many results it had been given by then, in the order in which their calls settled. */
  given: number;
  calls?: CallRequest[];
  /** The places of the calls that it has put in a race. */
  raced?: number[];
  /** When it first runs: the tools that its code names, as they were then. */
  named?: NamedTool[];
  logs?: string;
  /** `after` counts the results that it had been given when it returned. */
  returned?: { value?: Json; after?: number };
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
  /** For each call, how many results the script had been given when it made it. */
  givenBefore: Map<CallState, number>;
  raced: Set<number>;
  named: NamedTool[];
  /** How many of `settled` the script has been given. Absent until it has first run. */
  given?: number;
  logs: string;
  /** `early` if it had calls whose results it had not been given. */
  returned?: { value?: Json; early: boolean };
  failure?: Failure;
}

export function start(): State {
  return {
    code: "",
    startedAt: 0,
    lastAt: 0,
    calls: noCalls(),
    made: new Map(),
    settled: [],
    givenBefore: new Map(),
    raced: new Set(),
    named: [],
    logs: "",
  };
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
  for (const request of fact.calls ?? []) {
    const call = openCall(state.calls, request, TURN_ID);
    state.made.set(call, state.made.size);
    state.givenBefore.set(call, fact.given);
  }
  for (const place of fact.raced ?? []) state.raced.add(place);
  state.named = fact.named ?? state.named;
  state.given = fact.given;
  state.logs += fact.logs ?? "";
  state.failure ??= fact.failure;
  if (fact.returned)
    state.returned = { value: fact.returned.value, early: (fact.returned.after ?? fact.given) < state.made.size };
}
