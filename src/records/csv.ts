import type { Line, Parser } from "./lines.ts";
import { MAX_RECORD_BYTES, type Problem, problemAt, TOO_LARGE } from "./record.ts";
import type { TableRow } from "./table.ts";

/** The separator of a file with one column: no line contains it. */
export const NO_SEPARATOR = "\n";

const STRAY_QUOTE = 'A quote (") opens a cell and is not closed. Close it, and write a quote inside a cell as "".';
const SWALLOWED_ROWS = "a quoted cell spans lines that look like rows. If they are, remove the quote that opens it.";

/** A row so far. `quoted` is the text of a cell whose closing quote has not come yet. */
interface Draft {
  cells: string[];
  quoted: string | undefined;
}

/**
 * Reads delimited rows. It keeps the lines of a row with an open quote, so that if the quote proves to be a stray one,
 * its line alone fails and the others are read again. With csv-parse, one stray quote loses the rows after it.
 */
export function csvParser(separator: string, emit: (row: TableRow | Problem) => void, width?: number): Parser<Line> {
  let open: { first: Line; rest: Line[]; draft: Draft; bytes: number; refused: boolean } | undefined;

  function push(line: Line): void {
    if (open) extend(open, line);
    else if ("problem" in line) emit(line);
    else {
      const draft: Draft = { cells: [], quoted: undefined };
      if (!scan(line.text, separator, draft)) emit(problemAt(line.line, STRAY_QUOTE, line.text));
      else if (draft.quoted === undefined) emit({ line: line.line, cells: draft.cells, text: line.text });
      else open = { first: line, rest: [], draft, bytes: Buffer.byteLength(line.text), refused: false };
    }
  }

  function extend(row: NonNullable<typeof open>, line: Line): void {
    const { first, draft } = row;
    if (row.refused) {
      row.draft = { cells: [], quoted: "" };
      if (!scan(line.text, separator, row.draft) || row.draft.quoted === undefined) open = undefined;
      return;
    }
    row.rest.push(line);
    row.bytes += Buffer.byteLength(line.text) + 1;
    if (!scan(line.text, separator, draft) || isOverfull(draft)) giveUp();
    else if (draft.quoted === undefined) {
      open = undefined;
      const problem = row.bytes > MAX_RECORD_BYTES ? TOO_LARGE : row.rest.find((held) => "problem" in held)?.problem;
      const doubt = separator !== NO_SEPARATOR && row.rest.length > 1 && areRows(row.rest) ? SWALLOWED_ROWS : undefined;
      emit(problem ? problemAt(first.line, problem, first.text) : { ...first, cells: draft.cells, doubt });
    } else if (row.bytes > MAX_RECORD_BYTES) {
      if (areRows(row.rest)) giveUp();
      else {
        emit(problemAt(first.line, TOO_LARGE, first.text));
        open = { ...row, rest: [], refused: true };
      }
    }
  }

  function isOverfull({ cells, quoted }: Draft): boolean {
    return width !== undefined && cells.length >= width && (quoted !== undefined || cells.slice(width).some(Boolean));
  }

  /** Whether the lines read as rows of their own rather than as one cell's text. */
  function areRows(lines: Line[]): boolean {
    const sample = lines.slice(0, 100).filter(({ text }) => text !== "");
    return sample.filter(({ text }) => text.split(separator).length === width).length > sample.length * 0.8;
  }

  function giveUp(): void {
    if (!open) return;
    const { first, rest, refused } = open;
    open = undefined;
    if (!refused) emit(problemAt(first.line, STRAY_QUOTE, first.text));
    for (const line of rest) push(line);
  }

  return {
    push,
    end() {
      while (open) giveUp();
    },
    openQuote: () => open?.first.line,
    stalled() {
      if (open && areRows(open.rest)) giveUp();
    },
  };
}

/** Adds a line's cells to the row. False if its quotes make no sense. */
function scan(text: string, separator: string, row: Draft): boolean {
  for (let at = 0; ; ) {
    const start = at;
    const continued = row.quoted !== undefined;
    while (!continued && text[at] === " ") at++;
    let end: number;
    if (continued || text[at] === '"') {
      const from = continued ? at : at + 1;
      const closing = closingQuote(text, from);
      const cell = (row.quoted ?? "") + text.slice(from, closing).replaceAll('""', '"');
      if (closing === text.length) {
        row.quoted = `${cell}\n`;
        return true;
      }
      row.quoted = undefined;
      end = cellEnd(text, separator, closing);
      if (text.slice(closing + 1, end).trim() === "") row.cells.push(cell);
      else {
        // Text that only starts with a quotation, such as: "Fine" is what she said
        const literal = text.slice(start, end).trim();
        if (continued || literal.split('"').length % 2 === 0) return false;
        row.cells.push(literal);
      }
    } else {
      end = cellEnd(text, separator, at);
      row.cells.push(text.slice(at, end).trim());
    }
    if (end === text.length) return true;
    at = end + 1;
  }
}

function cellEnd(text: string, separator: string, from: number): number {
  const at = text.indexOf(separator, from);
  return at < 0 ? text.length : at;
}

function closingQuote(text: string, from: number): number {
  let at = text.indexOf('"', from);
  while (at >= 0 && text[at + 1] === '"') at = text.indexOf('"', at + 2);
  return at < 0 ? text.length : at;
}
