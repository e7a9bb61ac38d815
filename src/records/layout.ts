import { extname } from "node:path";
import { csvParser, NO_SEPARATOR } from "./csv.ts";
import { isComment, isValidJson } from "./json.ts";
import { byLine, isFence } from "./lines.ts";
import type { FieldFinder } from "./names.ts";
import { badInput } from "./record.ts";
import { findHeader, type Header, readsAsNames, type TableRow } from "./table.ts";

/** How a text file holds its records. */
export type Layout = { firstLine: number; fenced: boolean } & (
  | { format: "jsonl" | "json" | "lines" }
  | { format: "csv"; separator: string; header: Header }
);

type Delimited = { separator: string; header: Header };

const SEPARATORS = [",", "\t", ";", "|"];
const SAMPLE_LINES = 500;
const ARRAY_START = /^\[\s*(?:$|[{["]|\]$|\/\/|(?:-?[\d.]+(?:[eE][+-]?\d+)?|true|false|null)\s*(?:,|\]$))/;

/** Tells the layout from the start of the text. The file's name counts only where the text leaves doubt. */
export function layoutOf(name: string, head: string, whole: boolean, fieldOf: FieldFinder): Layout {
  const lines = head.split("\n", SAMPLE_LINES + 1);
  if (lines.length > SAMPLE_LINES || (!whole && lines.slice(0, -1).some(hasText))) lines.pop();
  let skipped = Math.max(lines.findIndex(hasText), 0);
  const fenced = isFence(lines[skipped] ?? "");
  if (fenced) skipped++;
  const declared = /^"?sep=(.)"?[,;\s]*$/i.exec(lines[skipped] ?? "")?.[1];
  if (declared) skipped++;
  const start = { firstLine: skipped + 1, fenced };
  const body = lines.map((text, index) => (index < skipped || (fenced && isFence(text)) ? "" : text));
  const content = body.filter(hasText);
  const extension = extname(name).toLowerCase();

  if (/^\s*<(?:\?xml|!doctype html|html|table)\b/i.test(content[0] ?? "") && extension !== ".txt") {
    throw badInput(`${name} is a web page or XML. Export the records as CSV, JSON Lines or xlsx.`);
  }

  const json = jsonFormat(content);
  if (json) return { ...start, format: json };
  const table = bestTable(body, declared ? [declared] : SEPARATORS, fieldOf);
  const namedAsTable = declared !== undefined || [".csv", ".tsv", ".tab"].includes(extension);
  if (table && (namedAsTable || isTable(table))) {
    const oneColumn = table.header.row.cells.length === 1;
    return { ...start, format: "csv", header: table.header, separator: oneColumn ? NO_SEPARATOR : table.separator };
  }
  if (namedAsTable && content.length > 0) {
    throw badInput(`${name}, line ${body.findIndex(hasText) + 1}: no header can be read here. Check its quotes.`);
  }
  return { ...start, format: [".jsonl", ".ndjson", ".json"].includes(extension) ? "jsonl" : "lines" };
}

function hasText(line: string): boolean {
  return line.trim() !== "";
}

function jsonFormat(lines: string[]): "json" | "jsonl" | undefined {
  const content = lines.filter((text) => !isComment(text));
  const [first = "", second = ""] = content.slice(0, 2).map((text) => text.trim());
  if (ARRAY_START.test(first)) {
    if (isValidJson(first)) return second.startsWith("[") ? "jsonl" : "json";
    if (!/^\["[^"]*"\]./.test(first)) return "json";
  }
  if (first === "{") return "json";
  if (/^\{\s*["}]/.test(first))
    return !isValidJson(first) && /[[{,]$/.test(first) && !isObjectLine(second) && second ? "json" : "jsonl";
  const objects = content.filter(isObjectLine).length;
  return objects > 0 && objects * 2 >= content.length ? "jsonl" : undefined;
}

function isObjectLine(text: string): boolean {
  return /^\{\s*"/.test(text) && isValidJson(text.trimEnd().replace(/,$/, ""));
}

/** Tries each separator, and takes the one whose header names most fields and best fits the rows. */
function bestTable(lines: string[], separators: string[], fieldOf: FieldFinder): Delimited | undefined {
  const tables = separators.flatMap((separator) => {
    const rows: TableRow[] = [];
    const parser = byLine(
      csvParser(separator, (row) => {
        // A broken line keeps its place, so that the row under a broken header is not taken for the header.
        rows.push("cells" in row ? row : { line: row.line, text: row.text, cells: row.text.split(separator) });
      }),
    );
    parser.push(lines.join("\n"));
    parser.end();
    const header = findHeader(rows, fieldOf);
    return header ? [{ separator, header }] : [];
  });
  const width = ({ header }: Delimited): number => header.row.cells.length;
  return tables.sort(
    (a, b) =>
      b.header.matches - a.header.matches ||
      Number(width(b) > 1) - Number(width(a) > 1) ||
      evenness(b) - evenness(a) ||
      width(b) - width(a),
  )[0];
}

/** The share of rows that are as wide as the header. */
function evenness({ header: { row, below } }: Delimited): number {
  return below.length === 0 ? 1 : below.filter(({ cells }) => cells.length === row.cells.length).length / below.length;
}

/** Tells a table from plain lines, which may have commas in them too. */
function isTable(table: Delimited): boolean {
  const { row, matches, above } = table.header;
  if (matches > 1) return true;
  if (row.cells.length === 1) return matches === 1 && above.length === 0;
  const spacedLikeProse = table.separator !== "\t" && row.text.includes(`${table.separator} `);
  if (matches === 1) return !spacedLikeProse || (readsAsNames(row) && evenness(table) >= 0.5);
  if (above.length >= table.header.below.length && above.length > 0) return false;
  const isListOfWords = row.cells.length > 2 && row.cells.every((cell) => !cell.includes(" "));
  return readsAsNames(row) && (!spacedLikeProse || isListOfWords) && evenness(table) >= 0.8;
}
