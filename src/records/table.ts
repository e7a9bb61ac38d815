import { listed } from "../core/text.ts";
import { asFields, type FieldFinder } from "./names.ts";
import { badInput, problemAt, type SheetCell, type SourceRecord } from "./record.ts";

/** A row of a delimited file or of a sheet. */
export interface TableRow {
  line: number;
  cells: string[];
  text: string;
  /** Why the row may not be what its author meant. */
  doubt?: string;
  /** By position, a sheet's cells that are not text, and why a cell has no value. */
  sheetCells?: Map<number, SheetCell>;
  faults?: Map<number, string>;
}

export interface Header {
  row: TableRow;
  /** How many of the wanted fields it names. */
  matches: number;
  /** The rows with text above it and, in the sample, below it. */
  above: TableRow[];
  below: TableRow[];
}

interface Table {
  columns: string[];
  /** Returns `undefined` for a row that is not a record: a title, the header or a blank. */
  recordOf(row: TableRow): SourceRecord | undefined;
}

export interface TableOptions {
  fieldOf: FieldFinder;
  /** Whether the columns that are no field are read too. */
  readsAll: boolean;
  /** A sheet's cells cannot slip into another column, so its rows may be wider than its header. */
  isSheet?: boolean;
  notify?(text: string): void;
}

const MAX_HEADER_BYTES = 256 * 1024;
const MAX_TITLE_ROWS = 30;
const TOTAL = /^(?:(?:grand |sub)?totals?|sum|summe|gesamt):?$/i;
const UNIT = /^(?:[$€£¥%]|usd|eur|gbp|[km]?g|[kcm]m|\(.{1,12}\)|\[.{1,12}\])$/i;

/** Finds the header among a table's first rows, by the fields it names or else by its shape. */
export function findHeader(sample: readonly TableRow[], fieldOf: FieldFinder): Header | undefined {
  const rows = sample.filter((row) => filled(row) > 0);
  const width = commonest(rows.map(extent));
  const top = rows.slice(0, MAX_TITLE_ROWS);
  const afterGap = (index: number): boolean => {
    const at = sample.indexOf(rows[index] as TableRow);
    return at > 0 && filled(sample[at - 1] as TableRow) === 0;
  };
  const isTitle = (row: TableRow, index: number): boolean => {
    const hasIndexColumn = row.cells[0] === "" && filled(row) === width - 1;
    if (filled(row) >= width || hasIndexColumn) return false;
    return filled(row) * 2 <= width || (extent(row) < width && top.some((_, next) => next > index && afterGap(next)));
  };
  const untitled = top.findIndex((row, index) => !isTitle(row, index));
  const byShape = untitled > 0 && readsAsNames(rows[untitled] as TableRow) ? untitled : 0;

  const candidates = top.map((row, index) => {
    const matches = new Set(row.cells.map(fieldOf).filter(Boolean)).size;
    // Further down, one match may be a cell that happens to hold a field's name.
    const plausible = index <= byShape || matches > 1 || (afterGap(index) && readsAsNames(row));
    return { row, index, matches: plausible ? matches : 0 };
  });
  const named = candidates
    .filter(({ matches }) => matches > 0)
    .sort((a, b) => b.matches - a.matches || filled(b.row) - filled(a.row));
  const best = named[0] ?? candidates[byShape];
  if (!best) return undefined;
  return { row: best.row, matches: best.matches, above: rows.slice(0, best.index), below: rows.slice(best.index + 1) };
}

/** Whether the cells could be names of columns: short, and neither numbers nor sentences. */
export function readsAsNames({ cells }: TableRow): boolean {
  const isName = (cell: string): boolean =>
    cell.length <= 60 && cell.split(" ").length <= 5 && !/^[\d.,:/+-]+$|[!?]$| .* .*\.$/.test(cell);
  return cells.every(isName);
}

function checkHeaderSize(name: string, line: number, text: string): void {
  if (Buffer.byteLength(text) <= MAX_HEADER_BYTES) return;
  throw badInput(
    `${name}, line ${line}: the header is over the limit of 256 KB. Check that this is a file of records.`,
  );
}

