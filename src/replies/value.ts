import { canonical, isObject, type Json, type JsonSchema } from "../core/json.ts";
import { coerce } from "./coerce.ts";
import { CUT_OFF, parseAt, parseWhole, TOO_DEEP } from "./loose-json.ts";
import { MAX_REPLY_LENGTH, TOO_LONG } from "./problems.ts";
import { echoesSchema, hasType, resembles, type Shape, shapesOf } from "./shapes.ts";
import { matchAt, unfence } from "./text.ts";

type Found = { value: Json } | { problem: string };

const ASK = "Reply with one complete JSON value that fits the schema, and nothing else.";
const MAX_CANDIDATES = 1000;

/** Finds the typed answer in an answer's text. It is coerced by the schema, but not validated. */
export function readValue(text: string, schema: JsonSchema): Found {
  if (text.length > MAX_REPLY_LENGTH) return { problem: TOO_LONG };
  if (text.trim() === "") return { problem: `The answer is empty. ${ASK}` };
  const found = find(text.trim(), schema);
  if ("problem" in found) return found;
  if (echoesSchema(found.value, schema)) return { problem: `The answer repeats the schema and holds no data. ${ASK}` };
  return { value: coerce(found.value, schema) };
}

function find(text: string, schema: JsonSchema): Found {
  const shapes = shapesOf(schema);
  const wanted = (value: Json): boolean => shapes.some((shape) => hasType(value, shape));
  const body = unfence(text);
  const whole = parseWhole(body);
  const scalar = whole === null || typeof whole !== "object";
  // The parser passes over comments, but "# Title" or "42 # of cases" is text.
  if (whole !== undefined && wanted(whole) && (!scalar || /^(?:["'“]|\S+$)/.test(body))) return { value: whole };

  const unquoted = /^[*`"']{0,3}(.{1,200}?)\.?[*`"']{0,3}\.?$/.exec(body)?.[1] ?? body;
  const freeText = shapes.some((shape) => !shape.values && hasType(text, shape));
  if (freeText && !(/^[[{]\s*["{]/.test(body) && shapes.some(holdsOthers))) return { value: text };
  for (const spelling of [body, unquoted])
    if (wanted(coerce(spelling, schema)) && listed(spelling, schema)) return { value: spelling };

  if (whole === undefined) {
    if (shapes.some(holdsOthers)) return search(text, schema);
    return wanted(text) ? { value: unquoted } : { problem: `The answer must be the value alone. ${ASK}` };
  }
  const [only, another] = isObject(whole) && !shapes.some(holdsOthers) ? Object.entries(whole) : [];
  return { value: only && !another && /^(?:answer|value|result|output)$/.test(only[0]) ? only[1] : whole };
}

function listed(text: string, schema: JsonSchema): boolean {
  const value = coerce(text, schema);
  return shapesOf(schema).some((shape) => hasType(value, shape) && (shape.values?.includes(value) ?? true));
}

function holdsOthers({ type }: Shape): boolean {
  return type === "object" || type === "array" || type === "any";
}

/** Looks through prose for objects and arrays. A piece of a broken value is never taken for the whole. */
function search(text: string, schema: JsonSchema): Found {
  const candidates: { value: Json; rank: number }[] = [];
  let broken: string | undefined;
  let at = 0;
  for (let open = matchAt(/[[{]/g, text, at); open; open = matchAt(/[[{]/g, text, at)) {
    const parsed = parseAt(text, open.index);
    if ("problem" in parsed) {
      const data = matchAt(/\{\s*(?:["'“]|\w+\s*:)|\[\s*["'“[{]/y, text, open.index);
      if (data || parsed.problem === CUT_OFF || parsed.problem === TOO_DEEP) {
        broken = parsed.problem;
        break;
      }
    } else if (shapesOf(schema).some((shape) => hasType(parsed.value, shape))) {
      const ownLine = /(?:^|\n|```(?:json)?)[ \t]*$/.test(text.slice(Math.max(0, open.index - 40), open.index));
      const citation = !ownLine && /^\[[\d ]{0,3}\]$/.test(text.slice(open.index, parsed.end));
      const fits = resembles(coerce(parsed.value, schema), schema) && !echoesSchema(parsed.value, schema);
      const endsText =
        text.length - parsed.end < 2 && /(?::|\bis) $/.test(text.slice(Math.max(0, open.index - 4), open.index));
      if (!citation || endsText) candidates.push({ value: parsed.value, rank: (fits ? 2 : 0) + (ownLine ? 1 : 0) });
      if (candidates.length > MAX_CANDIDATES) break;
    }
    at = parsed.end;
  }
  if (broken) return { problem: `The answer's JSON could not be read: ${broken}. ${ASK}` };
  const top = Math.max(...candidates.map(({ rank }) => rank));
  const best = candidates.filter(({ rank }) => rank === top).map(({ value }) => value);
  if (best[0] === undefined) return { problem: `The answer holds no JSON of the kind asked for. ${ASK}` };
  const several = candidates.length > MAX_CANDIDATES || new Set(best.map(canonical)).size > 1;
  return several ? { problem: `The answer holds several different values. ${ASK}` } : { value: best[0] };
}
