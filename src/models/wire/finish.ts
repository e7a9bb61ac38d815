// What a provider's finish reason means. One that is not known to mean "done" never completes a reply.
import type { ModelReply } from "../../core/model.ts";
import { failure, failureOf } from "../connection/failures.ts";
import { UnusableReply } from "../connection/unusable-reply.ts";

const DONE =
  /^(|null|none|stop|stopped|stop_(sequence|token|word)|end(_turn|_of_(text|turn))?|eos(_token)?|completed?|finish(ed)?|normal|tool[_-](calls?|use)|function_calls?)$/;
const REFUSED = /content.?filter|safety|refus|recitation|prohibited|sensitive|guardrail|blocklist|spii|moderat/;
const CUT = /length|max_(output_)?tokens|context_window|token_limit/;

/** Throws if the reply was broken off, or may have been. */
export function finishOf(reason: string | null | undefined, reply: ModelReply): NonNullable<ModelReply["finish"]> {
  const word = String(reason ?? "").toLowerCase();
  if (DONE.test(word)) return "stop";
  if (REFUSED.test(word)) return "refusal";
  if (CUT.test(word)) return "length";
  throw unfinished(String(reason), reply);
}

export function unfinished(reason: string, reply: ModelReply): UnusableReply {
  const said = `the reply was not finished: its finish reason is "${reason}"`;
  const why = /malformed|unexpected_tool/i.test(reason)
    ? failure("unreadable_call", `The model failed: ${said}`)
    : failureOf({ body: said }, "The model");
  return new UnusableReply(why, reply);
}
