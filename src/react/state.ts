import type { RunFact, Stamped } from "../core/facts.ts";
import { asText, type Json } from "../core/json.ts";
import { type Message, textOf, textParts } from "../core/messages.ts";
import type { Reason, Verdict } from "../core/result.ts";
import type { FileRef } from "../tools/attachments.ts";
import { type Call, type Calls, foldCall, noCalls, openCall, type Todo } from "../tools/calls.ts";
import type { Asked, Compacted, Protocol, ReactFact, Replied, Setup } from "./facts.ts";
import { foldCheckpoint, foldEvidence, newProgress, type Progress } from "./progress.ts";

/** A reply of the model, and what came of it. */
export interface Turn {
  reply: Stamped<Replied>;
  setup: Setup;
  askedAt: number;
  text: string;
  calls: Call[];
  /** How many of them have no observation yet. */
  unsettled: number;
  /** Whether its calls count as an iteration. Until then a limit can hold them back. */
  begun: boolean;
  /** A small model made it, and all its calls were refused for their names or arguments. */
  refused?: boolean;
  verdict?: Verdict;
}

/** A piece of the history. Feedback is ours, and is left out of what later runs of a thread see. */
export type Entry = { position: number } & (
  | { kind: "turn"; turn: Turn }
  | { kind: "seed" | "task" | "person" | "feedback"; messages: Message[]; files?: FileRef[] }
);

export interface State {
  input: Json;
  prompted: boolean;
  /** System messages of the seed and the prompt. */
  system: string[];
  entries: Entry[];
  turns: Turn[];
  calls: Calls;
  requests: number;
  /** The request that has no reply yet, and the last set-up. */
  asked?: Stamped<Asked>;
  setup?: Setup;
  /** The turn whose calls are not all settled. */
  round?: Turn;
  /** The turn whose answer has yet to be reviewed. */
  proposal?: Turn;
  iterations: number;
  /** Iterations since a person last let the run go on past its limit. */
  chunk: number;
  /** Unreadable replies in a row. */
  strikes: number;
  /** Set while the model is asked for its answer alone, to the number of replies that it has given to that. */
  answerTries?: number;
  /** While a small model works the task through and answers, the position at which that began. */
  working?: number;
  worked: boolean;
  /** Whether the last round was `refused`. */
  lastRefused: boolean;
  sentBack: number;
  reminded: boolean;
  /** The iteration at which the model was last told that it is going in circles. */
  advisedAt: number;
  pause?: { reviewId: string; reason: Reason; denied?: string | true };
  closing?: Reason;
  /** The run failed with nothing done. Its task may be why, so later runs of its thread do not send it again. */
  spurned?: boolean;
  /** The provider refused to go on after this round. Its results may be why, so later runs of the thread are not sent them. */
  withheld?: Turn;
  progress: Progress;
  todos: Todo[];
  compaction?: Compacted;
  /** The provider counts `factor` tokens for each that we estimate, and `offset` more. */
  calibration: { factor: number; offset: number };
  overflows: Map<string, { estimate: number; window?: number }>;
  protocols: Map<string, Protocol>;
  takeNoFiles: Set<string>;
}

export function start(): State {
  return {
    input: null,
    prompted: false,
    system: [],
    entries: [],
    turns: [],
    calls: noCalls(),
    requests: 0,
    iterations: 0,
    chunk: 0,
    strikes: 0,
    worked: false,
    lastRefused: false,
    sentBack: 0,
    reminded: false,
    advisedAt: 0,
    progress: newProgress(),
    todos: [],
    calibration: { factor: 1, offset: 0 },
    overflows: new Map(),
    protocols: new Map(),
    takeNoFiles: new Set(),
  };
}

export function fold(state: State, fact: Stamped<ReactFact | RunFact>, position: number): void {
  const call = foldCall(state.calls, fact as Parameters<typeof foldCall>[1]);
  if (call) foldRound(state, call);
  else foldOwn(state, fact, position);
  if ("feedback" in fact && fact.feedback) say(state, "feedback", fact.feedback, position);
}

