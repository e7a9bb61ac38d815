import { TreadleError } from "./errors.ts";

/** A value that survives storage unchanged. */
export type Json = string | number | boolean | null | Json[] | JsonObject;

/** A JSON object. */
export type JsonObject = { [key: string]: Json };

/** A JSON Schema, as a plain object. */
export type JsonSchema = { readonly [keyword: string]: unknown };

const MAX_DEPTH = 200;

export function isObject(value: unknown): value is Record<string, unknown> {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}

/**
 * Copies a user's value into JSON. Where `JSON.stringify` would lose data, this keeps it: a Map becomes an object, a
 * Set an array, a bigint its digits, and a class instance gives its getters as well as its fields.
 */
export function toJson(value: unknown, depth = 0): Json {
  if (typeof value === "string" || typeof value === "boolean") return value;
  if (typeof value === "number") return Number.isFinite(value) ? value : String(value);
  if (typeof value === "bigint") return value.toString();
  if (typeof value !== "object" || value === null) return null;
  if (depth > MAX_DEPTH) {
    throw new TreadleError("invalid_value", `The value refers to itself, or is nested over ${MAX_DEPTH} levels deep.`);
  }
  if (Array.isArray(value) || value instanceof Set) return Array.from(value, (item) => toJson(item, depth + 1));
  if ("toJSON" in value && typeof value.toJSON === "function") return toJson(value.toJSON(), depth + 1);
  const entries: [string, Json][] = [];
  for (const [key, item] of fieldsOf(value)) {
    if (item !== undefined && typeof item !== "function") entries.push([String(key), toJson(item, depth + 1)]);
  }
  return Object.fromEntries(entries);
}

function fieldsOf(value: object): Iterable<[unknown, unknown]> {
  if (value instanceof Map) return value;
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
