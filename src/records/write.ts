import { stat } from "node:fs/promises";
import { extname } from "node:path";
import { asText } from "../core/json.ts";
import { type Cell, type Columns, type OutputRow, resultColumns, type TableOptions } from "./columns.ts";
import { checkDestination, fileSink, type Sink, standardOutput } from "./destination.ts";
import { badInput } from "./record.ts";
import { openSpool } from "./spool.ts";

export type { OutputRow };

export interface Output {
  write(row: OutputRow): Promise<void>;
  close(): Promise<void>;
}

interface OutputOptions extends TableOptions {
  /** Whether the input tells text from numbers, as JSON and workbooks do and CSV does not. */
  typedInput?: boolean;
  /** Files that must never be overwritten. */
  protect: readonly string[];
}

const FORMULA = /^(?:\s*[=+\-@＝＋－＠]|[\t\r])/;
const NEGATIVE_NUMBER = /^-(?:\d[\d.,]*|\.\d+)(?:e[+-]?\d+)?%?$/i;

/** Opens the place for a job's results: a file, in the format of its extension, or else standard output. */
export async function openOutput(path: string | undefined, options: OutputOptions): Promise<Output> {
  if (path !== undefined) await checkDestination(path, options.protect);
  const output = path === undefined ? jsonLines(standardOutput()) : await fileOutput(path, options);
  let closed: Promise<void> | undefined;
  return { write: output.write, close: () => (closed ??= output.close()) };
}

function fileOutput(path: string, options: OutputOptions): Output | Promise<Output> {
  const columns = resultColumns(options);
  switch (extname(path).toLowerCase()) {
    case ".json":
      return jsonArray(fileSink(path));
    case ".csv":
      return delimited(path, ",", columns);
    case ".tsv":
      return delimited(path, "\t", columns);
    case ".xlsx":
      return workbook(path, columns, options.typedInput);
    case ".xls":
    case ".ods":
      throw badInput(`${path}: that kind of spreadsheet cannot be written. End the name in .xlsx or .csv.`);
    default:
      return jsonLines(fileSink(path));
  }
}

function jsonLines(sink: Sink): Output {
  return { write: (row) => sink.write(`${jsonText(row)}\n`), close: sink.close };
}

function jsonArray(sink: Sink): Output {
  let rows = 0;
  return {
    write: (row) => sink.write(`${rows++ === 0 ? "[" : ","}\n${jsonText(row)}`),
    async close() {
      await sink.write(rows === 0 ? "[]\n" : "\n]\n");
      await sink.close();
    },
  };
}

/** Also escapes what `JSON.stringify` leaves for a terminal to obey, or for an editor to take as a line's end. */
export function jsonText({ storedCells: _, ...row }: OutputRow): string {
  const escaped = (char: string): string => `\\u${char.charCodeAt(0).toString(16).padStart(4, "0")}`;
  return JSON.stringify(row).replace(/[\u007f-\u009f\u2028\u2029]/g, escaped);
}

/** Writes each row as it comes. If a later row brings a new column, the file is written again at the close. */
async function delimited(path: string, separator: string, columns: Columns): Promise<Output> {
  const spool = await openSpool();
  const sink = fileSink(path);
  // A named pipe cannot be written twice, so its rows wait for the close.
  const isPipe = await stat(path).then(
    (stats) => !stats.isFile(),
    () => false,
  );
  const line = (cells: Cell[]): string => delimitedLine(cells, separator);
  // Without the byte-order mark, Excel does not take the file for UTF-8.
  const header = (): string => `\ufeff${line(columns.names())}`;
  let started = false;
  let widened = false;
  return {
    async write(row) {
      if (columns.include(row)) widened ||= started;
      const writes = [spool.add(row)];
      if (!isPipe) {
        writes.push(sink.write((started ? "" : header()) + line(columns.cellsOf(row))));
        started = true;
      }
      await Promise.all(writes);
    },
    async close() {
      try {
        if (started) await sink.close();
        if (started && !widened) return;
        const whole = fileSink(path);
        await whole.write(header());
        for await (const row of spool.rows()) await whole.write(line(columns.cellsOf(row)));
        await whole.close();
      } finally {
        await spool.discard();
      }
    },
  };
}

export function delimitedLine(cells: readonly Cell[], separator: string): string {
  return `${cells.map((cell) => delimitedCell(cell, separator)).join(separator)}\n`;
}

function delimitedCell(cell: Cell, separator: string): string {
  const written = asText(cell ?? "");
  const text = FORMULA.test(written) && !NEGATIVE_NUMBER.test(written) ? `'${written}` : written;
  // Some spreadsheets split at semicolons and tabs whatever the separator is.
  return text.includes(separator) || /[";\t\r\n]|^\s|\s$/.test(text) ? `"${text.replaceAll('"', '""')}"` : text;
}

async function workbook(path: string, columns: Columns, typedInput = false): Promise<Output> {
  const { workbookWriter } = await import("./xlsx/save.ts");
  const writer = workbookWriter(columns, typedInput);
  const spool = await openSpool();
  return {
    async write(row) {
      writer.measure(row);
      await spool.add(row);
    },
    close: () => writer.save(path, spool.rows()).finally(spool.discard),
  };
}
