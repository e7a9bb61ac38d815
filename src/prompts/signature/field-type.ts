// Reads a field's type into a JSON Schema. infer.ts reads the same grammar at compile time: change them together.
import type { JsonSchema } from "../../core/json.ts";
import { FILE_FORMAT } from "../input-file.ts";
import type { Cursor } from "./cursor.ts";
import { nearest } from "./suggest.ts";

export const WORD = /[\p{L}_][\p{L}\p{M}\d_]*/uy;
const NUMBER = /-?(?:\d+(?:\.\d+)?|\.\d+)(?:e[+-]?\d+)?/y;
const QUOTED = /'[^']*'|"[^"]*"/y;
const MAX_DEPTH = 10;

const BASIC = new Map<string, JsonSchema>([
  ["str", { type: "string" }],
  ["string", { type: "string" }],
  ["int", { type: "integer" }],
  ["integer", { type: "integer" }],
  ["float", { type: "number" }],
  ["number", { type: "number" }],
  ["bool", { type: "boolean" }],
  ["boolean", { type: "boolean" }],
  ["file", { type: "string", format: FILE_FORMAT }],
  ["None", { type: "null" }],
]);

const EXAMPLES = new Map([
  ["enum", "enum(a, b)"],
  ["Literal", "Literal['a', 'b']"],
  ["list", "list[str]"],
  ["Optional", "Optional[str]"],
  ["dict", "dict[str, int]"],
  ["Union", "Union[int, str]"],
]);

/** What other languages call them. */
const SYNONYMS = new Map(
  Object.entries({
    str: ["text", "date", "character"],
    float: ["double", "decimal", "numeric"],
    bool: ["logical"],
    file: ["image", "pdf", "path"],
    None: ["null", "undefined"],
    list: ["array", "set", "tuple"],
    dict: ["object", "record", "map"],
  }).flatMap(([ours, theirs]) => theirs.map((word) => [word, ours] as const)),
);

const BOUNDS = new Map<unknown, readonly [least: string, most: string]>([
  ["integer", ["minimum", "maximum"]],
  ["number", ["minimum", "maximum"]],
  ["string", ["minLength", "maxLength"]],
  ["array", ["minItems", "maxItems"]],
]);

export function readType(cursor: Cursor, depth = 0): JsonSchema {
  if (depth > MAX_DEPTH) cursor.fail(`Types may be nested ${MAX_DEPTH} deep at most.`);
  let schema = readNamed(cursor, () => readType(cursor, depth + 1));
  for (let place = cursor.place; cursor.take("["); place = cursor.place) {
    if (!cursor.take("]")) schema = readBounds(cursor, schema, place);
    else if (++depth > MAX_DEPTH) cursor.fail(`Types may be nested ${MAX_DEPTH} deep at most.`, place);
    else schema = { type: "array", items: schema };
  }
  if (cursor.peek("|")) cursor.fail("Write a choice of types as Union[A, B].");
  if (cursor.peek("?")) cursor.fail("Write a value that may be missing as Optional[T].");
  return schema;
}

function readNamed(cursor: Cursor, inner: () => JsonSchema): JsonSchema {
  const { place } = cursor;
  if (cursor.peek(QUOTED)) cursor.fail("Write a choice of values as Literal['a', 'b'].");
  const name = cursor.expect(WORD, "A type should come here, such as str, int or list[str].");
  const basic = BASIC.get(name);
  if (basic) return basic;
  const example = EXAMPLES.get(name) ?? cursor.fail(unknownType(name), place);
  const expect = (mark: string): string => cursor.expect(mark, `"${mark}" should come here, as in ${example}.`);

  expect(name === "enum" ? "(" : "[");
  let schema: JsonSchema;
  if (name === "enum" || name === "Literal") schema = readChoices(cursor, name === "Literal");
  else if (name === "list") schema = { type: "array", items: inner() };
  else if (name === "Optional") schema = unionOf([inner(), { type: "null" }]);
  else if (name === "Union") {
    const members = [inner()];
    while (cursor.take(",")) members.push(inner());
    schema = unionOf(members);
  } else {
    cursor.expect(/str(?:ing)?\b/y, `The keys of a dict are always str, as in ${example}.`);
    expect(",");
    schema = { type: "object", additionalProperties: inner() };
  }
  expect(name === "enum" ? ")" : "]");
  return schema;
}

