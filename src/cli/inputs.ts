// Fits what a file or a flag holds to what an agent takes.
import { type Definition, fieldsToFill } from "../app/definition.ts";
import { Unreadable } from "../app/jobs.ts";
import { typed } from "../batch/cells.ts";
import type { RecordFile, SourceRecord } from "../batch/records/read.ts";
import { messageOf, TreadleError } from "../core/errors.ts";
import { isObject, type Json } from "../core/json.ts";
import { jsonOf } from "../core/schema.ts";
import { listed } from "../core/text.ts";
import { coerce } from "../replies/coerce.ts";
import { screen } from "./screen.ts";

/** How many records of a JSON file are looked at to learn its fields. */
const SAMPLE = 50;

export function fieldNames(definition: Definition): string[] {
  const { required, optional, placeholders } = definition.fields();
  return [...new Set([...required, ...optional, ...placeholders])];
}

/** A text on its own: `--input`, a chat message or a plain line. It fills the agent's one field, if that is all it has. */
export function inputOfText(definition: Definition, text: string, mayBeJson = true): Json {
  const schema = jsonOf(definition.input);
  const fields = fieldsToFill(definition);
  if (mayBeJson && text.trimStart().startsWith("{") && schema.type !== "string") {
    try {
      return JSON.parse(text);
    } catch {
      // It is a text that happens to start with a brace.
    }
  }
  if (fields.length > 1 && definition.input) {
    throw new TreadleError(
      "bad_input",
      `The agent takes the fields ${listed(fields)}, so its input must be a JSON object of them.`,
    );
  }
  return fields.length === 1 ? typed({ [fields[0] as string]: text }, schema) : coerce(text, schema);
}

/** The records of a file as a job takes them. Throws before the first if a column that is needed is not there. */
export async function recordsOf(
  file: RecordFile,
  definition: Definition,
  flagged: readonly string[],
  isStream: boolean,
): Promise<AsyncIterable<unknown>> {
  const source = file.records[Symbol.asyncIterator]();
  const sample: SourceRecord[] = [];
  while (!file.columns && !isStream && sample.length < SAMPLE) {
    const next = await source.next();
    if (next.done) break;
    sample.push(next.value);
  }
  const values = sample.flatMap((record) => ("value" in record && isObject(record.value) ? [record.value] : []));
  const columns = file.columns ?? (values.length > 0 ? [...new Set(values.flatMap(Object.keys))] : undefined);
  if (columns) checkColumns(columns, definition, flagged);

  const schema = jsonOf(definition.input);
  const fromText = (text: string, line: number): unknown => {
    try {
      return inputOfText(definition, text, false);
    } catch (error) {
      // In a file of plain lines every line has this fault.
      if (file.format === "lines") throw error;
      return new Unreadable(`line-${line}`, text, `Line ${line}: ${messageOf(error)}`);
    }
  };
  const convert = (record: SourceRecord): unknown => {
    if ("problem" in record) return new Unreadable(`line-${record.line}`, record.text, record.problem);
    const { value } = record;
    if (typeof value === "string") return fromText(value, record.line);
    return file.columns && isObject(value) ? typed(value, schema) : value;
  };
  return (async function* () {
    yield* sample.map(convert);
    for await (const record of { [Symbol.asyncIterator]: () => source }) yield convert(record);
  })();
}

function checkColumns(columns: readonly string[], definition: Definition, flagged: readonly string[]): void {
  const { required, optional, placeholders } = definition.fields();
  const found = `The columns are: ${listed(columns)}.`;
  const missing = [...new Set([...required, ...flagged])].filter((name) => !columns.includes(name));
  if (missing.length > 0)
    throw new TreadleError(
      "bad_input",
      `The records have no column ${listed(missing.map((name) => `"${name}"`))}. ${found}`,
    );
  for (const name of placeholders.filter((each) => !columns.includes(each) && !optional.includes(each))) {
    screen.line(`Warning: the prompt's {${name}} matches no column, and is sent as it is. ${found}`, "yellow");
  }
}
