import type { FilePart, Message } from "../core/messages.ts";
import type { ModelReply, ModelRequest } from "../core/model.ts";

const PER_MESSAGE = 5;
const PER_CALL = 10;
const PER_IMAGE = 1600;

/** Hundredths of a token. Many tokenizers give each digit a token of its own. */
const ASCII_COSTS = Uint8Array.from({ length: 128 }, (_, code) => {
  const character = String.fromCharCode(code);
  return /\d/.test(character) ? 100 : /[a-z ]/.test(character) ? 25 : /[A-Z]/.test(character) ? 45 : 60;
});

const known = new WeakMap<object, number>();
let lastSystem = { text: "", tokens: 0 };

/** Guesses a text's tokens without a tokenizer, erring on the high side. */
export function estimateText(text: string): number {
  let cost = 0;
  for (let index = 0; index < text.length; index++) {
    const code = text.charCodeAt(index);
    cost += code < 128 ? (ASCII_COSTS[code] ?? 0) : code < 0x900 ? 70 : 150;
  }
  return Math.ceil(cost / 100);
}

export function estimateMessage(message: Message): number {
  let tokens = known.get(message);
  if (tokens === undefined) {
    const calls = message.role === "assistant" ? message.calls : undefined;
    const raw = calls?.map(({ name, args }) => ({ name, arguments: args }));
    tokens = PER_MESSAGE + estimateReply({ content: message.content, calls: raw });
    known.set(message, tokens);
  }
  return tokens;
}

/** The input tokens of a request. */
export function estimateRequest(
  request: Pick<ModelRequest, "messages"> & Partial<Pick<ModelRequest, "system" | "tools" | "format">>,
): number {
  const { system, messages, tools, format } = request;
  let tokens = 0;
  if (system) {
    if (system !== lastSystem.text) lastSystem = { text: system, tokens: estimateText(system) };
    tokens += PER_MESSAGE + lastSystem.tokens;
  }
  if (tools?.length) tokens += estimateJson(tools);
  if (format) tokens += estimateJson(format);
  for (const message of messages) tokens += estimateMessage(message);
  return tokens;
}

/** The output tokens of a reply. */
export function estimateReply({ content, calls = [] }: ModelReply): number {
  let tokens = 0;
  for (const part of content) tokens += part.type === "file" ? estimateFile(part) : estimateText(part.text ?? "");
  for (const { name, arguments: args } of calls) {
    tokens += PER_CALL + estimateText(name) + estimateText(typeof args === "string" ? args : JSON.stringify(args));
  }
  return tokens;
}

function estimateFile({ mediaType, data }: FilePart): number {
  if (mediaType.startsWith("image/")) return PER_IMAGE;
  // A page of a PDF costs about as much as an image, and commonly takes some 60 KB.
  if (mediaType === "application/pdf") return PER_IMAGE * Math.ceil(data.length / 80_000);
  return estimateText(Buffer.from(data, "base64").toString());
}

function estimateJson(value: object): number {
  const tokens = known.get(value) ?? estimateText(JSON.stringify(value));
  known.set(value, tokens);
  return tokens;
}
