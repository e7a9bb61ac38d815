// The facts of a ReAct run. They are a stored format: see core/facts.ts.
import type { Message, Part } from "../core/messages.ts";
import type { Sampling } from "../core/model.ts";
import type { Reason, TraceTurn, Verdict } from "../core/result.ts";
import type { Charge } from "../core/usage.ts";
import type { FileRef } from "../tools/attachments.ts";
import type { CallFact, CallRequest } from "../tools/calls.ts";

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
  | { type: "withdrawn"; turnId: string; reason: Reason; feedback?: string; charge?: Charge }
  /** A request outside the conversation: a checkpoint, a summary or an evaluation. */
  | { type: "consulted"; purpose: Purpose; model: string; charge: Charge }
  /** No `verdict` means that none could be read. */
  | { type: "checkpointed"; verdict?: Verdict; feedback?: string }
  | { type: "advised"; feedback: string }
  /** The limit was reached, and one last answer is asked for. */
  | { type: "closing"; reason: Reason; feedback: string }
  | { type: "switched"; model: string; protocol: "text" | "tags"; why: string }
  /** The model refused a request with a tool's files in it, and is only told of such files from here on. */
  | { type: "files_refused"; model: string }
  /** A request of `estimate` tokens was too large. */
  | { type: "overflowed"; model: string; estimate: number; window?: number };

export type Purpose = "checkpoint" | "summary" | "evaluation";

export interface Prompted {
  type: "prompted";
  system?: string;
  /** Left out when the input itself is the user message. */
  messages?: Message[];
  files?: FileRef[];
  /** Calls and results that were made outside this run, and follow the task. */
  steps?: Message[];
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
  /** It holds no answer, and only shows that the model is through with its tools, or with its reasoning. */
  through?: true;
  /**
   * Its calls could be read, and were held back for the reason in `problem`. The model would copy them, so it is asked again
   * without sight of either: with a `hint`, with a tool to choose if no other fits, or for one of the tools that it `meant`.
   */
  doubted?: { hint?: string; wayOut?: true; meant?: string[] };
  /** A token limit ended it. */
  cut?: true;
  charge: Charge;
}

/** A proposed answer was sent back. */
export interface Rejected {
  type: "rejected";
  /** `working`: the model is to work the task through first. */
  by: "format" | "working" | "check" | "todos" | "evaluation";
  reason: string;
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
  tokensBefore: number;
  tokens: number;
  window: number;
}
