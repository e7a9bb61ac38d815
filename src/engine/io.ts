import { setMaxListeners } from "node:events";
import { codeOf, TreadleError } from "../core/errors.ts";
import type { DeltaBody, RunEvent } from "../core/events.ts";
import type { Ended, Fact, PastWrite, Replay, Started, Wait } from "../core/facts.ts";
import { randomId } from "../core/ids.ts";
import type { Json } from "../core/json.ts";
import type { Io, Question, RunView } from "../core/program.ts";
import type { Reason } from "../core/reason.ts";
import type { ReviewRequest } from "../core/review.ts";
import { type EarlierRun, earlierRuns, type RunRow } from "../core/store.ts";
import type { Budget, Spend } from "../core/usage.ts";
import {
  type Allowance,
  combine,
  jobBudgetName,
  jobSpendName,
  NO_SPEND,
  overspent,
  type TimeLimit,
  timeLimitOf,
} from "./budget.ts";
import type { AdvanceOptions, Engine } from "./engine.ts";
import { expire } from "./inbox.ts";
import type { Log } from "./log.ts";
import { Writer } from "./writer.ts";

export interface NestedOptions extends AdvanceOptions {
  /** For a child run: its parent, and the call that it serves. */
  parent?: { io: RunIo; callId: string };
}

export type ChildAdvancer = (parent: RunIo, ...call: Parameters<Io["child"]>) => ReturnType<Io["child"]>;

/** Any number of calls may listen at once. */
function signalOf({ signal }: AbortController): AbortSignal {
  setMaxListeners(0, signal);
  return signal;
}

/** A claimed run, as its commands see it. */
export class RunIo implements Io {
  readonly engine: Engine;
  readonly log: Log;
  readonly options: NestedOptions;
  readonly writer: Writer;
  readonly run: RunRow;
  readonly top: RunRow;
  readonly started: Started;
  readonly given: unknown;
  readonly state: unknown;
  readonly cache: Io["cache"];
  readonly #top: RunIo;
  readonly #advanceChild: ChildAdvancer;
  readonly #cancel = new AbortController();
  readonly #stop = new AbortController();
  #storedJobBudget: Promise<unknown> | undefined;
  #cancelled: AbortSignal | undefined;
  #stopping: AbortSignal | undefined;
  #onClaimLost: Set<() => void> | undefined;
  #timeLimit: TimeLimit | undefined;
  isCancelled = false;
  halted: Reason | undefined;
  /** The fact that will end the run when it is released. */
  ending: Ended | undefined;

  constructor(engine: Engine, log: Log, options: NestedOptions, advanceChild: ChildAdvancer) {
    this.#advanceChild = advanceChild;
    this.engine = engine;
    this.log = log;
    this.options = options;
    this.writer = new Writer(engine.storage, log);
    this.run = log.row;
    this.#top = options.parent ? options.parent.io.#top : this;
    this.top = this.#top.run;
    this.started = log.started;
    this.given = options.given;
    this.state = log.state;
    this.cache = log.cache;
  }

  get cancelled(): AbortSignal {
    this.#cancelled ??= signalOf(this.#cancel);
    return this.#cancelled;
  }

  get stopping(): AbortSignal {
    this.#stopping ??= signalOf(this.#stop);
    return this.#stopping;
  }

  get watched(): boolean {
    return Boolean(
      this.options.watched || this.engine.shared.listeners.has(this.run.no) || this.options.parent?.io.watched,
    );
  }

  /** Drops the model's request, and lets the calls that are under way finish. */
  windDown(): void {
    this.#stop.abort(new DOMException("The run was superseded.", "AbortError"));
  }

  cancel(): void {
    const reason = new DOMException("The run was cancelled.", "AbortError");
    this.isCancelled = true;
    this.#cancel.abort(reason);
    this.#stop.abort(reason);
  }

  /** Halts, and also aborts the model's request. The run can be resumed. */
  interrupt(reason: Reason): void {
    this.halt(reason);
    this.#stop.abort(new DOMException(reason.message, "AbortError"));
  }

