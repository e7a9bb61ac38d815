import type { TreadleError } from "../../core/errors.ts";
import type { JsonSchema } from "../../core/json.ts";
import { type FilePart, type Message, type Part, textOf, textParts } from "../../core/messages.ts";
import type { ModelRequest, ToolSpec } from "../../core/model.ts";
import { decodeAttachment } from "../../platform/decode.ts";
import { memo } from "../../platform/memo.ts";
import { failure } from "../connection/failures.ts";

/** Providers take files only from the user, so a tool's files follow that round's results in a user message. */
export function withToolFiles(messages: readonly Message[]): readonly Message[] {
  if (!messages.some(isResultWithFiles)) return messages;
  const ordered: Message[] = [];
  const waiting: Message[] = [];
  for (const message of messages) {
    if (message.role !== "tool") ordered.push(...waiting.splice(0));
    ordered.push(message);
    if (isResultWithFiles(message)) waiting.push(filesOf(message));
  }
  return [...ordered, ...waiting];
}

/** Calls and results rewritten as plain text, for providers that refuse them in a request that offers no tools. */
export function withoutCalls(messages: readonly Message[]): readonly Message[] {
  return messages.map((message) => (message.role === "tool" || hasCalls(message) ? asPlainTurn(message) : message));
}

export function hasCalls(message: Message): boolean {
  return message.role === "assistant" && (message.calls?.length ?? 0) > 0;
}

/** The request with its format asked for in words, for a server that cannot enforce it. What has been sent before stays as it was. */
export function withFormatInPrompt(request: ModelRequest, format: JsonSchema): ModelRequest {
  const { system, messages } = request;
  const instruction = `Reply with only JSON that fits this schema: ${JSON.stringify(format)}`;
  if (messages.some(({ role }) => role === "assistant"))
    return { ...request, messages: [...messages, { role: "user", content: textParts(instruction) }] };
  return { ...request, system: system ? `${system}\n\n${instruction}` : instruction };
}

const FIRST_WORDS: Message = { role: "user", content: textParts("Hello.") };
const ACKNOWLEDGEMENT: Message = { role: "assistant", content: textParts("I have the results.") };

/** For a template that has the user and the assistant take turns, and counts neither calls nor results as a turn. */
export function alternating(messages: readonly Message[]): Message[] {
  const turns: Message[] = [];
  for (const message of messages) {
    const last = turns.at(-1);
    if (last?.role === message.role && message.role !== "tool" && !hasCalls(last)) {
      turns[turns.length - 1] = { ...message, content: [...last.content, ...textParts("\n\n"), ...message.content] };
      continue;
    }
    if (!last && message.role === "assistant") turns.push(FIRST_WORDS);
    if (last?.role === "tool" && message.role === "user") turns.push(ACKNOWLEDGEMENT);
    turns.push(message);
  }
  return turns;
}

/**
 * The messages that get Claude's cache breakpoints: the last of this request, and the last of the previous one, since
 * Claude looks back only a short way for a cached prefix.
 */
export function cacheMarks(messages: readonly { role: Message["role"] }[]): number[] {
  return [messages.findLastIndex(({ role }) => role === "assistant") - 1, messages.length - 1];
}

export function isClaude(model: string): boolean {
  return /claude/i.test(model);
}

export function cannotOffer({ name, provider }: ToolSpec): TreadleError {
  const message = `The tool "${name}" (${provider?.id}) belongs to another provider, so this model cannot be offered it.`;
  return failure("bad_request", message);
}

/** A text file as text, which every model can read. Any other part stays as it is. */
export function textFileAsText(part: Part): Part {
  if (part.type !== "file" || !/^text\/|^application\/(.+\+)?(json|xml|yaml)\b/.test(part.mediaType)) return part;
  return { type: "text", text: `\n${part.name ?? "File"}:\n${decodeAttachment(part.data, part.mediaType)}\n` };
}

export function cannotSend(file: FilePart, reason: string): TreadleError {
  return failure("bad_request", `Cannot send ${file.name ?? "a file"} (${file.mediaType}): ${reason}`);
}

type ToolMessage = Extract<Message, { role: "tool" }>;

function isResultWithFiles(message: Message): message is ToolMessage {
  return message.role === "tool" && message.content.some(isFile);
}

function isFile(part: Part): boolean {
  return part.type === "file";
}

const filesOf = memo(
  ({ name, content }: ToolMessage): Message => ({
    role: "user",
    content: [...textParts(`Returned by ${name}:`), ...content.filter(isFile)],
  }),
);

const asPlainTurn = memo((message: Message): Message => {
  const text = textOf(message.content);
  if (message.role === "tool") {
    const label = `${message.isError ? "Error from" : "Result of"} ${message.name}`;
    return { role: "user", content: [...textParts(`${label}: ${text}`), ...message.content.filter(isFile)] };
  }
  const calls = (message.role === "assistant" && message.calls) || [];
  const lines = calls.map(({ name, args }) => `I called ${name} with ${JSON.stringify(args)}.`);
  return { role: "assistant", content: textParts([text, ...lines].join("\n").trim()) };
});
