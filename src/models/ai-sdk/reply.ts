import { asText } from "../../core/json.ts";
import type { Part, ProviderMetadata } from "../../core/messages.ts";
import type { ModelReply, OnDelta, RawCall, TokenCounts } from "../../core/model.ts";
import { parseExactJson, quoteLongIntegers } from "../../replies/numbers.ts";
import { asFailure, failure } from "../connection/failures.ts";
import { UnusableReply } from "../connection/unusable-reply.ts";
import { finishOf, unfinished } from "../wire/finish.ts";
import type { ToolNames } from "../wire/tool-names.ts";

interface Ending {
  finishReason?: { unified?: string; raw?: string };
  usage?: {
    inputTokens?: { total?: number; cacheRead?: number; cacheWrite?: number };
    outputTokens?: { total?: number; reasoning?: number };
  };
}

/** A part of a result or of a stream, with the fields that we read. */
export interface SdkPart extends Ending {
  type: string;
  id?: string;
  text?: string;
  delta?: string;
  toolCallId?: string;
  toolName?: string;
  input?: RawCall["arguments"];
  providerExecuted?: boolean;
  result?: unknown;
  isError?: boolean;
  preliminary?: boolean;
  providerMetadata?: ProviderMetadata;
  error?: unknown;
}

export interface SdkResult extends Ending {
  content: SdkPart[];
  structuredOutputText?: string;
}

/** Gathers a stream into the result that a plain call would have given. */
export async function collectStream(stream: ReadableStream<SdkPart>, onDelta: OnDelta): Promise<SdkResult> {
  const content: SdkPart[] = [];
  const blocks = new Map<string, SdkPart>();
  const reader = stream.getReader();
  let ending: Ending = {};
  try {
    for (;;) {
      const { done, value: part } = await reader.read().catch((error) => {
        throw asFailure(error);
      });
      if (done) break;
      if (part.type === "error") throw asFailure(part.error);
      if (part.type === "finish") ending = part;
      if (part.type === "tool-call" || (part.type === "tool-result" && !part.preliminary)) content.push(part);
      const [type, phase] = part.type.split("-");
      if ((type !== "text" && type !== "reasoning") || phase === "file") continue;

      let block = phase === "start" ? undefined : blocks.get(type + part.id);
      if (!block) {
        block = { type, text: "" };
        blocks.set(type + part.id, block);
        content.push(block);
      }
      block.text += part.delta ?? "";
      block.providerMetadata = merged(block.providerMetadata, part.providerMetadata);
      if (part.delta) await onDelta({ type, text: part.delta });
    }
  } catch (error) {
    reader.cancel().catch(() => undefined);
    throw error;
  }
  // Providers close a stream that was cut short with "other", and no reason from the server.
  const { unified = "other", raw } = ending.finishReason ?? {};
  if (unified === "other" && raw === undefined) throw failure("unavailable", "The model ended its reply early.");
  return { content, finishReason: ending.finishReason, usage: ending.usage };
}

export function replyOf(result: SdkResult, names: ToolNames, provider: string): ModelReply {
  let content: Part[] = [];
  const calls: RawCall[] = [];
  for (const part of result.content) {
    const { type, text = "", providerMetadata, toolCallId: id, input = "" } = part;
    // The round trip drops undefined fields, so that what is sent back is the same before and after storage.
    const signed = providerMetadata && { meta: JSON.parse(JSON.stringify(providerMetadata)) as ProviderMetadata };
    if ((type === "text" || type === "reasoning") && (text || signed)) content.push({ type, text, ...signed });
    else if (type === "tool-result" || (type === "tool-call" && part.providerExecuted)) {
      const sdk = { provider, type, toolCallId: id ?? "", ...(part.isError && { isError: true }) };
      const value = type === "tool-result" ? part.result : (parseExactJson(asText(input)) ?? {});
      const meta = { ...signed?.meta, sdk };
      content.push({ type: "provider", tool: part.toolName ?? "", text: JSON.stringify(value ?? null), meta });
    } else if (type === "tool-call") {
      calls.push({ id, name: names.fromWire(part.toolName ?? ""), arguments: input, ...signed, after: content.length });
    }
  }
  for (const call of calls) if (call.after === content.length) delete call.after;
  if (result.structuredOutputText !== undefined) {
    content = [...content.filter(({ type }) => type !== "text"), { type: "text", text: result.structuredOutputText }];
  }
  const reply: ModelReply = { content, calls, usage: usageOf(result) };
  reply.finish = finishOfResult(result, reply);
  for (const call of calls) refuseRounded(call, reply);
  return reply;
}

function finishOfResult({ finishReason: { unified, raw } = {} }: Ending, reply: ModelReply): ModelReply["finish"] {
  if (unified === "length") return "length";
  if (unified === "content-filter") return "refusal";
  if (unified === "stop" || unified === "tool-calls") return "stop";
  if (unified === "error" || unified === "interrupted") throw unfinished(raw ?? unified, reply);
  return finishOf(raw, reply);
}

/**
 * Refuses a long integer that looks rounded. Some provider packages parse a call's arguments and serialise them again,
 * which loses digits.
 */
function refuseRounded({ name, arguments: input }: RawCall, reply: ModelReply): void {
  const text = asText(input);
  const numbers = (json: string): string[] => json.match(/(?<!")-?\b\d{16,}\b(?!")/g) ?? [];
  const kept = numbers(quoteLongIntegers(text));
  const rounded = numbers(text).find((digits) => !kept.includes(digits) && String(Number(digits)) === digits);
  if (!rounded) return;
  const message = `The number ${rounded} for ${name} has too many digits to arrive whole. Give it as a string.`;
  throw new UnusableReply(failure("unreadable_call", message), reply);
}

function usageOf({ usage }: Ending): TokenCounts {
  const { total: inputTokens = 0, cacheRead, cacheWrite } = usage?.inputTokens ?? {};
  const { total: outputTokens = 0, reasoning } = usage?.outputTokens ?? {};
  return {
    inputTokens,
    outputTokens,
    ...(cacheRead ? { cacheReadTokens: cacheRead } : {}),
    ...(cacheWrite ? { cacheWriteTokens: cacheWrite } : {}),
    ...(reasoning ? { reasoningTokens: reasoning } : {}),
  };
}

function merged(old: ProviderMetadata | undefined, added: ProviderMetadata | undefined): ProviderMetadata | undefined {
  if (!old || !added) return old ?? added;
  const all = { ...old };
  for (const [provider, fields] of Object.entries(added)) {
    const stated = Object.entries(fields).filter(([, value]) => value !== undefined && value !== null);
    all[provider] = { ...old[provider], ...Object.fromEntries(stated) };
  }
  return all;
}