function foldOwn(state: State, fact: Stamped<ReactFact | RunFact>, position: number): void {
  switch (fact.type) {
    case "started":
      state.input = fact.input;
      foldSeed(state, fact.messages ?? [], position);
      break;
    case "prompted": {
      state.prompted = true;
      if (fact.system) state.system.push(fact.system);
      const messages = fact.messages ?? [{ role: "user", content: textParts(asText(state.input)) }];
      state.entries.push({ kind: "task", position, messages, files: fact.files });
      foldSeed(state, fact.steps ?? [], position);
      break;
    }
    case "asked":
      state.requests++;
      state.asked = fact;
      state.setup = fact.setup ?? state.setup;
      break;
    case "withdrawn":
      state.asked = undefined;
      if (fact.feedback) state.strikes++;
      break;
    case "replied":
      foldReply(state, fact, position);
      break;
    case "rejected":
      (state.proposal as Turn).verdict = { kind: "rejected", reason: fact.reason };
      state.proposal = undefined;
      state.answerTries = fact.by === "format" ? (state.answerTries ?? 0) : undefined;
      if (fact.by !== "format") state.working = fact.by === "working" ? position : undefined;
      if (fact.by === "working") state.worked = true;
      else if (fact.by === "todos") state.reminded = true;
      else if (fact.by !== "format") state.sentBack++;
      break;
    case "checkpointed":
      foldCheckpoint(state.progress, fact.verdict);
      (state.turns.at(-1) as Turn).verdict = fact.verdict ?? { kind: "unreadable" };
      break;
    case "advised":
      state.advisedAt = state.iterations;
      break;
    case "closing":
      Object.assign(state, { closing: fact.reason, round: undefined, answerTries: 0 });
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
      break;
    case "review_requested":
      state.pause = { reviewId: fact.request.id, reason: fact.request.reason as Reason };
      break;
    case "decided":
      if (state.pause?.reviewId !== fact.reviewId) break;
      if (fact.decision.decision === "deny") state.pause.denied = fact.decision.reason ?? true;
      else grant(state, fact.decision.decision === "approve" ? fact.decision.message : undefined, position);
      break;
    case "ended":
      state.spurned = fact.status === "failed" && state.calls.started.length === 0;
      if (fact.reason?.code === "refused" || fact.reason?.code === "bad_request")
        state.withheld = state.turns.findLast(({ calls }) => calls.length > 0);
      if (state.proposal)
        state.proposal.verdict = {
          kind: fact.status === "failed" || fact.status === "cancelled" ? "rejected" : "accepted",
        };
      break;
  }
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

function foldReply(state: State, reply: Stamped<Replied>, position: number): void {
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
  state.turns.push(turn);
  state.entries.push({ kind: "turn", position, turn });
  if (!reply.charge.estimated) calibrate(state, reply.charge.inputTokens, estimate);
  if (state.answerTries !== undefined) state.answerTries++;

  if (calls.length > 0) state.round = turn;
  else if (reply.problem) turn.verdict = { kind: "unreadable", reason: reply.problem };
  else state.proposal = turn;
  state.strikes = turn.verdict ? state.strikes + 1 : 0;
  const feedback = reply.doubted ? reply.doubted.hint : reply.problem;
  if (feedback) say(state, "feedback", feedback, position + 0.5);
}

/**
 * A count far below ours is not believed, since some servers leave cached tokens out. One far above is mostly the
 * provider's own additions, which do not grow with the history.
 */
function calibrate(state: State, counted: number, estimate: number): void {
  const factor = Math.min(2, counted / Math.max(1, estimate));
  if (factor >= 0.4) state.calibration = { factor, offset: Math.max(0, counted - factor * estimate) };
}

function foldRound(state: State, call: Call): void {
  const round = state.round as Turn;
  begin(state, round);
  if (!call.observation) return;
  foldEvidence(state.progress, call, state.todos);
  state.todos = call.observation.todos ?? state.todos;
  if (--round.unsettled > 0) return;
  state.round = undefined;
  state.progress.rounds++;
  round.refused = round.setup.small && round.calls.every(isMiswritten);
  // A small model's slip in writing a call, once mended, does not use a round up.
  if (round.refused && !state.lastRefused) state.chunk--;
  state.lastRefused = round.refused === true;
}

function isMiswritten({ observation }: Call): boolean {
  return observation?.error === "invalid_arguments" || observation?.error === "unknown_tool";
}

function begin(state: State, round: Turn): void {
  if (round.begun) return;
  round.begun = true;
  state.iterations++;
  state.chunk++;
}

function grant(state: State, message: string | undefined, position: number): void {
  state.pause = undefined;
  state.progress = { ...newProgress(), seen: state.progress.seen };
  if (state.round) {
    state.chunk = 0;
    begin(state, state.round);
  }
  if (message) say(state, "person", message, position);
}

function say(state: State, kind: "person" | "feedback", text: string, position: number): void {
  state.entries.push({ kind, position, messages: [{ role: "user", content: textParts(text) }] });
}
