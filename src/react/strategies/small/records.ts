// The record that an id stands for, as the results gave it, and how it compares with the request.
import { asText, isObject, type Json, type JsonObject } from "../../../core/json.ts";
import type { ToolCall } from "../../../core/messages.ts";
import type { ToolSpec } from "../../../core/model.ts";
import { listOf } from "../../../replies/keywords.ts";
import { parseWhole } from "../../../replies/loose-json.ts";
import { type Evidence, isNamedAsId, type Leaf, leavesOf, looksLikeId, mentions } from "../evidence.ts";

/** An object in a JSON result, or a line of another. */
interface Item {
  id: string;
  text: string;
  fields: Leaf[];
}

export interface Listed {
  record: Item;
  /** Those that were listed with it. */
  others: Item[];
  /** The call that gave them. */
  call: ToolCall | undefined;
}

/** A shorter value, such as "no", is in any request by chance. */
const SHORTEST_VALUE = 3;
const WORD = /\p{L}{4,}/gu;

export function listedAs(id: Leaf["value"], evidence: Evidence): Listed | undefined {
  const { text, call } = evidence.resultsWith(id).findLast(({ failed }) => !failed) ?? {};
  if (text === undefined) return undefined;
  const json = parseWhole(text);
  const items = typeof json === "object" && json !== null ? objectsAround(id, json) : linesAround(id, text);
  const record = items.find((item) => item.id === String(id));
  return record && { record, call, others: items.filter((item) => item !== record) };
}

/** What the records were looked up by. A list of someone's orders may not say whose they are, so an id is given as its record. */
export function originOf({ call }: Listed, evidence: Evidence): string {
  const values = leavesOf(call?.args ?? {}).map(({ value }) => listedAs(value, evidence)?.record.text ?? String(value));
  return values.join(", ");
}

function objectsAround(id: Leaf["value"], value: Json): Item[] {
  const group = (Array.isArray(value) ? value : [value]).filter(isObject) as JsonObject[];
  const [key] = group.flatMap(Object.entries).find(([, field]) => String(field) === String(id)) ?? [];
  if (key === undefined) {
    const inner = group.flatMap(Object.values).filter((field) => typeof field === "object");
    return inner.map((field) => objectsAround(id, field)).find((items) => items.length > 0) ?? [];
  }
  return group.map((each) => ({ id: asText(each[key] ?? ""), text: JSON.stringify(each), fields: leavesOf(each) }));
}

function linesAround(id: Leaf["value"], text: string): Item[] {
  const lines = text.split("\n").filter((line) => line.trim() !== "");
  const idOf = (line: string): string => (mentions(line, id) ? String(id) : (/\S*\d\w*/.exec(line)?.[0] ?? line));
  return lines.map((line) => ({ id: idOf(line), text: line, fields: [] }));
}

/** The words that tell the record from some of those beside it. */
function ownWords({ record, others }: Listed): string[] {
  return wordsIn(record).filter(
    (word) => others.length === 0 || !others.every((other) => wordsIn(other).includes(word)),
  );
}

function wordsIn({ fields, text }: Item): string[] {
  if (fields.length === 0) return text.match(WORD) ?? [];
  return fields.flatMap(({ key, value }) =>
    isNamedAsId(key) || looksLikeId(value) ? [] : (String(value).match(WORD) ?? []),
  );
}

/** Whether the request has a word of this record's that none beside it has. */
export function isNamed({ record, others }: Listed, request: string): boolean {
  const common = new Set(others.flatMap(wordsIn));
  return wordsIn(record).some((word) => !common.has(word) && mentions(request, word));
}

/** The records beside it that the request may mean instead: those that share each value of its that the request gives in full. */
export function rivalsOf({ record, others }: Listed, request: string): Item[] {
  const named = record.fields.filter(({ value }) => isGivenIn(request, value));
  return others.filter(({ text }) => named.every(({ value }) => mentions(text, value)));
}

/** The value under `key` of the one record that `name` stands for: "billing" gives `team-lynx` by `{ service: "billing", team: "team-lynx" }`. */
export function valueByName(key: string, name: string, records: readonly JsonObject[]): Leaf["value"] | undefined {
  const values = records
    .filter((record) => Object.entries(record).some(([other, value]) => other !== key && isGivenIn(name, value)))
    .flatMap((record) => (typeof record[key] === "string" || typeof record[key] === "number" ? record[key] : []));
  return new Set(values).size === 1 && values[0] !== name ? values[0] : undefined;
}

/** Each object, at any depth, in the JSON results of the calls that worked. */
export function recordsIn({ results }: Evidence): JsonObject[] {
  return results.flatMap(({ text, failed }) => (failed ? [] : objectsIn(parseWhole(text) ?? null)));
}

function objectsIn(value: Json): JsonObject[] {
  if (Array.isArray(value)) return value.flatMap(objectsIn);
  return isObject(value) ? [value as JsonObject, ...(Object.values(value) as Json[]).flatMap(objectsIn)] : [];
}

function isGivenIn(request: string, value: unknown): value is string {
  return typeof value === "string" && value.length >= SHORTEST_VALUE && mentions(request, value);
}

/**
 * Whether the record has words that tell what it is, and the request uses none of them. It has no need to if it calls the
 * only record by its `noun`, as in "cancel her visit".
 */
export function isUnnamed(listed: Listed, noun: string | undefined, request: string): boolean {
  const own = ownWords(listed);
  const names = listed.others.length === 0 && noun ? [...own, noun] : own;
  return own.length > 0 && !names.some((word) => mentions(request, word));
}

/**
 * Says how the record differs from the request, if that names another value for one of its fields: one that a record
 * beside it has, or that a tool lists for the field. The value that is being written describes no record.
 */
export function contradiction(
  { record, others }: Listed,
  request: string,
  args: JsonObject,
  tools: readonly ToolSpec[],
): string | undefined {
  for (const { key, value } of record.fields) {
    if (isGivenIn(request, value)) continue;
    const choices = tools.flatMap(({ parameters: { properties } }) => {
      const field = isObject(properties) && properties[key];
      return isObject(field) ? listOf(field.enum) : [];
    });
    const beside = others.flatMap(({ fields }) => fields.flatMap((field) => (field.key === key ? field.value : [])));
    const named = [...choices, ...beside].find(
      (other) => isGivenIn(request, other) && !mentions(JSON.stringify(args), other),
    );
    if (named) return `has the ${key} ${JSON.stringify(value)}, and the request speaks of ${JSON.stringify(named)}`;
  }
  return undefined;
}
