// Facts are a stored format. Add types and optional fields freely; any other change needs a new format version.
import type { Json, JsonObject } from "./json.ts";
import type { FilePart, Message } from "./messages.ts";
import type { Reason } from "./reason.ts";
import type { Decision, ReviewRequest } from "./review.ts";
import type { Budget, Charge, Usage } from "./usage.ts";

/** A fact of any program. */
export interface Fact {
  type: string;
  at: number;
}

export type Stamped<Body> = Body & { at: number };

/** The facts that every run has, whatever its program. */
export type RunFact =
  | Started
  | Claimed
  | ReviewRequested
  | Decided
  | ChildAdvanced
  | Paused
  | Ended
  | Notification
  | WaitStarted
  | WaitEnded
  | Forked;

export interface Started {
  type: "started";
  program: string;
  /** Unique beyond this store, for idempotency keys. */
  uid: string;
  input: Json;
  context?: JsonObject;
  /** Earlier messages that the run is seeded with. */
  messages?: Message[];
  /** Files that go with the input. */
  files?: FilePart[];
  /** Names the memory that the run shares with others, in place of its key's or thread's. */
  memoryKey?: string;
  /** Writes that a run which this one branches from has already made. Making one again needs approval. */
  earlierWrites?: PastWrite[];
  /** Starts a branch of its thread: the run of this number, and all from there to this one, leave the conversation. */
  replaces?: number;
  /** The earlier runs of its key that it need not wait for while they are parked, by number. */
  overtakes?: number[];
  /** The chat message that it answers. With `filesOnly`, the input is not the user's words. */
  chatMessage?: { id: string; metadata?: Json; filesOnly?: true };
  budget?: Budget;
  /** Is set in a fork and in a replay. */
  origin?: Origin;
  /** Is set in a replay. Since it is stored, no process can take the run up with tools that write. */
  replay?: Replay;
}

export interface PastWrite {
  name: string;
  args: JsonObject;
  /** `edited` means that the model asked with these arguments, and a person had it run with others. */
  outcome: "ran" | "edited" | "denied";
}

/** The run that a fork or a replay was made from, with all that it read outside its log. The original may be deleted. */
export interface Origin {
  runId: string;
  /** Places in the history go on being counted under this number. */
  no: number;
  /** Its number, if it had not ended. It may yet make more writes. */
  unended?: number;
  /** The earlier runs of its thread, newest first. */
  earlier?: { no: number; facts: Fact[] }[];
  /** The system messages of its thread. */
  system?: string[];
  /** The kept values that its facts refer to. */
  values?: Record<string, Json>;
}

export interface Replay {
  calls: RecordedCall[];
  /** What a person told the run, each after so many turns. */
  steering: { after: number; message: string }[];
  /** A read that was not recorded runs. */
  liveReads?: true;
  /** An agent's call is answered from the record too, instead of being replayed. */
  skipsChildren?: true;
  /** What the original came to. */
  outcome: { status: string; output?: Json; usage: Usage };
}

export interface RecordedCall {
  /** The turn of the run at the top, counted from 1. */
  turn: number;
  name: string;
  /** As the model gave them. */
  args: JsonObject;
  edited?: JsonObject;
  /** Absent if it did not run, as when it was denied. */
  effect?: "read" | "write";
  /** It was a child run, whose own calls follow. */
  delegated?: true;
  /** For a script's call: its place in the order in which the script got its results. */
  order?: number;
  observation: JsonObject;
}

/** The facts before this one were copied from another run, up to the start of this turn. */
export interface Forked {
  type: "forked";
  runId: string;
  turn: number;
  message?: string;
  /** The agent has another model than the original had, so an escalation among the copied facts no longer holds. */
  otherModel?: true;
}

/** A process took the run up. */
interface Claimed {
  type: "claimed";
  /** A fingerprint of the agent's definition. */
  version?: string;
  /** Replaces the run's budget. */
  budget?: Budget;
  /** How often in a row a process has died at the step that is due. */
  crashes?: number;
}

interface ReviewRequested {
  type: "review_requested";
  request: ReviewRequest;
  /** A fingerprint of the tool that an approval would be for. */
  binding?: string;
  /** That tool's `version`. */
  toolVersion?: string;
  /** If it is set, the tool is run again with this and the answer. Otherwise the answer is the call's result. */
  continuation?: Json;
}

/** A call waits for a signal or a time, or a turn for a provider's batch. Unlike a request, it needs no person. */
export interface Wait {
  /** Like a request's, it starts with the number of the run that waits. */
  id: string;
  callId?: string;
  signal?: string;
  until?: number;
  batch?: BatchItem;
}

/** A model request that is to go in a batch. Its body is a named value, until its outcome has been posted. */
export interface BatchItem {
  /** The provider and the model. */
  model: string;
  /** Only requests that agree in this can share a batch. */
  endpoint: { path: string; beta?: string };
  bytes: number;
  /** What it is expected to use, for the job's budget. */
  tokens: number;
  cost: number;
  /** The part of those that is for the reply. With `isLimit`, no reply can be longer. */
  reply?: { kind: string; tokens: number; cost: number; isLimit?: true };
}

export type BatchOutcome =
  /** What the provider would have answered to the request alone. */
  | { status: number; body: Json }
  /** It was not answered, and may go in another batch. */
  | { failed: string }
  /** It is to be sent by itself. */
  | { unbatched: true }
  /** The job's budget has no room for it. */
  | { withheld: true };

interface WaitStarted {
  type: "wait_started";
  wait: Wait;
}

/** The run at the top records this for its children's waits too, and then posts it to them. */
export interface WaitEnded {
  type: "wait_ended";
  waitId: string;
  /** Absent if the time came first. */
  signal?: { name: string; value: Json; sentAt?: number };
  batch?: BatchOutcome;
}

export interface Decided {
  type: "decided";
  reviewId: string;
  decision: Decision;
  decidedAt: number;
  /** Nobody decided before the deadline. */
  expired?: true;
}

/** How far a child run has come. The figures are totals, so a lost one is made good by the next. */
export interface ChildAdvanced {
  type: "child_advanced";
  /** The call or request that the child serves. */
  callId: string;
  no: number;
  id: string;
  length: number;
  usage: Usage;
  toolCalls: number;
  /** The requests and the waits that it has parked on. */
  reviews?: ReviewRequest[];
  waits?: Wait[];
}

/** The claim was released, and the run can be resumed. */
export interface Paused {
  type: "paused";
  status: "waiting_for_review" | "queued" | "failed";
  reason: Reason;
}

export interface Ended {
  type: "ended";
  status: "completed" | "stopped" | "failed" | "cancelled";
  /** Left out when it is the text of the last reply. */
  output?: Json;
  /** What the output schema was given, if it made a value that JSON cannot hold. */
  raw?: Json;
  reason?: Reason;
}

/** Posted to a run's inbox. */
export type Notification =
  /** A `cause` is a code, for programs. */
  | { type: "cancel_requested"; reason?: string; cause?: "record_moved" | "superseded" }
  /** One of the run's descendants has mail. */
  | { type: "woken"; reviewId?: string }
  | { type: "signalled"; name: string; value: Json; sentAt: number }
  | { type: "steered"; message: string };

export type Cancellation = Omit<Extract<Notification, { type: "cancel_requested" }>, "type">;

/** The field by which a fact of any program names writes that neither its run nor that run's children may make again. */
export interface FinishesWrites {
  finishedWrites?: PastWrite[];
}

/** The fields by which a fact of any program counts against budgets. */
export interface Spending {
  charge?: Charge;
  /** 1 when a tool call first starts. */
  attempt?: number;
}
