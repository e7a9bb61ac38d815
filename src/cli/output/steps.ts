// `run --steps`: a job as a person reads it, with each record's steps and then a table of the results.

import { asText, isObject, type Json, toJson } from "../../core/json.ts";
import type { TraceCall } from "../../core/result.ts";
import { clip, counted } from "../../core/text.ts";
import type { Row } from "../../jobs/schedule.ts";
import { oneLine } from "../../platform/terminal.ts";
import type { OutputRow } from "../../records/write.ts";
import { print, quoted, screen, table } from "./screen.ts";

const LINE_LENGTH = 300;
const CELL_LENGTH = 60;
/** A table is for reading, and is held in memory until it is whole. */
const MAX_ROWS = 1000;

export function showSteps({ input, trace, output, reason }: Row): void {
  const say: typeof screen.line = (text, style) => screen.line(clip(oneLine(text), LINE_LENGTH), style);
  screen.line("");
  say(Object.values(cellsOf(toJson(input), "input")).join(" · "), "bold");
  for (const { reasoning, text, calls, verdict } of trace) {
    const thought = reasoning || (calls.length > 0 ? text : "");
    if (thought) say(thought, "dim");
    showCalls(calls);
    if (verdict?.kind === "rejected" && verdict.reason) say(`(Sent back: ${verdict.reason})`, "dim");
  }
  if (reason) say(reason.message, "yellow");
  else say(asText(toJson(output)), "green");
}

/** A script's calls are shown beneath it. */
function showCalls(calls: readonly TraceCall[], indent = ""): void {
  const say: typeof screen.line = (text, style) => screen.line(indent + clip(oneLine(text), LINE_LENGTH), style);
  for (const { name, args, status, observation = "…", calls: inner = [] } of calls) {
    say(`→ ${name} ${JSON.stringify(args)}`, "cyan");
    showCalls(inner, `${indent}    `);
    if (status === "failed") say(`✗ ${asText(observation ?? "")}`, "red");
    else if (status === "completed") say(`← ${asText(observation ?? "")}`, "dim");
  }
}

/** The results as a table, with each run's id for `treadle show` and `fork`. */
export class ResultsTable {
  readonly #rows: { input: Cells; output: Cells; status: string; id: string }[] = [];
  #leftOut = 0;

  /** `runId` is absent for a record that got no run, or whose run is not kept. */
  add({ input, output, status, reason }: OutputRow, runId: string | undefined): void {
    if (this.#rows.length === MAX_ROWS) this.#leftOut++;
    else
      this.#rows.push({
        input: cellsOf(input, "input"),
        output: cellsOf(output, "answer"),
        status: reason?.code ?? status,
        id: runId === undefined ? "" : oneLine(quoted(runId)),
      });
  }

  print(): void {
    const rows = this.#rows;
    const columns = (["input", "output"] as const).flatMap((side) =>
      [...new Set(rows.flatMap((row) => Object.keys(row[side])))].map((name) => ({ side, name })),
    );
    const short = (cell = ""): string => clip(oneLine(cell), CELL_LENGTH);
    const header = [...columns.map(({ name }) => short(name)), "status", rows.some(({ id }) => id) ? "run" : ""];
    const lines = rows.map((row) => [...columns.map(({ side, name }) => short(row[side][name])), row.status, row.id]);
    screen.line("");
    print(table([header, ...lines]));
    if (this.#leftOut > 0)
      screen.line(`And ${counted(this.#leftOut, "more row")}. The same command with --out writes them all.`);
  }
}

type Cells = Record<string, string>;

function cellsOf(value: Json | undefined, name: string): Cells {
  if (value === undefined) return {};
  const fields = isObject(value) ? Object.entries(value) : [[name, value] as const];
  return Object.fromEntries(fields.map(([field, item]) => [field, asText(item as Json)]));
}
