import { fingerprint } from "../../core/ids.ts";
import { isObject, type JsonObject, setField, toJson } from "../../core/json.ts";
import { Unreadable } from "../../jobs/run-all.ts";
import type { StoredCell } from "../../records/record.ts";
import type { OutputRow } from "../../records/write.ts";
import type { InputRecord } from "../input/records.ts";

type Carried = { input: JsonObject; storedCells?: Record<string, StoredCell> };

/** Keeps for a record's output row what its run's input lacks: the types of a workbook's cells, and an unreadable row's cells. */
export class CarriedCells {
  /** By the input's fingerprint, since a row that was read back from the store is another object than its record. */
  readonly #waiting = new Map<string, Carried[]>();
  readonly #reads: (column: string) => boolean;
  readonly #writesWorkbook: boolean;

  constructor(reads: (column: string) => boolean, writesWorkbook: boolean) {
    this.#reads = reads;
    this.#writesWorkbook = writesWorkbook;
  }

  add({ source, input }: InputRecord): void {
    if (!("value" in source) || !isObject(source.value) || !isObject(input)) return;
    const { value, sheetCells } = source;
    const failed = input instanceof Unreadable;
    if (!failed && !sheetCells) return;
    const given = toJson(failed ? input.text : input);
    const cells = new Map(Object.entries(sheetCells ?? {}));
    const carried: Carried = { input: { ...(failed ? value : (given as JsonObject)) } };
    for (const [column, cell] of cells) if (failed || !this.#reads(column)) setField(carried.input, column, cell.value);
    if (this.#writesWorkbook)
      carried.storedCells = Object.fromEntries(Array.from(cells, ([column, { stored }]) => [column, stored]));
    const key = fingerprint(given);
    if (!this.#waiting.get(key)?.push(carried)) this.#waiting.set(key, [carried]);
  }

  restore(row: OutputRow): OutputRow {
    if (this.#waiting.size === 0) return row;
    const key = fingerprint(row.input);
    const equals = this.#waiting.get(key);
    const carried = equals?.shift();
    if (equals?.length === 0) this.#waiting.delete(key);
    return { ...row, ...carried };
  }
}
