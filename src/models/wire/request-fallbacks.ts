import { isTreadleError } from "../../core/errors.ts";
import type { JsonSchema } from "../../core/json.ts";
import { isSigned } from "../../core/messages.ts";
import type { ModelRequest } from "../../core/model.ts";
import { memo } from "../../platform/memo.ts";
import { hasCalls, withFormatInPrompt } from "./messages.ts";

/** Something that a request can do without, or say another way, when a server refuses it. */
export type Fallback =
  /** Leaves out `stream_options`. */
  | "stream_options"
  /** Sends `max_completion_tokens` in place of `max_tokens`. */
  | "max_tokens"
  /** Leaves out the stop sequences. */
  | "stop"
  /** Does not require a call. */
  | "tool_choice"
  /** Leaves out the tools while calls are switched off. */
  | "idle_tools"
  /** Has the user and the assistant take turns. */
  | "alternation"
  /** Leaves out Claude's cache markers. */
  | "cache_marks"
  /** Asks for the nearest level of reasoning that every model has. */
  | "effort"
  /** Asks for no level of reasoning. */
  | "any_effort"
  /** Leaves out earlier reasoning and its signatures. */
  | "reasoning"
  /** Puts `reasoning_content` on every earlier reply. */
  | "reasoning_field"
  /** Gives calls without a signature Gemini's placeholder. */
  | "unsigned_calls"
  /** Writes the tools' schemas in the basic subset. */
  | "full_schemas"
  /** Writes earlier calls as plain text, in a request without tools. */
  | "past_calls"
  /** Asks for the format in the prompt, with JSON mode. */
  | "json_schema"
  /** Leaves out JSON mode too. */
  | "json_object";

const FORMAT = /response_?format|output_?(format|config)|schema|grammar|structured|json[ _](mode|object)|guided/i;

const EFFORT =
  /^(?!.*\btools\b).*(effort|thinking.?(level|budget)|budget \d|(adaptive|disabled) thinking|thinking\.type|with the '[\w.-]+' model)/i;

/** For each fallback: the error text that calls for it, and whether the request used the feature in question. */
const REFUSAL_PATTERNS: Readonly<Record<Fallback, [RegExp, (request: ModelRequest) => unknown]>> = {
  stream_options: [/stream_options|include_usage/, () => true],
  max_tokens: [/use ['"`]?max_completion_tokens/i, ({ sampling }) => sampling.maxTokens],
  stop: [/\bstop(_?sequences)?\b/i, ({ sampling }) => sampling.stop],
  tool_choice: [/tool_?choice/i, ({ toolChoice }) => toolChoice === "required"],
  idle_tools: [/tool|function.?call/i, ({ toolChoice }) => toolChoice === "none"],
  alternation: [
    /must alternate|after role 'tool'|roles? (should|must) be|(unexpected|expected last) role/i,
    () => true,
  ],
  cache_marks: [/cache_?(control|point)|content.{0,60}(must|should) be a (valid )?string/i, () => true],
  effort: [EFFORT, ({ sampling }) => sampling.reasoningEffort],
  any_effort: [EFFORT, ({ sampling }) => sampling.reasoningEffort],
  reasoning_field: [/reasoning_content.{0,60}(missing|passed back)|missing.{0,20}reasoning_content/i, () => true],
  reasoning: [
    /^(?!.*(missing|passed back))(?=.*(reasoning_(content|details)|extra_content|extra inputs))/i,
    ({ messages }) => messages.some(isSigned),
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

/** Makes a request with the given fallbacks. */
type Attempt<T> = (fallbacks: ReadonlySet<Fallback>) => Promise<T>;

/**
 * Returns a function that repeats a refused request, adding one fallback for each feature that the server names. The
 * fallbacks that worked are remembered: those for a format or an effort only for that format or effort.
 */
export function withFallbacks(
  possible: readonly Fallback[],
  known: readonly Fallback[] = [],
): <T>(request: ModelRequest, attempt: Attempt<T>) => Promise<T> {
  const forAll = new Set(known);
  const ofFormat = memo((_: JsonSchema) => new Set<Fallback>());
  const ofEffort = new Map<string, Set<Fallback>>();

  return async (request, attempt) => {
    const forFormat = request.format && ofFormat(request.format);
    const { reasoningEffort } = request.sampling;
    if (reasoningEffort && !ofEffort.has(reasoningEffort)) ofEffort.set(reasoningEffort, new Set());
    const effort = ofEffort.get(reasoningEffort ?? "");
    const fallbacks = new Set([...forAll, ...(forFormat ?? []), ...(effort ?? [])]);
    for (;;) {
      try {
        const result = await attempt(fallbacks);
        for (const name of fallbacks)
          (name.startsWith("json_") ? forFormat : name.endsWith("effort") ? effort : forAll)?.add(name);
        return result;
      } catch (error) {
        const refusal = refusalOf(error);
        const next = possible.find(
          (name) =>
            !fallbacks.has(name) && REFUSAL_PATTERNS[name][0].test(refusal) && REFUSAL_PATTERNS[name][1](request),
        );
        if (!next) throw error;
        fallbacks.add(next);
      }
    }
  };
}

/** What a server said against a request. Some say it with a 500. */
function refusalOf(error: unknown): string {
  if (!isTreadleError(error) || error.detail?.cause === "signature") return "";
  const refused = error.code === "bad_request" || (error.code === "unavailable" && error.detail?.status === 500);
  return refused ? error.message.slice(error.message.indexOf(": ")) : "";
}

/** Applies the fallbacks that work the same way for every back end. */
export function applyFallbacks(request: ModelRequest, fallbacks: ReadonlySet<Fallback>): ModelRequest {
  let changed = request;
  if (request.toolChoice === "none" && fallbacks.has("idle_tools"))
    changed = { ...changed, tools: [], toolChoice: undefined };
  if (request.toolChoice === "required" && fallbacks.has("tool_choice"))
    changed = { ...changed, toolChoice: undefined };
  if (request.format && fallbacks.has("json_schema")) changed = withFormatInPrompt(changed, request.format);
  if (fallbacks.has("effort")) {
    const { reasoningEffort: asked, ...sampling } = request.sampling;
    const reasoningEffort = fallbacks.has("any_effort") ? undefined : (NEAREST_EFFORT[asked ?? ""] ?? asked);
    changed = { ...changed, sampling: { ...sampling, reasoningEffort } };
  }
  return changed;
}

/** The levels that only some models have. */
const NEAREST_EFFORT: Readonly<Record<string, string>> = { none: "low", minimal: "low", xhigh: "high", max: "high" };

/**
 * With `preferCache`, drops the format and the tool choice, since changing either loses a hosted model's prompt cache.
 */
export function withoutCacheBreakers(request: ModelRequest): ModelRequest {
  return request.preferCache ? { ...request, format: undefined, toolChoice: undefined } : request;
}
