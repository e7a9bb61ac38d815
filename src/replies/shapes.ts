import { isObject, type Json, type JsonObject, type JsonSchema } from "../core/json.ts";
import { followRef, listOf } from "./keywords.ts";

/** One form that a schema allows, with references and unions worked out. */
export interface Shape {
  /** A JSON Schema type, or `any`. */
  type: string;
  /** The only values allowed, if they are listed. */
  values: readonly unknown[] | undefined;
  required: readonly string[];
  properties: Readonly<Record<string, unknown>>;
  schema: JsonSchema;
  root: JsonSchema;
}

const MAX_SHAPES = 256;
const ANYTHING: JsonSchema = {};
const cache = new WeakMap<JsonSchema, Map<unknown, Shape[]>>();

/** The forms that a schema allows. `root` is what its references point into. */
export function shapesOf(schema: unknown, root: JsonSchema = isObject(schema) ? schema : ANYTHING): Shape[] {
  let known = cache.get(root);
  if (!known) {
    known = new Map();
    cache.set(root, known);
  }
  let shapes = known.get(schema);
  if (!shapes) {
    shapes = flatten(schema, root, new Map()).flatMap((flat) => {
      const values = "const" in flat ? [flat.const] : Array.isArray(flat.enum) ? flat.enum : undefined;
      const common = { values, required: listOf(flat.required).map(String), properties: recordOf(flat.properties) };
      return typesOf(flat, values).map((type) => ({ ...common, type, schema: flat, root }));
    });
    known.set(schema, shapes);
  }
  return shapes;
}

/** The forms allowed for one property or item of any of these shapes. */
export function shapesAt(shapes: readonly Shape[], key: string | number): Shape[] {
  const [only] = shapes;
  if (only && shapes.length === 1) return shapesOf(schemaAt(only, key), only.root);
  return [...new Set(shapes.flatMap((shape) => shapesOf(schemaAt(shape, key), shape.root)))];
}

export function hasType(value: Json, { type }: Shape): boolean {
  return type === "any" || type === typeOf(value) || (type === "integer" && Number.isInteger(value));
}

/** Whether an object has the keys that a shape requires, and none that it forbids. */
function hasKeys(value: JsonObject, shape: Shape): boolean {
  return (
    shape.required.every((key) => Object.hasOwn(value, key)) &&
    Object.keys(value).every((key) => schemaAt(shape, key) !== false)
  );
}

/** Whether an object's schema says that it takes keys besides those that it names, or names none at all. */
export function isOpen({ schema }: Shape): boolean {
  const elsewhere = ["patternProperties", "then", "else", "dependentSchemas", "dependencies"].some(
    (keyword) => keyword in schema,
  );
  return elsewhere || Boolean(schema.additionalProperties ?? schema.unevaluatedProperties ?? !schema.properties);
}

/** The members of a union that an object may be, going by its keys and its tags. */
export function narrow(value: JsonObject, shapes: readonly Shape[]): readonly Shape[] {
  if (shapes.length === 1) return shapes;
  const tagsAgree = (shape: Shape): boolean =>
    Object.entries(value).every(([key, item]) =>
      shapesAt([shape], key).some(({ values }) => !values || values.includes(item)),
    );
  const likely = shapes.filter((shape) => hasKeys(value, shape) && tagsAgree(shape));
  return likely.length > 0 ? likely : shapes;
}

/** Whether a value is, at its top level, what a schema describes. This tells values apart; it is no validation. */
export function resembles(value: Json, schema: JsonSchema): boolean {
  return shapesOf(schema).some((shape) => {
    if (!hasType(value, shape)) return false;
    if (Array.isArray(value)) {
      return value.every((item, index) => shapesAt([shape], index).some((form) => describes(form, item)));
    }
    return describes(shape, value);
  });
}

/** Whether a model has given back a schema where data was wanted. */
export function echoesSchema(value: Json, schema: JsonSchema): boolean {
  if (!isObject(value) || value.type !== "object" || !isObject(value.properties)) return false;
  const keys = Object.keys(value.properties);
  const named = (shape: Shape, key: string): boolean => Object.hasOwn(shape.properties, key);
  const shapes = shapesOf(schema);
  return !shapes.some((shape) => named(shape, "properties")) && keys.some((k) => shapes.some((s) => named(s, k)));
}

function describes(shape: Shape, value: Json): boolean {
  if (!hasType(value, shape)) return false;
  if (!isObject(value)) return true;
  const keys = Object.keys(value);
  const unrelated = keys.length > 0 && !keys.some((key) => Object.hasOwn(shape.properties, key));
  return hasKeys(value, shape) && !(unrelated && Object.keys(shape.properties).length > 0);
}

function schemaAt({ schema, properties }: Shape, key: string | number): unknown {
  if (typeof key === "string") {
    if (Object.hasOwn(properties, key)) return properties[key];
    return schema.patternProperties ? true : schema.additionalProperties;
  }
  if (Array.isArray(schema.items)) return schema.items[key] ?? schema.additionalItems;
  return listOf(schema.prefixItems)[key] ?? schema.items;
}

function flatten(schema: unknown, root: JsonSchema, seen: Map<unknown, JsonSchema[]>): JsonSchema[] {
  if (!isObject(schema)) return schema === false ? [] : [ANYTHING];
  const known = seen.get(schema);
  if (known) return known;
  seen.set(schema, []);
  const { $ref, allOf, anyOf, oneOf, ...own } = schema;
  const parts = typeof $ref === "string" ? [followRef($ref, root), ...listOf(allOf)] : listOf(allOf);
  let flat: JsonSchema[] = [own];
  for (const choices of [...parts.map((part) => [part]), listOf(anyOf), listOf(oneOf)]) {
    if (choices.length === 0) continue;
    const options = choices.flatMap((choice) => flatten(choice, root, seen));
    flat = flat.length * options.length > MAX_SHAPES ? [own] : flat.flatMap((a) => options.map((b) => merge(a, b)));
  }
  if (own.nullable === true) flat.push({ type: "null" });
  seen.set(schema, flat);
  return flat;
}

function merge(a: JsonSchema, b: JsonSchema): JsonSchema {
  const properties = { ...recordOf(a.properties), ...recordOf(b.properties) };
  const required = [...new Set([...listOf(a.required), ...listOf(b.required)])];
  return { ...a, ...b, required, ...(Object.keys(properties).length > 0 && { properties }) };
}

function typesOf(schema: JsonSchema, values: readonly unknown[] | undefined): string[] {
  if (schema.type !== undefined) return [schema.type].flat().map(String);
  if (values) return [...new Set(values.map(typeOf))];
  return [schema.properties ? "object" : schema.items ? "array" : "any"];
}

function typeOf(value: unknown): string {
  return value === null ? "null" : Array.isArray(value) ? "array" : typeof value;
}

function recordOf(value: unknown): Record<string, unknown> {
  return isObject(value) ? value : {};
}
