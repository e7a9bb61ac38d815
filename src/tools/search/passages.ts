import { isObject, type JsonObject, toJson } from "../../core/json.ts";
import { head } from "../../core/text.ts";

/** A text, alone or with what is known of it. LangChain's documents, with `pageContent`, are taken as they are. */
export type SearchDocument =
  string | (({ text: string } | { pageContent: string }) & { id?: string | number; title?: string; metadata?: object });

/** What the model is given of a document. */
export interface Passage {
  source?: string;
  title?: string;
  /** Where it starts, in a document that was split. */
  line?: number;
  text: string;
  metadata?: JsonObject;
}

export const DOCUMENT_FORMS = "a string, { text } or { pageContent }";

/** From the best place to split a text to the worst. */
const BREAKS = [/\n(?=#{1,6} )/g, /\n[ \t\r]*\n/g, /[.!?]\s|[。！？\n]/g, /\s/g];

/** A whole document as one passage, or nothing if the value is no document. */
export function passageOf(document: unknown): Passage | undefined {
  if (typeof document === "string") return { text: document };
  if (!isObject(document)) return undefined;
  const { id, title, metadata, text = document.pageContent } = document;
  if (typeof text !== "string") return undefined;
  return {
    source: typeof id === "string" || typeof id === "number" ? String(id) : undefined,
    title: typeof title === "string" ? title : undefined,
    text,
    metadata: isObject(metadata) && Object.keys(metadata).length > 0 ? (toJson(metadata) as JsonObject) : undefined,
  };
}

/** Splits at headings, paragraphs or sentences where it can. */
export function split(whole: Passage, length: number): Passage[] {
  const { text } = whole;
  if (text.length <= length) return text.trim() || whole.title ? [whole] : [];
  const passages: Passage[] = [];
  for (let [at, line] = [0, 1]; at < text.length; ) {
    const piece = text.length - at <= length ? text.slice(at) : upToBreak(head(text.slice(at, at + length), length));
    const blank = piece.slice(0, piece.length - piece.trimStart().length);
    if (blank !== piece) passages.push({ ...whole, line: line + breaksIn(blank), text: piece.trim() });
    at += piece.length;
    line += breaksIn(piece);
  }
  return passages;
}

function upToBreak(text: string): string {
  for (const pattern of BREAKS) {
    const last = [...text.matchAll(pattern)].at(-1);
    if (last && last.index >= text.length / 3) return text.slice(0, last.index + last[0].length);
  }
  return text;
}

function breaksIn(text: string): number {
  return text.split("\n").length - 1;
}
