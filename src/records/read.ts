import { messageOf } from "../core/errors.ts";
import type { Decoder } from "../platform/decode.ts";
import { describeBinary, describeSignature, isZip } from "./binary.ts";
import { csvParser } from "./csv.ts";
import { decodersFor } from "./encoding.ts";
import { isComment, jsonItems, parseJson } from "./json.ts";
import { type Layout, layoutOf } from "./layout.ts";
import { byLine, isFence, type Line, type Parser } from "./lines.ts";
import { fieldFinder, withFieldNames } from "./names.ts";
import { badInput, type Problem, problemAt, type SourceRecord } from "./record.ts";
import { LATE, openSource, type Source, within } from "./source.ts";
import { type TableOptions, type TableRow, tableOf } from "./table.ts";
import type { Version } from "./version.ts";

export type { SourceRecord };

export interface RecordFile {
  format: "csv" | "jsonl" | "json" | "xlsx" | "lines";
  /** The header's names, for the formats that have one. */
  columns: string[] | undefined;
  /** What parts the cells of a delimited file. */
  separator?: string;
  records: AsyncIterable<SourceRecord>;
  /** The records again, in a pass of its own. Absent for a stream or a followed file. */
  scan?(): AsyncIterable<SourceRecord>;
  /** Throws if the file is no longer the one that was opened. Reading does the same before each record. */
  checkUnchanged(): Promise<void>;
  /** Counts records and problems in a pass of its own. A stream or a followed file has no count. */
  count(): Promise<number | undefined>;
}

interface ReadOptions {
  /** The names in use. A column or key that differs from one only in case, spaces or separators is given that name. */
  fields?: readonly string[];
  /** Whether the columns that are no field are read too, so that a fault in one fails its row. */
  readsAll?: boolean;
  /** Of a text with no byte-order mark. */
  encoding?: string;
  /** Keeps reading a growing file until this aborts. */
  follow?: AbortSignal;
  /** Is told of choices made for the user, such as a title row that was skipped. */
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
  const { fields = [], readsAll = fields.length === 0, notify } = options;
  const table = { fieldOf: fieldFinder(fields), readsAll, notify };
  try {
    return await (isZip(opened.head) ? openSheet : openText)(opened, table, options);
  } catch (error) {
    opened.close();
    throw error;
  }
}

async function openSheet(source: Source, options: TableOptions, { follow }: ReadOptions): Promise<RecordFile> {
  if (follow)
    throw badInput(`${source.name} is a workbook or a zip file, so it cannot be followed. Use CSV or JSON Lines.`);
  const { findSheet } = await import("./xlsx/sheet.ts");
  const sheet = await source.version.reading(() => findSheet(source, options.fieldOf, options.notify));
  const table = sheet && tableOf(source.name, sheet.header, { ...options, isSheet: true });
  async function* batches(): AsyncGenerator<SourceRecord[]> {
    if (!sheet || !table) return;
    for await (const rows of sheet.rows())
      yield rows.flatMap((row) => ("cells" in row ? (table.recordOf(row) ?? []) : row));
  }
  return { format: "xlsx", columns: table?.columns, ...recordReaders(source, batches, (record) => record) };
}

function openText(source: Source, options: TableOptions, { fields = [], encoding, follow }: ReadOptions): RecordFile {
  const { fieldOf, notify } = options;
  const signature = describeSignature(source.head);
  if (signature) throw badInput(`${source.name} is ${signature}`);
  // The start is decoded with no notice of a guessed encoding, since it may turn out to be binary.
  const decodeHead = decodersFor(source, encoding)();
  const head = decodeHead(source.head) + (source.whole ? decodeHead() : "");
  const binary = describeBinary(head);
  if (binary) throw badInput(`${source.name} is ${binary}`);
  const newDecoder = decodersFor(source, encoding, notify);
  // A guessed encoding is reported before the header is checked, since it may have garbled the header's names.
  newDecoder()(source.head);
  const layout = layoutOf(source.name, head, source.whole, fieldOf);

  function fileOf<T>(parserFor: (emit: (item: T) => void) => Parser, recordOf: (item: T) => SourceRecord): RecordFile {
    const batches = (): AsyncGenerator<T[]> => parse(source, newDecoder(), parserFor, follow);
    return { format: layout.format, columns: undefined, ...recordReaders(source, batches, recordOf, follow) };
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
      const { columns, recordOf } = tableOf(source.name, layout.header, options);
      const { line: headerLine, cells } = layout.header.row;
      const parserFor = (emit: (record: SourceRecord) => void): Parser => {
        const take = (row: TableRow | Problem): void => {
          const record = "cells" in row ? recordOf(row) : row;
          if (record && record.line > headerLine) emit(record);
        };
        return bodyLines({ ...layout, firstLine: headerLine }, csvParser(layout.separator, take, cells.length));
      };
      return { ...fileOf(parserFor, (record) => record), columns, separator: layout.separator };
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
  decode: Decoder,
  parserFor: (emit: (item: T) => void) => Parser,
  follow: AbortSignal | undefined,
): AsyncGenerator<T[]> {
  const items: T[] = [];
  const parser = parserFor((item) => items.push(item));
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

/** The ways to iterate over a source's records. Each fails if the file has changed since it was opened. */
function recordReaders<T>(
  { path, version }: Source,
  batches: () => AsyncGenerator<T[]>,
  recordOf: (item: T) => SourceRecord,
  stop?: AbortSignal,
): Pick<RecordFile, "records" | "scan" | "count" | "checkUnchanged"> {
  async function* records(): AsyncGenerator<SourceRecord> {
    for await (const batch of ofVersion(version, batches())) {
      for (const item of batch) {
        if (stop?.aborted) return;
        await version.check();
        yield recordOf(item);
      }
    }
  }
  async function* scan(): AsyncGenerator<SourceRecord> {
    for await (const batch of ofVersion(version, batches())) yield* batch.map(recordOf);
  }
  async function count(): Promise<number | undefined> {
    if (path === undefined) return undefined;
    let total = 0;
    for await (const batch of ofVersion(version, batches())) total += batch.length;
    return total;
  }
  return { records: records(), scan: path === undefined ? undefined : scan, count, checkUnchanged: version.check };
}

async function* ofVersion<T>(version: Version, batches: AsyncGenerator<T>): AsyncGenerator<T> {
  try {
    for (;;) {
      const step = await version.reading(() => batches.next());
      if (step.done) return;
      yield step.value;
    }
  } finally {
    await batches.return(undefined);
  }
}
