// The part of a strategy that shapes a turn's request and reads its reply. It does no I/O.
import type { Json, JsonSchema } from "../../core/json.ts";
import type { Delta, ModelReply, ModelRequest, ToolSpec } from "../../core/model.ts";
import type { Dialect } from "../../prompts/dialect.ts";
import type { Reading } from "../../replies/read.ts";
import type { Toolbox } from "../../tools/toolbox.ts";
import type { Protocol } from "../facts.ts";
import type { State } from "../state.ts";

export interface TurnFormat {
  readonly protocol: Protocol;
  readonly small: boolean;
  /** Whether a round waits for the strategy's `checkCalls`. */
  readonly checksCalls?: boolean;
  /** How earlier calls and results are written out. Without one, they go to the back end as they are. */
  readonly dialect?: Dialect;
  /** Whether the next reply is held to an answer, as the tries so far and the limits stand. */
  mustAnswer(state: State, hasTools: boolean): boolean;
  /** What else the next reply is held to. */
  restrict?(state: State, toolbox: Toolbox, output: JsonSchema | undefined): Restriction;
  /** All of a turn's request but its history. */
  shape(offer: Offer): RequestShape;
  read(reply: ModelReply, offer: Offer): Reading | GivenUp;
  /** Turns the reply's text, as it arrives, into what a person should see. */
  deltas(offer: Offer): DeltaFilter;
  /** The typed answer in the JSON that a reply has so far. */
  readonly answerIn: (written: Json, output: JsonSchema) => Json | undefined;
  /** Tells the model how to give a typed answer, and how to say that it has none. */
  askForAnswer(output: JsonSchema): string;
}

/** What a turn offers the model, and what it holds the reply to. */
export interface Offer extends Restriction {
  /** The instructions and the prompt's own system messages. */
  systemText: string;
  /** The tools that are listed, and all that can be called. */
  tools: readonly ToolSpec[];
  callable: readonly ToolSpec[];
  /** Whether the back end can list tools while calls are switched off. */
  keepsTools: boolean;
  output: JsonSchema | undefined;
}

export interface Restriction {
  must?: "call" | "answer";
  /** Tools that stay listed, but that a grammar leaves out. */
  without: readonly string[];
  /** Narrower schemas for tools' arguments, by tool, which a grammar takes in place of their own. */
  narrowed?: Readonly<Record<string, JsonSchema>>;
  /** What the model is told, in place of being believed, if it gives up at this step. */
  ifGivenUp?: string;
}

export type RequestShape = Pick<ModelRequest, "system" | "tools" | "toolChoice" | "format" | "preferCache">;

/** The model says that it has no typed answer. `text` is its reason. */
export interface GivenUp {
  kind: "given_up";
  reasoning: string;
  text: string;
  /** Is set if it is not believed yet, to what it is told. */
  problem?: string;
}

export interface DeltaFilter {
  push(text: string): Delta[];
  end(): Delta[];
}
