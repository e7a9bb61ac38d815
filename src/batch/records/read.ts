import { messageOf } from "../../core/errors.ts";
import { csvParser } from "./csv.ts";
import { decoderFor, describeBinary, encodingOf, isZip } from "./encoding.ts";
import { isComment, jsonItems, parseJson } from "./json.ts";
import { type Layout, layoutOf } from "./layout.ts";
import { byLine, isFence, type Line, type Parser } from "./lines.ts";
import { type FieldFinder, fieldFinder, withFieldNames } from "./names.ts";
import { badInput, type Problem, problemAt, type SourceRecord } from "./record.ts";
import { LATE, openSource, type Source, within } from "./source.ts";
import { type Row, tableOf } from "./table.ts";

export type { SourceRecord };

export interface RecordFile {
  format: "csv" | "jsonl" | "json" | "xlsx" | "lines";
  /** The header's names, for the formats that have one. */
  columns: string[] | undefined;
  records: AsyncIterable<SourceRecord>;
  /** Counts records and problems in a pass of its own. A stream or a followed file has no count. */
  count(): Promise<number | undefined>;
}

interface ReadOptions {
  /** The names in use. A column or key that differs from one only in case, spaces or separators is given that name. */
  fields?: readonly string[];
  /** Keeps reading a growing file until this aborts. */
  follow?: AbortSignal;
  /** Hears of choices made for the user, such as a title that was skipped. */
  notify?(text: string): void;
}

/** How long an open quote may hold up a live source's rows. */
const QUOTE_WAIT_MS = 1000;

/** Opens a file or a stream of records, whatever its format. */
export async function openRecords(
  source: string | AsyncIterable<Uint8Array>,
  options: ReadOptions = {},
): Promise<RecordFile> {
  const opened = await openSource(source, options.follow);
  const fieldOf = fieldFinder(options.fields ?? []);
  try {
    return await (isZip(opened.head) ? openSheet : openText)(opened, fieldOf, options);
  } catch (error) {
    opened.close();
    throw error;
  }
}

async function openSheet(source: Source, fieldOf: FieldFinder, { follow, notify }: ReadOptions): Promise<RecordFile> {
  if (follow)
    throw badInput(`${source.name} is a workbook or a zip file, so it cannot be followed. Use CSV or JSON Lines.`);
  const { findSheet } = await import("./xlsx/sheet.ts");
  const sheet = await findSheet(source, fieldOf, notify);
  const table = sheet && tableOf(source.name, sheet.header, fieldOf, notify);
  async function* batches(): AsyncGenerator<SourceRecord[]> {
    if (!sheet || !table) return;
    for await (const rows of sheet.rows())
      yield rows.flatMap((row) => ("cells" in row ? (table.recordOf(row) ?? []) : row));
  }
  return {
    format: "xlsx",
    columns: table?.columns,
    records: flatten(batches(), (record) => record),
    count: () => count(source, batches),
  };
}

function openText(source: Source, fieldOf: FieldFinder, { fields = [], follow, notify }: ReadOptions): RecordFile {
  const binary = describeBinary(source.head);
  if (binary) throw badInput(`${source.name} is ${binary}`);
  const decode = decoderFor(encodingOf(source.head));
  const layout = layoutOf(source.name, decode(source.head) + decode(), source.whole, fieldOf);

  function fileOf<T>(parserFor: (emit: (item: T) => void) => Parser, recordOf: (item: T) => SourceRecord): RecordFile {
    const batches = (): AsyncGenerator<T[]> => parse(source, parserFor, follow);
    return {
      format: layout.format,
      columns: undefined,
      records: flatten(batches(), recordOf, follow),
      count: () => count(source, batches),
    };
  }

  function jsonRecord(item: Line): SourceRecord {
    if ("problem" in item) return item;
    try {
      const value = parseJson(item.text.trim().replace(/,$/, ""));
      return { line: item.line, value: withFieldNames(value, fields, fieldOf) };
    } catch (error) {
      return problemAt(item.line, messageOf(error), item.text);
    }
  }

  switch (layout.format) {
    case "csv": {
      const { columns, recordOf } = tableOf(source.name, layout.header, fieldOf, notify);
      const { line: headerLine, cells } = layout.header.row;
      const parserFor = (emit: (record: SourceRecord) => void): Parser => {
        const take = (row: Row | Problem): void => {
          const record = "cells" in row ? recordOf(row) : row;
          if (record && record.line > headerLine) emit(record);
        };
        return bodyLines({ ...layout, firstLine: headerLine }, csvParser(layout.separator, take, cells.length));
      };
      return { ...fileOf(parserFor, (record) => record), columns };
    }
    case "json":
      return fileOf<Line>((emit) => jsonItems(layout.firstLine, emit), jsonRecord);
    case "jsonl":
      return fileOf<Line>((emit) => filledLines(layout, emit), jsonRecord);
    case "lines":
      return fileOf<Line>(
        (emit) => filledLines(layout, emit),
        (item) => ("problem" in item ? item : { line: item.line, value: item.text.trim() }),
      );
  }
}

/** Passes on the lines that follow any preamble. */
function bodyLines({ firstLine, fenced }: Layout, parser: Parser<Line>): Parser {
  return byLine({
    ...parser,
    push(line) {
      const closesFence = fenced && isFence(line.text) && parser.openQuote?.() === undefined;
      if (line.line >= firstLine && !closesFence) parser.push(line);
    },
  });
}

function filledLines(layout: Layout, emit: (line: Line) => void): Parser {
  return bodyLines(layout, {
    push(line) {
      const isRecord = line.text.trim() !== "" && !(layout.format === "jsonl" && isComment(line.text));
      if (isRecord || "problem" in line) emit(line);
    },
    end() {},
  });
}

/** Runs the source through a parser, and yields what each chunk completes. */
async function* parse<T>(
  source: Source,
  parserFor: (emit: (item: T) => void) => Parser,
  follow: AbortSignal | undefined,
): AsyncGenerator<T[]> {
  const items: T[] = [];
  const parser = parserFor((item) => items.push(item));
  const decode = decoderFor(encodingOf(source.head));
  const chunks = source.bytes()[Symbol.asyncIterator]();
  let waited = 0;
  try {
    for (let next = chunks.next(); ; ) {
      const quote = source.path === undefined ? parser.openQuote?.() : undefined;
      const since = performance.now();
      const step = await (quote === undefined ? next : within(QUOTE_WAIT_MS - waited, next));
      if (step === LATE) parser.stalled?.();
      else if (step.done) break;
      else parser.push(decode(step.value));
      waited = step !== LATE && quote === parser.openQuote?.() ? waited + performance.now() - since : 0;
      yield items.splice(0);
      if (step !== LATE) next = chunks.next();
    }
    // When following stops, an unfinished line is still being written.
    if (follow?.aborted) return;
    parser.push(decode());
    parser.end();
    yield items;
  } finally {
    source.close();
    await chunks.return?.();
  }
}

async function* flatten<T>(
  batches: AsyncIterable<T[]>,
  recordOf: (item: T) => SourceRecord,
  stop?: AbortSignal,
): AsyncGenerator<SourceRecord> {
  for await (const batch of batches) {
    for (const item of batch) {
      if (stop?.aborted) return;
      yield recordOf(item);
    }
  }
}

async function count(source: Source, batches: () => AsyncIterable<unknown[]>): Promise<number | undefined> {
  if (source.path === undefined) return undefined;
  let total = 0;
  for await (const batch of batches()) total += batch.length;
  return total;
}
