// An agent's input as a form, and what was typed into that form as an input.
import { isObject, type JsonObject } from "../../../src/core/json.ts";
import type { AgentInfo } from "../api.ts";

export interface Field {
  /** Absent when the field is the whole input. */
  name?: string;
  kind: "text" | "number" | "choice" | "json";
  required: boolean;
  choices?: unknown[];
  description?: string;
}

export function fieldsOf({ input, fields: { required, optional } }: AgentInfo): Field[] {
  if (isObject(input?.properties) && Object.keys(input.properties).length > 0) {
    const needed = Array.isArray(input.required) ? input.required : [];
    return Object.entries(input.properties).map(([name, schema]) => ({
      name,
      ...fieldOf(schema, needed.includes(name)),
    }));
  }
  if (required.length + optional.length === 0) return [fieldOf(input ?? { type: "string" }, true)];
  return [...required, ...optional].map((name) => ({ name, kind: "text", required: required.includes(name) }));
}

function fieldOf(given: unknown, needed: boolean): Field {
  const schema = isObject(given) ? given : {};
  const description = typeof schema.description === "string" ? schema.description : undefined;
  const about = { description, required: needed && schema.default === undefined };
  const choices = schema.type === "boolean" ? [true, false] : schema.enum;
  if (Array.isArray(choices)) return { kind: "choice", choices, ...about };
  if (schema.type === "number" || schema.type === "integer") return { kind: "number", ...about };
  return { kind: schema.type === "string" ? "text" : "json", ...about };
}

/** A choice's text is its index. A field that was left empty is left out. */
export function inputOf(fields: readonly Field[], texts: readonly string[]): unknown {
  const entries = fields.flatMap((field, index) => {
    const text = texts[index] ?? "";
    return text === "" ? [] : [[field.name, valueIn(field, text)] as const];
  });
  return fields[0]?.name === undefined ? entries[0]?.[1] : Object.fromEntries(entries);
}

function valueIn({ kind, choices, name }: Field, text: string): unknown {
  if (kind === "choice") return choices?.[Number(text)];
  if (kind === "number") return Number(text);
  return kind === "text" ? text : jsonIn(text, name === undefined ? "The input" : `"${name}"`);
}

export function jsonIn(text: string, what: string): unknown {
  try {
    return JSON.parse(text);
  } catch (error) {
    throw new Error(`${what} must be JSON. ${(error as Error).message}.`);
  }
}

export function objectIn(text: string, what: string): JsonObject {
  const value = jsonIn(text, what);
  if (!isObject(value)) throw new Error(`${what} must be a JSON object, in braces.`);
  return value as JsonObject;
}
