import { isUtf8 } from "node:buffer";

export type Encoding = "utf-8" | "utf-16le" | "utf-16be";

/** Stands for bytes in an encoding that cannot be told. Unicode sets this code point aside for such private use. */
export const UNDECODED = "\uffff";
export const UNKNOWN_ENCODING = "The text is not in UTF-8, UTF-16 or Windows-1252. Save the file as UTF-8.";

const EXPORT = "Export the records as CSV, JSON Lines or xlsx.";
const SIGNATURES: readonly (readonly [start: string, description: string])[] = [
  ["%PDF-", `a PDF. ${EXPORT}`],
  ["\xd0\xcf\x11\xe0", "an old Excel file (xls) or one with a password. Save it as xlsx or CSV, without a password."],
  ["\x1f\x8b", "compressed with gzip. Unpack it first."],
  ["\x28\xb5\x2f\xfd", "compressed with zstd. Unpack it first."],
  ["\xfd7zXZ", "compressed with xz. Unpack it first."],
  ["\x89PNG", `a PNG image. ${EXPORT}`],
  ["\xff\xd8\xff", `a JPEG image. ${EXPORT}`],
  ["PAR1\x15", `a Parquet file. ${EXPORT}`],
  ["SQLite format 3\0", `a SQLite database. ${EXPORT}`],
  ["{\\rtf", "rich text (RTF). Save it as plain text."],
  ["\xff\xfe\0\0", "in UTF-32. Save it as UTF-8."],
  ["\0\0\xfe\xff", "in UTF-32. Save it as UTF-8."],
];

export function isZip(head: Buffer): boolean {
  return ["PK\x03\x04", "PK\x05\x06"].includes(head.toString("latin1", 0, 4));
}

/** What the file is, and what to do about it, if it is not text. */
export function describeBinary(head: Buffer): string | undefined {
  const start = head.toString("latin1", 0, 16);
  const known = SIGNATURES.find(([signature]) => start.startsWith(signature));
  if (known) return known[1];
  const sample = decoderFor(encodingOf(head))(head.subarray(0, 4096));
  const controls = sample.match(/[^\P{Cc}\s\u0080-\u009f]/gu)?.filter((control) => control !== "\x1b").length ?? 0;
  return controls > Math.max(2, sample.length / 20) ? `binary, not text. ${EXPORT}` : undefined;
}

export function encodingOf(head: Buffer): Encoding {
  if (head[0] === 0xff && head[1] === 0xfe) return "utf-16le";
  if (head[0] === 0xfe && head[1] === 0xff) return "utf-16be";
  // With no byte-order mark, UTF-16 shows in the zero half of each Latin letter, digit and separator.
  const sample = head.subarray(0, 512);
  const zeros = (parity: number): number => sample.filter((byte, at) => byte === 0 && at % 2 === parity).length;
  const [even, odd] = [zeros(0), zeros(1)];
  const enough = Math.max(1, sample.length / 16);
  if (odd > enough && odd > even * 4) return "utf-16le";
  return even > enough && even > odd * 4 ? "utf-16be" : "utf-8";
}

/** Decodes chunk after chunk, with every line end as `\n`. Called with nothing, it gives what it held back. */
export function decoderFor(encoding: Encoding): (chunk?: Uint8Array) => string {
  const decode = encoding === "utf-8" ? eightBitDecoder() : utf16Decoder(encoding);
  let started = false;
  let afterReturn = false;
  return (chunk) => {
    let text = decode(chunk);
    if (text === "") return text;
    if (text[0] === (started ? afterReturn && "\n" : "\ufeff")) text = text.slice(1);
    started = true;
    afterReturn = text.endsWith("\r");
    return text.includes("\r") ? text.replace(/\r\n?/g, "\n") : text;
  };
}

function utf16Decoder(encoding: Encoding): (chunk?: Uint8Array) => string {
  const decoder = new TextDecoder(encoding);
  return (chunk) => decoder.decode(chunk, { stream: chunk !== undefined });
}

/** UTF-8, or Windows-1252 for each line that is not: the first accent may come a million lines in. */
function eightBitDecoder(): (chunk?: Uint8Array) => string {
  let held = Buffer.alloc(0);
  return (chunk) => {
    const bytes = chunk ? Buffer.concat([held, chunk]) : held;
    let end = bytes.length;
    // A run of high bytes at the end may be cut short, so it waits for the next chunk.
    if (chunk) while (end > 0 && bytes.length - end < 64 && bytes.readUInt8(end - 1) >= 0x80) end--;
    for (let back = 0; back < 3 && end > 0 && ((bytes[end] ?? 0) & 0xc0) === 0x80; back++) end--;
    held = bytes.subarray(end);
    const ready = bytes.subarray(0, end);
    return isUtf8(ready) ? ready.toString() : ready.toString("latin1").replace(/[^\r\n]+/g, decodeLine);
  };
}

let windows1252: InstanceType<typeof TextDecoder> | undefined;

function decodeLine(latin1: string): string {
  const bytes = Buffer.from(latin1, "latin1");
  if (isUtf8(bytes)) return bytes.toString();
  // Western text has no long runs of accents, nor these unassigned bytes. Cyrillic, Greek and East Asian text does.
  if (/[\x80-\x84\x86-\x90\x98-\x9f\xa1-\xff]{4}|[\x81\x8d\x8f\x90\x9d]/.test(latin1)) {
    return latin1.replace(/[\x80-\xff]/g, UNDECODED);
  }
  windows1252 ??= new TextDecoder("windows-1252");
  // Without `stream`, some releases of Node decode this as Latin-1 and lose the euro sign and curly quotes.
  return windows1252.decode(bytes, { stream: true });
}
