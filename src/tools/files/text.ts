// Bytes to text and back, such that what is not edited keeps its bytes.
import { isUtf8 } from "node:buffer";

export interface Text {
  /** With its line endings as they are. */
  text: string;
  encoding: "utf-8" | "utf-16le" | "utf-16be" | "windows-1252";
  hasByteOrderMark: boolean;
}

const MARK = "\ufeff";
/** The characters of the bytes 0x80 to 0x9F, where Windows-1252 differs from Latin-1. */
const WINDOWS_1252 = "€\x81‚ƒ„…†‡ˆ‰Š‹Œ\x8dŽ\x8f\x90‘’“”•–—˜™š›œ\x9džŸ";

/** Gives nothing for bytes that are not text. */
export function decode(bytes: Buffer): Text | undefined {
  const start = bytes.length >= 2 && bytes.length % 2 === 0 ? bytes.readUInt16BE() : 0;
  const wide = start === 0xfffe ? "utf-16le" : start === 0xfeff ? "utf-16be" : undefined;
  if (!wide && bytes.includes(0)) return undefined;
  const encoding = wide ?? (isUtf8(bytes) ? "utf-8" : "windows-1252");
  const text = textOf(bytes, encoding);
  if (text.includes("\0") || text.startsWith("%PDF-")) return undefined;
  const hasByteOrderMark = text.startsWith(MARK);
  return { text: hasByteOrderMark ? text.slice(1) : text, encoding, hasByteOrderMark };
}

function textOf(bytes: Buffer, encoding: Text["encoding"]): string {
  if (encoding === "utf-16be") return Buffer.from(bytes).swap16().toString("utf16le");
  if (encoding !== "windows-1252") return bytes.toString(encoding);
  return bytes.toString("latin1").replace(/[\x80-\x9f]/g, (byte) => WINDOWS_1252.charAt(byte.charCodeAt(0) - 0x80));
}

/** The bytes of a text in the encoding of `like`, or else in UTF-8. */
export function encode(text: string, like?: Text): Buffer {
  const { encoding = "utf-8", hasByteOrderMark = false } = like ?? {};
  const whole = hasByteOrderMark ? MARK + text : text;
  if (encoding === "utf-16be") return Buffer.from(whole, "utf16le").swap16();
  if (encoding !== "windows-1252") return Buffer.from(whole, encoding);
  const narrow = whole.replace(/[\x80-\x9f\u0100-\u{10ffff}]/gu, (character) => {
    const index = WINDOWS_1252.indexOf(character);
    if (index < 0) throw new Error(`The file is in Windows-1252, which has no "${character}". Do without it.`);
    return String.fromCharCode(0x80 + index);
  });
  return Buffer.from(narrow, "latin1");
}

/** A model sees every line ending as `\n`. */
export function withPlainEndings(text: string): string {
  return text.replaceAll("\r\n", "\n");
}

/** Gives a text the line ending that is most common in another, if that has any. */
export function withEndingsOf(other: string, text: string): string {
  const endings = other.split("\n").length - 1;
  if (endings === 0) return text;
  const plain = withPlainEndings(text);
  return other.split("\r\n").length - 1 > endings / 2 ? plain.replaceAll("\n", "\r\n") : plain;
}

/** Each line with its ending. */
export function linesOf(text: string): string[] {
  return text.match(/[^\n]*\n|[^\n]+/g) ?? [];
}
