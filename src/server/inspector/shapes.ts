// What the inspector's own routes answer. The page imports these types.
import type { Cause } from "../../core/causes.ts";
import type { Json, JsonObject, JsonSchema } from "../../core/json.ts";
import type { Reason } from "../../core/reason.ts";
import type { Status, TraceCall } from "../../core/result.ts";
import type { Decision, ReviewRequest } from "../../core/review.ts";
import type { Issue } from "../../core/schema.ts";
import type { Usage } from "../../core/usage.ts";
import type { Pass, Scores } from "../../runtime/job-reports.ts";
import type { WorkflowGraph } from "../../workflows/graph.ts";

export interface Totals {
  /** For a job, this also counts the records that got no run. */
  runs: number;
  statuses: Partial<Record<Status, number>>;
  /** Those of the failed that can be resumed. */
  halted: number;
  /** Failed tries that a later try of the same record has replaced. They are not among `runs`. */
  retried: number;
  usage: Usage;
  startedAt: number;
  updatedAt: number;
}

/** The runs that did not complete for one cause. */
export interface Failure extends Cause {
  status: Status;
  /** How many of them can be resumed. */
  halted: number;
}

/** The runs that ended or halted in each stretch of `stepMs`, from `from` on. */
export interface History {
  from: number;
  stepMs: number;
  points: Point[];
}

export interface Point {
  completed: number;
  others: number;
  halted: number;
  inputTokens: number;
  outputTokens: number;
}

export const PERIODS = ["hour", "day", "all"] as const;
export type Period = (typeof PERIODS)[number];

export interface JobInfo extends Totals, Partial<Pick<Pass, "failedCalls" | "warned">> {
  job: string;
  agent: string;
  /** How many records the job has, if that is known. */
  records?: number;
  /** Of its latest pass. One that is `idle` has not ended, and nothing is working on it. Format 1 stored no state. */
  state: "working" | "finished" | "stopped" | "idle" | "unknown";
  stoppedBy?: Reason;
}

export interface Figures extends Totals {
  /** Set while the store is being read for the first time. The figures are too low until then. */
  counting: boolean;
  failures: Failure[];
  history: History;
}

/** A scope's figures and its latest jobs, from one count, so that they agree. */
export interface Overview extends Figures {
  jobs: JobInfo[];
  total: number;
}

/** Is set on a run that has failed and can be resumed. */
export interface Halt {
  /** The earliest time at which this server tries it again. Absent if it will not. */
  retryAt?: number;
}

export interface JobRecord {
  /** Its run's id, or the id that it would have had. */
  id: string;
  /** Its own id, or else its line or a digest of its content. */
  record: string;
  /** For a record without an id of its own: its place in the order in which the job first ran its records, from 1. */
  number?: number;
  hasRun: boolean;
  status: Status;
  halt?: Halt;
  input?: Json;
  output?: Json;
  reason?: Reason;
  /** Why the answer may be wrong, as on a job's row. */
  warning?: string;
}

export interface RecordPage {
  records: JobRecord[];
  next?: string;
}

export interface ScoredRecords extends Omit<Scores, "worst"> {
  worst: (JobRecord & Scores["worst"][number])[];
}

export interface ListedRun {
  id: string;
  agent: string;
  status: Status;
  halt?: Halt;
  job?: string;
  thread?: string;
  reason?: Reason;
  usage: Usage;
  createdAt: number;
  updatedAt: number;
  /** The start of its input, and of its answer. */
  preview?: string;
  answer?: string;
}

export interface RunPage {
  runs: ListedRun[];
  next?: string;
}

/** A person's change to a call's arguments. */
export interface Edit {
  runId: string;
  callId: string;
  by?: string;
  before: JsonObject;
  after: JsonObject;
}

/** What a run's events do not tell. */
export interface RunDetail extends ListedRun {
  ended: boolean;
  /** Why the answer may be wrong, as on a job's row. */
  warning?: string;
  /** Whether a live process is working on it. */
  owned: boolean;
  parent?: string;
  /** The run that it was made from, and what a fork was told. */
  origin?: { runId: string; kind: "fork" | "replay"; message?: string };
  context?: JsonObject;
  files?: { name?: string; mediaType: string }[];
  graph?: WorkflowGraph;
  /** By node: the values of its ports that an edge takes. */
  nodeValues?: Record<string, Json>;
  /** By id. A child that is cancelled while it is not running tells its parent nothing. */
  children: Record<string, Status>;
  /** Those of its children included. */
  edits: Edit[];
  /** Each runs from the last thing that a process stored before it died, to when another took the run up. */
  downtimes: { from: number; to: number }[];
}

/** What has become of the call that a request was about. */
export type CallOutcome =
  | { kind: "due" | "running" | "waiting" | "never_ran" | "unknown" }
  | { kind: "returned"; result: Json }
  | { kind: "failed"; code: string; result: Json }
  /** It has led to another request. */
  | { kind: "asked"; reviewId: string };

/** Where one request stands. */
export interface ReviewState {
  id: string;
  /** One that is `withdrawn` was taken back by its run, and one that is `closed` lost its run. */
  state: "open" | "decided" | "expired" | "withdrawn" | "closed";
  decision?: Decision;
  decidedAt?: number;
  outcome?: CallOutcome;
  /** Absent if the run has been deleted. */
  runStatus?: Status;
  /** Whether this server has the agent, and so can take the run further. */
  served?: boolean;
  /** Nothing here will change again. */
  final: boolean;
}

/** What led to a request. */
export interface ReviewContext {
  request: ReviewRequest;
  /** Whether the caller has the role that it names. The route that takes decisions checks this again. */
  mayDecide: boolean;
  input: Json;
  /** If a child run asks: its agent, and what it was given. */
  child?: { agent: string; input: Json };
  /** The last runs before this one on its thread, oldest first. */
  conversation: { input: Json; output?: Json }[];
  /** Messages that the run was steered with. */
  steering: string[];
  reasoning: string;
  said: string;
  /** The last calls that had ended by then. */
  earlierCalls: Pick<TraceCall, "name" | "args" | "status" | "observation">[];
  tool?: { description: string; parameters: JsonSchema };
}

/** Both are absent for a value that fits. */
export interface Check {
  problem?: string;
  issues?: readonly Issue[];
}

/** Who the person at the page is, and what they may choose. */
export interface Viewer {
  /** The name that their decisions carry, if the server sets it. */
  name?: string;
  /** The scope that they are held to, if it has a name. */
  scope?: string;
  isOperator: boolean;
  choosesName: boolean;
  choosesContext: boolean;
  /** The named scopes that they may choose among. */
  scopes: string[];
}
