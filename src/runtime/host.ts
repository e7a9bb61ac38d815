import { actionsReader } from "../actions/reader.ts";
import type { CallOptions } from "../agents/call-options.ts";
import { DEFAULT_NAME } from "../agents/definition.ts";
import { AgentResolver, type ResolvedAgent } from "../agents/resolve.ts";
import type { SharedOptions } from "../agents/shared-options.ts";
import { messageOf, TreadleError } from "../core/errors.ts";
import type { Notice } from "../core/model.ts";
import { invalidOption } from "../core/options.ts";
import type { Reader } from "../core/program.ts";
import type { Store } from "../core/store.ts";
import { type RunRow, type Storage, storageOf } from "../core/store.ts";
import type { AdvanceOptions, Binding, EngineSetup, Executor } from "../engine/engine.ts";
import { Engine } from "../engine/engine.ts";
import { isName } from "../engine/open.ts";
import { reactReader } from "../react/reader.ts";
import { memory } from "../stores/memory.ts";
import { traceRun } from "../telemetry/index.ts";
import { scriptReader } from "../tools/code/reader.ts";
import { noticePrinter } from "./notices.ts";

const ENGINE_SETUP: EngineSetup = {
  readers: { react: reactReader as Reader, actions: actionsReader as Reader, script: scriptReader as Reader },
  // A submission to a cluster only asks a worker to claim the run.
  unrecordedLetters: new Set(["submitted"]),
  aroundAdvance: traceRun,
};

export interface HostOptions extends SharedOptions {
  /** The default is `memory()`. */
  store?: Store;
  /** Takes the lines that would go to standard error, such as a download's progress. */
  onNotice?(notice: Notice): void;
}

/** Workers that advance runs in place of this process. */
export interface Workers extends Executor {
  /** Throws if the options cannot be sent to them. */
  checkCall(call: CallOptions): void;
  /** Resolves once the run will go on even if this process dies. */
  submit(row: RunRow, advanceOptions: AdvanceOptions): Promise<void>;
}

/** The parts of one runtime. */
export class Host {
  readonly storage: Storage;
  readonly engine: Engine;
  readonly resolver: AgentResolver;
  readonly notify: (notice: Notice) => void;
  cluster: Workers | undefined;
  /** Absent where a cluster's workers wake the runs. */
  waker: { wake(row: RunRow): void; ignore(binding: Binding): void } | undefined;
  readonly #onDrained = new Set<() => void>();
  readonly #queues = new Map<string, Promise<void>>();
  #unnamed: Pick<ResolvedAgent, "agent" | "version"> | "warned" | undefined;

  constructor(options: HostOptions) {
    this.storage = storageOf(options.store ?? memory());
    this.engine = new Engine(this.storage, ENGINE_SETUP);
    this.notify = options.onNotice ?? noticePrinter((line) => process.stderr.write(`${line}\n`));
    this.resolver = new AgentResolver(options, this.notify);
  }

  useCluster(workers: Workers): void {
    this.cluster = workers;
    this.engine.executor = workers;
  }

  /** Does work that `close` waits for. */
  async use<T>(work: () => Promise<T>): Promise<T> {
    this.checkOpen();
    return this.engine.track(work());
  }

  /** Calls back when the runtime has closed and its runs have been released. */
  whenDrained(listener: () => void): () => void {
    this.#onDrained.add(listener);
    return () => this.#onDrained.delete(listener);
  }

  async close(): Promise<void> {
    await this.engine.drain();
    for (const listener of this.#onDrained) listener();
    await this.resolver.close();
    // Claims are made under the store's name, so it stays open while another runtime uses it.
    if (--this.engine.shared.users === 0) await this.storage.close();
  }

  checkOpen(): void {
    if (this.engine.closing) throw new TreadleError("runtime_closed", "The runtime has been closed. Make a new one.");
  }

  /** For work that nobody awaits. A run's error is in its log too. */
  inBackground(what: string, work: Promise<unknown>): void {
    this.engine.track(work).catch((error) => this.notify({ text: `${what}: ${messageOf(error)}` }));
  }

  /** Takes a place in the queue of this name. `ready` resolves when all who are ahead have called `leave`. */
  joinQueue(name: string): { ready: Promise<void> | undefined; leave(): void } {
    const ready = this.#queues.get(name);
    let leave = (): void => {};
    const left = new Promise<void>((resolve) => {
      leave = resolve;
    });
    const last: Promise<void> = Promise.all([ready, left]).then(() => {
      if (this.#queues.get(name) === last) this.#queues.delete(name);
    });
    this.#queues.set(name, last);
    return { ready, leave };
  }

  /** Warns once if two agents without a name use keys. It cannot refuse: one may be a changed copy of the other. */
  noteKeyed({ agent, definition, version }: ResolvedAgent): void {
    if (definition.options.name !== undefined || definition.name !== DEFAULT_NAME || this.#unnamed === "warned") return;
    this.#unnamed ??= { agent, version };
    if (this.#unnamed.agent === agent || this.#unnamed.version === version) return;
    this.#unnamed = "warned";
    this.notify({ text: "Two agents have no name, so they share their keys and their memory. Give each a name." });
  }

  find(id: string, scope = ""): Promise<RunRow | undefined> {
    if (typeof id !== "string") throw invalidOption("A run's id must be a string.");
    return isName[0](id) ? this.storage.find({ scope, id }) : Promise.resolve(undefined);
  }

  async mustFind(id: string, scope = ""): Promise<RunRow> {
    const row = await this.find(id, scope);
    if (!row) throw new TreadleError("run_not_found", `There is no run "${id}"${scope && ` in the scope "${scope}"`}.`);
    return row;
  }
}
