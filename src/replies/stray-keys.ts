// Keys that a value has and its schema lacks. Validation drops or ignores them silently.
import { isObject, type Json, type JsonObject, type JsonSchema } from "../core/json.ts";
import { listed } from "../core/text.ts";
import { MAX_DEPTH } from "./loose-json.ts";
import { hasType, isOpen, narrow, type Shape, shapesAt, shapesOf } from "./shapes.ts";

/** An object with keys that none of its shapes knows. */
interface Stray {
  path: string;
  object: JsonObject;
  keys: string[];
  shapes: readonly Shape[];
  known: string[];
}

/** Reports the arguments that a tool does not take. If validation `strips` unknown keys, a schema that names none takes none. */
export function unknownArguments(args: JsonObject, schema: JsonSchema, strips: boolean): string | undefined {
  const shapes = shapesOf(schema);
  if (hasOnlyKnownKeys(args, shapes)) return undefined;
  const stray = straysIn(args, shapes, "").find(({ known }) => strips || known.length > 0);
  if (!stray) return undefined;
  const { path, keys, known } = stray;
  return `there is no ${listed(
    keys.map((key) => `"${path}${key}"`),
    8,
  )}. ${path ? `"${path.slice(0, -1)}"` : "The tool"} takes: ${listed(known)}`;
}

/** Whether all its keys are named, with no union on the way. Most values' are, and those need no search. */
function hasOnlyKnownKeys(value: Json, shapes: readonly Shape[], depth = 0): boolean {
  if (typeof value !== "object" || value === null) return true;
  const [shape] = shapes;
  if (!shape || shapes.length > 1 || depth > MAX_DEPTH) return false;
  const isKnown = (item: Json, key: string | number): boolean =>
    typeof item !== "object" || hasOnlyKnownKeys(item, shapesAt(shapes, key), depth + 1);
  if (Array.isArray(value)) return value.every(isKnown);
  for (const key in value) if (!Object.hasOwn(shape.properties, key) || !isKnown(value[key] as Json, key)) return false;
  return true;
}

/** Reports content that the model put under an unknown key, while the field that it may be meant for is empty. */
export function misplaced(answer: Json, schema: JsonSchema): string | undefined {
  for (const { path, object, keys, shapes, known } of straysIn(answer, shapesOf(schema), "")) {
    if (path === "" && keys.includes("error") && object.error)
      return 'It has an "error" beside its fields. If there is no answer, say so';
    const empty = known.filter(
      (key) => !Object.hasOwn(object, key) || object[key] === null || isEmptyContainer(object[key] as Json),
    );
    const mayBeMeant = (value: Json): boolean =>
      known.every((key) => !Object.hasOwn(object, key)) ||
      empty.some((key) => holdsKey(value, key) || shapesAt(shapes, key).some((shape) => hasType(value, shape)));
    const key = keys.find((each) => !isEmptyContainer(object[each] as Json) && mayBeMeant(object[each] as Json));
    if (key !== undefined && empty.length > 0)
      return `"${path}${key}" is not a field of the answer. If what it holds belongs in ${listed(empty, 8)}, put it there, and otherwise leave it out`;
  }
  return undefined;
}

/** Reports a key that validation dropped although the schema has it, since a union takes its first member that fits. */
export function droppedByUnion(given: Json, validated: unknown, schema: JsonSchema): string | undefined {
  const find = (value: Json, kept: unknown, all: readonly Shape[], path: string): string | undefined => {
    if (typeof value !== "object" || value === null || typeof kept !== "object" || kept === null) return undefined;
    const shapes = all.filter((shape) => hasType(value, shape));
    const isKnown = (key: string): boolean => shapes.some(({ properties }) => Object.hasOwn(properties, key));
    // A value with keys that the schema lacks has been through a transform.
    const isComparable = shapes.length > 1 && isObject(value) && Object.keys(kept).every(isKnown);
    for (const [key, item] of Object.entries(value)) {
      if (isComparable && item !== null && isKnown(key) && !(key in kept)) return path + key;
      if (typeof item !== "object") continue;
      const inner = find(
        item,
        Reflect.get(kept, key),
        shapesAt(shapes, Array.isArray(value) ? Number(key) : key),
        `${path}${key}.`,
      );
      if (inner) return inner;
    }
    return undefined;
  };
  const shapes = shapesOf(schema);
  const key = hasOnlyKnownKeys(given, shapes) ? undefined : find(given, validated, shapes, "");
  return key && `"${key}" cannot be used with the keys beside it`;
}

function straysIn(value: Json, all: readonly Shape[], path: string, depth = 0): Stray[] {
  if (typeof value !== "object" || value === null || depth > MAX_DEPTH) return [];
  const matching = all.filter((shape) => hasType(value, shape));
  if (matching.length === 0 || matching.some(({ type }) => type === "any")) return [];
  const shapes = Array.isArray(value) ? matching : narrow(value, matching);
  const inner = Object.entries(value).flatMap(([key, item]) =>
    typeof item === "object"
      ? straysIn(item, shapesAt(shapes, Array.isArray(value) ? Number(key) : key), `${path}${key}.`, depth + 1)
      : [],
  );
  if (Array.isArray(value) || shapes.some(isOpen)) return inner;
  const keys = Object.keys(value).filter(
    (key) =>
      value[key] !== null &&
      !shapes.some(({ properties, required }) => Object.hasOwn(properties, key) || required.includes(key)),
  );
  if (keys.length === 0) return inner;
  const known = [...new Set(shapes.flatMap(({ properties }) => Object.keys(properties)))];
  return [{ path, object: value, keys, shapes, known }, ...inner];
}

function isEmptyContainer(value: Json): boolean {
  return typeof value === "object" && value !== null && Object.keys(value).length === 0;
}

function holdsKey(value: Json, key: string): boolean {
  if (typeof value !== "object" || value === null) return false;
  return (
    (isObject(value) && Object.hasOwn(value, key)) || Object.values(value).some((item) => holdsKey(item as Json, key))
  );
}
