// How each fact changes a ReAct run's state.

import type { Ended, Fact, RunFact, Stamped } from "../core/facts.ts";
import { asText } from "../core/json.ts";
import { type Message, textOf, textParts } from "../core/messages.ts";
import type { Reason } from "../core/reason.ts";
import { update } from "../core/update.ts";
import { type CallState, foldCall } from "../tools/pipeline/calls.ts";
import type { Checkpointed, ReactFact } from "./facts.ts";
import { foldRejection, foldReply, foldRound, grant, narrow, say, steerAsRecorded } from "./fold-turn.ts";
import { foldCheckpoint, newProgress } from "./long/progress.ts";
import { PLANNING, roundOf, type State, start, type Turn, uncheckedAnswerOf } from "./state.ts";

export function fold(state: State, fact: Stamped<ReactFact | RunFact>, position: number): void {
  const call = foldCall(state.calls, fact as Parameters<typeof foldCall>[1]);
  if (call) foldRound(state, call);
  else foldOwn(state, fact, position);
  if ("feedback" in fact && fact.feedback) say(state, "feedback", fact.feedback, position);
}

export function stateOf(facts: readonly Fact[]): State {
  const state = start();
  for (const [position, fact] of facts.entries()) fold(state, fact as Parameters<typeof fold>[1], position);
  return state;
}

function foldOwn(state: State, fact: Stamped<ReactFact | RunFact>, position: number): void {
  switch (fact.type) {
    case "started":
      state.input = fact.input;
      state.files = fact.files;
      state.replaces = fact.replaces;
      state.recordedSteering = fact.replay?.steering;
      foldSeed(state, fact.messages ?? [], position);
      break;
    case "forked":
      // The prompt is filled again, since it may have changed.
      if ("turn" in state.phase) state.phase.turn.overtaken = true;
      state.phase = { name: "starting" };
      state.calls.reads.clear();
      if (fact.otherModel) state.escalation = undefined;
      if (fact.message !== undefined) state.steering.push(fact.message);
      break;
    case "prompted": {
      state.phase = PLANNING;
      state.overtook = fact.overtook ?? [];
      if (fact.system) state.system.push(fact.system);
      const task = { kind: "task", messages: taskOf(state, fact.messages), files: fact.files } as const;
      const copied = state.entries.find(({ kind }) => kind === "task");
      if (copied) update(copied, task);
      else state.entries.push({ ...task, position });
      foldSeed(state, fact.steps ?? [], position);
      steerAsRecorded(state);
      break;
    }
    case "cancel_requested":
      state.isSuperseded = fact.cause === "superseded";
      break;
    case "step_prepared":
      state.step = fact.step;
      break;
    case "steered":
      state.steering.push(fact.message);
      break;
    case "steering_shown":
      foldSteering(state, position);
      break;
    case "rounds_ended":
      update(state, { roundsEnded: true, answerTries: 0 });
      break;
    case "asked":
      state.requests++;
      state.asked = fact;
      state.setup = fact.setup ?? state.setup;
      break;
    case "withdrawn":
      state.asked = undefined;
      if (fact.feedback) state.unreadableInRow++;
      if (state.batch) update(state.batch, { responses: [], answered: false });
      break;
    case "wait_started":
    case "wait_ended":
      foldBatch(state, fact);
      break;
    case "paused":
      // A run that failed for its batches starts over when it is resumed, as does one that could not pay the normal price.
      if (fact.reason.code === "batch_failed" || (fact.reason.code === "budget_exceeded" && state.batch?.unbatched))
        state.batch = undefined;
      break;
    case "escalated":
      foldEscalation(state, fact.reason, position);
      break;
    case "replied":
      foldReply(state, fact, position);
      break;
    case "rejected":
      foldRejection(state, fact);
      // The first release stored no words with this, since it showed the task anew.
      if (fact.by === "working") say(state, "feedback", "Work it through, then answer.", position - 0.25);
      break;
    case "checked":
      state.phase = { name: "calling", round: roundOf(state) as Turn };
      for (const { callId, leftOut } of fact.narrowed ?? []) narrow(state.calls.open.get(callId) as CallState, leftOut);
      break;
    case "checkpointed":
      foldCheckpoint(state.progress, fact.verdict);
      (state.turns.at(-1) as Turn).verdict = fact.verdict ?? { kind: "unreadable" };
      if (fact.exchange) foldExchange(state, fact.exchange, position);
      break;
    case "reasoning_refused":
      state.reasoningRefusedAt = position;
      break;
    case "advised":
      state.advisedAt = state.iterations;
      state.retry = fact.retry;
      state.working ??= fact.working;
      break;
    case "tools_sorted":
      state.lookups = new Set(fact.lookups);
      break;
    case "closing":
      update(state, { closing: fact.reason, phase: PLANNING, answerTries: 0 });
      break;
    case "compacted":
      state.compaction = fact;
      state.calls.reads.clear();
      break;
    case "overflowed":
      state.overflows.set(fact.model, fact);
      break;
    case "files_refused":
      state.takeNoFiles.add(fact.model);
      break;
    case "switched":
      state.protocols.set(fact.model, fact.protocol);
      if (fact.protocol === "guided") update(state, { unreadableInRow: 0, answerTries: undefined });
      break;
    case "review_requested":
      state.phase = {
        name: "paused",
        reviewId: fact.request.id,
        reason: fact.request.reason as Reason,
        next: state.phase,
      };
      break;
    case "decided": {
      const { phase } = state;
      if (phase.name !== "paused" || phase.reviewId !== fact.reviewId) break;
      if (fact.decision.decision === "deny") phase.denied = fact.decision.reason ?? true;
      else grant(state, phase.next, fact.decision.decision === "approve" ? fact.decision.message : undefined, position);
      break;
    }
    case "ended":
      foldEnding(state, fact, position);
      break;
  }
}

