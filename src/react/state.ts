import type { Replay, Stamped } from "../core/facts.ts";
import type { Json } from "../core/json.ts";
import type { FilePart, Message } from "../core/messages.ts";
import type { Reason } from "../core/reason.ts";
import type { Verdict } from "../core/result.ts";
import type { WireResponse } from "../models/batch/service.ts";
import type { FileRef } from "../tools/pipeline/attachments.ts";
import { type CallState, type Calls, noCalls, type Todo } from "../tools/pipeline/calls.ts";
import type { Advised, Asked, Compacted, Place, Protocol, Rejected, Replied, Setup, StepChoice } from "./facts.ts";
import { newProgress, type Progress } from "./long/progress.ts";

/** A reply of the model, and what came of it. */
export interface Turn {
  reply: Stamped<Replied>;
  setup: Setup;
  askedAt: number;
  text: string;
  calls: CallState[];
  /** How many of them have no observation yet. */
  unsettled: number;
  /** Whether its calls count as an iteration. Until then a limit can hold them back. */
  begun: boolean;
  /** All its calls were refused for their names or arguments. */
  allCallsInvalid?: boolean;
  verdict?: Verdict;
  /** An answer that a steering message came after, and that was therefore not checked. */
  overtaken?: true;
}

/** A piece of the history. Feedback is ours, and is left out when a person reads the thread. */
export type Entry = { position: number } & (
  | { kind: "turn"; turn: Turn }
  | { kind: "seed" | "task" | "person" | "feedback"; messages: Message[]; files?: FileRef[]; prefix?: string }
);

/** Where a run stands. `decide` says what is due in each phase. */
export type Phase =
  | { name: "starting" | "planning" }
  /** The turn's calls wait for the strategy's check, or are not all settled. */
  | { name: "checking_calls" | "calling"; round: Turn }
  | { name: "checking_answer" | "given_up"; turn: Turn }
  /** A person has been asked whether the run may go on with `next`. */
  | { name: "paused"; reviewId: string; reason: Reason; denied?: string | true; next: Phase };

export const NO_CHOICE: StepChoice = {};

export const PLANNING: Phase = { name: "planning" };

export interface BatchState {
  waitId?: string;
  /** More than one if the provider paused its reply. */
  responses: WireResponse[];
  answered?: boolean;
  unbatched?: boolean;
  withheld?: boolean;
  /** The batches that have not answered it, and why the last one did not. */
  failures: number;
  problem?: string;
}

export interface State {
  input: Json;
  /** Those that came with the input. */
  files?: FilePart[];
  /** As the facts `started` and `prompted` have them. `overtook` is unset until the run has begun. */
  replaces?: number;
  overtook?: readonly Place[];
  phase: Phase;
  /** What `prepareStep` last chose. */
  step: StepChoice;
  /** The messages that the run was steered with, and that the model has not been shown. */
  steering: string[];
  /** Set while a request is with a provider's batches. */
  batch?: BatchState;
  /** Set once the stronger model has taken over. */
  escalation?: { reason: Reason; turn: number };
  /** The position of that. It stays in a fork that goes on with another model. */
  handedOverAt?: number;
  /** In a replay: what the original was told later on. */
  recordedSteering?: Replay["steering"];
  /** Set once `stopWhen` has ended the rounds. */
  roundsEnded: boolean;
  isSuperseded?: boolean;
  /** System messages of the seed and the prompt. */
  system: string[];
  entries: Entry[];
  turns: Turn[];
  calls: Calls;
  requests: number;
  /** The request that has no reply yet, and the last set-up. */
  asked?: Stamped<Asked>;
  setup?: Setup;
  iterations: number;
  /** Iterations since a person last let the run go on past its limit. */
  roundsSinceApproval: number;
  /** Unreadable replies in a row. */
  unreadableInRow: number;
  /** Set while the model is asked for its answer alone, to the number of replies that it has given to that. */
  answerTries?: number;
  /** A small model's latest rounds in a row in which no call ran. */
  roundsWithoutCalls: Turn[];
  /** How often an answer was sent back by a check or an evaluation, and how often for its evidence. */
  sentBack: number;
  objections: number;
  /** The claims for which an answer was sent back. */
  doubted: Set<string>;
  /** How many calls had started when an answer last told of a change that was not made. */
  changeClaimedAt?: number;
  rejection?: Rejected;
  working?: string;
  /** The tools with no `effect` that a small model takes for lookups, once it has been asked. */
  lookups?: ReadonlySet<string>;
  reminded: boolean;
  /** The iteration at which the model was last advised, and the search that it has yet to make again. */
  advisedAt: number;
  retry?: Advised["retry"];
  /** Set once `onLimit: "finalize"` has asked for a last answer. */
  closing?: Reason;
  /** The run failed with nothing done. Its task may be why, so later runs of its thread do not send it again. */
  omitFromThread?: boolean;
  /** The provider refused to go on after this round. Its results may be why, so later runs of the thread are not sent them. */
  refusedRound?: Turn;
  progress: Progress;
  todos: Todo[];
  compaction?: Compacted;
  /** The provider counts `factor` tokens for each that we estimate, and `offset` more. */
  calibration: { factor: number; offset: number };
  overflows: Map<string, { estimate: number; window?: number }>;
  protocols: Map<string, Protocol>;
  takeNoFiles: Set<string>;
  /** The position at which a provider last refused signed reasoning. */
  reasoningRefusedAt?: number;
}

export function start(): State {
  return {
    input: null,
    phase: { name: "starting" },
    step: NO_CHOICE,
    steering: [],
    roundsEnded: false,
    system: [],
    entries: [],
    turns: [],
    calls: noCalls(),
    requests: 0,
    iterations: 0,
    roundsSinceApproval: 0,
    unreadableInRow: 0,
    roundsWithoutCalls: [],
    sentBack: 0,
    objections: 0,
    doubted: new Set(),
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

/** The turns of the model that the run has now. */
export function ownTurns({ turns, escalation }: State): Turn[] {
  return escalation ? turns.slice(escalation.turn - 1) : turns;
}

/** The turn whose calls are not all settled. */
export function roundOf({ phase }: State): Turn | undefined {
  const current = phase.name === "paused" ? phase.next : phase;
  return "round" in current ? current.round : undefined;
}

/** The turn whose answer has yet to be reviewed. */
export function uncheckedAnswerOf({ phase }: State): Turn | undefined {
  return phase.name === "checking_answer" ? phase.turn : undefined;
}
