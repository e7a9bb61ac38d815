// What an agent takes, and how a text on its own is fitted to it.

import { type Definition, fieldsToFill } from "../../agents/definition.ts";
import type { Json } from "../../core/json.ts";
import { fieldsOf, isStandard, jsonOf, markedFormOf } from "../../core/schema.ts";
import { listed } from "../../core/text.ts";
import { CellProblem, type Origin } from "../../records/cells/ambiguity.ts";
import { convertCell, convertCells } from "../../records/cells/convert.ts";
import { type FieldTypes, fieldTypeOf, fieldTypesOf, isPreprocessed } from "../../records/cells/field-types.ts";
import { badInput } from "../../records/record.ts";
import { coerce } from "../../replies/coerce.ts";
import { shapesOf } from "../../replies/shapes.ts";
import { typedJson } from "../typed-json.ts";

export function fieldNames(definition: Definition): string[] {
  const { required, optional, placeholders } = definition.fields();
  return [...new Set([...required, ...optional, ...placeholders])];
}

const schemaOf = ({ options }: Definition): unknown => Reflect.get(options, "input");

/** The name under which a whole input is converted, where it is no object. */
const WHOLE = "input";
const knownTypes = new WeakMap<Definition, FieldTypes>();

export function inputTypes(definition: Definition): FieldTypes {
  const known = knownTypes.get(definition);
  if (known) return known;
  const schema = markedFormOf(schemaOf(definition)) ?? jsonOf(definition.input);
  const isScalar =
    definition.input !== undefined && shapesOf(schema).every(({ type }) => !["object", "any"].includes(type));
  const types = isScalar ? new Map([[WHOLE, fieldTypeOf(shapesOf(schema), true)]]) : fieldTypesOf(schema);
  for (const [name, type] of types) type.isPreprocessed = isPreprocessed(schemaOf(definition), name);
  knownTypes.set(definition, types);
  return types;
}

/** The field that a text on its own is for. */
export function loneField(definition: Definition): string {
  return fieldsToFill(definition)[0] ?? WHOLE;
}

interface ColumnUse {
  reads(column: string): boolean;
  /** Whether the agent is given the whole record, whatever its columns. */
  readsAll: boolean;
  /** Whether its schema fails a record that has other columns than its fields. */
  refusesOthers: boolean;
}

export function columnUse(definition: Definition): ColumnUse {
  const schema = jsonOf(definition.input);
  const names = new Set(fieldNames(definition));
  const readsAll = names.size === 0 || Boolean(schema.additionalProperties) || "patternProperties" in schema;
  return {
    reads: (column) => readsAll || names.has(column),
    readsAll,
    refusesOthers: !readsAll && isStandard(schemaOf(definition)) && schema.additionalProperties === false,
  };
}

/** `--input` or a chat message. */
export function inputOfArgument(definition: Definition, text: string, origin: Origin = {}): Json {
  try {
    return inputOfText(definition, text, { ...origin, prefersPoint: true, keepsEmptyText: true });
  } catch (error) {
    throw error instanceof CellProblem ? badInput(error.message) : error;
  }
}

/** A text on its own fills the agent's one field, if that is all it has. */
export function inputOfText(definition: Definition, text: string, origin: Origin, mayBeJson = true): Json {
  const schema = jsonOf(definition.input);
  const fields = fieldsToFill(definition);
  if (mayBeJson && text.trimStart().startsWith("{") && schema.type !== "string") {
    const value = typedJson(text);
    if (value !== undefined) return value as Json;
  }
  if (fields.length > 1 && definition.input) {
    throw badInput(`The agent takes the fields ${listed(fields)}, so its input must be a JSON object of them.`);
  }
  const types = inputTypes(definition);
  if (fields.length === 1) return convertCells({ [loneField(definition)]: text }, types, origin);
  const type = fieldsOf(schema).length === 0 ? types.get(WHOLE) : undefined;
  return type ? (convertCell({ column: WHOLE, text, type }, origin) ?? text) : coerce(text, schema);
}