  /** Interrupts the run after an error was thrown. */
  fail(error: unknown, reason: Reason): void {
    this.interrupt(reason);
    if (codeOf(error) === "claim_lost") for (const listener of this.#onClaimLost ?? []) listener();
  }

  confirmClaim(): Promise<unknown> | undefined {
    return this.writer.confirm();
  }

  whenClaimInDoubt(listener: (reason: Error) => void): () => void {
    const { lease } = this.engine.storage;
    if (!lease) return () => {};
    const tell = (): void =>
      listener(new TreadleError("claim_lost", "The store is out of reach, so another process may take this run over."));
    this.#onClaimLost ??= new Set();
    this.#onClaimLost.add(tell);
    const forget = lease.whenExpired(tell);
    return () => {
      this.#onClaimLost?.delete(tell);
      forget();
    };
  }

  get outOfTimeAt(): number | undefined {
    return this.#timeLimit?.at;
  }

  stopIfOutOfTime(): void {
    const reason = this.#timeLimit?.reason();
    if (reason) this.interrupt(reason);
  }

  /** Starts no more commands. The run is released as a resumable failure. */
  halt(reason: Reason): void {
    this.halted ??= reason;
  }

  haltForChild(callId: string, reason: Reason): void {
    const child = this.log.children.get(callId);
    if (child?.reviews) this.record({ ...child, reviews: undefined, waits: undefined });
    this.halt(reason);
  }

  record<Body extends { type: string }>(body: Body): void {
    (body as Body & Fact).at = Date.now();
    this.writer.record(body as Body & Fact);
  }

  commit(): Promise<unknown> {
    const committed = this.writer.commit();
    const { parent } = this.options;
    // The parent notes how far this run has come, so that its events and its spending pass through.
    return parent
      ? committed.then(() => parent.io.recordChild(parent.callId, this.log, this.writer.stored) && parent.io.commit())
      : committed;
  }

  /** Returns false if there was nothing new to record. */
  recordChild(
    callId: string,
    { row, usage, toolCalls }: Log,
    length: number,
    parkedOn?: { reviews: ReviewRequest[]; waits: Wait[] },
  ): boolean {
    const known = this.log.children.get(callId);
    if (known?.length === length && !known.reviews && !parkedOn) return false;
    const progress = { no: row.no, id: row.id, length, usage: { ...usage }, toolCalls };
    this.record({
      type: "child_advanced",
      callId,
      ...progress,
      ...(parkedOn && { reviews: parkedOn.reviews }),
      ...(parkedOn?.waits.length && { waits: parkedOn.waits }),
    });
    return true;
  }

  emit(delta: DeltaBody): void {
    const { parent } = this.options;
    const event: RunEvent = {
      ...delta,
      runId: this.run.id,
      ...(parent && { parentRunId: parent.io.run.id }),
      at: Date.now(),
    };
    if (!parent) this.engine.shared.drafts.add(this.run.no, this.writer.stored, event);
    for (const io of this.lineage()) {
      for (const listener of this.engine.shared.listeners.get(io.run.no) ?? []) listener(io.writer.stored, event);
    }
  }

  /** This run, then its parent, and so on up. */
  lineage(): RunIo[] {
    return this.options.parent ? [this, ...this.options.parent.io.lineage()] : [this];
  }

  spend(kind: "model" | "tool", start: () => void): boolean | Promise<boolean> {
    const isAlone = !this.options.parent && this.run.job === null;
    if (isAlone) return this.#spendUnless(undefined, kind, start);
    return this.#jobAllowance().then((ofJob) => this.#spendUnless(ofJob, kind, start));
  }

  async #jobAllowance(): Promise<Allowance | undefined> {
    if (this.options.parent) await this.commit();
    const top = this.#top;
    const budget = top.run.job === null ? undefined : await top.#jobBudget();
    return budget && { of: "job", budget, spend: await top.#jobSpend() };
  }

  #spendUnless(ofJob: Allowance | undefined, kind: "model" | "tool", start: () => void): boolean {
    const allowances = ofJob ? [ofJob] : [];
    for (let io: RunIo | undefined = this; io; io = io.options.parent?.io) {
      const budget = io.log.budget ?? io.options.binding?.budget;
      if (budget) allowances.push({ of: "run", budget, spend: io.log.spend(Date.now()) });
    }
    for (const allowance of allowances) this.halted ??= overspent(allowance, kind);
    this.#timeLimit = timeLimitOf(allowances);
    if (this.halted || this.log.cancellation) return false;
    start();
    return true;
  }

