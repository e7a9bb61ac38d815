import type { DeltaBody, EventBody } from "./events.ts";
import type { Ended, Fact, PastWrite, Replay, RunFact, Stamped, Started, Wait } from "./facts.ts";
import type { Json } from "./json.ts";
import type { Reason } from "./reason.ts";
import type { Result, Work } from "./result.ts";
import type { ReviewRequest } from "./review.ts";
import type { EarlierRun, RunRow } from "./store.ts";

/** The half of a program that reads a log. It needs no agent, so any process can show any run. */
export interface Reader<State = unknown, Body = { type: string }> {
  start(): State;
  /** Updates the state in constant time, without I/O or user code. `position` is the fact's place in the log. */
  fold(state: State, fact: Stamped<Body | RunFact>, position: number): void;
  /** The types of the facts that say that a step is done, and will not be done again. */
  readonly progress: ReadonlySet<string>;
  /** Those by which a version of the agent has a part in the result. The default is `progress`. */
  readonly work?: ReadonlySet<string>;
  /** The events of a fact that has just been folded. */
  events(state: State, fact: Stamped<Body | RunFact>): EventBody[];
  /** The program's part of the result. `output` stands in where the ending holds none. */
  report(state: State): Pick<Work, "iterations" | "toolCalls" | "trace" | "escalated"> & { output?: Json };
  /** For a child that was cancelled while its parent was not advancing it: the fact that tells the parent what it had done. */
  cancelledCall?(state: State, callId: string): Body;
}

export interface Command {
  /** Two commands with one id are never in flight together. */
  id: string;
  /** The inbox is read once more before it starts, since a letter may hold it back. */
  afterMail?: boolean;
}

/** A run's state, and the way to its children's. */
export interface RunView {
  readonly program: string;
  readonly state: unknown;
  readChild(callId: string): Promise<RunView | undefined>;
}

/** The half of a program that moves a run on. One is made for each claim. */
export interface Actor<Due extends Command = Command> {
  /** The commands now due, those in flight included. Does no I/O. When none is due, the run parks. */
  decide(): readonly Due[];
  /** Does one command. Unless it halts or was aborted, it records something that makes the command no longer due. */
  perform(command: Due): Promise<void>;
}

/** What a child runs if it is no agent of its own, but a part of its parent's work, as a script is. */
export interface InlineProgram {
  program: string;
  name: string;
  createActor(io: Io): Promise<Actor>;
}

/** All that a command may do to its run. */
export interface Io<State = unknown, Body = { type: string }> {
  readonly run: RunRow;
  /** The run itself, or the one at the top if this is a child. */
  readonly top: RunRow;
  readonly started: Started;
  /** Those of the run at the top. */
  readonly memoryKey: string | undefined;
  readonly earlierWrites: readonly PastWrite[] | undefined;
  readonly replay: Replay | undefined;
  /** The writes that a fact of this run, or of one above it, says are not to be made again. */
  readonly finishedWrites: readonly PastWrite[];
  readChild: RunView["readChild"];
  /** In a fork of a run that had not ended: that run as it is now. */
  readUnendedOriginal(): Promise<RunView | undefined>;
  /** The input as it was given, if that was in this process. The log holds only its JSON form. */
  readonly given: unknown;
  readonly state: State;
  /** The actor's own, which lasts from claim to claim for as long as the log stays in memory. */
  readonly cache: { value?: unknown };
  readonly isCancelled: boolean;
  /** Aborts when the run is cancelled. It is made on first use. */
  readonly cancelled: AbortSignal;
  /** Aborts then too, and when the runtime closes. It is for work that is safe to drop, such as a model request. */
  readonly stopping: AbortSignal;
  /** Whether anyone may be watching deltas. */
  readonly watched: boolean;
  /** Folds a fact at once. It is stored by the next commit. */
  record(fact: Body | RunFact): void;
  /** Resolves when all that was recorded is stored. */
  commit(): Promise<unknown>;
  /** Has to be awaited last before an effect. It rejects if another process has taken the run. */
  confirmClaim(): Promise<unknown> | undefined;
  /** Calls back if the claim can no longer be relied on. An effect that is under way should then be aborted. */
  whenClaimInDoubt(listener: (reason: Error) => void): () => void;
  emit(delta: DeltaBody): void;
  /** Starts nothing more, and puts the run down as failed but resumable. */
  halt(reason: Reason): void;
  /** The same for a child that cannot be advanced. Its requests and waits are set aside until it can. */
  haltForChild(callId: string, reason: Reason): void;
  /** Runs `start` at once if the budgets have room for a call of this kind, and otherwise halts. */
  spend(kind: "model" | "tool", start: () => void): boolean | Promise<boolean>;
  /** When the first budget of time runs out, as of the last `spend`. */
  readonly outOfTimeAt: number | undefined;
  /** Halts the run and aborts `stopping`, if that time has come. */
  stopIfOutOfTime(): void;
  /** Whether a stored budget of money applies: this run's, an ancestor's or its job's. */
  limitsCost(): Promise<boolean>;
  askPerson(request: Question, about?: { binding?: string; toolVersion?: string; continuation?: Json }): void;
  /** Closes an open request, as its deadline would. */
  withdrawRequest(request: ReviewRequest, reason: string): Promise<unknown>;
  /** Returns the id of the wait. */
  waitFor(wait: Omit<Wait, "id">): string;
  /** The letters that the run has not taken yet. */
  unreadMail(): Promise<Fact[]>;
  /** Ends the run with this fact, unless it is steered before that is stored. */
  complete(ending: Ended): void;
  value(name: string): Promise<Json | undefined>;
  /** The stored values of a group. */
  valuesIn(group: string): Promise<[name: string, value: Json][]>;
  /** Sets a named value with the next commit. `undefined` removes it. */
  setValue(name: string, value: Json | undefined): void;
  /** Keeps a value, named by its content, for as long as this run exists. */
  keep(name: string, value: Json): void;
  /** The earlier runs of this run's key, newest first. */
  earlier(): AsyncIterable<EarlierRun>;
  /** Advances the child run that serves a call. If that is `unfinished`, this run waits or halts with it. */
  child(
    callId: string,
    agent: object | InlineProgram,
    input: Json,
    options?: Pick<Started, "messages">,
  ): Promise<Result | "unfinished">;
}

export type Question = Omit<ReviewRequest, "id" | "runId" | "agent" | "scope" | "requestedAt" | "childRunId">;
