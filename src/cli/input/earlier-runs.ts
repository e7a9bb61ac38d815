// Version 0.1.0 made other inputs of some cells, and a record is known by its input. Its jobs must still find their runs.

import type { Definition } from "../../agents/definition.ts";
import { canonical, isObject, type Json, type JsonObject, type JsonSchema, toJson } from "../../core/json.ts";
import { jsonOf } from "../../core/schema.ts";
import { idOfContent, idOfRecord } from "../../jobs/identity.ts";
import { Unreadable } from "../../jobs/run-all.ts";
import { DAY_MS } from "../../platform/timers.ts";
import type { FieldType } from "../../records/cells/field-types.ts";
import { coerce } from "../../replies/coerce.ts";
import type { Host } from "../../runtime/host.ts";
import { inputTypes } from "./inputs.ts";
import type { InputRecord } from "./records.ts";

interface JobPlace {
  scope: string;
  job: string;
  /** The column that `--id` names. */
  idColumn: string | undefined;
  isTable: boolean;
}

/** Finds the input that a record had in 0.1.0, if that was another and meant the same. Nothing for a job without runs. */
export async function earlierInputs(
  { storage, engine }: Host,
  definition: Definition,
  { scope, job, idColumn, isTable }: JobPlace,
): Promise<((record: InputRecord) => Promise<{ input: Json; hasRun: boolean } | undefined>) | undefined> {
  if ((await storage.list({ scope, job, limit: 1 })).length === 0) return undefined;
  const schema = jsonOf(definition.input);
  const types = [...inputTypes(definition)];
  return async ({ source, input }) => {
    if (input instanceof Unreadable || !isObject(input) || !("value" in source) || !isObject(source.value))
      return undefined;
    const plain = Object.entries(source.sheetCells ?? {}).map(([column, cell]) => [column, cell.plain]);
    const earlier: JsonObject = isTable
      ? asReleased({ ...source.value, ...Object.fromEntries(plain) }, schema)
      : source.value;
    const text = canonical(earlier);
    if (text === canonical(toJson(input))) return undefined;
    if (types.some(([column, type]) => wasMisread(type, earlier[column], input[column]))) return undefined;
    const id = idColumn === undefined ? idOfContent(job, earlier) : idOfRecord(job, String(earlier[idColumn]));
    const row = await storage.find({ scope, id });
    if (!row) return { input: earlier, hasRun: false };
    const { started, ended } = await engine.read(row);
    const ranOnIt =
      ended?.reason?.code !== "invalid_input" && (idColumn === undefined || canonical(started.input) === text);
    return { input: earlier, hasRun: ranOnIt };
  };
}

/** The conversion of 0.1.0. It must never change. */
function asReleased(cells: JsonObject, schema: JsonSchema): JsonObject {
  const { properties, required } = schema;
  for (const [field, type] of Object.entries(isObject(properties) ? properties : {})) {
    const cell = cells[field];
    if (typeof cell !== "string" || !isObject(type) || type.type === "string") continue;
    if (cell !== "") cells[field] = (coerce({ [field]: cell }, schema) as JsonObject)[field] as Json;
    else if (!(Array.isArray(required) && required.includes(field))) delete cells[field];
    else if (JSON.stringify(type).includes('"null"')) cells[field] = null;
  }
  return cells;
}

/** Whether the agent got another value then than it gets now. Such a run is no result for the record. */
function wasMisread({ kind, dateObject }: FieldType, earlier: Json | undefined, now: unknown): boolean {
  if (earlier === now || earlier === undefined) return false;
  if (kind === "number") return Number(earlier) !== now;
  if (kind === "boolean") return Boolean(earlier) !== now;
  // A date without a zone may have been local then, and in UTC now.
  return dateObject !== undefined && !(Math.abs(Date.parse(String(earlier)) - Date.parse(String(now))) < DAY_MS);
}
