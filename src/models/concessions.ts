import { isTreadleError } from "../core/errors.ts";
import type { JsonSchema } from "../core/json.ts";
import type { ModelRequest } from "../core/model.ts";
import { hasCalls } from "./history.ts";
import { memo } from "./memo.ts";

/** Something that a request can do without, or say another way, when a server refuses it. */
export type Concession =
  | "stream_options"
  | "max_tokens"
  | "stop"
  | "tool_choice"
  | "reasoning"
  | "unsigned_calls"
  | "full_schemas"
  | "past_calls"
  | "json_schema"
  | "json_object";

const FORMAT = /response_?format|output_?(format|config)|schema|grammar|structured|json[ _](mode|object)|guided/i;

/** The words by which a server refuses each, and whether the request had it. */
const SIGNS: Readonly<Record<Concession, [RegExp, (request: ModelRequest) => unknown]>> = {
  stream_options: [/stream_options|include_usage/, () => true],
  max_tokens: [/use ['"`]?max_completion_tokens/i, ({ sampling }) => sampling.maxTokens],
  stop: [/\bstop(_?sequences)?\b/i, ({ sampling }) => sampling.stop],
  tool_choice: [/tool_?choice/i, ({ toolChoice }) => toolChoice],
  reasoning: [
    /^(?!.*(missing|passed back))(?=.*(reasoning_(content|details)|extra_content|extra inputs))/i,
    ({ messages }) => messages.some(carriesMeta),
  ],
  unsigned_calls: [/missing (a )?`?thought_signature/i, ({ messages }) => messages.some(hasCalls)],
  full_schemas: [/unknown name.*parameters|function_?declarations/i, ({ tools }) => tools.length],
  past_calls: [
    /toolConfig|`?tools=?`? param|after role 'tool'/i,
    ({ tools, messages }) => tools.length === 0 && messages.some(hasCalls),
  ],
  json_schema: [FORMAT, ({ format }) => format],
  json_object: [FORMAT, ({ format }) => format?.type === "object"],
};

/** Makes a request with the given concessions. */
type Attempt<T> = (conceded: ReadonlySet<Concession>) => Promise<T>;

/**
 * Returns a function that makes an attempt again, conceding one more thing each time that the server names one in a
 * refusal. What led to success is remembered. A refused format says little of other formats, so it is kept apart.
 */
export function negotiator(
  possible: readonly Concession[],
  known: readonly Concession[] = [],
): <T>(request: ModelRequest, attempt: Attempt<T>) => Promise<T> {
  const general = new Set(known);
  const ofFormat = memo((_: JsonSchema) => new Set<Concession>());

  return async (request, attempt) => {
    const particular = request.format && ofFormat(request.format);
    const conceded = new Set([...general, ...(particular ?? [])]);
    for (;;) {
      try {
        const result = await attempt(conceded);
        for (const name of conceded) (name.startsWith("json_") ? particular : general)?.add(name);
        return result;
      } catch (error) {
        const refusal = refusalOf(error);
        const next = possible.find(
          (name) => !conceded.has(name) && SIGNS[name][0].test(refusal) && SIGNS[name][1](request),
        );
        if (!next) throw error;
        conceded.add(next);
      }
    }
  };
}

/** What a server said against a request. Some say it with a 500. */
function refusalOf(error: unknown): string {
  if (!isTreadleError(error)) return "";
  const refused = error.code === "bad_request" || (error.code === "unavailable" && error.detail?.status === 500);
  return refused ? error.message.slice(error.message.indexOf(": ")) : "";
}

function carriesMeta(message: ModelRequest["messages"][number]): boolean {
  if (message.role !== "assistant") return false;
  return [...message.content, ...(message.calls ?? [])].some((piece) => "meta" in piece && piece.meta);
}
