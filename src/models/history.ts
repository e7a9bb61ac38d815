import type { TreadleError } from "../core/errors.ts";
import type { JsonSchema } from "../core/json.ts";
import { type FilePart, type Message, type Part, textOf, textParts } from "../core/messages.ts";
import { failure } from "./failures.ts";
import { memo } from "./memo.ts";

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

/** Calls and results told as plain turns, for providers that refuse them in a request that offers no tools. */
export function withoutCalls(messages: readonly Message[]): readonly Message[] {
  return messages.map((message) => (message.role === "tool" || hasCalls(message) ? told(message) : message));
}

export function hasCalls(message: Message): boolean {
  return message.role === "assistant" && (message.calls?.length ?? 0) > 0;
}

/** The instructions with the answer's format added, for a server that cannot enforce it. */
export function askingForFormat(system: string | undefined, format: JsonSchema): string {
  const demand = `Reply with only JSON that fits this schema: ${JSON.stringify(format)}`;
  return system ? `${system}\n\n${demand}` : demand;
}

/** A text file as text, which every model can read. Any other part stays as it is. */
export function readable(part: Part): Part {
  if (part.type !== "file" || !/^text\/|^application\/(.+\+)?(json|xml|yaml)\b/.test(part.mediaType)) return part;
  return { type: "text", text: `\n${part.name ?? "File"}:\n${Buffer.from(part.data, "base64").toString()}\n` };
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

const told = memo((message: Message): Message => {
  const text = textOf(message.content);
  if (message.role === "tool") {
    const label = `${message.isError ? "Error from" : "Result of"} ${message.name}`;
    return { role: "user", content: [...textParts(`${label}: ${text}`), ...message.content.filter(isFile)] };
  }
  const calls = (message.role === "assistant" && message.calls) || [];
  const lines = calls.map(({ name, args }) => `I called ${name} with ${JSON.stringify(args)}.`);
  return { role: "assistant", content: textParts([text, ...lines].join("\n").trim()) };
});
