// Sends the requests that a job's runs have parked on, a wave at a time, and watches the batches that are out.

import { isTreadleError, messageOf } from "../../core/errors.ts";
import type { BatchOutcome } from "../../core/facts.ts";
import { randomId } from "../../core/ids.ts";
import type { Model } from "../../core/model.ts";
import { scrubber } from "../../core/redact.ts";
import { eachRun } from "../../core/store.ts";
import { counted } from "../../core/text.ts";
import { askerOf } from "../../engine/inbox.ts";
import { batchBodyName } from "../../react/turn/batch.ts";
import type { Host } from "../../runtime/host.ts";
import type { JobName } from "../identity.ts";
import { roomFor } from "./budget.ts";
import { collect, postOutcomes } from "./collect.ts";
import type { Batch, Ledger } from "./ledger.ts";
import { apiFor, cancelAtProvider } from "./providers.ts";
import { intoBatches, type Pending } from "./waves.ts";

export interface DispatchOptions extends JobName {
  models: ReadonlyMap<string, Model>;
  /** If it is false, what is out is collected and no more is sent. */
  sends: boolean;
  /** Is told of waits that have had their outcome posted. */
  onEnded(waitIds: Iterable<string>): void;
}

interface Watched extends Batch {
  ruledOut: Set<string>;
  /** Set when the provider first has no such batch. It is looked for once more, since its creation may still be on its way. */
  wasMissed?: boolean;
  isCancelled?: boolean;
  done?: number;
}

const BODIES_AT_ONCE = 256;

const isTransient = (error: unknown): boolean =>
  isTreadleError(error) && ["unavailable", "rate_limited"].includes(error.code);

export class Dispatcher {
  readonly pending = new Map<string, Pending>();
  readonly #host: Host;
  readonly #ledger: Ledger;
  readonly #options: DispatchOptions;
  readonly #out: Set<Watched>;
  /** The requests that are in those batches, with what is needed to send one again if it was pending in this pass. */
  readonly #sent = new Map<string, Pending | undefined>();
  /** Set once the provider's queue has had no room. Batches then go one at a time, and no larger than this. */
  #maxBatchSize = Infinity;
  /** Nothing is sent until the next poll. */
  #isThrottled = false;
  /** The budget had no room for some requests. They wait until no batch is out. */
  #isHeldBack = false;
  #waves = 0;
  readonly counts = { batched: 0, unbatched: 0 };

  constructor(host: Host, ledger: Ledger, out: readonly Batch[], options: DispatchOptions) {
    this.#host = host;
    this.#ledger = ledger;
    this.#options = options;
    this.#out = new Set(out.map((batch) => ({ ...batch, ruledOut: new Set<string>() })));
    for (const { items } of out) for (const id of items) this.#sent.set(id, undefined);
  }

  get hasBatchesOut(): boolean {
    return this.#out.size > 0;
  }

