// How a reply, the results of its calls and the verdict on its answer change a ReAct run's state.

import type { Stamped } from "../core/facts.ts";
import { textOf, textParts } from "../core/messages.ts";
import { update } from "../core/update.ts";
import { type CallState, openCall } from "../tools/pipeline/calls.ts";
import type { Asked, Rejected, Replied, Setup } from "./facts.ts";
import { foldEvidence, newProgress } from "./long/progress.ts";
import { type Phase, PLANNING, roundOf, type State, type Turn, uncheckedAnswerOf } from "./state.ts";

export function foldReply(state: State, reply: Stamped<Replied>, position: number): void {
  const { at: askedAt, estimate } = state.asked as Stamped<Asked>;
  const calls = (reply.calls ?? []).map((request) => openCall(state.calls, request, reply.turnId));
  const text = textOf(reply.content).trim();
  const turn: Turn = {
    reply,
    setup: state.setup as Setup,
    askedAt,
    text,
    calls,
    unsettled: calls.length,
    begun: false,
  };
  state.asked = undefined;
  state.batch = undefined;
  state.retry = undefined;
  state.turns.push(turn);
  state.entries.push({ kind: "turn", position, turn });
  if (!reply.charge.estimated) calibrate(state, reply.charge.inputTokens, estimate);
  if (state.answerTries !== undefined) state.answerTries = calls.length > 0 ? undefined : state.answerTries + 1;

  if (calls.length > 0) state.phase = { name: reply.unchecked ? "checking_calls" : "calling", round: turn };
  else if (reply.problem) turn.verdict = { kind: "unreadable", reason: reply.problem };
  else state.phase = { name: reply.gaveUp ? "given_up" : "checking_answer", turn };
  state.unreadableInRow = turn.verdict ? state.unreadableInRow + 1 : 0;
  const feedback = reply.doubted ? reply.doubted.hint : reply.problem;
  if (feedback) say(state, "feedback", feedback, position + 0.5);
  if (calls.length === 0) steerAsRecorded(state);
}

/**
 * A count far below ours is not believed, since some servers leave cached tokens out. One far above is mostly the
 * provider's own additions, which do not grow with the history.
 */
function calibrate(state: State, counted: number, estimate: number): void {
  const factor = Math.min(2, counted / Math.max(1, estimate));
  if (factor >= 0.4) state.calibration = { factor, offset: Math.max(0, counted - factor * estimate) };
}

export function foldRound(state: State, call: CallState): void {
  const round = roundOf(state) as Turn;
  begin(state, round);
  if (!call.observation) return;
  foldEvidence(state.progress, call, state.todos);
  state.todos = call.observation.todos ?? state.todos;
  if (--round.unsettled > 0) return;
  state.phase = PLANNING;
  steerAsRecorded(state);
  state.progress.rounds++;
  round.allCallsInvalid = round.calls.every(isInvalidCall);
  if (!round.setup.small) return;
  if (round.calls.some(ranOrWasReviewed)) state.roundsWithoutCalls = [];
  // A small model's slip, once mended, does not use a round up.
  else if (state.roundsWithoutCalls.push(round) === 1) state.roundsSinceApproval--;
}

/** A person's refusal is news to the model, as a result is. */
function ranOrWasReviewed({ attempts, review }: CallState): boolean {
  return attempts > 0 || review !== undefined;
}

function isInvalidCall({ observation }: CallState): boolean {
  return observation?.error === "invalid_arguments" || observation?.error === "unknown_tool";
}

function begin(state: State, round: Turn): void {
  if (round.begun) return;
  round.begun = true;
  state.iterations++;
  state.roundsSinceApproval++;
}

export function grant(state: State, next: Phase, message: string | undefined, position: number): void {
  state.phase = next;
  state.progress = { ...newProgress(), seen: state.progress.seen };
  if ("round" in next) {
    state.roundsSinceApproval = 0;
    begin(state, next.round);
  }
  if (message) say(state, "person", message, position);
}

export function say(state: State, kind: "person" | "feedback", text: string, position: number): void {
  state.entries.push({ kind, position, messages: [{ role: "user", content: textParts(text) }] });
}

export function narrow(call: CallState, leftOut: string[]): void {
  const args = Object.fromEntries(Object.entries(call.args).filter(([name]) => !leftOut.includes(name)));
  update(call, { args, key: undefined, leftOut });
}

export function foldRejection(state: State, rejection: Rejected): void {
  const { by, reason, claims = [] } = rejection;
  (uncheckedAnswerOf(state) as Turn).verdict = { kind: "rejected", reason };
  state.phase = PLANNING;
  state.rejection = rejection;
  state.working ??= rejection.working;
  state.answerTries = by === "format" ? (state.answerTries ?? 0) : undefined;
  for (const claim of claims) state.doubted.add(claim);
  if (rejection.tellsOfChange) state.changeClaimedAt = state.calls.started.length;
  if (by === "todos") state.reminded = true;
  else if (by === "evidence") state.objections++;
  else if (by === "check" || by === "evaluation") state.sentBack++;
}

export function steerAsRecorded(state: State): void {
  if (!state.recordedSteering) return;
  for (const { after, message } of state.recordedSteering)
    if (after <= state.turns.length) state.steering.push(message);
  state.recordedSteering = state.recordedSteering.filter(({ after }) => after > state.turns.length);
}
