// Turns what a server returns into what a tool returns.
import type { CallToolResult, ContentBlock } from "@modelcontextprotocol/client";
import { canonical, isObject, type Json } from "../../core/json.ts";
import type { Scrub } from "../../core/redact.ts";
import { decodeAttachment } from "../../platform/decode.ts";
import { parseExactJson } from "../../replies/numbers.ts";
import { type FileInput, withFiles } from "../returns.ts";

const TEXTUAL = /^text\/|[/+](?:json|xml|yaml)\b/;

export function toToolReturn(
  { content = [], structuredContent, isError }: CallToolResult,
  scrub: Scrub,
  inScript = false,
): unknown {
  const pieces = content.map(toTextOrFile);
  const files = pieces.filter((piece) => typeof piece !== "string");
  const text = pieces.filter((piece) => typeof piece === "string").join("\n");
  const data = (structuredContent ?? undefined) as Json | undefined;
  const result = scrub(data === undefined || repeatsContent(data, text, files) ? text : combined(text, data));
  if (isError)
    throw new Error(typeof result === "string" ? result || "The server gave no reason." : JSON.stringify(result));
  // A script gets the structured result without the text, since that is what the tool's output schema describes.
  if (inScript && data !== undefined) return files.length === 0 ? scrub(data) : withFiles(scrub(data), files);
  if (files.length === 0) return result === "" ? "Done." : result;
  return withFiles(result === "" ? `Attached: ${files.map((file) => file.mediaType).join(", ")}` : result, files);
}

/** Text that came as bytes is made text again, so that it is redacted and cut like any other. */
export function toTextOrFile(block: ContentBlock): string | FileInput {
  if (block.type === "text") return block.text;
  if (block.type === "resource_link") {
    return `Link: ${block.name} <${block.uri}>${block.description ? ` ${block.description}` : ""}`;
  }
  if (block.type !== "resource") return { mediaType: block.mimeType || "application/octet-stream", data: block.data };
  const { resource } = block;
  if ("text" in resource) return `${resource.uri}:\n${resource.text}`;
  const mediaType = resource.mimeType || "application/octet-stream";
  if (TEXTUAL.test(mediaType)) return `${resource.uri}:\n${decodeAttachment(resource.blob, mediaType)}`;
  return { mediaType, data: resource.blob, name: resource.uri.split(/[?#]/)[0]?.split("/").pop() || undefined };
}

/** Whether the structured result only holds the text or the files again, which the model should not read twice. */
function repeatsContent(data: Json, text: string, files: readonly FileInput[]): boolean {
  const [only, ...others] = isObject(data) ? Object.values(data) : [];
  if (only === undefined || others.length > 0) return false;
  return only === text || files.some((file) => JSON.stringify(only).includes(file.data as string));
}

function combined(text: string, data: Json): Json {
  const parsed = parseExactJson(text);
  return text === "" || (parsed !== undefined && canonical(parsed) === canonical(data)) ? data : { text, data };
}
