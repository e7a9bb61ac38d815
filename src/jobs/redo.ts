// Gives chosen records of a job new runs. Their earlier runs stay in the store.
import type { ResolvedAgent } from "../agents/resolve.ts";
import { TreadleError } from "../core/errors.ts";
import { fingerprint } from "../core/ids.ts";
import { checkOptions, either, invalidOption, is, oneOf, type Rule, type Rules } from "../core/options.ts";
import { eachRun, type RunRow, type Storage } from "../core/store.ts";
import { counted, listed } from "../core/text.ts";
import type { Engine } from "../engine/engine.ts";
import type { Log } from "../engine/log.ts";
import { jobRedosName } from "../runtime/job-values.ts";
import { writesOf } from "../runtime/stored-calls.ts";
import { distinctWrites } from "../tools/pipeline/earlier-writes.ts";
import { hasChangedSince, versionsOf } from "./changed-agent.ts";
import { failedCallsOf, failedTools } from "./failed-calls.ts";
import { idOfFirstTry, idOfRecord, idOfTry, type JobName, newestRunOf, tryOf } from "./identity.ts";
import { wasCancelledAsOrphan } from "./orphaned-runs.ts";

export const ENDINGS = ["completed", "stopped", "failed", "cancelled"] as const;

type OneOrMore<T> = T | readonly T[];

/** Which records to run again: those whose run has ended, and meets any of these. */
export interface RedoOptions {
  status?: OneOrMore<(typeof ENDINGS)[number]>;
  /** The code of the run's reason. */
  reason?: OneOrMore<string>;
  /** A call failed, and no later one made up for it: a call to any tool, or to one of these. */
  failedTool?: boolean | OneOrMore<string>;
  /** Another version of the agent, or of one that it called, made some of the run. */
  changed?: boolean;
  /** A record's own id, or its row's. */
  id?: OneOrMore<string | number>;
}

/** What a redo has yet to do. It counts stored runs, and so also those whose records the pass will not reach. */
export interface RedoPlan {
  records: number;
  /** The writes that their runs made, which the new runs may make again. */
  writes: number;
  /** Whether the same redo was begun before, and is not through. */
  resumed: boolean;
}

const oneOrMore = ([test, expected]: Rule): Rule => [
  (value) => (Array.isArray(value) ? value.every(test) : test(value)),
  `${expected}, or an array of those`,
];

const rules: Rules<RedoOptions> = {
  status: oneOrMore(oneOf(...ENDINGS)),
  reason: oneOrMore(is.name),
  failedTool: either(is.flag, oneOrMore(is.name)),
  changed: is.flag,
  id: oneOrMore(either(is.name, is.number)),
};

/**
 * The redos that are under way, by the fingerprint of their selection. Only runs numbered up to `upTo` are redone, so a
 * redo that is taken up again leaves alone the runs that it made, however they ended. `passed` is set once each of its
 * records has a new run.
 */
type UnderWay = Record<string, { upTo: number; passed?: true }>;

export function checkRedo(redo: RedoOptions): void {
  checkOptions('"redo"', redo, rules);
  if (Object.values(redo).every((value) => value === undefined))
    throw invalidOption(`"redo" needs to say which records: by ${listed(Object.keys(rules))}.`);
  if (listOf(redo.reason).includes("id_conflict"))
    throw invalidOption(
      "An id_conflict is the reason of no run. Redo such records by id, or retry the failed records.",
    );
}

export class Redo {
  /** Stands for the selection. */
  readonly name: string;
  readonly #engine: Engine;
  readonly #jobName: JobName;
  readonly #options: RedoOptions;
  readonly #agent: ResolvedAgent;
  readonly #ids: Set<string>;
  #upTo = 0;
  #resumed = false;

  private constructor(engine: Engine, jobName: JobName, options: RedoOptions, agent: ResolvedAgent, versions?: string) {
    const { status, reason, failedTool, id } = options;
    const { job } = jobName;
    const idOf = (own: string): string => (own.startsWith(`${job}/`) ? idOfFirstTry(own) : idOfRecord(job, own));
    const ids = listOf(id).map(String).map(idOf);
    const lists = [listOf(status), listOf(reason), listOf(failedTool), ids].map((list) => list.toSorted());
    this.name = fingerprint([lists, versions ?? null]);
    this.#engine = engine;
    this.#jobName = jobName;
    this.#options = options;
    this.#agent = agent;
    this.#ids = new Set(ids);
  }

  /** Stores nothing yet. */
  static async open(engine: Engine, jobName: JobName, options: RedoOptions, agent: ResolvedAgent): Promise<Redo> {
    const { storage } = engine;
    const { scope, job } = jobName;
    const versions = options.changed ? (await versionsOf(agent)).join() : undefined;
    const redo = new Redo(engine, jobName, options, agent, versions);
    const newest = await newestRunOf(storage, scope, job);
    if (newest === undefined)
      throw new TreadleError("bad_input", `The job "${job}" has no runs in this store, so there is nothing to redo.`);
    for (const id of redo.#ids) {
      if (!(await storage.find({ scope, id })))
        throw new TreadleError("bad_input", `There is no run "${id}" to redo. Give a record's id, or its row's.`);
    }
    const begun = (await underWay(storage, jobName))[redo.name];
    redo.#upTo = begun?.upTo ?? newest;
    redo.#resumed = begun !== undefined;
    return redo;
  }

