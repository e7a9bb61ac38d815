/** What a cell's format says that its number means. `digits` is the width to which zeros pad it, as in `007`. */
export type NumberStyle = { kind: "date" | "time" } | { kind: "number"; digits: number };

const DAY_SECONDS = 86_400;

export function numberStyle(id: number, code: string | undefined): NumberStyle {
  if (code === undefined) {
    // The formats that are built in, and so have only a number.
    const among = (from: number, to: number): boolean => id >= from && id <= to;
    if (among(18, 21) || among(32, 33) || among(45, 47)) return { kind: "time" };
    if (among(14, 22) || among(27, 36) || among(50, 58)) return { kind: "date" };
    return { kind: "number", digits: 0 };
  }
  const symbols = code.slice(0, 255).replace(/"[^"]*"|[\\_*].|\[(?![hms]+\])[^\]]*\]|general/gi, "");
  if (/[yd]/i.test(symbols)) return { kind: "date" };
  if (/[hs]/i.test(symbols)) return { kind: "time" };
  if (/m/i.test(symbols)) return { kind: "date" };
  return { kind: "number", digits: /^0+$/.test(symbols) ? symbols.length : 0 };
}

/** A stored number as a person would type it, with dates and times in ISO form. */
export function numberText(stored: string, style: NumberStyle | undefined, from1904: boolean): string {
  const number = Number(stored);
  if (stored === "" || !Number.isFinite(number)) return stored;
  if (style?.kind === "time" && number >= 0) return clock(Math.round(number * DAY_SECONDS));
  if (style?.kind === "date" && number >= 0 && number < 2_950_000) {
    // Excel counts a 29 February 1900 that never was.
    const epoch = from1904 ? Date.UTC(1904, 0, 1) : Date.UTC(1899, 11, number < 60 ? 31 : 30);
    const iso = new Date(epoch + Math.round(number * DAY_SECONDS) * 1000).toISOString();
    return iso.slice(0, 19).replace("T00:00:00", "");
  }
  if (/^-?\d+$/.test(stored))
    return style?.kind === "number" && number >= 0 ? stored.padStart(style.digits, "0") : stored;
  // Spreadsheets show 15 digits, and store 0.07 as 7.0000000000000007E-2.
  return String(Number(number.toPrecision(15)));
}

function clock(seconds: number): string {
  const parts = [Math.floor(seconds / 3600), Math.floor(seconds / 60) % 60, seconds % 60];
  return parts.map((part) => String(part).padStart(2, "0")).join(":");
}

/** Workbooks write the characters that XML cannot hold as `_x001B_`. */
export function unescapeText(text: string): string {
  return text.replace(/_x([\da-fA-F]{4})_/g, (_, hex: string) => String.fromCharCode(Number.parseInt(hex, 16)));
}

export function escapeText(text: string): string {
  return text
    .replace(/[^\P{Cc}\t\n]|[\p{Cs}\ufffe\uffff]|_(?=x[\da-fA-F]{4})/gu, (char) => {
      return `_x${char.charCodeAt(0).toString(16).toUpperCase().padStart(4, "0")}_`;
    })
    .replaceAll("&", "&amp;")
    .replaceAll("<", "&lt;")
    .replaceAll(">", "&gt;");
}

export const MAX_COLUMNS = 16_384;

/** The position, from 0, of the column in a reference such as `AB12`. */
export function columnIndex(reference: string): number {
  let column = 0;
  for (let at = 0; reference.charCodeAt(at) >= 65; at++) column = column * 26 + (reference.charCodeAt(at) & 31);
  return column - 1;
}

export function columnLetters(index: number): string {
  return (index < 26 ? "" : columnLetters(Math.floor(index / 26) - 1)) + String.fromCharCode(65 + (index % 26));
}