  async limitsCost(): Promise<boolean> {
    const ofJob = this.top.job === null ? undefined : await this.#top.#jobBudget();
    return [ofJob, ...this.lineage().map(({ log, options }) => log.budget ?? options.binding?.budget)].some(
      (budget) => budget?.cost !== undefined,
    );
  }

  /** It is stored, so that it holds whichever process or command takes one of the job's runs up. */
  #jobBudget(): Promise<Budget | undefined> {
    this.#storedJobBudget ??= this.engine.storage.value(jobBudgetName(this.run.scope, this.run.job ?? ""));
    return this.#storedJobBudget as Promise<Budget | undefined>;
  }

  async #jobSpend(): Promise<Spend> {
    const stored = await this.writer.value(jobSpendName(this.run.scope, this.run.job ?? ""));
    return combine({ ...NO_SPEND, ...(stored as Partial<Spend>) }, this.writer.unstoredSpend(Date.now()), 1);
  }

  askPerson(question: Question, about?: Parameters<Io["askPerson"]>[1]): void {
    const { top } = this;
    const request: ReviewRequest = {
      id: `${this.run.no}-${randomId(12)}`,
      runId: top.id,
      agent: top.agent,
      ...(top.scope !== "" && { scope: top.scope }),
      ...(top !== this.run && { childRunId: this.run.id }),
      ...question,
      requestedAt: Date.now(),
    };
    this.record({ type: "review_requested", request, ...about });
  }

  withdrawRequest(request: ReviewRequest, reason: string): Promise<unknown> {
    return expire(this.engine, this.run, request, reason);
  }

  waitFor(wait: Omit<Wait, "id">): string {
    const id = `${this.run.no}-${randomId(12)}`;
    this.record({ type: "wait_started", wait: { id, ...wait } });
    return id;
  }

  async unreadMail(): Promise<Fact[]> {
    return (await this.engine.storage.inbox(this.run.no, this.writer.taken)).map(({ fact }) => fact);
  }

  complete(ending: Ended): void {
    this.ending = ending;
  }

  get memoryKey(): string | undefined {
    return this.#top.started.memoryKey;
  }

  get earlierWrites(): readonly PastWrite[] | undefined {
    return this.#top.started.earlierWrites;
  }

  get replay(): Replay | undefined {
    return this.#top.started.replay;
  }

  get finishedWrites(): readonly PastWrite[] {
    const above = this.options.parent?.io.finishedWrites;
    return above?.length ? [...above, ...this.log.finishedWrites] : this.log.finishedWrites;
  }

  readChild(callId: string): Promise<RunView | undefined> {
    return this.engine.view(this.log).readChild(callId);
  }

  async readUnendedOriginal(): ReturnType<Io["readUnendedOriginal"]> {
    const { unended } = this.#top.started.origin ?? {};
    const row = unended === undefined ? undefined : await this.engine.storage.find(unended);
    return row && this.engine.view(await this.engine.read(row));
  }

  valuesIn(group: string): Promise<[string, Json][]> {
    return this.engine.storage.valuesIn(group);
  }

  async value(name: string): Promise<Json | undefined> {
    return this.#top.started.origin?.values?.[name] ?? this.writer.value(name);
  }

  setValue(name: string, value: Json | undefined): void {
    this.writer.setValue(name, value);
  }

  keep(name: string, value: Json): void {
    this.writer.keep(name, value);
  }

  earlier(): AsyncGenerator<EarlierRun> {
    return earlierRuns(this.engine.storage, this.run, this.started.origin);
  }

  child(...call: Parameters<Io["child"]>): ReturnType<Io["child"]> {
    return this.#advanceChild(this, ...call);
  }
}
