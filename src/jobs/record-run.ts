// One record of a job: running it, trying it again, and making its row.
import { TreadleError } from "../core/errors.ts";
import { isJson } from "../core/json.ts";
import type { Result } from "../core/result.ts";
import type { RunRow } from "../core/store.ts";
import type { AdvanceOptions, Binding } from "../engine/engine.ts";
import type { Log } from "../engine/log.ts";
import { openRun, refusal } from "../engine/open.ts";
import { failedCallsOf } from "./failed-calls.ts";
import { type FoundRun, findRun, isWorthRetrying, type JobRecord, type RunFinder } from "./find-run.ts";
import { idOfTry, type RunSet } from "./identity.ts";
import type { RowOrigin } from "./options.ts";
import type { OrphanedRuns } from "./orphaned-runs.ts";
import type { RecordRun, Row } from "./schedule.ts";
import { warningFor } from "./warnings.ts";

/** What all the records of a job share. */
export interface JobContext extends RunFinder, Pick<AdvanceOptions, "budget"> {
  /** The runs whose records this pass has read. */
  seen: RunSet;
  /** Absent in a job's first pass. */
  orphanedRuns: OrphanedRuns | undefined;
  settle(row: RunRow, options: AdvanceOptions): Promise<Log>;
  resultOf(log: Log): Promise<Result>;
  /** For a run that has ended, and that an earlier pass began. */
  noteOrigin(log: Log, origin: Omit<RowOrigin, "agentChanged">): Promise<void>;
}

export async function recordRunFor(
  job: JobContext,
  binding: Binding,
  given: unknown,
  record: JobRecord,
): Promise<RecordRun> {
  const found = await findRun(job, binding, record);
  const { row, conflict, log } = found;
  if (conflict) {
    const message = `${conflict.message} If the record was edited, retry the failed records, or start the job afresh.`;
    return refusedRecord({ ...refusal(row.id, { ...conflict, message }), input: given });
  }
  job.seen.add(row.no);
  const recordRun = new StoredRecordRun(job, binding, found, given);
  if (log?.ended) {
    await job.noteOrigin(log, { reused: true, ...(found.isEdited && { edited: true }) });
    recordRun.row = await recordRun.rowOf(log);
    return recordRun;
  }
  const blocker = await job.orphanedRuns?.clearAhead(row);
  if (!blocker) return recordRun;
  const message = `Run "${blocker.id}" is ahead on this key, and is half done, but its record was edited, moved or removed. Resume or cancel it, and run the job again.`;
  const queued = { ...refusal(row.id, { code: "queued", message }), status: "queued", input: given } as Row;
  return settledAs(await withEarlier(job, queued, found.earlier?.no));
}

async function withEarlier({ engine, resultOf }: JobContext, row: Row, no: number | undefined): Promise<Row> {
  const earlier = no === undefined || row.success ? undefined : await engine.storage.find(no);
  if (earlier) row.earlier = { id: earlier.id, output: (await resultOf(await engine.read(earlier))).output };
  return row;
}

const withoutRun = new WeakSet<Row>();

export const hasNoRun = (row: Row): boolean => withoutRun.has(row);

/** For a record that has no run. */
export function refusedRecord(row: Row): RecordRun {
  withoutRun.add(row);
  return settledAs(row);
}

function settledAs(row: Row): RecordRun {
  const same = async (): Promise<Row> => row;
  return { row, run: same, reread: same, releaseMemory: () => {} };
}

class StoredRecordRun implements RecordRun {
  row: Row | undefined;
  readonly #job: JobContext;
  readonly #binding: Binding;
  /** The run's row, or only its number once its memory has been released. */
  #run: RunRow | number;
  #lastTry: number;
  #triesUsed: number;
  #record: { value: unknown } | undefined;
  readonly #isNew: boolean;
  readonly #isEdited: boolean;
  readonly #earlier: number | undefined;

  constructor(job: JobContext, binding: Binding, found: FoundRun, record: unknown) {
    this.#job = job;
    this.#binding = binding;
    this.#run = found.row;
    this.#lastTry = found.lastTry;
    this.#triesUsed = found.triesUsed;
    this.#record = { value: record };
    this.#isNew = found.isNew;
    this.#isEdited = found.isEdited === true;
    this.#earlier = found.earlier?.no;
  }

  async run(): Promise<Row> {
    const { engine, budget, tries } = this.#job;
    for (let row = await this.#stored(); ; ) {
      const advanceOptions: AdvanceOptions = {
        binding: this.#binding,
        given: this.#record?.value,
        budget: this.#isNew ? undefined : budget,
      };
      const log = await this.#job.settle(row, advanceOptions);
      if (!isWorthRetrying(log) || this.#triesUsed++ >= tries) {
        if (log.ended && !this.#isNew) await this.#job.noteOrigin(log, { reused: false });
        return this.rowOf(log);
      }
      const id = idOfTry(row.id, ++this.#lastTry);
      const { scope, job, key } = row;
      const { input, context } = log.started;
      ({ row } = await openRun(engine, this.#binding, {
        scope,
        id,
        job: job ?? undefined,
        key: key ?? undefined,
        input,
        context,
        budget,
      }));
      this.#job.seen.add(row.no);
      this.#run = row;
    }
  }

  releaseMemory(): void {
    this.row = undefined;
    // The store has only the JSON of a record, which has lost any dates and classes, and any edit since.
    if (!this.#isEdited && isJson(this.#record?.value)) this.#record = undefined;
    if (typeof this.#run !== "number") this.#run = this.#run.no;
  }

  async reread(): Promise<Row> {
    return this.rowOf(await this.#job.engine.read(await this.#stored()));
  }

  async rowOf(log: Log): Promise<Row> {
    const input = this.#record ? this.#record.value : log.started.input;
    const row: Row = { ...(await this.#job.resultOf(log)), input };
    const failedCalls = await failedCallsOf(this.#job.engine, log);
    if (failedCalls.length > 0) row.failedCalls = failedCalls;
    const warning = row.output === undefined ? undefined : warningFor(log, failedCalls);
    if (warning) row.warning = warning;
    return withEarlier(this.#job, row, this.#earlier);
  }

  async #stored(): Promise<RunRow> {
    const row = typeof this.#run === "number" ? await this.#job.engine.storage.find(this.#run) : this.#run;
    if (!row)
      throw new TreadleError(
        "run_not_found",
        "A run of this job was deleted while the job was going on. Run the job again.",
      );
    return row;
  }
}
