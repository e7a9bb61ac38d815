import { isObject, type Json, type JsonSchema } from "../../../core/json.ts";
import type { RawCall, ToolSpec } from "../../../core/model.ts";
import { literal, type Rules, repeated } from "../grammar/rules.ts";
import { membersPattern, propertiesOf, rulesFor } from "../grammar/schema.ts";

/** How a model writes calls: `open` name `afterName` arguments, then `between` and the next name, or `close`. */
export interface CallSyntax {
  open: string;
  afterName: string;
  /** Left out if the model makes one call at a time. */
  between?: string;
  close: string;
  /** Set if each argument is `before` name `middle` value `after`, parted by `separator`. Otherwise they are JSON. */
  tags?: ArgumentTags;
}

export interface ArgumentTags {
  before: string;
  middle: string;
  after: string;
  separator: string;
}

/** The syntax of the `toolTags` dialect. */
export const TOOL_TAGS: CallSyntax = {
  open: '<tool_call>[{"name": "',
  afterName: '", "arguments": ',
  between: '}, {"name": "',
  close: "}]</tool_call>",
};

const MAX_CALLS = 32;

/** The text by which a model shows that it has chosen to call: its opening tag, or else all up to the name. */
export function triggerOf({ open }: CallSyntax): string {
  return /^(<[^>]+>|\[\w+\])/.exec(open)?.[0] ?? open.replace(/[\s"]+$/, "");
}

/** As much of the start of a call as is certain, which need not be generated token by token. */
export function certainStart(syntax: CallSyntax, tools: readonly ToolSpec[]): string {
  return tools.length === 1 ? syntax.open + tools[0]?.name + syntax.afterName : syntax.open;
}

/** The pattern of a reply's calls, from the point where `written`, a part of their certain start, ends. */
export function callsPattern(rules: Rules, syntax: CallSyntax, tools: readonly ToolSpec[], written: string): string {
  const { open, afterName, between, close, tags } = syntax;
  const calls = tools.map(({ name, parameters }) => ({
    head: name + afterName,
    rule: tags ? taggedRule(rules, tags, parameters) : rulesFor(rules, parameters)({ type: "object", ...parameters }),
  }));
  const callAfter = (lead: string, skip: number): string =>
    rules.add(calls.map(({ head, rule }) => `${literal((lead + head).slice(skip))} ${rule}`).join(" | "));
  const more = between === undefined ? "" : repeated(callAfter(between, 0), 0, MAX_CALLS - 1);
  return `${callAfter(open, written.length)} ${more} ${literal(close)}`;
}

function taggedRule(rules: Rules, { before, middle, after, separator }: ArgumentTags, parameters: JsonSchema): string {
  const ruleOf = rulesFor(rules, parameters);
  const bare = rules.add(textWithout(after.trim()));
  const members = propertiesOf(parameters).map(({ name, schema, required }) => {
    const choices = isObject(schema) && Array.isArray(schema.enum) ? schema.enum.map(String).map(literal) : [bare];
    const value = takesText(schema) ? choices.join(" | ") : ruleOf(schema);
    return { rule: rules.add(`${literal(before + name + middle)} (${value}) ${literal(after)}`), required };
  });
  return membersPattern(rules, members, literal(separator));
}

/** Any text up to a closing tag, whose first character occurs in it only once. */
function textWithout(tag: string): string {
  const [first = "", ...rest] = [...tag].map((char) => `\\U${char.codePointAt(0)?.toString(16).padStart(8, "0")}`);
  const started = rest.map((_, length) => `"${first}${rest.slice(0, length).join("")}"`);
  const broken = rest.map((char, length) => `${started[length]} [^${first}${char}]`);
  return `([^${first}] | (${started.join(" | ")})* (${broken.join(" | ")}))*`;
}

function takesText(schema: unknown): boolean {
  if (!isObject(schema)) return false;
  return [schema.type].flat().includes("string") || (Array.isArray(schema.anyOf) && schema.anyOf.some(takesText));
}

/** The calls that are complete in a text that was written under `callsPattern`. */
export function readCalls(text: string, syntax: CallSyntax, tools: readonly ToolSpec[]): RawCall[] {
  const { open, afterName, between, tags } = syntax;
  const longestFirst = tools.toSorted((a, b) => b.name.length - a.name.length);
  const calls: RawCall[] = [];
  let rest = text;
  for (let lead: string | undefined = open; lead !== undefined; lead = between) {
    const tool = longestFirst.find(({ name }) => rest.startsWith(lead + name + afterName));
    if (!tool) break;
    rest = rest.slice((lead + tool.name + afterName).length);
    const read = tags ? readTagged(rest, syntax, tags, tool.parameters) : readJson(rest);
    if (!read) break;
    calls.push({ name: tool.name, arguments: read.json });
    rest = rest.slice(read.length);
  }
  return calls;
}

/** A call's arguments, and how much of the text they took. */
type Read = { json: string; length: number } | undefined;

function readJson(text: string): Read {
  let depth = 0;
  for (const { 0: mark, index } of text.matchAll(/"(?:[^"\\]|\\.)*"?|[{}]/g)) {
    if (mark === "{") depth++;
    if (mark === "}" && --depth === 0) return { json: text.slice(0, index + 1), length: index + 1 };
  }
  return undefined;
}

function readTagged(text: string, { between, close }: CallSyntax, tags: ArgumentTags, parameters: JsonSchema): Read {
  const entries: [string, Json][] = [];
  let at = 0;
  for (const { name, schema } of propertiesOf(parameters)) {
    const head = (entries.length > 0 ? tags.separator : "") + tags.before + name + tags.middle;
    if (!text.startsWith(head, at)) continue;
    const end = text.indexOf(tags.after, at + head.length);
    if (end < 0) return undefined;
    entries.push([name, taggedValue(text.slice(at + head.length, end), schema)]);
    at = end + tags.after.length;
  }
  const ended = text.startsWith(close, at) || (between !== undefined && text.startsWith(between, at));
  return ended ? { json: JSON.stringify(Object.fromEntries(entries)), length: at } : undefined;
}

function taggedValue(text: string, schema: unknown): Json {
  if (takesText(schema) && (text !== "null" || (isObject(schema) && schema.type === "string"))) return text;
  try {
    return JSON.parse(text);
  } catch {
    return text;
  }
}
