// Figures about all the runs of a store. An ended run never changes, so it is read once and only its sums are kept.
import { setImmediate as yieldToEventLoop } from "node:timers/promises";
import { eachRun, type RunQuery, type RunRow, type Storage } from "../../core/store.ts";
import { idOfFirstTry, idOfTry, tryOf } from "../../jobs/identity.ts";
import { isHalted } from "./halts.ts";
import { RecentSeries, type Sample, Series, WINDOWS } from "./series.ts";
import { count, countAsRetried, noTally, type Tally } from "./tally.ts";

const PAGE = 1000;

/** The runs of a scope, or of one job in it. */
export interface Group {
  ended: Tally;
  all: Series;
  /** As of the last update. */
  unended?: Unended;
}

interface Unended extends Tally {
  halts: Sample[];
}

export interface JobGroup extends Group {
  agent: string;
  /** The number of each record's first run, in order. */
  firstRuns: number[];
}

interface ScopeGroup extends Group {
  hour: RecentSeries;
  day: RecentSeries;
  jobs: Map<string, JobGroup>;
}

export class RunTotals {
  readonly scopes = new Map<string, ScopeGroup>();
  /** Whether the whole store has been read once. */
  whole = false;
  readonly #storage: Storage;
  #after = 0;
  readonly #unended = new Set<number>();
  /**
   * The run that ended first, for each scope, job and agent. Any pruning deletes one of these, which is how it is
   * noticed.
   */
  readonly #firstEnded = new Map<string, { no: number; endedAt: number }>();

  constructor(storage: Storage) {
    this.#storage = storage;
  }

  /** Takes in the runs that are new, and those that have changed. */
  async update(stop: () => boolean): Promise<void> {
    for await (const row of this.#rows({ after: this.#after }, stop)) {
      await this.#replaceEarlierTry(row);
      this.#after = row.no;
      if (tryOf(row.id) === 1) this.#groupsOf(row)[1]?.firstRuns.push(row.no);
      if (row.ended) this.#countEnded(row);
      else this.#unended.add(row.no);
    }

    const unended = new Map<Group, Unended>();
    const left = new Set(this.#unended);
    for await (const row of this.#rows({ ended: false, before: this.#after + 1 }, stop)) {
      for (const group of left.delete(row.no) ? this.#groupsOf(row) : []) {
        const tally = unended.get(group) ?? { ...noTally(), halts: [] };
        unended.set(group, tally);
        count(tally, row);
        if (isHalted(row)) tally.halts.push(sampleOf(row));
      }
    }
    const gone = new Map<number, RunRow | undefined>();
    for (const no of left) {
      if (stop()) return;
      gone.set(no, await this.#storage.find(no));
    }

    // Nothing is awaited from here on, so no request sees a run both among the ended and among the unended.
    for (const [no, row] of gone) this.#moveToEnded(no, row);
    for (const scope of this.scopes.values())
      for (const group of [scope, ...scope.jobs.values()]) group.unended = unended.get(group);
    this.whole = true;
  }

  /** Whether runs were deleted. They cannot be subtracted from the sums, so everything must then be counted again. */
  async wasPruned(): Promise<boolean> {
    for (const { no } of this.#firstEnded.values()) if (!(await this.#storage.find(no))) return true;
    return false;
  }

  async *#rows(query: Omit<RunQuery, "limit">, stop: () => boolean): AsyncGenerator<RunRow> {
    let read = 0;
    for await (const row of eachRun(this.#storage, { ...query, parent: null }, PAGE)) {
      yield row;
      // SQLite answers at once, so without this a long count would hold up every run and request.
      if (++read % PAGE === 0) await yieldToEventLoop();
      if (stop()) return;
    }
  }

  /** Without a row, the run has been deleted. */
  #moveToEnded(no: number, row: RunRow | undefined): void {
    if (!row || row.ended) this.#unended.delete(no);
    if (row?.ended) this.#countEnded(row);
  }

  async #replaceEarlierTry({ scope, job, id }: RunRow): Promise<void> {
    if (job === null || tryOf(id) === 1) return;
    const earlier = await this.#storage.find({ scope, id: idOfTry(idOfFirstTry(id), tryOf(id) - 1) });
    if (!earlier?.ended || earlier.job !== job) return;
    if (this.#unended.has(earlier.no)) this.#moveToEnded(earlier.no, earlier);
    for (const group of this.#groupsOf(earlier)) countAsRetried(group.ended, earlier);
  }

  #countEnded(row: RunRow): void {
    const { no, scope, job, agent } = row;
    const [updatedAt, point] = sampleOf(row);
    const groups = this.#groupsOf(row);
    for (const group of groups) {
      count(group.ended, row);
      group.all.add(updatedAt, point);
    }
    groups[0].hour.add(updatedAt, point);
    groups[0].day.add(updatedAt, point);

    const kind = `${scope}\0${job}\0${agent}`;
    if (updatedAt < (this.#firstEnded.get(kind)?.endedAt ?? Infinity))
      this.#firstEnded.set(kind, { no, endedAt: updatedAt });
  }

  #groupsOf({ scope: name, job, agent }: RunRow): [ScopeGroup] | [ScopeGroup, JobGroup] {
    const scope = this.scopes.get(name) ?? {
      ended: noTally(),
      all: new Series(),
      hour: new RecentSeries(WINDOWS.hour),
      day: new RecentSeries(WINDOWS.day),
      jobs: new Map<string, JobGroup>(),
    };
    this.scopes.set(name, scope);
    if (job === null) return [scope];
    const group = scope.jobs.get(job) ?? { agent, firstRuns: [], ended: noTally(), all: new Series() };
    scope.jobs.set(job, group);
    return [scope, group];
  }
}

function sampleOf({ status, ended, updatedAt, summary }: RunRow): Sample {
  const { inputTokens = 0, outputTokens = 0 } = summary?.usage ?? {};
  const [completed, halted] = [Number(status === "completed"), Number(!ended)];
  return [updatedAt, { completed, halted, others: 1 - completed - halted, inputTokens, outputTokens }];
}