/** A name that is repeated gets a number, unless it is a field's: then nobody can tell which column is meant. */
function columnNames(name: string, { line, cells, sheetCells }: TableRow, { fieldOf, notify }: TableOptions): string[] {
  const written = cells.map(
    (title, index) => (sheetCells?.get(index)?.plain ?? title).trim().normalize() || `column_${index + 1}`,
  );
  const names = asFields(written, fieldOf);
  const taken = new Set(names);
  const firsts = new Map<string, number>();
  const renamed: string[] = [];
  for (const [index, column] of names.entries()) {
    const first = firsts.get(column);
    if (first === undefined) firsts.set(column, index);
    else if (fieldOf(column) !== undefined) {
      throw badInput(
        `${name}, line ${line}: columns ${first + 1} ("${written[first]}") and ${index + 1} ("${written[index]}") of the ` +
          "header have the same name. Rename one, or add a header if this line is a record.",
      );
    } else {
      let free = `${column}_${index + 1}`;
      while (taken.has(free) || fieldOf(free) !== undefined) free += "_";
      taken.add(free);
      names[index] = free;
      renamed.push(`"${free}"`);
    }
  }
  if (renamed.length > 0) {
    notify?.(`${name}, line ${line}: the header repeats a name, so these columns are numbered: ${listed(renamed, 5)}.`);
  }
  return names;
}

export function tableOf(name: string, header: Header, options: TableOptions): Table {
  const { fieldOf, readsAll, isSheet, notify } = options;
  const { line, cells: titles } = header.row;
  checkHeaderSize(name, line, titles.join(","));
  const names = columnNames(name, header.row, options);
  const nameAt = (index: number): string => names[index] ?? `column_${index + 1}`;
  if (header.above.length > 0) notify?.(`${name}: the header is on line ${line}; the text above it is skipped.`);

  const inUse = titles.map((title, index) => title !== "" || header.below.some(({ cells }) => cells[index]));
  // Some programs leave out the empty cells that end a row. A row that ends before a wanted field is cut short.
  const lastField = names.findLastIndex((column) => fieldOf(column) !== undefined);
  const needed = lastField < 0 ? extent(header.row) : Math.max(lastField + 1, Math.min(2, extent(header.row)));
  // Starting from a copy makes a column named __proto__ an ordinary one.
  const blank = Object.fromEntries(names.filter((_, index) => inUse[index]).map((column) => [column, ""]));

  const reportedDoubts = new Set<string>();

  return {
    columns: names.filter((_, index) => inUse[index]),
    recordOf(row) {
      const { cells } = row;
      const used = extent(row);
      if (row.line <= line) return undefined;
      for (const [index, fault] of row.faults ?? []) {
        if (readsAll || fieldOf(nameAt(index)) !== undefined) return problemAt(row.line, fault, row.text);
      }
      if (used === 0) return undefined;
      if (used > 1 && cells.every((cell, index) => cell === titles[index])) return undefined;
      if (!isSheet && (used > names.length || cells.length < needed)) {
        const counts = `The row has ${cells.length} ${cells.length === 1 ? "cell" : "cells"}, but the header has ${names.length}.`;
        const advice =
          used > names.length
            ? "Name the extra column, or quote a cell that holds the separator."
            : `"${names[needed - 1]}" is missing.`;
        return problemAt(row.line, `${counts} ${advice}`, row.text);
      }
      const doubt = row.doubt ?? warningAbout(cells, row.line === line + 1);
      if (doubt && !reportedDoubts.has(doubt)) {
        reportedDoubts.add(doubt);
        notify?.(`${name}, line ${row.line}: ${doubt}`);
      }
      const value = { ...blank };
      for (let index = 0; index < used; index++) {
        const cell = cells[index];
        if (cell) value[nameAt(index)] = cell;
      }
      if (!row.sheetCells) return { line: row.line, value };
      const sheetCells = Object.fromEntries(Array.from(row.sheetCells, ([index, cell]) => [nameAt(index), cell]));
      return { line: row.line, value, sheetCells };
    },
  };
}

/** A warning for a row that looks like units or a total. Dropping it would be a guess, so it stays a record. */
function warningAbout(cells: string[], underHeader: boolean): string | undefined {
  const advice = "It is read as a record; delete it if it is not one.";
  if (underHeader && cells.length > 1 && cells.every((cell) => cell === "" || UNIT.test(cell))) {
    return `this looks like a row of units. ${advice}`;
  }
  const isTotal = TOTAL.test(cells.find(Boolean) ?? "") && cells.filter((cell) => /\p{L}/u.test(cell)).length === 1;
  return isTotal && cells.length > 1 ? `this looks like a row of totals. ${advice}` : undefined;
}

function filled({ cells }: TableRow): number {
  return cells.filter(Boolean).length;
}

/** The number of cells up to the last that has text. */
function extent({ cells }: TableRow): number {
  return cells.findLastIndex(Boolean) + 1;
}

function commonest(numbers: number[]): number {
  const counts = new Map<number, number>();
  for (const number of numbers) counts.set(number, (counts.get(number) ?? 0) + 1);
  return [...counts].sort(([a, countA], [b, countB]) => countB - countA || b - a)[0]?.[0] ?? 0;
}
