import { type Json, type JsonObject, setField } from "../core/json.ts";
import { exactNumber, keepSpelling } from "./numbers.ts";
import { endOfLine, matchAt, skipSpace } from "./text.ts";

/** The deepest nesting that is read. */
export const MAX_DEPTH = 100;

/** Why a value could not be read. `end` is how far the parser looked: going on from there keeps a search linear. */
interface Unparsed {
  problem: string;
  end: number;
}

export type Parsed<T = Json> = { value: T; end: number } | Unparsed;

export const CUT_OFF = "it is cut off before its end";
export const TOO_DEEP = `it is nested over ${MAX_DEPTH} levels deep`;

/**
 * Reads one value as models write them: JSON, or a Python or JavaScript literal. Only syntax with a single meaning is
 * mended, and nothing left open is closed. A number too long to hold exactly is given as a string of its digits.
 * jsonrepair will not do: it completes cut-off arguments, which would then be run.
 */
export function parseAt(text: string, at: number): Parsed {
  const parser = new Parser(text, at);
  return parser.result(parser.value(0));
}

/** Reads `key=value, ...)`, from just after the opening parenthesis. */
export function parseKeywordsAt(text: string, at: number): Parsed<JsonObject> {
  const parser = new Parser(text, at);
  return parser.result(parser.object(")", 1));
}

/** The value, if the text is one value and nothing more. */
export function parseWhole(text: string): Json | undefined {
  const parsed = parseAt(text, 0);
  return "value" in parsed && skipSpace(text, parsed.end) === text.length ? parsed.value : undefined;
}

const WORDS = new Map<string, Json>([
  ["true", true],
  ["false", false],
  ["null", null],
  ["none", null],
]);
const STRING_STOPS: Record<string, RegExp> = { '"': /["\\]/g, "'": /['\\]/g, "“": /[”\\]/g, "‘": /[’\\]/g };
const ESCAPES: Record<string, string> = { n: "\n", t: "\t", r: "\r", b: "\b", f: "\f" };
const QUOTED_PHRASE = /(?<= )"[\p{L}\p{N}][^"\\\n{}[\]:,]{0,200}"|(?<=\p{L})['’](?=\p{L})/uy;

/** Each method gives `undefined` once it has failed, with the reason in `problem`. */
class Parser {
  private readonly text: string;
  private at: number;
  private problem = "";

  constructor(text: string, at: number) {
    this.text = text;
    this.at = at;
  }

  result<T>(value: T | undefined): Parsed<T> {
    return value === undefined ? { problem: this.problem, end: this.at } : { value, end: this.at };
  }

  value(depth: number): Json | undefined {
    const char = this.peek();
    if (char in STRING_STOPS) return this.string(char);
    if (char === "<") return this.delimited();
    if (char !== "{" && char !== "[") return this.word();
    if (depth >= MAX_DEPTH) return this.fail(TOO_DEEP);
    this.at++;
    return char === "{" ? this.object("}", depth + 1) : this.array(depth + 1);
  }

  object(close: string, depth: number): JsonObject | undefined {
    const object: JsonObject = {};
    while (!this.take(close)) {
      const char = this.peek();
      const key = char in STRING_STOPS ? this.string(char) : this.token(/[\p{L}_$][\p{L}\p{N}_$-]{0,200}/uy, "a key");
      if (key === undefined) return undefined;
      if (!this.take(":：=")) return this.expected("a colon");
      const value = this.member(object, key, depth);
      if (value === undefined) return undefined;
      setField(object, key, value);
      // A missing comma is plain only where a quoted key follows a gap.
      const end = this.at;
      const parted = this.take(",，") || (this.at > end && this.peek() in STRING_STOPS);
      if (!parted && this.peek() !== close) return this.expected(`a comma or ${close}`);
    }
    return object;
  }

  private array(depth: number): Json[] | undefined {
    const array: Json[] = [];
    while (!this.take("]")) {
      const value = this.member(array, array.length, depth);
      if (value === undefined) return undefined;
      array.push(value);
      if (!this.take(",，") && this.peek() !== "]") return this.expected("a comma or ]");
    }
    return array;
  }

  private member(holder: object, key: string | number, depth: number): Json | undefined {
    this.peek();
    const start = this.at;
    const value = this.value(depth);
    if (typeof value === "number") {
      const spelling = this.text.slice(start, this.at);
      if (spelling !== String(value)) keepSpelling(holder, key, spelling);
    }
    return value;
  }

