import { isObject } from "../core/json.ts";
import type { ModelReply, ModelRequest, TokenCounts } from "../core/model.ts";
import { failure } from "./failures.ts";
import { estimateReply, estimateRequest } from "./tokens.ts";

/** A reply whose usage is always there. */
export interface CountedReply extends ModelReply {
  usage: TokenCounts;
  /** Whether we guessed a count that the provider left out. */
  estimated: boolean;
}

/** Refuses what is not a `ModelReply`, and fills in missing usage, which must never count as free. */
export function checkedReply(modelName: string, request: ModelRequest, value: unknown): CountedReply {
  const fault = faultIn(value);
  if (fault) throw failure("bad_request", `The model "${modelName}" returned an invalid reply: ${fault}.`);
  const reply = value as ModelReply;
  const given = Object.fromEntries(Object.entries(reply.usage ?? {}).filter(([, n]) => Number.isFinite(n) && n > 0));
  const inputTokens = given.inputTokens ?? estimateRequest(request);
  const outputTokens = given.outputTokens ?? estimateReply(reply);
  const estimated = !given.inputTokens || (!given.outputTokens && outputTokens > 0);
  return { ...reply, usage: { ...given, inputTokens, outputTokens }, estimated };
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
