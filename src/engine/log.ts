import { TreadleError } from "../core/errors.ts";
import type {
  Cancellation,
  ChildAdvanced,
  Ended,
  Fact,
  FinishesWrites,
  PastWrite,
  Paused,
  RunFact,
  Spending,
  Stamped,
  Started,
  Wait,
} from "../core/facts.ts";
import { type Json, toJson } from "../core/json.ts";
import type { Io, Reader } from "../core/program.ts";
import type { Reason } from "../core/reason.ts";
import type { Result, Status } from "../core/result.ts";
import type { ReviewRequest } from "../core/review.ts";
import type { RunRow } from "../core/store.ts";
import { addUsage, type Budget, noUsage, type Spend } from "../core/usage.ts";
import { Waits } from "./waits.ts";

export type Readers = Readonly<Record<string, Reader>>;

const UNDERWAY: Readonly<Record<"queued" | "running", Reason>> = {
  queued: { code: "queued", message: "The run has not started. An earlier run of its key or thread may be waiting." },
  running: { code: "running", message: "The run has started and has not finished." },
};

/** A run's facts, folded: what every run has, and beside it the state of the run's own program. */
export class Log {
  row: RunRow;
  readonly started: Started;
  readonly reader: Reader;
  readonly state: unknown;
  readonly cache: Io["cache"] = { value: undefined };
  readonly usage = noUsage();
  readonly children = new Map<string, ChildAdvanced>();
  /** Made when the run first waits or is signalled. */
  waitState: Waits | undefined;
  readonly #requests = new Map<string, ReviewRequest>();
  finishedWrites: readonly PastWrite[] = [];
  length = 0;
  toolCalls = 0;
  /** How many letters have come that a parked child may have to act on. */
  wakes = 0;
  /** How often in a row a process had died at this step, when the run was last claimed. */
  crashes = 0;
  budget: Budget | undefined;
  /** The agent's, when the run was last claimed. */
  version: string | undefined;
  /** The versions of the agent that have had a part in its result. */
  readonly madeBy: string[] = [];
  cancellation: Cancellation | undefined;
  paused: Paused | undefined;
  ended: Ended | undefined;
  #activeMs = 0;
  #lastAt = 0;

  /** Folds nothing yet: `first` only says which program the run belongs to. */
  constructor(row: RunRow, first: Fact | undefined, readers: Readers) {
    if (!first) throw new TreadleError("run_not_found", `Run "${row.id}" was deleted.`);
    this.row = row;
    this.started = first as Stamped<Started>;
    const reader = readers[this.started.program];
    if (!reader) {
      throw new TreadleError(
        "store_too_new",
        `Run "${row.id}" is of a kind that this Treadle does not know. Upgrade it.`,
      );
    }
    this.reader = reader;
    this.state = reader.start();
  }

  static of(row: RunRow, facts: readonly Fact[], readers: Readers): Log {
    const log = new Log(row, facts[0], readers);
    for (const fact of facts) log.fold(fact);
    return log;
  }

  fold(fact: Fact): void {
    const { charge, attempt, finishedWrites } = fact as Spending & FinishesWrites;
    if (finishedWrites) this.finishedWrites = finishedWrites;
    if (charge) addUsage(this.usage, charge);
    if (attempt === 1) this.toolCalls++;
    if (this.length > 0 && fact.type !== "claimed") this.#activeMs += Math.max(0, fact.at - this.#lastAt);
    this.#lastAt = fact.at;
    if (this.crashes > 0 && this.reader.progress.has(fact.type)) this.crashes = 0;
    const { version, madeBy, reader } = this;
    if (version && !madeBy.includes(version) && (reader.work ?? reader.progress).has(fact.type)) madeBy.push(version);
    this.#foldOwn(fact as Stamped<RunFact>);
    this.reader.fold(this.state, fact, this.length++);
  }

  #foldOwn(fact: Stamped<RunFact>): void {
    switch (fact.type) {
      case "started":
        this.budget = fact.budget;
        break;
      case "claimed":
        this.budget = fact.budget ?? this.budget;
        this.version = fact.version ?? this.version;
        this.paused = undefined;
        this.crashes = fact.crashes ?? 0;
        break;
      case "forked":
        this.toolCalls = 0;
        this.#activeMs = 0;
        break;
      case "review_requested":
        this.#requests.set(fact.request.id, fact.request);
        break;
      case "decided":
        this.#requests.delete(fact.reviewId);
        break;
      case "child_advanced": {
        const before = this.children.get(fact.callId);
        if (fact.toolCalls !== (before?.toolCalls ?? 0) || fact.usage.totalTokens !== (before?.usage.totalTokens ?? 0))
          this.crashes = 0;
        if (before) addUsage(this.usage, before.usage, -1);
        addUsage(this.usage, fact.usage);
        this.toolCalls += fact.toolCalls - (before?.toolCalls ?? 0);
        this.children.set(fact.callId, fact);
        if (fact.waits) this.#waits();
        break;
      }
      case "wait_started":
        this.#waits().open.set(fact.wait.id, fact.wait);
        break;
      case "wait_ended":
        this.#waits().end(fact);
        break;
      case "signalled":
        this.#waits().receive(fact);
        break;
      case "woken":
      case "steered":
        this.wakes++;
        break;
      case "cancel_requested":
        this.cancellation = fact;
        break;
      case "paused":
        this.paused = fact;
        break;
      case "ended":
        this.ended = fact;
        break;
    }
  }

  #waits(): Waits {
    this.waitState ??= new Waits();
    return this.waitState;
  }

  /** The waits for a signal or a time, those that its children have parked on included. */
  waits(): Wait[] {
    if (this.ended || !this.waitState) return [];
    return [...this.waitState.open.values(), ...[...this.children.values()].flatMap((child) => child.waits ?? [])];
  }

  /** The requests that wait for a person, those of its children included. */
  reviews(): ReviewRequest[] {
    if (this.ended) return [];
    return [...this.#requests.values(), ...[...this.children.values()].flatMap((child) => child.reviews ?? [])];
  }

  /** Give `now` to count the time since the last fact too. */
  spend(now = this.#lastAt): Spend {
    const activeMs = this.#activeMs + Math.max(0, now - this.#lastAt);
    return { tokens: this.usage.totalTokens, cost: this.usage.cost ?? 0, toolCalls: this.toolCalls, activeMs };
  }

  standing(): { status: Status; reason?: Reason } {
    const status = this.length > 1 ? "running" : "queued";
    return this.ended ?? this.paused ?? { status, reason: UNDERWAY[status] };
  }

  /** The output that the run has ended with, or is about to. */
  answer(ending = this.ended): Json | undefined {
    if (ending?.status !== "completed" && ending?.status !== "stopped") return undefined;
    return ending.output === undefined ? this.reader.report(this.state).output : ending.output;
  }

  result(): Result {
    const { status, reason } = this.standing();
    const { output: fallback, iterations, toolCalls, trace, escalated } = this.reader.report(this.state);
    const answered = status === "completed" || status === "stopped";
    const output = this.ended?.output === undefined ? fallback : this.ended.output;
    return {
      id: this.row.id,
      status,
      success: status === "completed",
      ...(answered && output !== undefined && { output: toJson(output) }),
      ...(reason && { reason }),
      ...(status === "waiting_for_review" && { reviews: structuredClone(this.reviews()) }),
      ...(status === "failed" && !this.ended && { resumable: true }),
      iterations,
      toolCalls,
      toolsUsed: [...new Set(toolCalls.map((call) => call.name))],
      usage: { ...this.usage },
      trace,
      ...(escalated && { escalated }),
    } as Result;
  }
}