  add(item: Pending): void {
    (this.#sent.has(item.id) ? this.#sent : this.pending).set(item.id, item);
  }

  /** Up to `stragglers` requests that are all that is left go at the normal price. */
  async sendWave(stragglers: number): Promise<void> {
    const { models, sends } = this.#options;
    const all = [...this.pending.values()];
    const isLast = all.length <= stragglers && !this.hasBatchesOut;
    await this.#unbatch(all.filter(({ model }) => !sends || isLast || !models.has(model)));
    if (this.pending.size === 0 || this.#isThrottled) return;
    if (this.hasBatchesOut && (this.#isHeldBack || this.#maxBatchSize < Infinity)) return;

    const affordable = await this.#withinBudget();
    if (affordable.length === 0) return;
    const batches = intoBatches(affordable, (model) => Math.min(this.#maxBatchSize, apiFor(models, model).maxRequests));
    this.#waves++;
    for (const items of this.#maxBatchSize < Infinity ? batches.slice(0, 1) : batches)
      if (!this.#isThrottled) await this.#send(items);
  }

  /** Gives those that were never sent back to their runs, which then stop on the spent budget themselves. */
  withhold(waitIds: readonly string[]): Promise<void> {
    return this.#giveBack(
      waitIds.filter((id) => this.pending.has(id)),
      { withheld: true },
    );
  }

  async poll(): Promise<void> {
    this.#isThrottled = false;
    const cancelled = await this.#cancelledRuns();
    for (const batch of this.#out) {
      await this.#check(batch, cancelled).catch((error) => {
        if (!isTransient(error)) throw error;
        this.#notify(`A batch could not be checked, and will be again: ${messageOf(error)}`);
      });
    }
  }

  /** The requests for the next wave. Those that the budget leaves too few for one are let go. */
  async #withinBudget(): Promise<Pending[]> {
    const { scope, job } = this.#options;
    const all = [...this.pending.values()];
    const { fitting, isTooSmall } = await roomFor(this.#host.engine, { scope, job }, all, this.#out);
    this.#isHeldBack = fitting.length < all.length;
    if (!this.#isHeldBack) return fitting;
    // What is out usually costs less than was set aside for it, so the wave is larger once that is back.
    if (this.hasBatchesOut) return [];
    if (fitting.length === 0) {
      await this.withhold(all.map(({ id }) => id));
      return [];
    }
    const next = isTooSmall
      ? "That is too few for a wave, so they go at the normal price"
      : "The rest wait for a later wave";
    this.#notify(
      `The job's budget has room for ${fitting.length} of ${counted(all.length, "request")}, with what is set aside for their replies. ${next}. A larger budget, or a lower maxTokens, lets more go at once.`,
    );
    if (!isTooSmall) return fitting;
    await this.#unbatch(fitting);
    return [];
  }

  /** Lets the runs send these requests themselves, at the normal price. */
  #unbatch(items: readonly Pending[]): Promise<void> {
    this.counts.unbatched += items.length;
    return this.#giveBack(
      items.map(({ id }) => id),
      { unbatched: true },
    );
  }

  async #giveBack(ids: readonly string[], outcome: BatchOutcome): Promise<void> {
    if (ids.length === 0) return;
    await postOutcomes(
      this.#host.engine,
      ids.map((id) => [id, outcome]),
    );
    await this.#ledger.removeBodies(ids);
    for (const id of ids) this.pending.delete(id);
    this.#options.onEnded(ids);
  }

  async #send(all: readonly Pending[]): Promise<void> {
    const items = await this.#withBodies(all);
    const [first] = items;
    if (!first) return;
    const { model, endpoint } = first;
    const api = apiFor(this.#options.models, model);
    const sum = (field: "tokens" | "cost"): number => items.reduce((total, item) => total + item[field], 0);
    const stored: Batch = {
      token: randomId(20),
      count: items.length,
      at: Date.now(),
      model,
      items: items.map(({ id }) => id),
      tokens: sum("tokens"),
      cost: sum("cost"),
    };
    await this.#ledger.save(stored);
    const batch: Watched = { ...stored, ruledOut: new Set() };
    this.#out.add(batch);
    for (const { body: _, ...item } of items) {
      this.pending.delete(item.id);
      this.#sent.set(item.id, item);
    }
    try {
      batch.id = await api.create(stored, endpoint, items);
    } catch (error) {
      // After an outage it may or may not have been made, which the next polls find out.
      if (!isTreadleError(error) || error.code === "unavailable")
        return this.#notify(`A batch may not have been made: ${messageOf(error)}`);
      await this.#takeBack(batch);
      if (error.code === "rate_limited") this.#isThrottled = true;
      else if (error.code === "context_overflow" && batch.count > 1) this.#maxBatchSize = Math.ceil(batch.count / 2);
      else throw error;
      return this.#notify(`The provider took no batch of ${counted(batch.count, "request")} for now: ${error.message}`);
    }
    await this.#ledger.save({ ...stored, id: batch.id });
    this.#notify(`Wave ${this.#waves}: sent ${counted(batch.count, "request")} to ${model}, as ${batch.id}.`);
  }

  /** A request whose body is gone has been answered, or its run has been cancelled. */
  async #withBodies(all: readonly Pending[]): Promise<(Pending & { body: string })[]> {
    const { storage } = this.#host;
    const items: (Pending & { body: string })[] = [];
    const gone: string[] = [];
    for (let from = 0; from < all.length; from += BODIES_AT_ONCE) {
      const some = all.slice(from, from + BODIES_AT_ONCE);
      const found = await Promise.all(
        some.map(({ id }) => Promise.all([storage.value(batchBodyName(id)), storage.find(runOfWait(id))])),
      );
      for (const [index, [body, row]] of found.entries()) {
        const item = some[index] as Pending;
        if (typeof body === "string" && row && !row.ended) items.push({ ...item, body });
        else gone.push(item.id);
      }
    }
    // A run that has had its outcome ignores this one.
    await postOutcomes(
      this.#host.engine,
      gone.map((id) => [id, { failed: "the request was withdrawn" }]),
    );
    for (const id of gone) this.pending.delete(id);
    this.#options.onEnded(gone);
    return items;
  }

  /** For a batch that the provider does not have: its requests are pending again. */
  async #takeBack(batch: Watched): Promise<void> {
    await this.#ledger.remove(batch, false);
    this.#out.delete(batch);
    for (const id of batch.items) {
      const item = this.#sent.get(id);
      this.#sent.delete(id);
      if (item) this.pending.set(id, item);
    }
  }

