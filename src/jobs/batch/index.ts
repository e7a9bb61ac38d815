// A job whose model requests go in a provider's batches. Many records are under way at once, though only a few run at a
// time. When all have parked, their requests go out as a wave.
import type { ResolvedAgent } from "../../agents/resolve.ts";
import { checkOptions, invalidOption, is, type Rules } from "../../core/options.ts";
import type { RunRow } from "../../core/store.ts";
import { counted } from "../../core/text.ts";
import type { AdvanceOptions } from "../../engine/engine.ts";
import type { Log } from "../../engine/log.ts";
import { settle } from "../../engine/settle.ts";
import { Semaphore } from "../../platform/semaphore.ts";
import { within } from "../../platform/timers.ts";
import { Wakeup } from "../../platform/wakeup.ts";
import { jobBatchName } from "../../react/turn/batch.ts";
import type { Host } from "../../runtime/host.ts";
import type { JobName } from "../identity.ts";
import type { RecordRun, Schedule } from "../schedule.ts";
import { Dispatcher, type DispatchOptions } from "./dispatcher.ts";
import { type Batch, batchesOut, Ledger } from "./ledger.ts";
import { batchModelsOf } from "./providers.ts";
import type { Pending } from "./waves.ts";

/** How a job uses a provider's batches. */
export interface BatchOptions {
  /** How often the provider is asked about a batch. The default is 30 seconds. */
  pollMs?: number;
  /** Once no more than this share of the records is left, they go on at the normal price. The default is 0.01. */
  stragglers?: number;
}

const rules: Rules<BatchOptions> = {
  pollMs: is.positiveCount,
  stragglers: [(value) => typeof value === "number" && value >= 0 && value < 1, "a share, from 0 to under 1"],
};

/** The records that are under way at once. */
const WINDOW = 50_000;
/** A wave goes out when no run has done anything for this long. */
const QUIET_MS = 200;

interface Setup extends Omit<DispatchOptions, "onEnded"> {
  options: BatchOptions;
  concurrency: number;
}

export class BatchedJob {
  readonly #host: Host;
  readonly #name: JobName;
  readonly #options: BatchOptions;
  readonly #ledger: Ledger;
  readonly #dispatcher: Dispatcher;
  readonly #slots: Semaphore;
  readonly #wakeup = new Wakeup();
  /** What wakes a parked record, by the id of each wait that its run has. */
  readonly #parked = new Map<string, () => void>();
  readonly #loop: Promise<void>;
  #active = 0;
  #activeAt = Date.now();
  #records = 0;
  #stopped = false;
  /** Set once a run has found that the job's budget allows no more requests. */
  #isSpent = false;
  #thrown: { error: unknown } | undefined;