  async plan(): Promise<RedoPlan> {
    const { storage } = this.#engine;
    const plan = { records: 0, writes: 0, resumed: this.#resumed };
    for await (const row of eachRun(storage, { ...this.#jobName, ended: true, before: this.#upTo + 1 })) {
      const log = await this.#selected(row);
      const otherTry = (offset: number): Promise<RunRow | undefined> =>
        storage.find({ scope: row.scope, id: idOfTry(row.id, tryOf(row.id) + offset) });
      if (!log || (await otherTry(1))) continue;
      // A try that failed early says nothing of what those before it wrote.
      const writes = [await writesOf(this.#engine, log)];
      for (let back = 1; back < tryOf(row.id); back++) {
        const earlier = await otherTry(-back);
        if (earlier) writes.push(await writesOf(this.#engine, await this.#engine.read(earlier)));
      }
      plan.records++;
      plan.writes += distinctWrites(writes).filter(({ outcome }) => outcome === "ran").length;
    }
    return plan;
  }

  /** Must be stored before the first new run is. */
  async begin(): Promise<void> {
    const { storage } = this.#engine;
    const redos = await underWay(storage, this.#jobName);
    if (!redos[this.name]) await store(storage, this.#jobName, { ...redos, [this.name]: { upTo: this.#upTo } });
  }

  /** Whether the record whose latest run this is gets a new one. */
  async takes(row: RunRow, log: Log | undefined): Promise<boolean> {
    return (await this.#selected(row, log)) !== undefined;
  }

  /** The same for a record that was edited since its run. Only its id selects it, since the rest describes the old record. */
  takesEdited(row: RunRow): boolean {
    return row.no <= this.#upTo && this.#ids.has(idOfFirstTry(row.id));
  }

  async #selected(row: RunRow, known?: Log): Promise<Log | undefined> {
    if (!row.ended || row.no > this.#upTo) return undefined;
    const { status, reason, failedTool, changed } = this.#options;
    const isListed =
      this.#ids.has(idOfFirstTry(row.id)) ||
      listOf<string>(status).includes(row.status) ||
      listOf<string | undefined>(reason).includes(row.summary?.reason?.code);
    if (!isListed && !failedTool && !changed) return undefined;
    const log = known ?? (await this.#engine.read(row));
    if (wasCancelledAsOrphan(log)) return undefined;
    if (isListed || (changed && (await hasChangedSince(this.#engine, log, this.#agent)))) return log;
    const tools = failedTool ? failedTools(await failedCallsOf(this.#engine, log)) : [];
    return tools.some((name) => failedTool === true || listOf(failedTool).includes(name)) ? log : undefined;
  }
}

/**
 * For the end of a pass that was not stopped, once its rows are safe. A redo is over when each of its records has a new run
 * and those have ended. The same selection then starts another.
 */
export async function closeRedos(
  storage: Storage,
  jobName: JobName,
  own: Redo | undefined,
  limit: number | undefined,
): Promise<void> {
  const redos = Object.entries(await underWay(storage, jobName));
  if (redos.length === 0) return;
  // Records past a limit are still to be redone, without those before it being redone twice.
  const isOwnThrough = limit === undefined || (await own?.plan())?.records === 0;
  const left: UnderWay = {};
  for (const [name, redo] of redos) {
    if (!redo.passed && !(name === own?.name && isOwnThrough)) left[name] = redo;
    else if (await hasOpenTry(storage, jobName, redo.upTo)) left[name] = { ...redo, passed: true };
  }
  await store(storage, jobName, left);
}

export function planText({ records, writes, resumed }: RedoPlan): string {
  const start = resumed ? "Going on with the redo that was begun before" : "Redo";
  if (records === 0) return `${start}: no ${resumed ? "more " : ""}stored results match.`;
  const repeats = writes === 0 ? "Their runs made no writes" : `That could repeat ${counted(writes, "write")}`;
  return `${start}: ${counted(records, "stored result")} to replace. ${repeats}.`;
}

async function hasOpenTry(storage: Storage, jobName: JobName, after: number): Promise<boolean> {
  for await (const { id } of eachRun(storage, { ...jobName, ended: false, after })) if (tryOf(id) > 1) return true;
  return false;
}

async function underWay(storage: Storage, { scope, job }: JobName): Promise<UnderWay> {
  return ((await storage.value(jobRedosName(scope, job))) ?? {}) as UnderWay;
}

function store(storage: Storage, { scope, job }: JobName, redos: UnderWay): Promise<boolean> {
  return storage.commit({ set: [[jobRedosName(scope, job), Object.keys(redos).length > 0 ? redos : undefined]] });
}

function listOf<T>(given: OneOrMore<T> | undefined): T[] {
  return given === undefined ? [] : ([given].flat() as T[]);
}
