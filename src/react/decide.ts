import type { Reason } from "../core/result.ts";
import { type CallCommand, dueCalls } from "../tools/calls.ts";
import { stallOf } from "./progress.ts";
import type { Policy } from "./script.ts";
import type { State } from "./state.ts";

export type Command =
  | CallCommand
  | { type: "prompt" | "plan" | "review" | "checkpoint" | "limit" | "stop" | "give_up"; id: string }
  | { type: "pause"; id: string; reason: Reason };

export const MAX_STRIKES = 3;
export const MAX_ANSWER_TRIES = 2;

const only = (type: Exclude<Command["type"], "call" | "pause">): Command[] => [{ type, id: type }];

/** The whole ReAct policy: plan, execute, review. */
export function decide(state: State, policy: Policy): Command[] {
  const { round, pause, progress } = state;
  if (!state.prompted) return only("prompt");
  if (pause) return pause.denied ? only("stop") : [];
  if (round) return round.begun || state.chunk < policy.maxIterations ? dueCalls(round.calls) : only("limit");
  if (state.proposal) return only("review");
  if (state.strikes >= MAX_STRIKES || state.answerTries === MAX_ANSWER_TRIES) return only("give_up");
  if (policy.mode === "long" && !state.closing) {
    const reason = stallOf(progress, policy);
    if (reason) return [{ type: "pause", id: "pause", reason }];
    if (progress.rounds >= policy.internalWindow) return only("checkpoint");
  }
  return only("plan");
}
