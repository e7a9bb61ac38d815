import { isObject, type Json, type JsonObject } from "../../core/json.ts";
import { type Part, textParts } from "../../core/messages.ts";
import type { ModelReply, OnDelta, RawCall, TokenCounts } from "../../core/model.ts";
import { parseExactJson } from "../../replies/numbers.ts";
import { finishOf } from "../wire/finish.ts";
import type { ModelResponse } from "../wire/http.ts";
import type { ToolNames } from "../wire/tool-names.ts";
import { areTooMany, joinPiece, type OpenCall, openCall, type WireCall } from "./calls.ts";

interface WireMessage {
  content?: unknown;
  refusal?: unknown;
  reasoning?: unknown;
  reasoning_content?: unknown;
  reasoning_details?: Json[];
  extra_content?: JsonObject;
  tool_calls?: WireCall[];
  function_call?: WireCall["function"];
}

interface WireUsage {
  prompt_tokens?: number;
  completion_tokens?: number;
  total_tokens?: number;
  prompt_cache_hit_tokens?: number;
  prompt_tokens_details?: { cached_tokens?: number; cache_write_tokens?: number };
  completion_tokens_details?: { reasoning_tokens?: number };
}

/** A whole completion, or one chunk of a streamed one. */
interface Chunk {
  choices?: { index?: number; message?: WireMessage; delta?: WireMessage; finish_reason?: string; error?: unknown }[];
  usage?: WireUsage;
  x_groq?: { usage?: WireUsage };
  timings?: unknown;
  model?: unknown;
  system_fingerprint?: unknown;
  error?: unknown;
  object?: string;
  type?: string;
}

interface Draft {
  text: string;
  reasoning: string;
  /** What must go back with the reasoning. */
  signatures: JsonObject;
  calls: OpenCall[];
  refused: boolean;
  ended: boolean;
  finishReason: string;
  usage: TokenCounts | undefined;
  hasTimings: boolean;
  first: Chunk | undefined;
}

type ChunkText = Pick<Draft, "text" | "reasoning">;

export interface Completion {
  reply: ModelReply;
  fromLlamaCpp: boolean;
  fromOllama: boolean;
  fromVllm: boolean;
  /** The name that the server gives the model, which for llama.cpp is its file's. */
  model: unknown;
}

/** Reads a response as JSON or as server-sent events, whichever it turns out to be. */
export async function readCompletion(
  response: ModelResponse,
  names: ToolNames,
  onDelta?: OnDelta,
): Promise<Completion> {
  const draft: Draft = {
    text: "",
    reasoning: "",
    signatures: {},
    calls: [],
    refused: false,
    ended: false,
    finishReason: "",
    usage: undefined,
    hasTimings: false,
    first: undefined,
  };
  const take = (chunk: Chunk, alone = false): Promise<void> | undefined => {
    const written = addChunk(draft, chunk, alone, names, response);
    return onDelta && (written.text || written.reasoning) ? emitDeltas(written, onDelta) : undefined;
  };

  const streamed = onDelta || response.headers["content-type"]?.includes("event-stream");
  const rest = streamed ? await readEvents(response, draft, take) : await response.text();
  if (!draft.ended && rest.trim()) {
    const whole = parseExactJson(rest);
    const completion = Array.isArray(whole) ? whole[0] : whole;
    if (isObject(completion)) await take(completion, true);
    const start = rest.slice(0, 200).replace(/\s+/g, " ").trim();
    if (!draft.ended) throw response.broken(`did not send a chat completion. Check baseURL. It sent: ${start}`);
  }
  if (!draft.ended) throw response.broken("ended its reply early.");
  return {
    reply: replyOf(draft, names),
    fromLlamaCpp: draft.hasTimings || /llama\.cpp/i.test(`${response.headers.server}`),
    fromOllama: draft.first?.system_fingerprint === "fp_ollama",
    fromVllm: draft.first !== undefined && ("prompt_token_ids" in draft.first || "prompt_logprobs" in draft.first),
    model: draft.first?.model,
  };
}

async function emitDeltas({ text, reasoning }: ChunkText, onDelta: OnDelta): Promise<void> {
  if (reasoning) await onDelta({ type: "reasoning", text: reasoning });
  if (text) await onDelta({ type: "text", text });
}

/**
 * Passes each event to `take`, and returns the lines that were no part of an event. A standard parser of server-sent
 * events would drop those, and they may be a whole reply or an error.
 */
async function readEvents(
  response: ModelResponse,
  draft: Draft,
  take: (chunk: Chunk) => Promise<void> | undefined,
): Promise<string> {
  let rest = "";
  let data = "";
  let event = "";
  const takeAll = async (chunks: unknown[]): Promise<boolean> => {
    for (const chunk of chunks) if (isObject(chunk)) await take(chunk);
    return false;
  };
  await response.lines((raw) => {
    const line = raw.trim();
    if (line.startsWith("data:")) {
      data += line.slice(5).trimStart();
      if (data === "[DONE]") {
        draft.ended = true;
        return true;
      }
      const chunk = line.endsWith("}") || line.endsWith("]") ? parseExactJson(data) : undefined;
      if (chunk === undefined) return false;
      if (event === "error") throw response.refusal(chunk);
      data = "";
      if (Array.isArray(chunk)) return takeAll(chunk);
      if (isObject(chunk)) return take(chunk)?.then(() => false) ?? false;
    } else if (line === "") {
      if (event === "error") throw response.refusal(data);
      // A lost chunk would leave a hole in the reply. Anything else here is a heartbeat.
      if (data.startsWith("{")) throw response.broken("sent a chunk that is not JSON.");
      data = event = "";
    } else if (line.startsWith("event:")) event = line.slice(6).trim();
    else if (line.startsWith("error:")) throw response.refusal(line.slice(6));
    else if (!/^(:|id:|retry:)/.test(line)) rest += line;
    return false;
  });
  return rest;
}

