// Reads the parts of a request, and says what is wrong with them.

import type { z } from "zod";
import { clip } from "../core/text.ts";
import { exactNumber, quoteLongIntegers } from "../replies/numbers.ts";
import type { Limits } from "./options.ts";
import { refusal } from "./refusals.ts";

const MAX_DEPTH = 100;

export function readParams(encoded: Record<string, string>): Record<string, string> {
  try {
    return Object.fromEntries(Object.entries(encoded).map(([name, value]) => [name, decodeURIComponent(value)]));
  } catch {
    throw refusal("invalid_request", "The path is not properly percent-encoded.");
  }
}

export function readQuery(url: URL, schema: z.ZodType): unknown {
  return checked("query", schema, Object.fromEntries(url.searchParams));
}

/** No body counts as an empty object. Files travel in it as base64, and have room of their own. */
export async function readBody<T>(
  request: Request,
  schema: z.ZodType<T>,
  { maxBodyBytes, maxUploadBytes }: Limits,
  { takesFiles = false } = {},
): Promise<T> {
  const roomForFiles = takesFiles ? Math.ceil(maxUploadBytes / 3) * 4 : 0;
  const maxBytes = maxBodyBytes + roomForFiles;
  const refused = roomForFiles
    ? `The message is too large. Its files may hold at most ${maxUploadBytes} bytes together, and the whole request ${maxBytes}.`
    : `The body may hold at most ${maxBytes} bytes.`;
  const bytes = await bytesOf(request, maxBytes, refused);
  const type = request.headers.get("content-type");
  // A page can send any other type without asking first.
  if (bytes.length > 0 && !/^application\/json\s*(;|$)/i.test(type ?? ""))
    throw refusal("unsupported_media_type", 'Send the body as JSON, with "Content-Type: application/json".');
  return checked("body", schema, bytes.length === 0 ? {} : parsed(bytes));
}

async function bytesOf(request: Request, maxBytes: number, refused: string): Promise<Buffer> {
  const tooLarge = (): Error => refusal("body_too_large", refused);
  if (Number(request.headers.get("content-length")) > maxBytes) throw tooLarge();
  const chunks: Uint8Array[] = [];
  let size = 0;
  try {
    for await (const chunk of request.body?.values({ preventCancel: true }) ?? []) {
      size += chunk.length;
      if (size > maxBytes) break;
      chunks.push(chunk);
    }
  } catch {
    throw refusal("invalid_request", "The body did not arrive whole.");
  }
  if (size > maxBytes) throw tooLarge();
  return Buffer.concat(chunks);
}

function parsed(bytes: Buffer): unknown {
  let value: unknown;
  try {
    value = parseJson(new TextDecoder("utf-8", { fatal: true }).decode(bytes));
  } catch (error) {
    throw refusal("invalid_request", `The body is not JSON: ${(error as Error).message}`);
  }
  if (isDeeper(value, MAX_DEPTH)) throw refusal("invalid_request", `The body may be nested at most ${MAX_DEPTH} deep.`);
  return value;
}

/** Where parsing would round a whole number, such as an id of 64 bits, long ones become strings of their digits. */
export function parseJson(text: string): unknown {
  const value = JSON.parse(text);
  const quoted = quoteLongIntegers(text);
  if (quoted === text) return value;
  // A JavaScript client writes 1e20 as 21 digits, and means the number.
  const isExact = (text.match(/\d{16,}/g) ?? []).every((digits) => exactNumber(digits) !== undefined);
  return isExact ? value : JSON.parse(quoted);
}

function isDeeper(value: unknown, depth: number): boolean {
  if (typeof value !== "object" || value === null) return false;
  return depth === 0 || Object.values(value).some((item) => isDeeper(item, depth - 1));
}

export function checked<T>(part: string, schema: z.ZodType<T>, value: unknown): T {
  const { data, error } = schema.safeParse(value);
  if (!error) return data;
  const issues = error.issues
    .slice(0, 5)
    .map(({ path, message }) => (path.length > 0 ? `"${path.join(".")}": ${message}` : message));
  throw refusal("invalid_request", `The ${part} is not valid. ${clip(issues.join("; "), 1000)}`);
}