function unknownType(name: string): string {
  const meant = SYNONYMS.get(name.toLowerCase()) ?? nearest(name, [...BASIC.keys(), ...EXAMPLES.keys()]);
  const advice = meant
    ? `Did you mean ${EXAMPLES.get(meant) ?? meant}?`
    : `The types are str, int, float, bool, file, ${[...EXAMPLES.values()].join(", ")}.`;
  return `There is no type "${name}". ${advice}`;
}

/** An enum's values are all strings. In a Literal, a number without quotes is a number. */
function readChoices(cursor: Cursor, isLiteral: boolean): JsonSchema {
  const bare = isLiteral ? /[^,\]'"][^,\]]*/y : /[^,)'"][^,)]*/y;
  const values = new Set<string | number>();
  do {
    const { place } = cursor;
    const quoted = cursor.take(QUOTED)?.slice(1, -1);
    if (quoted === undefined && cursor.peek(/['"]/y)) cursor.fail("This quote is never closed.");
    const text = quoted ?? cursor.expect(bare, "A value should come here.").trim();
    const value = isLiteral && quoted === undefined && String(Number(text)) === text && /\d/.test(text) ? +text : text;
    if (values.has(value)) cursor.fail(`"${value}" is listed twice. Remove one.`, place);
    values.add(value);
  } while (cursor.take(","));
  const ofType = (type: string): JsonSchema[] => {
    const listed = [...values].filter((value) => typeof value === type);
    return listed.length > 0 ? [{ type, enum: listed }] : [];
  };
  return unionOf([...ofType("string"), ...ofType("number")]);
}

function readBounds(cursor: Cursor, schema: JsonSchema, place: number): JsonSchema {
  const keywords = schema.enum || schema.format ? undefined : BOUNDS.get(schema.type);
  if (!keywords) cursor.fail("Only int, float, str and lists take bounds. Put them on the type inside.", place);
  if (keywords.some((keyword) => keyword in schema)) cursor.fail("This type already has bounds.", place);
  const advice = "Bounds are two numbers, of which one may be left out: [1, 5], [1,] or [,5].";
  const bound = (): number | undefined => {
    const start = cursor.place;
    const written = cursor.take(NUMBER);
    if (written === undefined) return undefined;
    const value = Number(written);
    if (!Number.isFinite(value)) cursor.fail("This number is too large.", start);
    if (schema.type !== "number" && !Number.isInteger(value)) cursor.fail("This bound must be a whole number.", start);
    if (keywords[0] !== "minimum" && value < 0) cursor.fail("A length cannot be below 0.", start);
    return value;
  };
  const least = bound();
  cursor.expect(",", advice);
  const most = bound();
  cursor.expect("]", advice);
  if (least === undefined && most === undefined) cursor.fail(advice, place);
  if ((least ?? -Infinity) > (most ?? Infinity))
    cursor.fail(`The lower bound comes first: [${most}, ${least}].`, place);
  return {
    ...schema,
    ...(least !== undefined && { [keywords[0]]: least }),
    ...(most !== undefined && { [keywords[1]]: most }),
  };
}

function unionOf(members: readonly JsonSchema[]): JsonSchema {
  const distinct = [...new Map(members.flatMap(membersOf).map((member) => [JSON.stringify(member), member])).values()];
  return distinct.length === 1 ? (distinct[0] as JsonSchema) : { anyOf: distinct };
}

export function membersOf(schema: JsonSchema): readonly JsonSchema[] {
  return (schema.anyOf as JsonSchema[] | undefined) ?? [schema];
}