/** Adds a chunk to the draft, and returns what it wrote. `alone` says that it is the whole response. */
function addChunk(draft: Draft, chunk: Chunk, alone: boolean, names: ToolNames, response: ModelResponse): ChunkText {
  const choices = Array.isArray(chunk.choices) ? chunk.choices : [];
  const choice = choices.find((choice) => !choice?.index);
  const error = chunk.error || choice?.error;
  if (error || chunk.object === "error" || chunk.type === "error") throw response.refusal(error || chunk);
  draft.usage = usageOf(chunk.usage ?? chunk.x_groq?.usage) ?? draft.usage;
  // Azure opens a stream with a chunk whose model is blank.
  if (!draft.first?.model) draft.first = chunk;
  draft.hasTimings ||= isObject(chunk.timings);
  if (choice?.finish_reason) draft.finishReason = String(choice.finish_reason).toLowerCase();
  // Some servers send both: an empty delta beside a whole message, and the message so far beside each delta.
  const whole = (alone || !choice?.delta) && isObject(choice?.message);
  draft.ended ||= whole || draft.finishReason !== "";

  const message = (whole ? choice?.message : choice?.delta) ?? {};
  const text = plainText(message.content) + plainText(message.refusal);
  const reasoning = plainText(message.reasoning_content || message.reasoning) || thinkingIn(message.content);
  draft.text += text;
  draft.reasoning += reasoning;
  draft.refused ||= Boolean(message.refusal);
  keepSignatures(draft.signatures, message);

  const calls = Array.isArray(message.tool_calls) ? message.tool_calls : [];
  for (const call of calls.length === 0 && message.function_call ? [{ function: message.function_call }] : calls) {
    if (whole) draft.calls.push(openCall(call));
    else joinPiece(draft.calls, openCall(call), names.isOffered);
  }
  return { text, reasoning };
}

function plainText(content: unknown): string {
  if (typeof content === "string") return content;
  return Array.isArray(content) ? content.map((part) => (part?.type === "text" ? part.text : "")).join("") : "";
}

/** Mistral's reasoning comes as parts of the content. */
function thinkingIn(content: unknown): string {
  return Array.isArray(content) ? content.map((part) => plainText(part?.thinking)).join("") : "";
}

function keepSignatures(signatures: JsonObject, message: WireMessage): void {
  if (typeof message.reasoning_content === "string") signatures.field = "reasoning_content";
  if (message.extra_content) signatures.extra_content = message.extra_content;
  if (!Array.isArray(message.reasoning_details)) return;
  // OpenRouter streams each block in pieces, and wants it back whole.
  for (const piece of message.reasoning_details) {
    if (!isObject(piece)) continue;
    signatures.reasoning_details ??= [];
    const blocks = signatures.reasoning_details as JsonObject[];
    const last = blocks.at(-1);
    if (!last || last.type !== piece.type || last.index !== piece.index || last.signature || "data" in piece) {
      blocks.push(piece);
      continue;
    }
    for (const [key, value] of Object.entries(piece)) {
      if (value) last[key] = key === "text" || key === "summary" ? `${last[key] ?? ""}${value}` : value;
    }
  }
}

function usageOf(usage: WireUsage | undefined): TokenCounts | undefined {
  if (!usage || !(usage.prompt_tokens || usage.completion_tokens)) return undefined;
  const inputTokens = usage.prompt_tokens ?? 0;
  const written = usage.completion_tokens ?? 0;
  return {
    inputTokens,
    // Gemini and xAI count reasoning only in the total.
    outputTokens: inputTokens ? Math.max(written, (usage.total_tokens ?? 0) - inputTokens) : written,
    cacheReadTokens: usage.prompt_tokens_details?.cached_tokens ?? usage.prompt_cache_hit_tokens,
    cacheWriteTokens: usage.prompt_tokens_details?.cache_write_tokens,
    reasoningTokens: usage.completion_tokens_details?.reasoning_tokens,
  };
}

function replyOf(draft: Draft, names: ToolNames): ModelReply {
  const { reasoning, signatures, finishReason, usage } = draft;
  const content: Part[] = textParts(draft.text);
  const signed = Object.keys(signatures).length > 0;
  if (reasoning || signed) {
    content.unshift({ type: "reasoning", text: reasoning, ...(signed && { meta: { openaiCompatible: signatures } }) });
  }
  const calls: RawCall[] = [];
  for (const { id, name, arguments: args, extra } of draft.calls) {
    const meta = extra && { openaiCompatible: { extra_content: extra } };
    if (name || args || areTooMany(draft.calls))
      calls.push({ id: id || undefined, name: names.fromWire(name), arguments: args, meta });
  }
  const reply: ModelReply = { content, calls, usage };
  reply.finish = draft.refused ? "refusal" : finishOf(finishReason, reply);
  return reply;
}
