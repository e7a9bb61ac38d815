// Figures about all the runs of a store. An ended run never changes, so it is read once and only its sums are kept.
import { setImmediate as yieldToEventLoop } from "node:timers/promises";
import { eachRun, type RunQuery, type RunRow, type Storage } from "../../core/store.ts";
import { idOfFirstTry, idOfTry, tryOf } from "../../jobs/identity.ts";
import { RecentSeries, Series, WINDOWS } from "./series.ts";
import { count, countAsRetried, noTally, type Tally } from "./tally.ts";

const PAGE = 1000;

/** The runs of a scope, or of one job in it. */
export interface Group {
  ended: Tally;
  all: Series;
  /** As of the last update. */
  unended?: Tally;
}

export interface JobGroup extends Group {
  agent: string;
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
    const unended = new Map<Group, Tally>();
    const left = new Set(this.#unended);
    const countUnended = (row: RunRow): void => {
      for (const group of this.#groupsOf(row)) {
        const tally = unended.get(group) ?? noTally();
        unended.set(group, tally);
        count(tally, row);
      }
    };

    for await (const row of this.#rows({ ended: false, before: this.#after + 1 }, stop))
      if (left.delete(row.no)) countUnended(row);
    for (const no of left) {
      if (stop()) return;
      await this.#reread(no);
    }
    for await (const row of this.#rows({ after: this.#after }, stop)) {
      await this.#replaceEarlierTry(row);
      this.#after = row.no;
      if (row.ended) this.#countEnded(row);
      else {
        this.#unended.add(row.no);
        countUnended(row);
      }
    }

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

  async #reread(no: number): Promise<void> {
    const row = await this.#storage.find(no);
    if (!row || row.ended) this.#unended.delete(no);
    if (row?.ended) this.#countEnded(row);
  }

  async #replaceEarlierTry({ scope, job, id }: RunRow): Promise<void> {
    if (job === null || tryOf(id) === 1) return;
    const earlier = await this.#storage.find({ scope, id: idOfTry(idOfFirstTry(id), tryOf(id) - 1) });
    if (!earlier?.ended || earlier.job !== job) return;
    if (this.#unended.has(earlier.no)) await this.#reread(earlier.no);
    for (const group of this.#groupsOf(earlier)) countAsRetried(group.ended, earlier);
  }

  #countEnded(row: RunRow): void {
    const { no, scope, job, agent, status, updatedAt, summary } = row;
    const { inputTokens = 0, outputTokens = 0 } = summary?.usage ?? {};
    const completed = Number(status === "completed");
    const point = { completed, others: 1 - completed, inputTokens, outputTokens };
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
    const group = scope.jobs.get(job) ?? { agent, ended: noTally(), all: new Series() };
    scope.jobs.set(job, group);
    return [scope, group];
  }
}
