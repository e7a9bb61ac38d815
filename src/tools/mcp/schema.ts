// A provider refuses a whole request for one broken schema, so each is looked at before it is offered.
import { isObject, type JsonObject, type JsonSchema } from "../../core/json.ts";
import { mapChildren } from "../../core/json-schema.ts";
import { checkedBy, checkerOf } from "../../core/schema.ts";
import { followRef } from "../../replies/keywords.ts";
import { mapLongIntegers } from "./long-integers.ts";

const MAX_DEPTH = 50;
const TYPES: readonly unknown[] = ["object", "array", "string", "number", "integer", "boolean", "null"];
const NAMED = ["properties", "patternProperties", "$defs", "definitions", "dependentSchemas"];
const LISTED = ["anyOf", "oneOf", "allOf", "prefixItems"];
const SINGLE = [
  "items",
  "additionalProperties",
  "additionalItems",
  "propertyNames",
  "contains",
  "not",
  "if",
  "then",
  "else",
];

/** A copy of a tool's input schema that can be shown and applied. Throws if there is none, saying why. */
export function usableSchema(given: unknown): JsonSchema {
  const root = given ?? {};
  if (!isObject(root) || (root.type ?? "object") !== "object") throw new Error("its input is not an object");

  function copy(schema: unknown, path: readonly string[]): unknown {
    const fault = (what: string): Error => new Error(`${["inputSchema", ...path].join(".")} ${what}`);
    if (typeof schema === "boolean") return schema;
    if (!isObject(schema)) throw fault("is not a schema");
    if (path.length > MAX_DEPTH * 2) throw new Error(`its schema is nested over ${MAX_DEPTH} levels deep`);
    if (![schema.type ?? []].flat().every((type) => TYPES.includes(type))) throw fault("has an unknown type");
    if (schema.$ref !== undefined && !resolves(root as JsonSchema, schema.$ref))
      throw fault("refers to a schema that is not there");

    const entries = Object.entries(schema).filter(([keyword, value]) => !isDroppable(keyword, value));
    return Object.fromEntries(
      entries.map(([keyword, value]) => {
        const inner = (item: unknown, step: string | number): unknown => copy(item, [...path, keyword, String(step)]);
        if (NAMED.includes(keyword)) {
          if (!isObject(value)) throw fault(`has "${keyword}" that is not an object`);
          return [keyword, Object.fromEntries(Object.entries(value).map(([name, item]) => [name, inner(item, name)]))];
        }
        if ((LISTED.includes(keyword) || keyword === "enum") && !Array.isArray(value)) {
          throw fault(`has "${keyword}" that is not a list`);
        }
        if (Array.isArray(value) && (LISTED.includes(keyword) || keyword === "items"))
          return [keyword, value.map(inner)];
        return [keyword, SINGLE.includes(keyword) ? copy(value, [...path, keyword]) : value];
      }),
    );
  }
  const schema = { type: "object", properties: {}, ...(copy(root, []) as JsonSchema) };
  const { check } = checkerOf(loosened(schema), "Its input");
  return checkedBy(schema, async (value) => {
    const { problem } = await check(mapLongIntegers(value as JsonObject, schema, Number));
    return problem === undefined ? { value } : { problem };
  });
}

/** Without the keywords that validators read in different ways. The server applies those itself. */
function loosened({ format: _, pattern: _pattern, multipleOf: _step, oneOf, ...node }: JsonSchema): JsonSchema {
  return mapChildren(oneOf && !node.anyOf ? { ...node, anyOf: oneOf } : node, loosened);
}

/** Malformed keywords that can safely be dropped, since the server checks its arguments too. */
function isDroppable(keyword: string, value: unknown): boolean {
  if (value === null) return keyword !== "const" && keyword !== "default";
  if (keyword === "required") return !Array.isArray(value) || value.some((name) => typeof name !== "string");
  if (keyword !== "pattern") return false;
  try {
    new RegExp(String(value), "u");
    return false;
  } catch {
    return true;
  }
}

function resolves(root: JsonSchema, ref: unknown): boolean {
  const target = typeof ref === "string" ? followRef(ref, root) : undefined;
  return isObject(target) || typeof target === "boolean";
}
