// The schemas of a signature's two sides. Each keeps only its own fields of a record.
import { isObject, type JsonSchema } from "../../core/json.ts";
import { type Checked, checkerOf, type StandardSchema } from "../../core/schema.ts";
import type { Field } from "./parse.ts";

export interface RecordSchema extends StandardSchema {
  /** The field that takes an answer in prose, where the answer is one text. */
  readonly proseField?: string;
  read(value: unknown): Checked;
}

/** An Optional input that is missing, null or an empty cell is left out. */
export function inputSchema(fields: readonly Field[]): RecordSchema {
  return recordSchema(fields, jsonOf(fields), (value) => {
    const record = asRecord(fields, value);
    if (!isObject(record)) return record;
    const given = fields.filter(({ name, optional }) =>
      optional ? (record[name] ?? "") !== "" : record[name] !== undefined,
    );
    return Object.fromEntries(given.map(({ name }) => [name, record[name]]));
  });
}

/** An Optional output that is missing is null. */
export function outputSchema(fields: readonly Field[]): RecordSchema {
  const schema = recordSchema(fields, { ...jsonOf(fields), additionalProperties: false }, (record) => {
    if (!isObject(record)) return record;
    const given = fields.filter(({ name, optional }) => optional || record[name] !== undefined);
    return Object.fromEntries(given.map(({ name }) => [name, record[name] ?? null]));
  });
  const [only, another] = fields;
  const isText = only && !another && only.schema.type === "string" && !only.schema.enum;
  return isText ? { ...schema, proseField: only.name } : schema;
}

/** Where there is one field, a bare value stands for it. */
export function asRecord([only, another]: readonly Field[], value: unknown): unknown {
  return only && !another && !isObject(value) ? { [only.name]: value } : value;
}

function jsonOf(fields: readonly Field[]): JsonSchema {
  return {
    type: "object",
    properties: Object.fromEntries(
      fields.map(({ name, schema, description }) => [name, description ? { ...schema, description } : schema]),
    ),
    required: fields.filter(({ optional }) => !optional).map(({ name }) => name),
  };
}

function recordSchema(fields: readonly Field[], json: JsonSchema, pick: (value: unknown) => unknown): RecordSchema {
  const checker = checkerOf(json, "The signature");
  const read = (value: unknown): Checked => {
    const picked = pick(value);
    if (isObject(picked)) return checker.check(picked) as Checked;
    return { problem: `it must be an object with the fields ${fields.map(({ name }) => name).join(", ")}` };
  };
  const standard = {
    version: 1,
    vendor: "treadle",
    jsonSchema: { input: () => json },
    validate(value: unknown) {
      const checked = read(value);
      return checked.problem === undefined ? checked : { issues: [{ message: checked.problem }] };
    },
  } as const;
  return { "~standard": standard, read };
}
