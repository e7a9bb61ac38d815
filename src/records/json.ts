import { messageOf } from "../core/errors.ts";
import type { Json } from "../core/json.ts";
import type { Line, Parser } from "./lines.ts";
import { isTooLarge, MAX_RECORD_BYTES, problemAt, TOO_LARGE } from "./record.ts";

const MAX_DEPTH = 100;
const LONG_NUMBER = /[:,[\s-][\d.]{16}|^[\d.]{16}|\d[eE][+-]?\d{3}/;
const STRING_OR_NUMBER = /"[^"\\]*(?:\\.[^"\\]*)*"|-?\d[\d.eE+-]*/g;

const STRING_OR_REPAIRABLE = /"[^"\\]*(?:\\.[^"\\]*)*"?|\bNaN\b|-?\bInfinity\b|,(?=\s*[}\]])|\/\/.*/g;

export function isValidJson(text: string): boolean {
  try {
    JSON.parse(text);
    return true;
  } catch {
    return false;
  }
}

export function isComment(line: string): boolean {
  return /^\s*\/\//.test(line);
}

/** Parses one record. A number that a double would change is kept as a string of its digits. */
export function parseJson(text: string): Json {
  let value: Json;
  try {
    value = JSON.parse(text);
  } catch (cause) {
    const mended = text.replace(STRING_OR_REPAIRABLE, repair);
    if (mended !== text && isValidJson(mended)) return parseJson(mended);
    throw new Error(`The record is not valid JSON (${messageOf(cause)}).`);
  }
  if (text.length > MAX_DEPTH * 2 && isDeeperThan(MAX_DEPTH, value)) {
    throw new Error(`The record is nested over ${MAX_DEPTH} levels deep.`);
  }
  if (!LONG_NUMBER.test(text)) return value;
  return JSON.parse(
    text.replace(STRING_OR_NUMBER, (token) => (token[0] === '"' || fitsDouble(token) ? token : `"${token}"`)),
  );
}

/** Repairs only what is unambiguous: the NaN and Infinity that Python writes, a trailing comma, and a comment. */
function repair(token: string): string {
  if (token[0] === '"') return token;
  if (token === "NaN") return "null";
  return token.endsWith("Infinity") && token[0] !== "/" ? `"${token}"` : "";
}

function fitsDouble(token: string): boolean {
  const number = Number(token);
  if (/^-?\d+$/.test(token)) return Number.isSafeInteger(number);
  const digits = /[1-9](?:\d*[1-9])?/.exec(token.replace(/[eE].*|\./g, ""))?.[0].length ?? 0;
  return Number.isFinite(number) && digits <= 17 && (number !== 0 || digits === 0);
}

function isDeeperThan(levels: number, value: Json): boolean {
  if (typeof value !== "object" || value === null) return false;
  return levels === 0 || Object.values(value).some((item) => isDeeperThan(levels - 1, item));
}

/**
 * Cuts a JSON array, or a run of indented objects, into the text of each item. It follows only strings and brackets, so
 * that a broken item fails alone when it is parsed.
 */
export function jsonItems(firstLine: number, emit: (item: Line) => void): Parser {
  let line = 1;
  let inArray = false;
  let item: { line: number; text: string; refused: boolean } | undefined;
  let brackets: string[] = [];
  let inString = false;
  let inComment = false;
  let escaped = false;
  let previous = "";
  let previousLine = 0;

  function finish(tail: string): void {
    if (item && !item.refused) {
      const text = (item.text + tail).trimEnd();
      if (isTooLarge(text)) emit(problemAt(item.line, TOO_LARGE, text));
      else if (text !== "```") emit({ line: item.line, text });
    }
    item = undefined;
    brackets = [];
  }

  function push(text: string): void {
    let from = 0;
    for (let at = 0; at < text.length; at++) {
      const char = text[at] as string;
      if (char === "\n") {
        line++;
        // No string goes on past its line, so a lost quote does no harm beyond it.
        inString = inComment = escaped = false;
        if (item && brackets.length === 0) finish(text.slice(from, at));
      } else if (inString) {
        if (char === '"' && !escaped) inString = false;
        escaped = char === "\\" && !escaped;
      } else if (char === "/" && (brackets.length > 0 ? line > previousLine : !item)) {
        inComment = true;
      } else if (!inComment && char !== " " && char !== "\t" && line >= firstLine) {
        const startsLine = line > previousLine;
        // An object where a key belongs is the next item: this one has lost its closing brace.
        if (char === "{" && brackets.at(-1) === "{" && previous !== ":" && (startsLine || previous === ",")) {
          finish(text.slice(from, at));
        }
        previous = char;
        previousLine = line;
        if (brackets.length === 0 && (char === "," || char === (inArray ? "]" : !item && "["))) {
          finish(text.slice(from, at));
          if (char !== ",") inArray = !inArray;
          continue;
        }
        if (!item) {
          item = { line, text: "", refused: false };
          from = at;
        }
        if (char === '"') inString = true;
        else if (char === "{" || char === "[") {
          if (brackets.length <= MAX_DEPTH * 100) brackets.push(char);
        } else if (char === "}" || (char === "]" && brackets.at(-1) === "[")) {
          while (brackets.pop() === "[" && char === "}");
          if (brackets.length === 0) finish(text.slice(from, at + 1));
        }
      }
    }
    if (!item || item.refused) return;
    item.text += text.slice(from);
    if (item.text.length > MAX_RECORD_BYTES) {
      emit(problemAt(item.line, TOO_LARGE, item.text));
      item = { line: item.line, text: "", refused: true };
    }
  }

  return {
    push,
    end() {
      const cutBetweenItems = inArray && !item;
      finish("");
      if (cutBetweenItems) emit(problemAt(line, "The array has no closing ]. The file may have been cut short.", ""));
    },
  };
}
