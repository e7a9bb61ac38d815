import { isObject } from "../../core/json.ts";
import type { ModelReply, ModelRequest, TokenCounts } from "../../core/model.ts";
import { estimateReply, estimateRequest } from "../tokens.ts";
import { failure } from "./failures.ts";

/** A reply whose usage is always there. */
export interface CountedReply extends ModelReply {
  usage: TokenCounts;
  /** Whether we guessed a count that the provider left out. */
  estimated: boolean;
}

/** Refuses what is not a `ModelReply`, and counts its tokens. */
export function checkedReply(modelName: string, request: ModelRequest, value: unknown): CountedReply {
  const fault = faultIn(value);
  if (fault) throw failure("bad_request", `The model "${modelName}" returned an invalid reply: ${fault}.`);
  return countedReply(request, value as ModelReply);
}

/** Estimates the usage that a provider left out, which must never count as free. */
export function countedReply(request: ModelRequest, reply: ModelReply): CountedReply {
  const { inputTokens, outputTokens, cacheReadTokens, cacheWriteTokens, reasoningTokens } = reply.usage ?? {};
  const usage: TokenCounts = {
    inputTokens: isCount(inputTokens) ? inputTokens : estimateRequest(request),
    outputTokens: isCount(outputTokens) ? outputTokens : estimateReply(reply),
  };
  if (isCount(cacheReadTokens)) usage.cacheReadTokens = cacheReadTokens;
  if (isCount(cacheWriteTokens)) usage.cacheWriteTokens = cacheWriteTokens;
  if (isCount(reasoningTokens)) usage.reasoningTokens = reasoningTokens;
  const estimated = !isCount(inputTokens) || (!isCount(outputTokens) && usage.outputTokens > 0);
  return { content: reply.content, calls: reply.calls, finish: reply.finish, usage, estimated };
}

function isCount(tokens: unknown): tokens is number {
  return Number.isFinite(tokens) && (tokens as number) > 0;
}

function faultIn(reply: unknown): string | undefined {
  if (!isObject(reply)) return 'it must be an object such as { content: [{ type: "text", text }] }';
  const { content, calls = [], finish = "stop" } = reply;
  if (!Array.isArray(content) || !content.every(isPart)) {
    return '"content" must be an array of parts such as { type: "text", text }';
  }
  if (!Array.isArray(calls) || !calls.every(isCall)) {
    return '"calls" must be an array of { name, arguments }, with the arguments as JSON text or an object';
  }
  if (finish === "stop" || finish === "length" || finish === "refusal") return undefined;
  return '"finish" must be "stop", "length" or "refusal"';
}

function isPart(part: unknown): boolean {
  if (!isObject(part) || typeof part.type !== "string") return false;
  if (part.type === "file") return typeof part.data === "string" && typeof part.mediaType === "string";
  return typeof part.text === "string" || (part.type !== "text" && part.type !== "reasoning");
}

function isCall(call: unknown): boolean {
  if (!isObject(call) || typeof call.name !== "string") return false;
  return typeof call.arguments === "string" || isObject(call.arguments);
}
