import { isObject, type JsonObject } from "../../core/json.ts";
import { type Message, type Part, textOf, textParts } from "../../core/messages.ts";
import type { ModelReply, ModelRequest, OnDelta, RawCall } from "../../core/model.ts";
import { parseExactJson } from "../../replies/numbers.ts";
import { chatBody, messageEncoder, toolEncoder } from "../wire/chat-body.ts";
import { finishOf } from "../wire/finish.ts";
import type { ModelResponse } from "../wire/http.ts";
import { cannotSend, textFileAsText, withToolFiles } from "../wire/messages.ts";
import { basicSchema } from "../wire/schemas.ts";
import { namesOf, type ToolNames, type ToWire } from "../wire/tool-names.ts";

interface Chunk {
  message?: {
    content?: string;
    thinking?: string;
    tool_calls?: { id?: string; function?: { name?: string; arguments?: string | JsonObject } }[];
  };
  done?: boolean;
  done_reason?: string;
  prompt_eval_count?: number;
  eval_count?: number;
  error?: unknown;
}

const encodeMessage = messageEncoder(wireMessage);
const encodeTools = toolEncoder(basicSchema);

/** The body of a request to /api/chat. */
export function ollamaBody(fields: object, { system, messages, tools }: ModelRequest): string {
  return chatBody(
    fields,
    system,
    withToolFiles(messages).map(encodeMessage(namesOf(tools).toWire)),
    encodeTools(tools),
  );
}

/** Reads a reply, which is one JSON object to a line whether streamed or not. */
export async function readOllamaReply(
  response: ModelResponse,
  names: ToolNames,
  onDelta?: OnDelta,
): Promise<ModelReply> {
  let text = "";
  let reasoning = "";
  let unread = "";
  let last: Chunk = {};
  const calls: RawCall[] = [];
  const take = async (chunk: Chunk): Promise<boolean> => {
    if (chunk.error) throw response.refusal(chunk);
    const { content = "", thinking = "", tool_calls } = chunk.message ?? {};
    last = chunk;
    for (const { id, function: call } of tool_calls ?? []) {
      calls.push({ ...(id && { id }), name: names.fromWire(call?.name ?? ""), arguments: call?.arguments ?? {} });
    }
    reasoning += thinking ?? "";
    text += content ?? "";
    if (thinking) await onDelta?.({ type: "reasoning", text: thinking });
    if (content) await onDelta?.({ type: "text", text: content });
    return chunk.done === true;
  };

  await response.lines(async (line) => {
    const chunk = unread === "" ? parseExactJson(line) : undefined;
    if (isObject(chunk)) return take(chunk);
    unread += line.trim();
    return false;
  });
  // A gateway may have spread one object over many lines.
  const spread = parseExactJson(unread);
  if (isObject(spread)) await take(spread);
  if (!last.done) throw response.broken("ended its reply early.");

  const thoughts: Part[] = reasoning ? [{ type: "reasoning", text: reasoning }] : [];
  const reply: ModelReply = {
    content: [...thoughts, ...textParts(text)],
    calls,
    usage: { inputTokens: last.prompt_eval_count ?? 0, outputTokens: last.eval_count ?? 0 },
  };
  reply.finish = finishOf(last.done_reason, reply);
  return reply;
}

function wireMessage(message: Message, toWire: ToWire): object {
  const { role } = message;
  if (role === "user") return userMessage(message.content.map(textFileAsText));
  const content = textOf(message.content);
  if (message.role === "tool") return { role, content, tool_name: toWire(message.name), tool_call_id: message.callId };
  if (message.role !== "assistant") return { role, content };
  return {
    role,
    content,
    thinking: textOf(message.content, "reasoning") || undefined,
    tool_calls: message.calls?.map(({ id, name, args }) => ({ id, function: { name: toWire(name), arguments: args } })),
  };
}

function userMessage(content: readonly Part[]): object {
  const files = content.filter((part) => part.type === "file");
  const other = files.find(({ mediaType }) => !mediaType.startsWith("image/"));
  if (other) throw cannotSend(other, "Ollama takes only images and text. Extract the file's text first.");
  return { role: "user", content: textOf(content), images: files.length ? files.map(({ data }) => data) : undefined };
}
