import { isTreadleError, type TreadleError } from "../../core/errors.ts";
import { isObject } from "../../core/json.ts";
import type { Model, ModelReply, ModelRequest, ModelTraits, OnDelta, Sampling } from "../../core/model.ts";
import { checkOptions, invalidOption, is, type Rules } from "../../core/options.ts";
import { failure } from "../connection/failures.ts";
import { UnusableReply } from "../connection/unusable-reply.ts";
import { estimateRequest } from "../tokens.ts";
import { isHeaders, type ServerOptions, serverAt } from "../wire/http.ts";
import { cannotSend, withFormatInPrompt } from "../wire/messages.ts";
import { withFallbacks } from "../wire/request-fallbacks.ts";
import { namesOf } from "../wire/tool-names.ts";
import { type ModelInfo, readModelInfo, traitsOfModelInfo } from "./model-info.ts";
import { ollamaBody, readOllamaReply } from "./wire.ts";

/** Which model Ollama runs, where, and how. */
export interface OllamaOptions extends ServerOptions {
  /** A model that has been pulled, such as "qwen3:8b". */
  model: string;
  /** The default is OLLAMA_HOST, or else port 11434 of this machine. */
  baseURL?: string;
  /** A fixed `num_ctx`. Left out, it starts at 8,192 and doubles as prompts grow, up to the model's own limit. */
  contextWindow?: number;
  /** How long Ollama keeps the model loaded, such as "30m". */
  keepAlive?: string | number;
}

const RULES: Rules<OllamaOptions> = {
  model: is.name,
  baseURL: is.name,
  contextWindow: is.positiveCount,
  keepAlive: [(value) => typeof value === "string" || Number.isFinite(value), 'a duration such as "30m", or seconds'],
  apiKey: is.text,
  headers: isHeaders,
  timeoutMs: is.positive,
};

const FIRST_SIZE = 8192;
const ASSUMED_LIMIT = 131_072;
const REPLY_ROOM = 2048;

/** A model served by Ollama, through its native API. */
export function ollama(options: OllamaOptions): Model {
  checkOptions("ollama()", options, RULES, ["model"]);
  const { model, contextWindow, keepAlive } = options;
  const server = serverAt(
    ollamaAddress(options.baseURL ?? process.env.OLLAMA_HOST),
    options,
    'Give the key as "apiKey".',
  );
  const url = server.url("/api/chat");
  const sendWithFallbacks = withFallbacks(["json_schema"]);
  let info: ModelInfo = {};
  // It never shrinks, since each change makes Ollama load the model again.
  let size = contextWindow ?? FIRST_SIZE;

  const window = (): number =>
    Math.min(contextWindow ?? Infinity, info.contextLength ?? contextWindow ?? ASSUMED_LIMIT);
  const lacks = (capability: string): boolean => info.capabilities?.includes(capability) === false;

  async function prepare({ signal }: { signal: AbortSignal }): Promise<ModelTraits> {
    try {
      info = await readModelInfo(server, model, signal);
    } catch (error) {
      if (isMissing(error)) throw notPulled(model);
      // A gateway may serve only the chat route.
      if (!isTreadleError(error) || error.detail?.status === undefined) throw error;
    }
    return {
      ...((contextWindow ?? info.contextLength) && { contextWindow: window() }),
      ...traitsOfModelInfo(info, model),
    };
  }

  async function ask(request: ModelRequest, numCtx: number, onDelta?: OnDelta): Promise<ModelReply> {
    const { format, sampling, signal } = request;
    const { keep_alive = keepAlive, think, options: nested, ...extra } = sampling.extra ?? {};
    const fields = {
      model,
      stream: onDelta !== undefined,
      // Without these, Ollama drops the start of a prompt that does not fit, and answers as if all were well.
      truncate: false,
      shift: false,
      keep_alive,
      think: think ?? (lacks("thinking") ? undefined : thinkOf(model, sampling.reasoningEffort)),
      options: { ...optionsOf(sampling), ...extra, ...(isObject(nested) && nested), num_ctx: numCtx },
    };
    const response = await sendWithFallbacks(request, (fallbacks) => {
      const body =
        format && fallbacks.has("json_schema")
          ? ollamaBody({ ...fields, format: "json" }, withFormatInPrompt(request, format))
          : ollamaBody({ ...fields, format }, request);
      return server.send(url, body, signal);
    });
    return readOllamaReply(response, namesOf(request.tools), onDelta);
  }

  async function chat(request: ModelRequest, onDelta?: OnDelta): Promise<ModelReply> {
    if (lacks("vision")) refuseImages(request, model);
    const limit = window();
    const prompt = estimateRequest(request);
    if (prompt > limit) throw overflow(limit);
    while (size < Math.min(limit, prompt + (request.sampling.maxTokens ?? REPLY_ROOM))) size *= 2;
    for (;;) {
      const numCtx = Math.min(size, limit);
      try {
        const reply = await ask(request, numCtx, onDelta);
        const { inputTokens = 0, outputTokens = 0 } = reply.usage ?? {};
        if (inputTokens + outputTokens >= numCtx) size = Math.max(size, numCtx * 2);
        // Servers older than `truncate` give no other sign of having cut the prompt.
        if (inputTokens >= numCtx) throw new UnusableReply(overflow(limit), reply);
        return reply;
      } catch (error) {
        if (isMissing(error)) throw notPulled(model);
        const refused =
          isTreadleError(error) && error.code === "context_overflow" && (error.detail?.status ?? 0) >= 400;
        if (!refused) throw error;
        if (numCtx >= limit) throw overflow(limit);
        size = Math.max(size, numCtx * 2);
      }
    }
  }

  return {
    name: model,
    provider: "ollama",
    // Ollama has no `tool_choice`, but a request with a format cannot make a call.
    supportsToolChoiceNone: true,
    credentials: server.secrets,
    rateLimitKey: `${server.identity} ${model}`,
    prepare,
    generate: (request) => chat(request),
    stream: chat,
  };
}

