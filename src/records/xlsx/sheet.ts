import type { FieldFinder } from "../names.ts";
import { badInput, MAX_RECORD_BYTES, type Problem, problemAt, TOO_LARGE } from "../record.ts";
import type { Source } from "../source.ts";
import { findHeader, type Header, type TableRow } from "../table.ts";
import { type Archive, openArchive, type XmlListener } from "./archive.ts";
import { columnIndex, columnLetters, MAX_COLUMNS, unescapeText } from "./cells.ts";
import { booleanCell, isoCell, numberCell, type ShownCell } from "./formats.ts";
import { readWorkbook, textCollector, type Workbook } from "./workbook.ts";

interface Sheet {
  header: Header;
  /** The rows under the header. */
  rows(): AsyncGenerator<(TableRow | Problem)[]>;
}

type Attributes = Record<string, string>;

const SAMPLE_ROWS = 200;
const SAMPLE_CHARACTERS = 1024 * 1024;
const MAX_SHEET_BYTES = 4 * 1024 ** 3;
const MAX_PIPED_BYTES = 100 * 1024 ** 2;

/** The visible sheet whose header names most fields, and among equals the first. Nothing if all are empty. */
export async function findSheet(
  source: Source,
  fieldOf: FieldFinder,
  notify?: (text: string) => void,
): Promise<Sheet | undefined> {
  const from = source.path ?? (await gather(source));
  const archive = await openArchive(source.name, from);
  try {
    const workbook = await readWorkbook(source.name, archive);
    const tables: { name: string; part: string; header: Header }[] = [];
    for (const sheet of workbook.sheets) {
      const header = findHeader(await sample(rowsOf(archive, sheet.part, workbook)), fieldOf);
      if (header) tables.push({ ...sheet, header });
    }
    const hasColumns = ({ row }: Header): number => Number(row.cells.filter(Boolean).length > 1);
    tables.sort((a, b) => b.header.matches - a.header.matches || hasColumns(b.header) - hasColumns(a.header));
    const [chosen, ...others] = tables;
    if (!chosen) return undefined;
    if (others.length > 0) {
      notify?.(
        `${source.name}: reading the sheet "${chosen.name}", not ${others.map(({ name }) => `"${name}"`).join(", ")}.`,
      );
    }
    const { header, part } = chosen;
    // Sheets store no empty cells, so a header is as wide as the rows under it, and a row as wide as the header.
    const width = Math.max(...[header.row, ...header.below].map(({ cells }) => cells.length));
    pad(header.row.cells, width);
    async function* rows(): AsyncGenerator<(TableRow | Problem)[]> {
      const reopened = await openArchive(source.name, from);
      try {
        for await (const batch of rowsOf(reopened, part, workbook)) {
          for (const row of batch) if ("cells" in row) pad(row.cells, width);
          yield batch.filter(({ line }) => line > header.row.line);
        }
      } finally {
        reopened.close();
      }
    }
    return { header, rows };
  } finally {
    archive.close();
  }
}

/** A zip file's index is at its end, so one that is piped in has to be held whole. */
async function gather(source: Source): Promise<Buffer> {
  const chunks: Uint8Array[] = [];
  let size = 0;
  for await (const chunk of source.bytes()) {
    size += chunk.length;
    if (size > MAX_PIPED_BYTES) throw badInput("A piped workbook is limited to 100 MB. Give its path instead.");
    chunks.push(chunk);
  }
  return Buffer.concat(chunks);
}

async function sample(batches: AsyncIterable<(TableRow | Problem)[]>): Promise<TableRow[]> {
  const rows: TableRow[] = [];
  let characters = 0;
  for await (const batch of batches) {
    for (const row of batch) {
      if (!("cells" in row)) continue;
      // Blank rows are not stored either, and the one under a title helps to find the header.
      if (row.line > (rows.at(-1)?.line ?? 0) + 1) rows.push({ line: row.line - 1, cells: [], text: "" });
      characters += row.cells.reduce((sum, cell) => sum + cell.length, 0);
      if (rows.push(row) >= SAMPLE_ROWS || characters > SAMPLE_CHARACTERS) return rows;
    }
  }
  return rows;
}

async function* rowsOf(archive: Archive, part: string, workbook: Workbook): AsyncGenerator<(TableRow | Problem)[]> {
  const rows: (TableRow | Problem)[] = [];
  const listener = rowListener(workbook, (row) => rows.push(row));
  for await (const _ of archive.stream(part, listener, MAX_SHEET_BYTES)) yield rows.splice(0);
}

function rowListener(workbook: Workbook, emit: (row: TableRow | Problem) => void): XmlListener {
  const content = textCollector();
  let line = 0;
  let cells: string[] = [];
  let bytes = 0;
  let extras: Pick<TableRow, "sheetCells" | "faults"> = {};
  let cell: Attributes = {};
  let column = -1;
  let hasFormula = false;

  function endCell(): void {
    const stored = content.take();
    if (hasFormula && stored === "" && cell.t !== "str") {
      const fault = `The formula in ${columnLetters(column)}${line} has no saved result. Open the workbook and save it again.`;
      extras.faults = (extras.faults ?? new Map()).set(column, fault);
    }
    if (stored === "") return;
    const typed = typedCell(stored, cell, workbook);
    const text = typed?.shown ?? textOf(stored, cell, workbook).trim();
    bytes += Buffer.byteLength(text);
    if (bytes > MAX_RECORD_BYTES || text === "") return;
    pad(cells, column);
    cells[column] = text;
    if (typed) extras.sheetCells = (extras.sheetCells ?? new Map()).set(column, typed);
  }

  return {
    text: content.text,
    open(tag, attributes) {
      content.open(tag, attributes);
      if (tag === "c") {
        cell = attributes;
        column = attributes.r ? columnIndex(attributes.r) : column + 1;
        if (column < 0 || column >= MAX_COLUMNS) throw new Error(`row ${line} has a cell outside the sheet`);
        hasFormula = false;
      } else if (tag === "f") hasFormula = true;
      else if (tag === "row") {
        line = Number(attributes.r) || line + 1;
        cells = [];
        bytes = 0;
        extras = {};
        column = -1;
      }
    },
    close(tag) {
      content.close(tag);
      if (tag === "c") endCell();
      if (tag !== "row") return;
      // Cut short, because one long shared string may stand in any number of rows.
      const text = cells.map((value) => value.slice(0, 200)).join("\t");
      if (bytes > MAX_RECORD_BYTES) emit(problemAt(line, TOO_LARGE, text));
      else if (cells.length > 0 || extras.faults) emit({ line, cells, text, ...extras });
    },
  };
}

function typedCell(stored: string, { t: type = "n", s: style }: Attributes, workbook: Workbook): ShownCell | undefined {
  if (type === "b") return booleanCell(stored === "1" || stored === "true");
  if (type === "d") return isoCell(stored, workbook.formatOf(Number(style ?? 0)));
  if (type !== "n" || stored.trim() === "") return undefined;
  return numberCell(stored, workbook.formatOf(Number(style ?? 0)), workbook.from1904);
}

function textOf(stored: string, { t: type }: Attributes, workbook: Workbook): string {
  const text = type === "s" ? workbook.strings[Number(stored)] : unescapeText(stored);
  if (text === undefined) throw new Error("a cell refers to text that is missing");
  return text.replace(/\r\n?/g, "\n");
}

function pad(cells: string[], width: number): void {
  while (cells.length < width) cells.push("");
}
