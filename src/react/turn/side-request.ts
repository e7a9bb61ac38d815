import { type Json, type JsonSchema, wellFormed } from "../../core/json.ts";
import { type Message, textOf, textParts } from "../../core/messages.ts";
import type { ModelReply } from "../../core/model.ts";
import { clip } from "../../core/text.ts";
import { estimateText } from "../../models/tokens.ts";
import { readReply } from "../../replies/read.ts";
import { readValue } from "../../replies/value.ts";
import type { Block } from "../context/history.ts";
import { modelsOf } from "../escalate.ts";
import type { Purpose } from "../facts.ts";
import type { ReactSession, ReadyModel } from "../session.ts";
import { send, withModels } from "./send.ts";

interface SideRequest {
  purpose: Purpose;
  system: string | undefined;
  messages?: readonly Message[];
  question: string;
  format?: JsonSchema;
  maxTokens?: number;
}

/** Asks a model something outside the conversation. */
export async function sideRequest(
  session: ReactSession,
  readyModel: ReadyModel,
  { purpose, system, messages = [], question, format, maxTokens }: SideRequest,
): Promise<{ text: string; value?: Json; isCutOff: boolean } | "halted"> {
  const asked = wellFormed<Message[]>([...messages, { role: "user", content: textParts(question) }]);
  const sent = await send(session, readyModel, { system: wellFormed(system), tools: [], format, maxTokens }, asked);
  if (sent === "halted") return sent;
  const said = readSideReply(session, sent.reply, format);
  const isCutOff = sent.reply.finish === "length";
  session.io.record({
    type: "consulted",
    purpose,
    model: readyModel.name,
    charge: sent.charge,
    reply: said.text,
    ...(isCutOff && { cutOff: true }),
  });
  return { ...said, isCutOff };
}

export function readSideReply(
  { scrub }: ReactSession,
  reply: ModelReply,
  format?: JsonSchema,
): { text: string; value?: Json } {
  const text = scrub(readReply(reply, { protocol: "text", tools: [], output: format }).text);
  const read = format && readValue(text, format);
  return read && "value" in read ? { text, value: read.value } : { text };
}

/** The same, of the first of the agent's models that will serve. */
export function sideRequestToAny(session: ReactSession, consultation: SideRequest): ReturnType<typeof sideRequest> {
  return withModels(session, modelsOf(session), (readyModel) => sideRequest(session, readyModel, consultation));
}

/** Tells part of a history as plain text, in about so many tokens. Each message is shortened, then the oldest go. */
export function plainHistory(blocks: readonly Block[], tokens: number): string {
  const lines = blocks.flatMap((block) => block.messages).flatMap(linesOf);
  for (let each = 4000; ; each = Math.floor(each * 0.7)) {
    const text = lines.map((line) => clip(line, each)).join("\n");
    const size = estimateText(text);
    if (size <= tokens) return text;
    if (each < 120) return `…${text.slice(-Math.floor((text.length * tokens) / size)).replace(/^.*/, "")}`;
  }
}

function linesOf(message: Message): string[] {
  const text = textOf(message.content);
  if (message.role === "tool") return [`Result of ${message.name} (callId ${message.callId}): ${text}`];
  if (message.role !== "assistant") return [`User: ${text}`];
  const calls = (message.calls ?? []).map(({ name, args }) => `Agent called ${name} with ${JSON.stringify(args)}`);
  return text ? [`Agent: ${text}`, ...calls] : calls;
}
