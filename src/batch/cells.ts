import { isObject, type Json, type JsonObject, type JsonSchema } from "../core/json.ts";
import { coerce } from "../replies/coerce.ts";

/** Cells are text. Those of declared fields are converted by their type, and an empty one stands for no value. */
export function typed(cells: JsonObject, schema: JsonSchema): JsonObject {
  const { properties, required } = schema;
  if (!isObject(properties)) return cells;
  const record = { ...cells };
  for (const [field, type] of Object.entries(properties)) {
    const cell = record[field];
    if (typeof cell !== "string" || !isObject(type) || type.type === "string") continue;
    const convert = (value: Json): Json => (coerce({ [field]: value }, schema) as JsonObject)[field] as Json;
    if (cell !== "") record[field] = convert(cell);
    else if (!(Array.isArray(required) && required.includes(field))) delete record[field];
    else if (JSON.stringify(type).includes('"null"')) record[field] = null;
  }
  return record;
}
