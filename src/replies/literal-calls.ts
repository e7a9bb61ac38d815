import { asText, isObject, type Json, type JsonObject } from "../core/json.ts";
import { ARGUMENT_KEYS, parameterNames, soleArgument, toArguments } from "./arguments.ts";
import { CUT_OFF, parseAt, parseKeywordsAt } from "./loose-json.ts";
import { broken, callSegment, mergeSegments, prose, type Segment, type Source } from "./segments.ts";
import { resembles, shapesAt, shapesOf } from "./shapes.ts";
import { matchAt, skip, skipSpace } from "./text.ts";

const NAME_KEYS = ["name", "tool", "tool_name", "function", "action"];

/** Every key that a call written as JSON may have. */
export const CALL_KEYS = [
  ...NAME_KEYS,
  ...ARGUMENT_KEYS,
  "type",
  "id",
  "tool_call_id",
  "tool_calls",
  "tool_call",
  "function_call",
  "thought",
];

const NAMED_CALL = new RegExp(
  `["'](?:${NAME_KEYS.join("|")})["']\\s*:\\s*["']([\\w.-]+)["']\\s*,\\s*["'](?:${ARGUMENT_KEYS.join("|")})["']`,
);
const FUNCTION = /([\w.-]{1,128})\(/y;

/** Reads `{"name": ..., "arguments": ...}` or a list of them. Unless `marked` as a call, it may be plain data. */
export function readJsonCalls(source: Source, at: number, marked: boolean): Segment {
  const parsed = parseAt(source.text, at);
  const { end } = parsed;
  if ("problem" in parsed) {
    const name = NAMED_CALL.exec(source.text.slice(at, Math.min(end, at + 300)))?.[1];
    return marked || (name && source.toolLookup.find(name)) ? broken(name, parsed.problem, end) : prose(end);
  }
  const { value } = parsed;
  if (!marked && source.output && resembles(value, source.output) && !hasArguments(source, value)) return prose(end);
  const items = [isObject(value) && Array.isArray(value.tool_calls) ? value.tool_calls : value].flat();
  if (items.length === 0) return marked ? broken(undefined, "it names no tool", end) : prose(end);
  return mergeSegments(
    items.map((item) => fromJson(source, item, end, marked)),
    end,
  );
}

/** A tool's name beside arguments for which the answer has no field is a call, even if the answer has a `name`. */
function hasArguments({ toolLookup, output }: Source, value: Json): boolean {
  const call = Array.isArray(value) ? value[0] : value;
  if (!isObject(call)) return false;
  const shapes = Array.isArray(value) ? shapesAt(shapesOf(output), 0) : shapesOf(output);
  const isExtra = (key: string): boolean =>
    Object.hasOwn(call, key) && !shapes.some(({ properties }) => key in properties);
  return ARGUMENT_KEYS.some(isExtra) && NAME_KEYS.some((key) => toolLookup.find(String(call[key])));
}

function fromJson(source: Source, item: Json, end: number, marked: boolean): Segment {
  const outer = isObject(item) ? item : {};
  const call = ([outer.function, outer.function_call, outer.tool_call].find(isObject) ?? outer) as JsonObject;
  const nameKey = NAME_KEYS.find((key) => typeof call[key] === "string" && call[key] !== "");
  if (nameKey === undefined) return marked ? broken(undefined, "it names no tool", end) : prose(end);
  const name = String(call[nameKey]);
  const tool = source.toolLookup.find(name);
  const inputKey = ARGUMENT_KEYS.find((key) => Object.hasOwn(call, key));
  const input = (inputKey === undefined ? null : call[inputKey]) as Json;
  if (!tool && inputKey === "action_input" && /^final[ _]answer$/i.test(name)) {
    return { kind: "answer", text: asText(input ?? ""), end };
  }
  const others = Object.entries(call).filter(([key]) => key !== nameKey && key !== inputKey);
  if (!marked) {
    const plausible = tool
      ? inputKey !== undefined || (others.length === 0 && parameterNames(tool).length === 0)
      : inputKey === "arguments" && isObject(input) && /^[\w.-]+$/.test(name) && source.toolLookup.mayBecomeName("");
    if (!plausible || others.some(([key]) => !CALL_KEYS.includes(key))) return prose(end);
  }
  if (inputKey === undefined)
    return callSegment(source, name, end, () => toArguments(Object.fromEntries(others), tool));
  const hasArgumentsOutside =
    tool && others.some(([key]) => !CALL_KEYS.includes(key) && parameterNames(tool).includes(key));
  if (hasArgumentsOutside) return broken(name, `some of its arguments stand outside "${inputKey}"`, end);
  return callSegment(source, name, end, () => toArguments(input, tool));
}

/** Reads Gemini's `print(default_api.name(key=value))`, or the call alone. */
export function readPrintedCall(source: Source, start: number, marked: boolean): Segment {
  const at = skip(/print\(\s*/y, source.text, start);
  const call = readPythonCalls(source, at, marked);
  if (at === start || call.kind === "broken") return call;
  return call.kind === "calls" ? { ...call, end: skip(/\s*\)/y, source.text, call.end) } : prose(start);
}

/** Reads `name(key=value)` or a list of them. Unless `marked` as a call, the first must be to a tool on offer. */
function readPythonCalls(source: Source, start: number, marked: boolean): Segment {
  const { text } = source;
  const listed = text[start] === "[";
  const calls: Segment[] = [];
  let at = listed ? skipSpace(text, start + 1) : start;
  for (let head = matchAt(FUNCTION, text, at); head; head = matchAt(FUNCTION, text, at)) {
    const name = head[1] as string;
    if (!marked && calls.length === 0 && !source.toolLookup.find(name)) return prose(start);
    const call = readParenthesised(source, name, at + head[0].length);
    if (!listed || call.kind !== "calls") return marked || listed || isCall(text, at, call) ? call : prose(call.end);
    calls.push(call);
    at = skip(/\s*,?\s*/y, text, call.end);
    if (text[at] === "]") return mergeSegments(calls, at + 1);
  }
  return marked || calls.length > 0 ? broken(undefined, "its list of calls is not closed", at) : prose(start);
}

/** `search(x) finds ...` is prose, but `search(query="...` is a call gone wrong. */
function isCall(text: string, at: number, call: Segment): boolean {
  return call.kind === "calls" || matchAt(/[\w.-]+\(\w+=["'[{\d]/y, text, at) !== null;
}

/** Reads a call's arguments from just after its opening parenthesis. */
export function readParenthesised(source: Source, name: string, at: number): Segment {
  const { text } = source;
  if (matchAt(/\s*(?:\)|["']?\w+["']?\s*[=:](?!\/))/y, text, at)) {
    const parsed = parseKeywordsAt(text, at);
    if ("problem" in parsed) return broken(name, parsed.problem, parsed.end);
    return callSegment(source, name, parsed.end, (tool) => toArguments(parsed.value, tool));
  }
  const parsed = parseAt(text, at);
  if ("problem" in parsed) return broken(name, parsed.problem, parsed.end);
  const close = skipSpace(text, parsed.end);
  if (text[close] !== ")")
    return broken(name, close < text.length ? "its arguments are not given by name" : CUT_OFF, close);
  const { value } = parsed;
  return callSegment(source, name, close + 1, (tool) => (isObject(value) ? toArguments : soleArgument)(value, tool));
}

/** Reads the JSON arguments of a call whose name has been read. */
export function readJsonInput(source: Source, name: string, at: number): Segment {
  const { text } = source;
  const parsed = parseAt(text, skip(/\s*`{1,3}(?:json5?|python|js|javascript)?/iy, text, at));
  if ("problem" in parsed) return broken(name, parsed.problem, parsed.end);
  // A quote left unescaped in a string can make the object seem to close early.
  if (matchAt(/["']|[ \t]*,\s*["']\w+["']\s*:/y, text, parsed.end)) {
    return broken(name, "more text follows its arguments", parsed.end);
  }
  return callSegment(source, name, parsed.end, (tool) => toArguments(parsed.value, tool));
}
