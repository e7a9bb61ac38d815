// The seam between the loop and the way in which a model is asked. The loop knows no strategy by name.

import type { Json } from "../../core/json.ts";
import type { CallState, Observation } from "../../tools/pipeline/calls.ts";
import type { Advised } from "../facts.ts";
import type { ReactSession } from "../session.ts";
import type { Turn } from "../state.ts";
import type { TurnFormat } from "./turn-format.ts";

export interface Strategy extends TurnFormat {
  /** Why an answer that fits its schema may not stand. */
  objectTo(session: ReactSession, answer: Json): Promise<Objection | "halted" | undefined>;
  /** Looks at a round before it runs. Resolves to what it has against the calls, or to `halted` if the run stopped meanwhile. */
  checkCalls?(session: ReactSession, round: Turn): Promise<Map<CallState, Finding> | "halted">;
  /** What to tell the model of its last round, besides the results. */
  advise?(session: ReactSession): Promise<Advice | "halted" | undefined>;
}

export type Advice = Omit<Advised, "type">;

/** A call gets this result and does not run, or runs without these arguments. */
export type Finding = { refusal: Observation } | { leftOut: string[] };

export interface Objection {
  reason: string;
  /** What the answer claims without support. */
  claims: string[];
  /** It tells in words of a change that was not made. */
  tellsOfChange?: true;
  /** What the model is told, in place of the reason. */
  feedback?: string;
  /** Reasoning that was done outside the conversation. */
  working?: string;
}