/** Reads an address as Ollama reads OLLAMA_HOST, where the scheme, the host and the port may each be left out. */
export function ollamaAddress(setting = ""): URL {
  const text = setting.trim().replace(/^["']|["']$/g, "");
  const [host = "", ...path] = text.split("/");
  const authority = /:\d+$/.test(host) && !/^[^[]*:.*:/.test(host) ? host : `${bracketed(host)}:11434`;
  const address = text.includes("://") ? text : `http://${authority.replace(/^:/, "127.0.0.1:")}/${path.join("/")}`;
  if (!/^https?:/i.test(address) || !URL.canParse(address)) {
    throw invalidOption('ollama(): "baseURL" and OLLAMA_HOST must be an address such as http://127.0.0.1:11434.');
  }
  const url = new URL(address);
  if (url.hostname === "0.0.0.0" || url.hostname === "[::]") url.hostname = "127.0.0.1";
  url.pathname = url.pathname.replace(/\/(v1|api)\/?$/, "");
  return url;
}

function bracketed(host: string): string {
  return /^[\da-f]*:[\da-f:]*$/i.test(host) ? `[${host}]` : host;
}

function optionsOf(sampling: Sampling): object {
  return {
    temperature: sampling.temperature,
    top_p: sampling.topP,
    top_k: sampling.topK,
    num_predict: sampling.maxTokens,
    frequency_penalty: sampling.frequencyPenalty,
    presence_penalty: sampling.presencePenalty,
    seed: sampling.seed,
    stop: sampling.stop,
  };
}

/** Only gpt-oss takes a level. Other models think or do not. */
function thinkOf(model: string, effort: string | undefined): string | boolean | undefined {
  if (effort === undefined) return undefined;
  return model.includes("gpt-oss") && ["low", "medium", "high"].includes(effort) ? effort : effort !== "none";
}

function refuseImages({ messages }: ModelRequest, model: string): void {
  for (const { content } of messages) {
    for (const part of content) {
      if (part.type === "file" && part.mediaType.startsWith("image/")) {
        throw cannotSend(part, `${model} cannot see images. Choose a vision model.`);
      }
    }
  }
}

function isMissing(error: unknown): boolean {
  return isTreadleError(error) && error.detail?.status === 404 && /: model .*not found/.test(error.message);
}

function notPulled(model: string): TreadleError {
  return failure("bad_request", `Ollama does not have the model "${model}". Run: ollama pull ${model}`, {
    status: 404,
  });
}

function overflow(contextWindow: number): TreadleError {
  const message = `The prompt does not fit in a context of ${contextWindow} tokens. Shorten it, or raise contextWindow.`;
  return failure("context_overflow", message, { contextWindow });
}
