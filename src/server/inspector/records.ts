// A job as a table of its records: a page at a time, or whole as a file.
import { setImmediate as yieldToEventLoop } from "node:timers/promises";
import { isObject, mapStrings } from "../../core/json.ts";
import { recordIdOf, searchFor, wordsOf } from "../../core/search.ts";
import { eachRun, type RunRow } from "../../core/store.ts";
import { clip } from "../../core/text.ts";
import { failedCallsOf } from "../../jobs/failed-calls.ts";
import { idOfFirstTry, tryOf } from "../../jobs/identity.ts";
import { warningFor } from "../../jobs/warnings.ts";
import { type OutputRow, resultColumns } from "../../records/columns.ts";
import { delimitedLine, jsonText } from "../../records/write.ts";
import type { Host } from "../../runtime/host.ts";
import { jobPassName, jobScoresName, type Pass, type Scores } from "../../runtime/job-reports.ts";
import type { Service } from "../service.ts";
import { findRuns, hasReason, type RunFilters, wasRetried } from "./finding.ts";
import { haltOf } from "./halts.ts";
import type { JobRecord, RecordPage, ScoredRecords } from "./shapes.ts";

const CELL_LENGTH = 300;
const ROWS_PER_YIELD = 200;
/** The id of a record that has none of its own. */
const DIGEST = /^[0-9a-f]{20}(#\d+)?$/;

export interface JobTable {
  service: Service;
  scope: string;
  job: string;
  /** The number of each record's first run, in order. */
  firstRuns: readonly number[];
}

export async function passOf({ storage }: Host, scope: string, job: string): Promise<Pass | undefined> {
  return (await storage.value(jobPassName(scope, job))) as Pass | undefined;
}

async function recordOf({ engine }: Host, row: RunRow): Promise<JobRecord> {
  const log = await engine.read(row);
  const { id, job, status, summary } = row;
  const reason = status === "running" ? undefined : summary?.reason;
  const record = recordIdOf(id, job ?? "");
  const output = log.answer();
  const warning = output === undefined ? undefined : warningFor(log, await failedCallsOf(engine, log));
  return { id, record, hasRun: true, status, input: log.started.input, output, reason, warning };
}

async function refusedIn(host: Host, scope: string, job: string): Promise<JobRecord[]> {
  const { refused = [] } = (await passOf(host, scope, job)) ?? {};
  return refused.map((each) => ({ ...each, record: recordIdOf(each.id, job).replace(/^!/, ""), hasRun: false }));
}

function shortened(row: JobRecord): JobRecord {
  const [input, output] = mapStrings([row.input, row.output], (text) => clip(text, CELL_LENGTH));
  return { ...row, input, output };
}

async function tableRowOf({ service, scope, firstRuns }: JobTable, row: RunRow): Promise<JobRecord> {
  const record = await recordOf(service.host, row);
  const first = tryOf(row.id) === 1 ? row : await service.host.find(idOfFirstTry(row.id), scope);
  const index = first && DIGEST.test(record.record) ? firstRuns.indexOf(first.no) : -1;
  return { ...shortened(record), number: index < 0 ? undefined : index + 1, halt: await haltOf(service, row) };
}

/** In the order in which they were read. Those that got no run head the first page. */
export async function recordPage(table: JobTable, filters: RunFilters): Promise<RecordPage> {
  const { scope, job } = table;
  const { host } = table.service;
  const { status, q = "", after } = filters;
  const terms = q.trim() === "" ? [] : searchFor(q).terms;
  const refused = (after === undefined ? await refusedIn(host, scope, job) : []).filter((each) => {
    const words = wordsOf([each.record, each.input ?? null]);
    const hasTerms = terms.every((term) => words.includes(term));
    return hasTerms && (status ?? each.status) === each.status && hasReason(each.reason, filters);
  });
  const { rows, next } = await findRuns(host, scope, { ...filters, job }, { newestFirst: false, lastTries: true });
  const records = await Promise.all(rows.map((row) => tableRowOf(table, row)));
  return { records: [...refused.map(shortened), ...records], next };
}

/** Resolves to nothing unless the job is an evaluation that has finished. */
export async function scoredRecords(table: JobTable): Promise<ScoredRecords | undefined> {
  const { scope, job } = table;
  const { host } = table.service;
  const scores = (await host.storage.value(jobScoresName(scope, job))) as Scores | undefined;
  if (!scores) return undefined;
  const worst = scores.worst.map(async (scored) => {
    const row = await host.find(scored.id, scope);
    return row ? [{ ...(await tableRowOf(table, row)), ...scored }] : [];
  });
  return { ...scores, worst: (await Promise.all(worst)).flat() };
}

async function* rowsOf(host: Host, scope: string, job: string): AsyncGenerator<OutputRow> {
  const rowOf = ({ record: _, hasRun: __, input = null, ...rest }: JobRecord): OutputRow => ({ ...rest, input });
  let read = 0;
  for await (const row of eachRun(host.storage, { scope, job, parent: null })) {
    host.checkOpen();
    if (!(await wasRetried(host.storage, row))) yield rowOf(await recordOf(host, row));
    // SQLite answers at once, so without this a large job would hold up every run and request.
    if (++read % ROWS_PER_YIELD === 0) await yieldToEventLoop();
  }
  yield* (await refusedIn(host, scope, job)).map(rowOf);
}

export async function* jsonLinesOf(host: Host, scope: string, job: string): AsyncGenerator<string> {
  for await (const row of rowsOf(host, scope, job)) yield `${jsonText(row)}\n`;
}

/** The job is read twice, since the header needs every row's fields. */
export async function* csvOf(host: Host, scope: string, job: string): AsyncGenerator<string> {
  const [inputs, outputFields] = [resultColumns(), new Set<string>()];
  const examples: OutputRow[] = [];
  let hasText = false;
  for await (const row of rowsOf(host, scope, job)) {
    if (inputs.include(row)) examples.push(row);
    if (isObject(row.output)) for (const field of Object.keys(row.output)) outputFields.add(field);
    else if (row.output !== undefined && !hasText) hasText = examples.push(row) > 0;
  }
  const columns = resultColumns({ outputFields: [...outputFields], runIds: true });
  for (const row of examples) columns.include(row);
  yield `\ufeff${delimitedLine(columns.names(), ",")}`;
  for await (const row of rowsOf(host, scope, job)) yield delimitedLine(columns.cellsOf(row), ",");
}
