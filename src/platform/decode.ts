// The one place where the bytes of a user's file become text.
import { isUtf8 } from "node:buffer";

export type UnicodeEncoding = "utf-8" | "utf-16le" | "utf-16be";

/** What is taken for text that is not Unicode, where nobody has named its encoding. */
export const LEGACY_ENCODING = "windows-1252";

/** Decodes chunk after chunk. Called with nothing, it gives what it held back. */
export type Decoder = (chunk?: Uint8Array) => string;

/** Keeps a byte-order mark. If `fatal`, it throws at bytes that the encoding does not have. */
export function decoder(encoding: string, fatal = false): Decoder {
  const textDecoder = new TextDecoder(encoding, { fatal, ignoreBOM: true });
  // Without `stream`, some releases of Node decode Windows-1252 as Latin-1, and lose the euro sign and curly quotes.
  return (chunk) => textDecoder.decode(chunk, { stream: chunk !== undefined });
}

export function decodeAll(bytes: Uint8Array, encoding: string, fatal = false): string {
  const decode = decoder(encoding, fatal);
  return decode(bytes) + decode();
}

/** The encoding that a byte-order mark declares. */
export function markedEncoding([first, second, third]: Uint8Array): UnicodeEncoding | undefined {
  if (first === 0xff && second === 0xfe) return "utf-16le";
  if (first === 0xfe && second === 0xff) return "utf-16be";
  return first === 0xef && second === 0xbb && third === 0xbf ? "utf-8" : undefined;
}

/** With no mark, UTF-16 shows in the zero half of each Latin letter, digit and separator. */
export function unicodeEncoding(head: Uint8Array): UnicodeEncoding {
  const marked = markedEncoding(head);
  if (marked) return marked;
  const sample = head.subarray(0, 512);
  const zeros = (parity: number): number => sample.filter((byte, at) => byte === 0 && at % 2 === parity).length;
  const [even, odd] = [zeros(0), zeros(1)];
  const enough = Math.max(1, sample.length / 16);
  if (odd > enough && odd > even * 4) return "utf-16le";
  return even > enough && even > odd * 4 ? "utf-16be" : "utf-8";
}

export function eightBitEncoding(bytes: Uint8Array): "utf-8" | typeof LEGACY_ENCODING {
  return isUtf8(bytes) ? "utf-8" : LEGACY_ENCODING;
}

/** The text of a file of settings, which is in UTF-8 or UTF-16. */
export function decodeUnicode(bytes: Uint8Array, fatal = false): string {
  return decodeAll(bytes, unicodeEncoding(bytes), fatal).replace(/^\ufeff/, "");
}

/** The text of an attached file: by its mark, by the charset of its media type, or else as Unicode or Windows-1252. */
export function decodeAttachment(base64: string, mediaType: string): string {
  const bytes = Buffer.from(base64, "base64");
  const charset = /;\s*charset="?([\w-]+)/i.exec(mediaType)?.[1];
  const unicode = unicodeEncoding(bytes);
  const likely = unicode === "utf-8" ? eightBitEncoding(bytes) : unicode;
  const encoding = markedEncoding(bytes) || (charset && encodingNamed(charset)) || likely;
  return decodeAll(bytes, encoding).replace(/^\ufeff/, "");
}

/** The standard name of an encoding, if there is such an encoding. */
export function encodingNamed(label: string): string | undefined {
  try {
    return new TextDecoder(label).encoding;
  } catch {
    return undefined;
  }
}
