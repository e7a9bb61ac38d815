import type { TreadleError } from "../../core/errors.ts";
import type { Model, ModelReply, ModelRequest, OnDelta } from "../../core/model.ts";
import { checkOptions, is, type Rules } from "../../core/options.ts";
import { failure } from "../connection/failures.ts";
import { UnusableReply } from "../connection/unusable-reply.ts";
import { servedAt } from "../price-table.ts";
import { isHeaders, isHttpUrl, type ServerOptions, serverAt } from "../wire/http.ts";
import { type Fallback, withFallbacks, withoutCacheBreakers } from "../wire/request-fallbacks.ts";
import { namesOf } from "../wire/tool-names.ts";
import { discoveryOf } from "./discovery.ts";
import { watchTools } from "./dropped-tools.ts";
import { readCompletion } from "./reply.ts";
import { completionBody } from "./request.ts";

/** Where an OpenAI-compatible server is, and which of its models to use. */
export interface OpenAICompatibleOptions extends ServerOptions {
  /** The address before `/chat/completions`, which commonly ends in `/v1`. */
  baseURL: string;
  /** The model's name on that server. */
  model: string;
  /** The tokens that one request and its reply may hold. */
  contextWindow?: number;
}

const RULES: Rules<OpenAICompatibleOptions> = {
  baseURL: isHttpUrl,
  model: is.name,
  apiKey: is.text,
  headers: isHeaders,
  timeoutMs: is.positive,
  contextWindow: is.positiveCount,
};

const KEY_ADVICE = 'Give the key as "apiKey" or, with --base-url, in TREADLE_API_KEY.';

const FALLBACKS: readonly Fallback[] = [
  "stream_options",
  "max_tokens",
  "tool_choice",
  "alternation",
  "cache_marks",
  "full_schemas",
  "past_calls",
  "unsigned_calls",
  "reasoning_field",
  "idle_tools",
  "effort",
  "any_effort",
  "json_schema",
  "json_object",
  "stop",
  "reasoning",
];

/** A model on any server that speaks OpenAI's chat completions. */
export function openaiCompatible(options: OpenAICompatibleOptions): Model {
  checkOptions("openaiCompatible()", options, RULES, ["baseURL", "model"]);
  const { model, contextWindow } = options;
  const base = new URL(options.baseURL);
  base.pathname = base.pathname.replace(/\/chat\/completions\/?$/, "");
  const isOpenAI = base.origin === "https://api.openai.com";
  const apiKey = options.apiKey ?? (isOpenAI ? process.env.OPENAI_API_KEY : undefined);
  const server = serverAt(base, { ...options, apiKey }, KEY_ADVICE);
  const url = server.url("/chat/completions");
  const sendWithFallbacks = withFallbacks(
    FALLBACKS,
    isOpenAI ? ["max_tokens"] : /gemini/i.test(model) ? ["full_schemas"] : [],
  );
  const watch = watchTools(server);
  const discovery = discoveryOf(server, model, contextWindow);

  async function complete(given: ModelRequest, onDelta?: OnDelta): Promise<ModelReply> {
    const request = given.preferCache && !(await discovery.traits()).grammar ? withoutCacheBreakers(given) : given;
    const offersTools = request.tools.length > 0 && request.toolChoice !== "none";
    if (offersTools && watch.modelSeesTools === false) throw toolsDropped(model);
    const response = await sendWithFallbacks(request, (fallbacks) =>
      server.send(url, completionBody(model, request, onDelta !== undefined, fallbacks), request.signal),
    );
    const completion = await readCompletion(response, namesOf(request.tools), onDelta);
    await discovery.learn(completion);
    if (offersTools && watch.modelSeesTools === undefined) await watch.observe(request, completion);
    if (offersTools && watch.modelSeesTools === false) throw new UnusableReply(toolsDropped(model), completion.reply);
    return completion.reply;
  }

  return servedAt(base.href, {
    name: model,
    provider: base.hostname === "api.openai.com" ? "openai" : "openai_compatible",
    supportsToolChoiceNone: true,
    credentials: server.secrets,
    rateLimitKey: `${server.identity} ${model}`,
    prepare: () => discovery.traits(),
    generate: (request) => complete(request),
    stream: complete,
  });
}

function toolsDropped(model: string): TreadleError {
  return failure("tools_unsupported", `The server leaves the tools out of the prompt for ${model}.`);
}
