// The labels of a file are cells too, and are read by the types of the output that they are for.
import type { Definition } from "../../agents/definition.ts";
import type { JsonObject } from "../../core/json.ts";
import { jsonOf } from "../../core/schema.ts";
import type { Origin } from "../../records/cells/ambiguity.ts";
import { convertCell } from "../../records/cells/convert.ts";
import { type FieldTypes, fieldTypeOf, fieldTypesOf } from "../../records/cells/field-types.ts";
import type { SheetCell } from "../../records/record.ts";
import { coerceTo } from "../../replies/coerce.ts";
import { shapesOf } from "../../replies/shapes.ts";
import { fieldNames } from "./inputs.ts";

/** The type of each column that may hold a label. */
export function labelTypes(definition: Definition, label: string, field: string | undefined): FieldTypes {
  const schema = jsonOf(definition.output);
  const types = new Map(fieldTypesOf(schema));
  const [first, second] = types.values();
  const named = field === undefined ? (second ? undefined : first) : types.get(field);
  const type = first ? named : fieldTypeOf(shapesOf(schema), true);
  if (type) types.set(label, type);
  for (const name of fieldNames(definition)) types.delete(name);
  return types;
}

/** Changes only the labels that scoring would not read rightly as they are written. */
export function convertLabels(
  record: JsonObject,
  types: FieldTypes,
  origin: Origin,
  sheetCells?: Record<string, SheetCell>,
): void {
  for (const [column, type] of types) {
    const text = record[column];
    if (typeof text !== "string" || text === "" || type.kind === "text" || type.kind === "other") continue;
    const value = convertCell({ column, text, type, sheetCell: sheetCells?.[column] }, origin);
    if (value !== undefined && value !== coerceTo(text, type.shapes)) record[column] = value;
  }
}