  private word(): Json | undefined {
    const word = this.token(/(?:true|false|null|none)\b|[-+]?\.?\d[\d.]*(?:e[-+]?\d+)?/iy, "a value");
    if (word === undefined) return undefined;
    const known = WORDS.get(word.toLowerCase());
    if (known !== undefined) return known;
    return /^0\d/.test(word) ? word : (exactNumber(word) ?? word);
  }

  /** Gemma and Gemini put a token at each end of a string, and escape nothing in it. */
  private delimited(): string | undefined {
    const mark = this.token(/<\|"\|>|<escape>|<ctrl46>/y, "a value");
    if (mark === undefined) return undefined;
    const [start, end] = [this.at, this.text.indexOf(mark, this.at)];
    this.at = end < 0 ? this.text.length : end + mark.length;
    return end < 0 ? this.fail(CUT_OFF) : this.text.slice(start, end);
  }

  private string(quote: string): string | undefined {
    const { text } = this;
    if (text.startsWith(quote.repeat(3), this.at)) return this.characters(/"""|'''|\\/g, quote.repeat(3));
    return this.characters(STRING_STOPS[quote] as RegExp, quote);
  }

  private characters(stops: RegExp, quote: string): string | undefined {
    const { text } = this;
    let value = "";
    let strayBackslash = false;
    let mayBeEscape = false;
    this.at += quote.length;
    for (let stop = matchAt(stops, text, this.at); stop; stop = matchAt(stops, text, this.at)) {
      value += text.slice(this.at, stop.index);
      this.at = stop.index;
      if (stop[0] === "\\") {
        mayBeEscape ||= matchAt(/[ntrbf\\/]|u[\da-fA-F]{4}/y, text, this.at + 1) !== null;
        const escaped = this.escape(quote);
        strayBackslash ||= escaped === undefined;
        value += escaped ?? "\\";
        continue;
      }
      const inner = quote.length === 1 ? matchAt(QUOTED_PHRASE, text, this.at)?.[0] : stop[0] !== quote && stop[0];
      this.at += (inner || quote).length;
      if (inner) value += inner;
      // In "C:\Users\new" nobody can tell whether \n is a line break, nor in "\\host\share" whether \\ is one backslash.
      else if (strayBackslash && mayBeEscape) return this.fail("a string has a backslash that is not doubled");
      else return value;
    }
    this.at = text.length;
    return this.fail(CUT_OFF);
  }

  private escape(quote: string): string | undefined {
    const pattern = quote === "'" ? /u[\da-fA-F]{4}|x[\da-fA-F]{2}|[ntrbf"'\\/]/y : /u[\da-fA-F]{4}|[ntrbf"'\\/]/y;
    const code = matchAt(pattern, this.text, ++this.at)?.[0];
    if (code === undefined) return undefined;
    this.at += code.length;
    return code.length > 1 ? String.fromCharCode(Number.parseInt(code.slice(1), 16)) : (ESCAPES[code] ?? code);
  }

  private token(pattern: RegExp, what: string): string | undefined {
    const token = matchAt(pattern, this.text, this.at)?.[0];
    if (token === undefined) return this.expected(what);
    this.at += token.length;
    return token;
  }

  private take(anyOf: string): boolean {
    const char = this.peek();
    if (char === "" || !anyOf.includes(char)) return false;
    this.at++;
    return true;
  }

  /** Moves past space and comments, and gives the next character. */
  private peek(): string {
    const { text } = this;
    for (;;) {
      const char = text.charAt(this.at);
      if (char === " " || char === "\n" || char === "\r" || char === "\t" || char === "\u00a0") this.at++;
      else if (char !== "#" && char !== "/") return char;
      else if (char === "#" || text[this.at + 1] === "/") this.at = endOfLine(text, this.at);
      else if (text[this.at + 1] !== "*") return char;
      else {
        const close = text.indexOf("*/", this.at + 2);
        this.at = close < 0 ? text.length : close + 2;
      }
    }
  }

  private expected(what: string): undefined {
    if (this.at >= this.text.length) return this.fail(CUT_OFF);
    return this.fail(`${what} was expected at \`${this.text.slice(this.at, this.at + 20)}\``);
  }

  private fail(problem: string): undefined {
    this.problem = problem;
    return undefined;
  }
}
