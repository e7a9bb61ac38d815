// What comes next in a script's run.
import type { CallState } from "../pipeline/calls.ts";
import { type CallCommand, dueCalls, dueCallsWithoutWrites } from "../pipeline/due-calls.ts";
import type { State } from "./state.ts";

export type Command =
  CallCommand | { type: "advance" | "end"; id: string } | { type: "drop" | "refuse"; id: string; call: CallState };

const MAX_CALLS_AT_ONCE = 16;

export function decide(state: State, isSteered: boolean): Command[] {
  // No call starts while the script has a result to read, since that may be the one that makes it fail.
  if (!state.failure && state.given !== state.settled.length) return [{ type: "advance", id: "script" }];
  const open = [...state.calls.open.values()];
  if (open.length === 0) return [{ type: "end", id: "script" }];
  const raced = state.failure ? undefined : open.find((call) => isRacedWait(state, call));
  if (raced) return [{ type: "refuse", id: raced.request.id, call: raced }];
  const unwanted = open.filter((call) => isUnwanted(state, call));
  if (unwanted.length > 0) return unwanted.map((call) => ({ type: "drop", id: call.request.id, call }));
  const due = (isSteered ? dueCallsWithoutWrites : dueCalls)(withoutPassedWaits(state, open));
  return withFirstArrival(due).slice(0, MAX_CALLS_AT_ONCE);
}

function isRacedWait({ raced, made }: State, call: CallState): boolean {
  return call.phase === "waiting" && raced.has(made.get(call) as number);
}

/** A read that waits holds up the writes that were made along with it, and not those that the script went on to make. */
function withoutPassedWaits({ givenBefore }: State, open: CallState[]): CallState[] {
  const write = open.find(({ effect }) => effect === "write");
  if (!write) return open;
  const isEarlier = (call: CallState): boolean => (givenBefore.get(call) ?? 0) < (givenBefore.get(write) ?? 0);
  return open.filter((call) => !(call.phase === "waiting" && call.waitsFor && isEarlier(call)));
}

/** Waits that ended while the run was parked settle one by one, in the order in which they ended. */
function withFirstArrival(due: CallCommand[]): CallCommand[] {
  const arrived = due.filter(({ call }) => call.phase === "waiting");
  const [first] = arrived.sort((a, b) => arrivedAt(a.call) - arrivedAt(b.call));
  return due.filter((command) => command === first || command.call.phase !== "waiting");
}

function arrivedAt({ wait, outcomeReview }: CallState): number {
  return wait?.ended?.signal?.sentAt ?? wait?.until ?? outcomeReview?.decided?.decidedAt ?? 0;
}

/**
 * A script that has failed begins nothing more. One that has returned still has its calls made, as in Node, but its
 * waits for a signal or a time are given up.
 */
function isUnwanted({ failure, returned }: State, { attempts, phase, waitsFor }: CallState): boolean {
  if (failure) return attempts === 0 || phase === "waiting";
  return returned !== undefined && waitsFor === "event";
}