  private constructor(host: Host, ledger: Ledger, out: readonly Batch[], { options, concurrency, ...dispatch }: Setup) {
    this.#host = host;
    this.#ledger = ledger;
    this.#name = { scope: dispatch.scope, job: dispatch.job };
    this.#options = options;
    this.#slots = new Semaphore(concurrency);
    const onEnded = (ids: Iterable<string>): void => {
      for (const id of ids) this.#parked.get(id)?.();
    };
    this.#dispatcher = new Dispatcher(host, ledger, out, { ...dispatch, onEnded });
    this.#loop = this.#watch().catch((error) => {
      this.#thrown = { error };
      this.#stop();
    });
  }

  /** Resolves to nothing if the job neither is to use batches, nor has any left from an earlier pass. */
  static async open(
    host: Host,
    resolved: ResolvedAgent,
    name: JobName,
    batch: boolean | BatchOptions | undefined,
    concurrency: number,
  ): Promise<BatchedJob | undefined> {
    const { storage } = host;
    const flag = jobBatchName(name.scope, name.job);
    if (!batch && (await storage.value(flag)) === undefined) return undefined;
    const options = typeof batch === "object" ? batch : {};
    checkOptions('"batch"', options, rules);
    const models = batchModelsOf(resolved);
    if (batch && models.size === 0)
      throw invalidOption(
        'Batches need a model that is given by name, as "openai:NAME" or "anthropic:NAME". This agent has none.',
      );
    const ledger = await Ledger.open(storage, name);
    try {
      await storage.commit({ set: [[flag, Boolean(batch)]] });
      const out = await batchesOut(storage, name);
      if (out.length > 0)
        host.notify({ text: `The job has ${counted(out.length, "batch", "batches")} out from an earlier pass.` });
      return new BatchedJob(host, ledger, out, { ...name, models, sends: Boolean(batch), options, concurrency });
    } catch (error) {
      await ledger.close();
      throw error;
    }
  }

  /** The same schedule, with a record's place given up while it waits for a batch. */
  adapt<Item>(plan: Schedule<Item>): Schedule<Item> {
    const admit = (record: Item): Promise<RecordRun> =>
      this.#work(async () => {
        const recordRun = await plan.admit(record);
        this.#records++;
        if (!recordRun.row) recordRun.releaseMemory();
        return recordRun;
      });
    return { ...plan, concurrency: WINDOW, records: this.#paced(plan.records), admit, onStop: () => this.#stop() };
  }

  /** As `settle`, but it also waits for the run's batches. */
  async settle(row: RunRow, options: AdvanceOptions): Promise<Log> {
    for (;;) {
      const log = await this.#settleOrPark(row, options);
      if (!("woken" in log)) return log;
      await log.woken;
    }
  }

  /** `isWhole` says that every record has had its turn. */
  async close(isWhole: boolean): Promise<void> {
    this.#stop();
    await this.#loop;
    const { counts, hasBatchesOut } = this.#dispatcher;
    const { scope, job } = this.#name;
    try {
      if (isWhole && !hasBatchesOut && !this.#thrown)
        await this.#host.storage.commit({ set: [[jobBatchName(scope, job), undefined]] });
    } finally {
      await this.#ledger.close();
    }
    if (counts.batched + counts.unbatched > 0)
      this.#host.notify({
        text: `Batches answered ${counted(counts.batched, "request")} in this pass, and ${counts.unbatched} were left to go by themselves.`,
      });
    if (hasBatchesOut)
      this.#host.notify({ text: "Batches are still out. Run the job again, within four weeks, to collect them." });
  }

  /** A run that parks gives back a promise and not its log, so that the log takes no memory during the wait. */
  async #settleOrPark(row: RunRow, options: AdvanceOptions): Promise<Log | { woken: Promise<void> }> {
    return this.#work(async () => {
      if (this.#thrown) throw this.#thrown.error;
      const { engine } = this.#host;
      const log = await (this.#stopped ? engine.read(row) : settle(engine, row, options));
      this.#isSpent ||= isOutOfRequests(log);
      const waits = batchWaitsOf(log);
      if (waits.length === 0) return log;
      if (this.#stopped) return this.#isSpent ? this.#stopOnBudget(row, waits, options) : log;
      const woken = new Promise<void>((resolve) => {
        const wake = (): void => {
          for (const { id } of waits) this.#parked.delete(id);
          this.#activeAt = Date.now();
          resolve();
        };
        for (const { id } of waits) this.#parked.set(id, wake);
      });
      for (const wait of waits) this.#dispatcher.add(wait);
      return { woken };
    });
  }

  /** The run reads any reply that has been paid for, and halts with the budget as its reason. One that is in a batch stays parked. */
  async #stopOnBudget(row: RunRow, waits: readonly Pending[], options: AdvanceOptions): Promise<Log> {
    await this.#loop;
    // A run that has had its outcome ignores a second one.
    for (const wait of waits) this.#dispatcher.add(wait);
    await this.#dispatcher.withhold(waits.map(({ id }) => id));
    return settle(this.#host.engine, row, options);
  }

  async #work<T>(work: () => Promise<T>): Promise<T> {
    this.#active++;
    try {
      return await this.#slots.use(work);
    } finally {
      this.#activeAt = Date.now();
      if (--this.#active === 0) this.#wakeup.wake();
    }
  }

  /** Reads a record only when there is room to store it. */
  async *#paced<Item>(records: Schedule<Item>["records"]): AsyncGenerator<Item> {
    for await (const record of records) {
      yield record;
      await this.#slots.use(async () => {});
    }
  }

  async #watch(): Promise<void> {
    const { pollMs = 30_000, stragglers = 0.01 } = this.#options;
    const dispatcher = this.#dispatcher;
    for (let pollAt = 0; !this.#stopped; ) {
      if (Date.now() >= pollAt) {
        await dispatcher.poll();
        pollAt = Date.now() + pollMs;
      }
      const hasWork = this.#active === 0 && dispatcher.pending.size > 0;
      const isQuiet = Date.now() - this.#activeAt >= QUIET_MS;
      if (hasWork && isQuiet && !this.#stopped) await dispatcher.sendWave(this.#records * stragglers);
      const next = dispatcher.pending.size > 0 ? Math.min(pollAt, Date.now() + QUIET_MS) : pollAt;
      if (!this.#stopped) await within(Math.max(0, next - Date.now()), Promise.resolve(this.#wakeup.wait()));
    }
  }

  #stop(): void {
    this.#stopped = true;
    this.#wakeup.wake();
    for (const wake of [...this.#parked.values()]) wake();
  }
}

function batchWaitsOf(log: Log): Pending[] {
  return log.waits().flatMap(({ id, batch }) => (batch ? [{ id, ...batch }] : []));
}

function isOutOfRequests(log: Log): boolean {
  const { code, detail } = log.paused?.reason ?? {};
  return code === "budget_exceeded" && detail?.of === "job" && detail.budget !== "toolCalls";
}
