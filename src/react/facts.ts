// The facts of a ReAct run. They are a stored format: see core/facts.ts.
import type { PastWrite } from "../core/facts.ts";
import type { JsonObject } from "../core/json.ts";
import type { Message, Part } from "../core/messages.ts";
import type { Sampling } from "../core/model.ts";
import type { Reason } from "../core/reason.ts";
import type { TraceTurn, Verdict } from "../core/result.ts";
import type { Charge } from "../core/usage.ts";
import type { FileRef } from "../tools/pipeline/attachments.ts";
import type { CallFact, CallRequest } from "../tools/pipeline/calls.ts";

export type Protocol = TraceTurn["protocol"];

/** A place in a thread: a run's number, then a position in its log. */
export type Place = [run: number, position: number];

export type ReactFact =
  | CallFact
  | Prompted
  | Asked
  | Replied
  | Rejected
  | Compacted
  /** A request that got no reply, or none that could be used. `feedback` is set if the model is to be told. */
  | { type: "withdrawn"; turnId: string; reason: Reason; feedback?: string; charge?: Charge; retryAt?: number }
  /** A request failed although the model replied, as by its finish reason or in a middleware. Its tokens count all the same. */
  | { type: "reply_discarded"; charge: Charge }
  /** A request outside the conversation. A checkpoint's `reply` is in the next fact, and the first release stored none. */
  | { type: "consulted"; purpose: Purpose; model: string; charge: Charge; reply?: string; cutOff?: true }
  | Checkpointed
  /** The strategy has looked at the round's calls. Those that it refused are settled in the same commit. */
  | { type: "checked"; narrowed?: { callId: string; leftOut: string[] }[] }
  | Advised
  /** The tools with no `effect` that a small model takes to only look things up. */
  | { type: "tools_sorted"; lookups: string[] }
  /** What `prepareStep` chose. It holds until another is recorded. */
  | { type: "step_prepared"; step: StepChoice }
  /** The messages that the run was steered with join the conversation here. */
  | { type: "steering_shown" }
  /** `stopWhen` has ended the rounds, and the answer is asked for. */
  | { type: "rounds_ended"; feedback: string }
  /** The stronger model takes over. */
  | { type: "escalated"; reason: Reason; feedback?: string; finishedWrites: PastWrite[] }
  /** The limit was reached, and one last answer is asked for. */
  | { type: "closing"; reason: Reason; feedback: string }
  | { type: "switched"; model: string; protocol: Exclude<Protocol, "native">; why: string }
  /** The model refused a request with a tool's files in it, and is only told of such files from here on. */
  | { type: "files_refused"; model: string }
  /** The provider refused signed reasoning, so what was signed before this is left out for the rest of the thread. */
  | { type: "reasoning_refused" }
  /** A request of `estimate` tokens was too large. */
  | { type: "overflowed"; model: string; estimate: number; window?: number };

export interface StepChoice {
  tools?: string[];
  toolChoice?: "auto" | "required" | "none";
  /** The names of the models, in the order in which they are tried. */
  models?: string[];
  instructions?: string;
  sampling?: Sampling;
}

export type Purpose = "checkpoint" | "summary" | "evaluation" | "write_check" | "working" | "fresh_step";

export interface Prompted {
  type: "prompted";
  system?: string;
  /** Left out when the input itself is the user message. */
  messages?: Message[];
  files?: FileRef[];
  /** Calls and results that were made outside this run, and follow the task. */
  steps?: Message[];
  /** The earlier runs of the thread that were still parked, each with the length of its log. */
  overtook?: Place[];
}

export interface Asked {
  type: "asked";
  turnId: string;
  /** Our own count of the request's tokens. */
  estimate: number;
  /** Left out while it stays as it was. */
  setup?: Setup;
}

/** What a request is made with, besides the history. */
export interface Setup {
  model: string;
  provider?: string;
  protocol: Protocol;
  /** The model was given the help that a small one needs. */
  small?: true;
  window?: number;
  /** The characters of a result that are shown. */
  show: number;
  /** The name of the kept value that holds the system message, demos, tools and format. */
  frame: string;
  /** Left out when it is empty. */
  sampling?: Sampling;
}

export interface Replied {
  type: "replied";
  turnId: string;
  /** As it goes back to the provider. */
  content: Part[];
  /** Reasoning that was written in the text. */
  thought?: string;
  calls?: CallRequest[];
  /** What could not be read, for the model. Without calls, the whole reply is unreadable. */
  problem?: string;
  /** Its calls wait for the strategy's check. */
  unchecked?: true;
  /** The model has no typed answer, and its text says why. With a `problem`, it is asked to try on. */
  gaveUp?: true;
  /** Only in logs of the first release: it holds no answer, and shows that the model is through with its tools. */
  through?: true;
  /** Only in logs of the first release: its calls were held back, and the model was shown the `hint` in their place. */
  doubted?: { hint?: string };
  /** A token limit ended it. */
  cut?: true;
  /** It made calls while they were switched off. */
  tooLate?: true;
  /** If it is signed: a digest of the request that it answered. Its signatures go back only after the same. */
  prefix?: string;
  charge: Charge;
}

export interface Checkpointed {
  type: "checkpointed";
  /** Left out if none could be read. */
  verdict?: Verdict;
  /** The question and the reply, which stay in the history. `prefix` is as for a turn's reply. */
  exchange?: { question: string; content: Part[]; prefix?: string };
  feedback?: string;
}

/** The model is told something of its last round. */
export interface Advised {
  type: "advised";
  feedback: string;
  /** Its next step is held to a call to this tool, with one of these sets of arguments. */
  retry?: { tool: string; choices: JsonObject[] };
  /** Reasoning that was done outside the conversation. */
  working?: string;
}

/** A proposed answer was sent back. */
export interface Rejected {
  type: "rejected";
  /** `working` is only in logs of the first release, where the model was then shown its task anew. */
  by: "format" | "evidence" | "check" | "todos" | "evaluation" | "working";
  reason: string;
  /** By evidence: what the answer claimed without support. */
  claims?: string[];
  /** By evidence: it told in words of a change that was not made. */
  tellsOfChange?: true;
  /** By evidence: how the model worked the answer out, when it was asked to outside the conversation. */
  working?: string;
  /** By format: a model with tools wrote words alone, and so may not have meant to answer. */
  prose?: true;
  feedback?: string;
}

/** From here on the model sees less. Each one replaces the one before, and holds for the rest of the thread. */
export interface Compacted {
  type: "compacted";
  /** Stands for all that comes before `from`. */
  summary?: string;
  from?: Place;
  /** Results before this place are left out. */
  clearedBefore?: Place;
  /** Results before this place are cut to so many characters. */
  shrunk?: { before: Place; show: number };
  kept?: KeptResult[];
  tokensBefore: number;
  tokens: number;
  window: number;
}

/** A result that is still shown, although it was cut from its place. Without `text`, there was no room for it. */
export interface KeptResult {
  label: string;
  first: boolean;
  text?: string;
}
