// What comes next in a script's run.
import type { CallState } from "../pipeline/calls.ts";
import { type CallCommand, dueCalls, dueCallsWithoutWrites } from "../pipeline/due-calls.ts";
import type { State } from "./state.ts";

export type Command =
  CallCommand | { type: "advance" | "end"; id: string } | { type: "drop"; id: string; call: CallState };

const MAX_CALLS_AT_ONCE = 16;

export function decide(state: State, isSteered: boolean): Command[] {
  // No call starts while the script has a result to read, since that may be the one that makes it fail.
  if (!state.failure && state.given !== state.settled.length) return [{ type: "advance", id: "script" }];
  const open = [...state.calls.open.values()];
  if (open.length === 0) return [{ type: "end", id: "script" }];
  const unwanted = open.filter((call) => isUnwanted(state, call));
  if (unwanted.length > 0) return unwanted.map((call) => ({ type: "drop", id: call.request.id, call }));
  return (isSteered ? dueCallsWithoutWrites : dueCalls)(open).slice(0, MAX_CALLS_AT_ONCE);
}

/**
 * A script that has failed begins nothing more. One that has returned still has its calls made, as in Node, but its
 * waits for a signal or a time are given up, such as the loser of a `Promise.race`.
 */
function isUnwanted({ failure, returned }: State, { attempts, phase, waitsFor }: CallState): boolean {
  if (failure) return attempts === 0 || phase === "waiting";
  return returned !== undefined && waitsFor === "event";
}
