import { isObject, type Json } from "../core/json.ts";
import { looseName } from "./names.ts";
import type { StoredCell } from "./record.ts";

/** A record's result. Rows have more fields than these, which the JSON formats keep. */
export interface OutputRow {
  id: string;
  status: string;
  input: Json;
  output?: Json;
  reason?: { code: string; message: string };
  failedCalls?: readonly unknown[];
  warning?: string;
  earlier?: { id: string; output: Json };
  /** For a workbook: the input's cells that came from one and are not text. */
  storedCells?: Record<string, StoredCell>;
}

export type Cell = Json | undefined;

/** The columns of a table of results. They grow as rows bring new keys. */
export interface Columns {
  /** Adds the columns that a row needs, and says whether there were any. */
  include(row: OutputRow): boolean;
  names(): string[];
  /** Tells the columns apart while more are being added, which changes positions and may change names. */
  ids(): string[];
  cellsOf(row: OutputRow): Cell[];
}

/** The key of the column that holds a whole value, not one of its fields. */
const WHOLE = Symbol("whole");
type Key = string | typeof WHOLE;

/** Columns that a table has only if some row has something for them. */
const NOTES = Object.entries<(row: OutputRow) => Cell>({
  failed_calls: (row) => row.failedCalls?.length,
  warning: (row) => row.warning,
  earlier_output: (row) => row.earlier?.output,
});

export interface TableOptions {
  inputColumns?: readonly string[];
  outputFields?: readonly string[];
  /** Whether the last column holds each row's run id. */
  runIds?: boolean;
}

export function resultColumns({ inputColumns = [], outputFields = [], runIds }: TableOptions = {}): Columns {
  const spreads = outputFields.length > 0;
  const inputs = new Set<Key>(inputColumns);
  const outputs = new Set<Key>(spreads ? outputFields : [WHOLE]);
  const notes = new Map<string, (row: OutputRow) => Cell>();
  const keysOf = (value: Json): Key[] => (isObject(value) ? Object.keys(value) : value === null ? [] : [WHOLE]);
  const fieldOf = (value: Cell, key: Key): Cell => {
    if (!isObject(value)) return key === WHOLE ? value : undefined;
    return key !== WHOLE && Object.hasOwn(value, key) ? value[key] : undefined;
  };

  return {
    include(row) {
      const { input, output = null } = row;
      const before = inputs.size + outputs.size + notes.size;
      for (const key of keysOf(input)) inputs.add(key);
      if (spreads) for (const key of keysOf(output)) outputs.add(key);
      for (const [name, cellOf] of NOTES) if (cellOf(row) !== undefined) notes.set(name, cellOf);
      return inputs.size + outputs.size + notes.size > before;
    },
    names() {
      // If names clash, the input's columns keep theirs, and the added ones are renamed.
      const taken = new Set([...inputs].filter((key) => key !== WHOLE).map(looseName));
      const claim = (wanted: string, prefix: string): string => {
        let name = wanted;
        for (let attempt = 1; taken.has(looseName(name)); attempt++) {
          name = `${prefix}_${wanted}${attempt > 1 ? `_${attempt}` : ""}`;
        }
        taken.add(looseName(name));
        return name;
      };
      return [
        ...[...inputs].map((key) => (key === WHOLE ? claim("input", "run") : key)),
        ...[...outputs].map((key) => (key === WHOLE ? claim("output", "run") : claim(key, "output"))),
        claim("status", "run"),
        claim("error", "run"),
        ...Array.from(notes.keys(), (name) => claim(name, "run")),
        ...(runIds ? [claim("run_id", "treadle")] : []),
      ];
    },
    ids: () => [
      ...Array.from(inputs, (key) => (key === WHOLE ? "input" : `input.${key}`)),
      ...Array.from(outputs, (key) => (key === WHOLE ? "output" : `output.${key}`)),
      "status",
      "error",
      ...notes.keys(),
      ...(runIds ? ["run_id"] : []),
    ],
    cellsOf: (row) => [
      ...Array.from(inputs, (key) => fieldOf(row.input, key)),
      ...Array.from(outputs, (key) => (spreads ? fieldOf(row.output, key) : row.output)),
      row.status,
      row.reason && `${row.reason.code}: ${row.reason.message}`,
      ...Array.from(notes.values(), (cellOf) => cellOf(row)),
      ...(runIds ? [row.id] : []),
    ],
  };
}
