// A tool's arguments as an indented list, one to a line. What a list cannot say is left as JSON Schema.
import { isObject, type JsonSchema } from "../core/json.ts";
import { entriesOf } from "../core/json-schema.ts";
import { isSafeBound } from "../core/schema.ts";

/** Keywords that the list already expresses, or that mean nothing to a model. */
const LISTED_KEYWORDS = new Set(["type", "enum", "items", "properties", "required", "description", "title", "$schema"]);

export function argumentLines(schema: JsonSchema, indent = "  "): string[] {
  const own = indent === "  " ? remarksOn(schema).map((remark) => `${indent}${remark}`) : [];
  const { properties, required } = schema;
  const lines = entriesOf(properties).flatMap(([name, value]) => {
    const field = isObject(value) ? value : {};
    const optional = Array.isArray(required) && required.includes(name) ? [] : ["optional"];
    const about = [typeInWords(field), ...optional, ...remarksOn(field)].join(", ");
    const said = typeof field.description === "string" ? `: ${field.description.replace(/\s+/g, " ")}` : "";
    return [`${indent}- ${name} (${about})${said}`, ...argumentLines(innermost(field), `${indent}  `)];
  });
  return [...lines, ...own];
}

/** The arguments on one line, as in TypeScript, if that says all that the list would. */
export function signatureOf(schema: JsonSchema): string | undefined {
  const fields = entriesOf(schema.properties) as [string, JsonSchema][];
  const isPlain = (field: JsonSchema): boolean => !field.description && remarksOn(field).length === 0;
  if (argumentLines(schema).length > fields.length || !fields.every(([, field]) => isPlain(field))) return undefined;
  const mark = (name: string): string => (Array.isArray(schema.required) && schema.required.includes(name) ? "" : "?");
  return fields.map(([name, field]) => `${name}${mark(name)}: ${typeInWords(field)}`).join(", ");
}

export function typeInWords(schema: JsonSchema): string {
  const { type, items } = schema;
  if (Array.isArray(schema.enum)) return schema.enum.map((value) => JSON.stringify(value)).join(" | ");
  if (type !== "array" || !isObject(items)) return [type ?? "any"].flat().join(" | ");
  const remarks = [...remarksOn(items), ...(typeof items.description === "string" ? [items.description] : [])];
  return `list of ${typeInWords(items)}${remarks.length > 0 ? ` [${remarks.join(", ")}]` : ""}`;
}

function innermost(schema: JsonSchema): JsonSchema {
  return isObject(schema.items) ? innermost(schema.items) : schema;
}

function remarksOn(schema: JsonSchema): string[] {
  const isPlain = (keyword: string, value: unknown): boolean =>
    keyword === "additionalProperties"
      ? typeof value === "boolean" || JSON.stringify(value) === "{}"
      : LISTED_KEYWORDS.has(keyword) && (keyword !== "items" || (isObject(value) && schema.type === "array"));
  return Object.entries(schema)
    .filter(([keyword, value]) => !isPlain(keyword, value) && !isSafeBound(keyword, value))
    .map(([keyword, value]) => `${keyword} ${JSON.stringify(value)}`);
}
