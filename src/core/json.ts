import { TreadleError } from "./errors.ts";

/** A value that survives storage unchanged. */
export type Json = string | number | boolean | null | Json[] | JsonObject;

/** A JSON object. */
export type JsonObject = { [key: string]: Json };

/** A JSON Schema, as a plain object. */
export type JsonSchema = { readonly [keyword: string]: unknown };

const MAX_DEPTH = 200;
/** An endless iterable, or objects that share their parts, can be far larger as JSON than in memory. */
const MAX_VALUES = 5_000_000;

/** The objects that a copy is inside of, and how many values it has so far. */
interface Walk {
  ancestors: object[];
  values: number;
  limit: number;
}

export function isObject(value: unknown): value is Record<string, unknown> {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}

/**
 * Copies a user's value into JSON. Where `JSON.stringify` would lose data, this keeps it: a Map becomes an object, or
 * pairs if its keys are no names; a Set an array; a bigint its digits; and a class instance gives its getters as well as
 * its fields. What has no data to give, such as a generator or a promise, is refused.
 */
export function toJson(value: unknown): Json {
  if (typeof value === "string") return value;
  const walk: Walk = { ancestors: [], values: 0, limit: MAX_VALUES };
  const copy = copyOf(value, walk);
  if (walk.values > MAX_VALUES)
    throw new TreadleError("invalid_value", `The value has over ${MAX_VALUES / 1e6} million parts.`);
  return copy;
}

/** The same, but the copy ends after so many parts. */
export function headAsJson(value: unknown, limit: number): Json {
  return copyOf(value, { ancestors: [], values: 0, limit });
}

function copyOf(value: unknown, walk: Walk): Json {
  walk.values++;
  if (typeof value === "string" || typeof value === "boolean") return value;
  if (typeof value === "number") return Number.isFinite(value) ? value : String(value);
  if (typeof value === "bigint") return value.toString();
  if (typeof value !== "object" || value === null) return null;
  const { ancestors } = walk;
  if (ancestors.includes(value)) throw new TreadleError("invalid_value", "The value refers to itself.");
  if (ancestors.length >= MAX_DEPTH)
    throw new TreadleError("invalid_value", `The value refers to itself, or is nested over ${MAX_DEPTH} levels deep.`);
  ancestors.push(value);
  const copy = copyOfObject(value, walk);
  ancestors.pop();
  return copy;
}

function copyOfObject(value: object, walk: Walk): Json {
  if (Array.isArray(value) || value instanceof Set || isHiddenList(value) || needsPairs(value)) {
    const items: Json[] = [];
    for (const item of value as Iterable<unknown>) {
      if (walk.values > walk.limit) break;
      items.push(copyOf(item, walk));
    }
    return items;
  }
  const record = value as Record<string, unknown>;
  if (typeof record.toJSON === "function") return copyOf(record.toJSON(), walk);
  const copy: JsonObject = {};
  if (Object.getPrototypeOf(value) === Object.prototype) {
    const keys = Object.keys(value);
    if (keys.length === 0 && Object.getOwnPropertySymbols(value).length > 0) throw notData("a helper's object");
    for (const key of keys) copyField(copy, key, record[key], walk);
  } else if (value instanceof RegExp) return String(value);
  else for (const [key, item] of entriesOf(value)) copyField(copy, String(key), item, walk);
  return copy;
}

/** Whether `toJson` would give an equal value. The value must be one that it takes. */
export function isJson(value: unknown): boolean {
  if (typeof value === "number") return Number.isFinite(value);
  if (typeof value !== "object" || value === null)
    return value === null || typeof value === "string" || typeof value === "boolean";
  if (Array.isArray(value)) return value.every(isJson);
  return (
    Object.getPrototypeOf(value) === Object.prototype && !("toJSON" in value) && Object.values(value).every(isJson)
  );
}

function notData(what: string): TreadleError {
  return new TreadleError("invalid_value", `The value is or holds ${what}, which is not data. Give plain values.`);
}