  /** Their numbers, and those of their children. */
  async #cancelledRuns(): Promise<Set<number>> {
    const { storage } = this.#host;
    const { scope, job } = this.#options;
    const nos = new Set<number>();
    for await (const { no } of eachRun(storage, { scope, job, status: "cancelled" })) nos.add(no);
    for (const parent of nos) for await (const { no } of eachRun(storage, { parent })) nos.add(no);
    return nos;
  }

  async #check(batch: Watched, cancelled: ReadonlySet<number>): Promise<void> {
    const { models, onEnded } = this.#options;
    const api = apiFor(models, batch.model);
    const unwanted = batch.items.filter((id) => cancelled.has(runOfWait(id)));
    onEnded(unwanted);
    if (batch.id && !batch.isCancelled && unwanted.length === batch.count) {
      await cancelAtProvider(api, batch.id);
      batch.isCancelled = true;
    }

    const scrub = scrubber(models.get(batch.model)?.credentials ?? []);
    const outcome = await collect(this.#host.engine, api, batch, batch.ruledOut, scrub);
    if (outcome.state === "out") {
      if (outcome.done !== (batch.done ?? 0))
        this.#notify(`${batch.id ?? "A batch"}: ${outcome.done} of ${batch.count} done.`);
      batch.done = outcome.done;
    } else if (outcome.state === "answered") {
      await this.#ledger.remove(batch, true);
      this.#out.delete(batch);
      for (const id of batch.items) this.#sent.delete(id);
      this.counts.batched += batch.count - outcome.failed;
      this.#notify(
        `${batch.id ?? "A batch"} is back, with ${batch.count - outcome.failed} of ${batch.count} answered.`,
      );
      onEnded(batch.items);
    } else if (outcome.state === "too_large") {
      await this.#takeBack(batch);
      this.#maxBatchSize = Math.ceil(batch.count / 2);
      this.#isThrottled = batch.count === 1;
      this.#notify(
        `The provider's queue has no room for ${counted(batch.count, "request")}, so smaller batches go one at a time.`,
      );
    } else if (batch.wasMissed) await this.#takeBack(batch);
    else batch.wasMissed = true;
  }

  #notify(text: string): void {
    this.#host.notify({ text });
  }
}

const runOfWait = (waitId: string): number => askerOf(waitId) as number;
