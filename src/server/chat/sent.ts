// What `useChat` sends, and the input and the files of a run that are made of it.
import { z } from "zod";
import { definitionOf, fieldsToFill } from "../../agents/definition.ts";
import type { Started } from "../../core/facts.ts";
import type { Json } from "../../core/json.ts";
import type { FilePart } from "../../core/messages.ts";
import { clip } from "../../core/text.ts";
import { MAX_FILE_BYTES } from "../../prompts/input-file.ts";
import { checked } from "../reading.ts";
import { refusal } from "../refusals.ts";
import { name } from "../schemas.ts";
import { type Chat, shortName } from "./chat.ts";
import { fileAt, MEDIA_TYPE } from "./files.ts";

const MAX_FILES = 20;

const part = z.looseObject({
  type: z.string(),
  text: z.string().optional(),
  state: z.string().optional(),
  toolCallId: z.string().optional(),
  errorText: z.string().optional(),
  approval: z
    .looseObject({ id: z.string(), approved: z.boolean().optional(), reason: z.string().optional() })
    .optional(),
});
const filePart = z.looseObject({ url: z.string(), mediaType: z.string(), filename: name.or(z.literal("")).optional() });

export const uiMessage = z.looseObject({ id: name, role: z.string(), parts: z.array(part) }).meta({ id: "UIMessage" });
export type SentMessage = z.infer<typeof uiMessage>;

export const sentBody = z.looseObject({
  id: shortName.describe("The chat, which is the thread."),
  messages: z.array(uiMessage).min(1).describe("Only the last one is used."),
  trigger: z.string().nullish().describe("`regenerate-message` answers the last message anew."),
  messageId: z.string().nullish().describe("If it is the last message's id, that message is an edit."),
});
export type SentBody = z.infer<typeof sentBody>;

/** The room that a body has for files is not room for anything else. */
export function checkSize({ service }: Chat, what: string, value: unknown): void {
  const { maxBodyBytes } = service.limits;
  if (Buffer.byteLength(JSON.stringify(value)) > maxBodyBytes)
    throw refusal("body_too_large", `${what} may hold at most ${maxBodyBytes} bytes.`);
}

export interface UserMessage {
  input: Json;
  files: FilePart[] | undefined;
  chatMessage: NonNullable<Started["chatMessage"]>;
}

/** An agent that reads one field gets the text in that field. */
export async function readUserMessage(chat: Chat, { id, parts, metadata }: SentMessage): Promise<UserMessage> {
  const chatMessage: UserMessage["chatMessage"] = { id: checked("message's id", shortName, id) };
  if (metadata !== undefined) chatMessage.metadata = metadata as Json;
  let text = parts.flatMap((each) => (each.type === "text" && each.text ? [each.text] : [])).join("\n\n");
  checkSize(chat, "A message, without its files,", [text, metadata]);
  const files = await readFiles(chat, parts);
  if (text.trim() === "") {
    if (files.length === 0) throw refusal("invalid_request", "The message has no text.");
    text = files.map((file) => `[${file.name ?? file.mediaType}]`).join(" ");
    chatMessage.filesOnly = true;
  }
  const [field, ...others] = fieldsToFill(definitionOf(chat.agent));
  const input = field !== undefined && others.length === 0 ? { [field]: text } : text;
  return { input, files: files.length > 0 ? files : undefined, chatMessage };
}

async function readFiles(chat: Chat, parts: SentMessage["parts"]): Promise<FilePart[]> {
  const { maxUploadBytes } = chat.service.limits;
  const sent = parts.filter(({ type }) => type === "file");
  if (sent.length > 0 && maxUploadBytes === 0) throw refusal("invalid_request", "This chat takes text, and no files.");
  if (sent.length > MAX_FILES) throw refusal("body_too_large", `A message may have at most ${MAX_FILES} files.`);
  const files: FilePart[] = [];
  let total = 0;
  for (const each of sent) {
    const file = await readFile(chat, checked("file", filePart, each));
    const size = Buffer.byteLength(file.data, "base64");
    total += size;
    if (total > maxUploadBytes)
      throw refusal("body_too_large", `The files of a message may hold at most ${maxUploadBytes} bytes together.`);
    if (size > MAX_FILE_BYTES) throw refusal("body_too_large", `One file may hold at most ${MAX_FILE_BYTES} bytes.`);
    files.push(file);
  }
  return files;
}

/** A message that was loaded and is sent again has the addresses of its files, not their bytes. */
async function readFile(chat: Chat, { url, mediaType: given, filename }: z.infer<typeof filePart>): Promise<FilePart> {
  const refuse = (why: string): Error =>
    refusal("invalid_request", `${filename ? `The file "${clip(filename, 100)}"` : "A file"} ${why}.`);
  const head = /^data:([^,;]{0,200})[^,]{0,200};base64,/i.exec(url);
  if (!head) {
    const stored = await fileAt(chat, url);
    if (stored) return stored;
    throw refuse("must be sent as a data URL in base64. The server fetches no addresses");
  }
  const data = url.slice(head[0].length);
  if (data === "") throw refuse("is empty");
  if (Buffer.from(data, "base64").toString("base64") !== data) throw refuse("is not valid base64");
  // A browser gives no type to a file whose ending it does not know.
  const mediaType = (given.replace(/;.*/s, "").trim() || head[1] || "application/octet-stream").toLowerCase();
  if (!MEDIA_TYPE.test(mediaType)) throw refuse('needs a media type such as "image/png"');
  return { type: "file", mediaType, data, ...(filename && { name: filename }) };
}