/** A Map whose keys cannot each become the name of a field. */
function needsPairs(value: object): boolean {
  if (!(value instanceof Map) || "toJSON" in value) return false;
  const keys = [...value.keys()];
  return !keys.every(hasText) || new Set(keys.map(String)).size < keys.length;
}

function hasText(key: unknown): boolean {
  if (!isObject(key)) return !Array.isArray(key);
  return typeof key.toString === "function" && key.toString !== Object.prototype.toString;
}

/** A collection such as `Headers`, whose items are in none of its fields. */
function isHiddenList(value: object): boolean {
  if (!(Symbol.iterator in value) || value instanceof Map || "toJSON" in value || isOpaque(value)) return false;
  return Object.keys(value).length === 0;
}

/** These have no fields that stand for what they hold. */
function isOpaque(value: object): boolean {
  if (Symbol.asyncIterator in value || typeof Reflect.get(value, "then") === "function") return true;
  if (Symbol.iterator in value) return "next" in value;
  return [ArrayBuffer, DataView, Blob, WeakMap, WeakSet, WeakRef].some((type) => value instanceof type);
}

/** A copy in which each string, keys too, has been changed. */
export function mapStrings<T>(value: T, change: (text: string) => string): T {
  if (typeof value === "string") return change(value) as T;
  if (Array.isArray(value)) return value.map((item) => mapStrings(item, change)) as T;
  if (!isObject(value)) return value;
  return Object.fromEntries(Object.entries(value).map(([key, item]) => [change(key), mapStrings(item, change)])) as T;
}

/** Replaces each half of a surrogate pair that stands alone, as cutting a text leaves them. Providers refuse those. */
export function wellFormed<T>(value: T): T {
  return isWellFormed(value) ? value : mapStrings(value, (text) => text.toWellFormed());
}

function isWellFormed(value: unknown): boolean {
  if (typeof value === "string") return value.isWellFormed();
  if (typeof value !== "object" || value === null) return true;
  if (Array.isArray(value)) return value.every(isWellFormed);
  for (const key in value) if (!key.isWellFormed() || !isWellFormed(Reflect.get(value, key))) return false;
  return true;
}

function copyField(copy: JsonObject, key: string, item: unknown, walk: Walk): void {
  if (item !== undefined && typeof item !== "function" && walk.values <= walk.limit)
    setField(copy, key, copyOf(item, walk));
}

/** Sets a field whose name came from outside, and so may be `__proto__`. */
export function setField(object: JsonObject, key: string, value: Json): void {
  if (key !== "__proto__") object[key] = value;
  else Object.defineProperty(object, key, { value, enumerable: true, writable: true, configurable: true });
}

function entriesOf(value: object): Iterable<[unknown, unknown]> {
  if (value instanceof Map) return value;
  if (isOpaque(value))
    throw notData(`an object of the type ${Reflect.get(value, Symbol.toStringTag) ?? value.constructor?.name}`);
  if (value instanceof Error) return Object.entries({ name: value.name, message: value.message });
  const fields = Object.entries(value);
  let proto = Object.getPrototypeOf(value);
  for (; proto && Object.getPrototypeOf(proto); proto = Object.getPrototypeOf(proto)) {
    for (const [key, { get }] of Object.entries(Object.getOwnPropertyDescriptors(proto))) {
      if (get) fields.push([key, Reflect.get(value, key)]);
    }
  }
  return fields;
}

/** JSON text with sorted keys, so that equal values give equal text. */
export function canonical(value: unknown): string {
  if (Array.isArray(value)) return `[${value.map(canonical).join(",")}]`;
  if (!isObject(value)) return JSON.stringify(value) ?? "null";
  const keys = Object.keys(value).filter((key) => value[key] !== undefined);
  return `{${keys.sort().map((key) => `${JSON.stringify(key)}:${canonical(value[key])}`)}}`;
}

/** A string as it is, and anything else as JSON. */
export function asText(value: Json): string {
  return typeof value === "string" ? value : JSON.stringify(value);
}
