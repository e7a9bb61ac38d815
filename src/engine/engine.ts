import type { RunEvent } from "../core/events.ts";
import type { Json } from "../core/json.ts";
import type { Actor, Io, RunView } from "../core/program.ts";
import type { ClaimOptions, RunRow, Storage } from "../core/store.ts";
import type { Budget } from "../core/usage.ts";
import { Isolation } from "./crashes.ts";
import { Drafts } from "./drafts.ts";
import { Log, type Readers } from "./log.ts";
import { LogCache } from "./log-cache.ts";

/** An agent that is ready to run: what the engine needs to know of it. */
export interface Binding {
  name: string;
  program: string;
  /** A fingerprint of its definition. */
  version: string;
  /** For runs that were given none of their own. */
  budget: Budget | undefined;
  /** The agent, and the options of the call that it was made ready with. */
  agent: object;
  call?: object;
  /** Called at each claim. */
  createActor(io: Io): Promise<Actor>;
  /** Takes secrets out of what is about to be stored. */
  scrub<T extends Json>(value: T): T;
  child(agent: object, parent: Io): Promise<Binding>;
}

/** How a run is to be advanced. */
export interface AdvanceOptions {
  /** Absent when the run is only to be cancelled. */
  binding?: Binding;
  given?: unknown;
  /** Replaces the run's budget. */
  budget?: Budget;
  /** Streams the model's replies even before anyone listens. */
  watched?: boolean;
  /** Once it aborts nothing new starts, and when all has settled the claim is released with the run still `running`. */
  yieldSignal?: AbortSignal;
  /** Once it aborts the run halts as when the engine closes: requests are dropped, and tools are awaited. */
  stopSignal?: AbortSignal;
}

/** Advances runs in place of this process. */
export interface Executor {
  /** Resolves once the run has ended or has to wait, or when the engine closes. */
  settle(row: RunRow, options: AdvanceOptions): Promise<void>;
  /** Is told that a run without a parent has mail. */
  wake(row: RunRow): void;
}

/** A run between being claimed and being released. */
export interface ClaimedRun {
  row: RunRow;
  log: Log;
  version: string | undefined;
  parent: { run: RunRow; callId: string } | undefined;
}

export interface Released {
  no: number;
  wakeAt: number | null;
  awaitsSignal: boolean;
  binding: Binding | undefined;
}

export interface EngineSetup {
  /** By the name of their program. */
  readers: Readers;
  /** The types of letters that are taken from an inbox without becoming facts. */
  unrecordedLetters: ReadonlySet<string>;
  aroundAdvance<T>(run: ClaimedRun, work: () => Promise<T>): Promise<T>;
}

/** Takes a delta, with the number of facts that come before it. */
export type DeltaListener = (position: number, event: RunEvent) => void;

/** What the engines of one store share within a process, since their claims are made under one name. */
interface SharedState {
  users: number;
  advancing: Map<number, Promise<Log | undefined>>;
  /** The newest run of each key that is being settled. */
  lastOfKey: Map<string, { no: number; settled: Promise<unknown> }>;
  listeners: Map<number, Set<DeltaListener>>;
  drafts: Drafts;
  logs: LogCache;
  isolation: Isolation;
}

const locals = new WeakMap<Storage, SharedState>();

/** A store, and the work that one runtime has in progress on it. */
export class Engine {
  readonly storage: Storage;
  readonly setup: EngineSetup;
  readonly shared: SharedState;
  /** Told when a run without a parent has parked or ended. */
  onRelease: ((released: Released) => void) | undefined;
  executor: Executor | undefined;
  claimOptions: ClaimOptions | undefined;
  closing = false;
  readonly #onClose = new Set<() => void>();
  readonly #work = new Set<Promise<unknown>>();

  constructor(storage: Storage, setup: EngineSetup) {
    this.storage = storage;
    this.setup = setup;
    this.shared = locals.get(storage) ?? {
      users: 0,
      advancing: new Map(),
      lastOfKey: new Map(),
      listeners: new Map(),
      drafts: new Drafts(),
      logs: new LogCache(),
      isolation: new Isolation(),
    };
    this.shared.users++;
    locals.set(storage, this.shared);
  }

  async read(row: RunRow): Promise<Log> {
    return Log.of(row, await this.storage.read(row.no), this.setup.readers);
  }

  view({ started, state, children }: Log): RunView {
    const readChild = async (callId: string): Promise<RunView | undefined> => {
      const no = children.get(callId)?.no;
      const row = no === undefined ? undefined : await this.storage.find(no);
      return row && this.view(await this.read(row));
    };
    return { program: started.program, state, readChild };
  }

  /** The run's log, up to date, for the caller alone to change. */
  async takeLog(row: RunRow): Promise<Log> {
    const log = await this.shared.logs.take(row);
    if (!log) return this.read(row);
    log.row = row;
    if (log.length < row.length) for (const fact of await this.storage.read(row.no, log.length)) log.fold(fact);
    return log;
  }

  /** How a stored run began and its budget, and the whole log only if it has ended. */
  async readHeader(row: RunRow): Promise<Pick<Log, "started" | "budget"> & { ended?: Log }> {
    const log = this.shared.logs.peek(row) ?? (await this.read(row));
    return { started: log.started, budget: log.budget, ended: log.ended && log };
  }

  /** Makes `drain` wait for this work. */
  track<T>(work: Promise<T>): Promise<T> {
    const forget = (): boolean => this.#work.delete(work);
    this.#work.add(work);
    work.then(forget, forget);
    return work;
  }

  /** Calls back when the engine starts to close, or at once if it has. */
  whenClosing(listener: () => void): () => void {
    if (this.closing) listener();
    else this.#onClose.add(listener);
    return () => this.#onClose.delete(listener);
  }

  /** Starts nothing new, and resolves when all that had started has settled. */
  async drain(): Promise<void> {
    this.closing = true;
    for (const listener of this.#onClose) listener();
    this.#onClose.clear();
    while (this.#work.size > 0) await Promise.allSettled(this.#work);
  }
}
