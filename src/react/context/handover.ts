// What the stronger model is shown of the steps before an escalation. Shown the first model's words, it copies them, and gives up too.
import type { CallState } from "../../tools/pipeline/calls.ts";
import type { Entry, State } from "../state.ts";

/** An entry as a model is shown it, if at all. Before the handover, only what people said and the calls with an outcome are left. */
export function afterHandover(entry: Entry, { handedOverAt = 0 }: State): Entry | undefined {
  if (entry.position >= handedOverAt) return entry;
  if (entry.kind !== "turn") return entry.kind === "feedback" ? undefined : entry;
  const { turn } = entry;
  // A person's message may reply to it.
  if (turn.overtaken) return entry;
  const calls = turn.calls.filter(hasOutcome);
  if (calls.length === 0) return undefined;
  return { ...entry, turn: { ...turn, calls, reply: { ...turn.reply, content: [], thought: undefined } } };
}

/** What a person or a guard said to a call holds for the stronger model too. */
function hasOutcome({ attempts, review, outcomeReview, observation }: CallState): boolean {
  return attempts > 0 || review !== undefined || outcomeReview !== undefined || observation?.error === "blocked";
}
