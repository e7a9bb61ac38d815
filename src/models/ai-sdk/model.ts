import { isTreadleError } from "../../core/errors.ts";
import { isObject } from "../../core/json.ts";
import type { Model, ModelReply, ModelRequest, OnDelta, TokenCounts } from "../../core/model.ts";
import { invalidOption } from "../../core/options.ts";
import { memo } from "../../platform/memo.ts";
import { asFailure } from "../connection/failures.ts";
import { UnusableReply } from "../connection/unusable-reply.ts";
import { servedAt } from "../price-table.ts";
import { type Fallback, withFallbacks } from "../wire/request-fallbacks.ts";
import { namesOf } from "../wire/tool-names.ts";
import { collectStream, replyOf, type SdkPart, type SdkResult } from "./reply.ts";
import { callOptionsFor } from "./request.ts";

/** A language model from an AI SDK provider package. */
export interface AiSdkModel {
  readonly specificationVersion: string;
  readonly provider: string;
  readonly modelId: string;
  doGenerate(options: never): PromiseLike<unknown>;
  doStream(options: never): PromiseLike<unknown>;
}

export function isAiSdkModel(value: unknown): value is AiSdkModel {
  return (
    isObject(value) &&
    typeof value.specificationVersion === "string" &&
    typeof value.doGenerate === "function" &&
    typeof value.doStream === "function"
  );
}

const FALLBACKS: readonly Fallback[] = [
  "tool_choice",
  "alternation",
  "cache_marks",
  "reasoning_field",
  "idle_tools",
  "effort",
  "any_effort",
  "json_schema",
  "stop",
];

/** How often one reply may be paused by a provider that is running its own tools. */
const MAX_PAUSES = 10;

/** Adapts an AI SDK model. The same model gives the same `Model`, and so the same connection. */
export const fromAiSdk: (model: AiSdkModel) => Model = memo((model: AiSdkModel): Model => {
  const { specificationVersion: version, provider, modelId } = model;
  if (version !== "v3" && version !== "v4") {
    throw invalidOption(
      `The AI SDK model "${modelId}" follows specification ${version}. Use a provider package that follows v3 or v4.`,
    );
  }
  const optionsFor = callOptionsFor({ version, provider, modelId });
  const sendWithFallbacks = withFallbacks(FALLBACKS);
  let streams = true;

  const call = (method: "doGenerate" | "doStream", request: ModelRequest): Promise<unknown> =>
    sendWithFallbacks(request, async (fallbacks) => {
      try {
        return await model[method](optionsFor(request, fallbacks) as never);
      } catch (error) {
        request.signal.throwIfAborted();
        throw asFailure(error);
      }
    });

  async function resultOf(request: ModelRequest, onDelta: OnDelta | undefined): Promise<SdkResult> {
    if (!onDelta || !streams) return (await call("doGenerate", request)) as SdkResult;
    const { stream, response } = (await call("doStream", request)) as SdkStream;
    try {
      return await collectStream(stream, onDelta);
    } catch (error) {
      request.signal.throwIfAborted();
      // A gateway may answer a request for a stream with a whole reply.
      if (!response?.headers?.["content-type"]?.includes("application/json")) throw error;
      streams = false;
      return resultOf(request, undefined);
    }
  }

  /** The provider continues a paused reply when it is sent back unchanged. */
  async function ask(request: ModelRequest, onDelta?: OnDelta): Promise<ModelReply> {
    let soFar: ModelReply | undefined;
    try {
      for (let pauses = 0; pauses <= MAX_PAUSES; pauses++) {
        const messages = soFar && [...request.messages, { role: "assistant" as const, content: soFar.content }];
        const result = await resultOf(messages ? { ...request, messages } : request, onDelta);
        const reply = replyOf(result, namesOf(request.tools), provider);
        soFar = soFar ? joined(soFar, reply) : reply;
        if (result.finishReason?.raw !== "pause_turn" || soFar.calls?.length) return soFar;
      }
    } catch (error) {
      if (!soFar || !isTreadleError(error)) throw error;
      throw new UnusableReply(error, error instanceof UnusableReply ? joined(soFar, error.reply) : soFar);
    }
    return { ...(soFar as ModelReply), finish: "length" };
  }

  return servedAt(addressOf(model), {
    name: modelId,
    provider: String(provider).split(".")[0],
    supportsToolChoiceNone: true,
    generate: (request) => ask(request),
    stream: ask,
  });
});

/** The specification does not give a model's address, but the AI SDK's own packages keep it in one of two places. */
function addressOf(model: AiSdkModel): string | undefined {
  const { config } = model as { config?: { baseURL?: unknown; url?(request: object): unknown } };
  try {
    const address = config?.baseURL ?? config?.url?.({ path: "/", modelId: model.modelId });
    return typeof address === "string" ? address : undefined;
  } catch {
    // A setting is missing, which the first request reports.
    return undefined;
  }
}

interface SdkStream {
  stream: ReadableStream<SdkPart>;
  response?: { headers?: Record<string, string> };
}

function joined(first: ModelReply, next: ModelReply): ModelReply {
  const usage = { ...first.usage } as TokenCounts;
  for (const [name, count] of Object.entries(next.usage ?? {}) as [keyof TokenCounts, number][])
    usage[name] = (usage[name] ?? 0) + count;
  const before = first.content.length;
  const calls = next.calls?.map((call) => (call.after === undefined ? call : { ...call, after: before + call.after }));
  return { content: [...first.content, ...next.content], calls, finish: next.finish, usage };
}
