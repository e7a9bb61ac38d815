import { eachRun } from "../../core/store.ts";
import { jobSizeName } from "../../engine/budget.ts";
import { within } from "../../platform/timers.ts";
import type { Host } from "../../runtime/host.ts";
import type { Pass } from "../../runtime/job-reports.ts";
import { passOf } from "./records.ts";
import { type JobGroup, RunTotals } from "./run-totals.ts";
import { Series } from "./series.ts";
import type { Failure, Figures, JobInfo, Overview, Period } from "./shapes.ts";
import { added, sumOf, tallyOfRefusals } from "./tally.ts";

/** A request waits this long for an update, and is then answered from what is known. */
const MAX_WAIT_MS = 300;
/** After a slow update, the next one waits this many times as long as it took. */
const PAUSE_FACTOR = 4;
const QUICK_MS = 50;
/** Deleting one thread leaves no sign, so the store is counted afresh now and then. */
const RECOUNT_MS = 600_000;
const SCOPES_LISTED = 200;
/** Between two records a job has no running run, so it counts as idle only after this long. */
const IDLE_AFTER_MS = 5000;

/** Keeps the totals of a store's runs up to date, for as long as the page asks for them. */
export class Statistics {
  readonly #host: Host;
  #totals: RunTotals;
  #countedAt = Date.now();
  #pausedUntil = 0;
  #updating: Promise<void> | undefined;

  constructor(host: Host) {
    this.#host = host;
    this.#totals = new RunTotals(host.storage);
  }

  /** The first few, by name. The default scope has none. */
  async scopes(): Promise<string[]> {
    const { scopes } = await this.#current();
    return [...scopes.keys()].filter(Boolean).sort().slice(0, SCOPES_LISTED);
  }

  /** With the `limit` jobs that were worked on last. */
  async ofScope(scope: string, period: Period, limit: number): Promise<Overview> {
    const { scopes, whole } = await this.#current();
    const group = scopes.get(scope);
    const history = (group?.[period] ?? new Series()).history(group?.unended?.halts);
    const totals = sumOf(group?.ended, group?.unended);
    const lastAt = ({ ended, unended }: JobGroup): number => Math.max(ended.updatedAt, unended?.updatedAt ?? 0);
    const groups = [...(group?.jobs ?? [])].filter(([, group]) => lastAt(group) > 0);
    const latest = groups.sort(([, a], [, b]) => lastAt(b) - lastAt(a)).slice(0, limit);
    const jobs = latest.map(async ([job, group]): Promise<JobInfo> => {
      const { failures: _, ...info } = await this.#infoOf(scope, job, group);
      return info;
    });
    return { ...totals, counting: !whole, history, jobs: await Promise.all(jobs), total: groups.length };
  }

  /** Resolves to nothing if there is no such job. */
  async ofJob(scope: string, job: string): Promise<(Figures & JobInfo) | undefined> {
    const { scopes, whole } = await this.#current();
    const group = scopes.get(scope)?.jobs.get(job);
    const info = await this.#infoOf(scope, job, group);
    if (info.updatedAt === 0 && whole) return undefined;
    return { ...info, counting: !whole, history: (group?.all ?? new Series()).history(group?.unended?.halts) };
  }

  /** The number of the first run of each of a job's records, in order. */
  async firstRuns(scope: string, job: string): Promise<readonly number[]> {
    return (await this.#current()).scopes.get(scope)?.jobs.get(job)?.firstRuns ?? [];
  }

  async #infoOf(scope: string, job: string, group: JobGroup | undefined): Promise<JobInfo & { failures: Failure[] }> {
    // Added up before anything is awaited, since an update may change the group meanwhile.
    const runs = added(group?.ended, group?.unended);
    const pass = await passOf(this.#host, scope, job);
    const totals = sumOf(runs, pass && tallyOfRefusals(pass));
    const state = await this.#stateOf(scope, job, pass, totals.updatedAt);
    const size = (await this.#host.storage.value(jobSizeName(scope, job))) as number | undefined;
    const records = state === "finished" ? pass?.rows : size;
    const { agent = group?.agent ?? "", stoppedBy, failedCalls, warned } = pass ?? {};
    return { job, agent, ...totals, records, state, stoppedBy, failedCalls, warned };
  }

  async #stateOf(scope: string, job: string, pass: Pass | undefined, updatedAt: number): Promise<JobInfo["state"]> {
    if (!pass) return "unknown";
    if (pass.endedAt !== undefined) return pass.stoppedBy ? "stopped" : "finished";
    if (Date.now() - updatedAt < IDLE_AFTER_MS) return "working";
    const { storage } = this.#host;
    for await (const row of eachRun(storage, { scope, agent: pass.agent, status: "running", ended: false }))
      if (row.job === job && (await storage.isOwned(row.no))) return "working";
    return pass.stoppedBy ? "stopped" : "idle";
  }

  async #current(): Promise<RunTotals> {
    if (!this.#updating && Date.now() >= this.#pausedUntil) {
      this.#updating = this.#host
        .use(() => this.#update())
        .finally(() => {
          this.#updating = undefined;
        });
    }
    if (this.#updating) await within(MAX_WAIT_MS, this.#updating);
    return this.#totals;
  }

  async #update(): Promise<void> {
    const { storage, engine } = this.#host;
    const started = Date.now();
    const afresh = started - this.#countedAt > RECOUNT_MS || (await this.#totals.wasPruned());
    const totals = afresh ? new RunTotals(storage) : this.#totals;
    const wasWhole = totals.whole;
    await totals.update(() => engine.closing);
    this.#totals = totals;
    if (afresh) this.#countedAt = started;
    const took = Date.now() - started;
    if (wasWhole && took > QUICK_MS) this.#pausedUntil = Date.now() + took * PAUSE_FACTOR;
  }
}