function taskOf({ input, files }: State, prompted?: Message[]): Message[] {
  const messages = prompted ?? [{ role: "user", content: textParts(asText(input)) }];
  const last = files && messages.findLast(({ role }) => role === "user");
  return messages.map((message) =>
    files && message === last ? { ...message, content: [...message.content, ...files] } : message,
  );
}

/** The message gives the model a new start, even if it had answered or given up. */
function foldSteering(state: State, position: number): void {
  if ("turn" in state.phase) state.phase.turn.overtaken = true;
  say(state, "person", state.steering.splice(0).join("\n\n"), position);
  update(state, { phase: PLANNING, roundsEnded: false, roundsWithoutCalls: [], retry: undefined });
  state.answerTries = state.closing ? 0 : undefined;
}

function foldBatch(state: State, fact: Extract<RunFact, { type: "wait_started" | "wait_ended" }>): void {
  if (fact.type === "wait_started") {
    if (!fact.wait.batch) return;
    const { responses = [], failures = 0 } = state.batch ?? {};
    // A refusal has been answered by asking in another way.
    const accepted = responses.filter(({ status }) => status < 300);
    state.batch = {
      waitId: fact.wait.id,
      responses: accepted,
      failures: failures + responses.length - accepted.length,
    };
    return;
  }
  const { batch } = state;
  if (batch?.waitId !== fact.waitId || !fact.batch) return;
  batch.waitId = undefined;
  if ("status" in fact.batch) update(batch, { responses: [...batch.responses, fact.batch], answered: true });
  else if ("failed" in fact.batch) update(batch, { failures: batch.failures + 1, problem: fact.batch.failed });
  else update(batch, fact.batch);
}

/** The stronger model gets none of the first one's strikes. */
function foldEscalation(state: State, reason: Reason, position: number): void {
  if (state.phase.name === "given_up") state.phase.turn.verdict = { kind: "rejected", reason: reason.message };
  const { unreadableInRow, sentBack, objections, roundsSinceApproval, calibration, doubted } = start();
  update(state, { unreadableInRow, sentBack, objections, roundsSinceApproval, calibration, doubted });
  update(state, {
    escalation: { reason, turn: state.turns.length + 1 },
    handedOverAt: position,
    changeClaimedAt: undefined,
    phase: PLANNING,
    progress: { ...newProgress(), seen: state.progress.seen },
    advisedAt: state.iterations,
    roundsWithoutCalls: [],
    answerTries: state.roundsEnded ? 0 : undefined,
    retry: undefined,
    working: undefined,
  });
}

function foldExchange(
  state: State,
  { question, content, prefix }: NonNullable<Checkpointed["exchange"]>,
  position: number,
): void {
  const messages: Message[] = [{ role: "user", content: textParts(question) }];
  if (content.length > 0) messages.push({ role: "assistant", content });
  state.entries.push({ kind: "feedback", position: position - 0.25, messages, prefix });
}

function foldEnding(state: State, { status, reason }: Ended, position: number): void {
  // A message that was superseded before its run began is still part of the conversation.
  if (state.isSuperseded && state.phase.name === "starting")
    state.entries.push({ kind: "task", position, messages: taskOf(state) });
  // What a person said too late for this run is not lost to its thread.
  if (state.steering.length > 0) say(state, "person", state.steering.splice(0).join("\n\n"), position + 0.5);
  state.omitFromThread = status === "failed" && state.calls.started.length === 0 && state.phase.name !== "given_up";
  if (reason?.code === "refused" || reason?.code === "bad_request")
    state.refusedRound = state.turns.findLast(({ calls }) => calls.length > 0);
  const proposal = uncheckedAnswerOf(state);
  if (proposal) proposal.verdict = { kind: status === "failed" || status === "cancelled" ? "rejected" : "accepted" };
}

/** A call and its results make one entry, so that compaction never parts them. */
function foldSeed(state: State, messages: readonly Message[], position: number): void {
  for (const [index, message] of messages.entries()) {
    const last = state.entries.at(-1);
    if (message.role === "system") state.system.push(textOf(message.content));
    else if (message.role === "tool" && last?.kind === "seed") last.messages.push(message);
    else
      state.entries.push({
        kind: "seed",
        position: position + (index + 1) / (messages.length + 1),
        messages: [message],
      });
  }
}
