// A run's id comes from its whole record. A record that was edited where the agent does not read finds its run here.
import { type Fields, partRead } from "../agents/fields-read.ts";
import { fingerprint } from "../core/ids.ts";
import { canonical, type Json, type JsonObject, toJson } from "../core/json.ts";
import { eachRun, type RunRow, type Storage } from "../core/store.ts";
import type { Engine } from "../engine/engine.ts";
import { jobReadsName } from "../runtime/job-values.ts";
import { idOfFirstTry, type JobName, type RunSet } from "./identity.ts";

/** All of a record that a run can depend on, as it is stored. */
export interface RecordContent {
  /** Its input, and any other form that the input may have been stored in. */
  inputs: readonly Json[];
  key: string | undefined;
  context: JsonObject | undefined;
}

/** The parts of a record that reach a run. */
interface Reads {
  fields: Fields;
  /** Whether the context is made from the record, and so is a way for the agent to read it. */
  hasOwnContext: boolean;
}

/**
 * Adds what this pass reads to what the job's earlier passes read, and resolves to the sum. A stored answer may quote a field
 * that the agent has since stopped reading, and must not go to a record that differs there.
 */
export async function partsEverRead(storage: Storage, { scope, job }: JobName, now: Reads): Promise<Reads> {
  const name = jobReadsName(scope, job);
  const stored = (await storage.value(name)) as Reads | undefined;
  const before = stored ?? now;
  const all = {
    fields: before.fields && now.fields && [...new Set([...before.fields, ...now.fields])],
    hasOwnContext: before.hasOwnContext || now.hasOwnContext,
  };
  if (!stored || canonical(all) !== canonical(stored)) await storage.commit({ set: [[name, toJson(all)]] });
  return all;
}

interface Setup extends JobName, Reads {
  agent: string;
  /** The number of the job's newest run before this pass. */
  newest: number | undefined;
}

export class EditedRecords {
  readonly #engine: Engine;
  readonly #seen: RunSet;
  readonly #setup: Setup;
  /** Run numbers by signature, the oldest last. */
  #unseen: Promise<Map<string, number[]>> | undefined;

  constructor(engine: Engine, seen: RunSet, setup: Setup) {
    this.#engine = engine;
    this.#seen = seen;
    this.#setup = setup;
  }

  get arePossible(): boolean {
    return this.#setup.fields !== undefined && this.#setup.newest !== undefined;
  }

  /** Whether the agent read in this run just what it would read of the record. */
  async readsAlike(row: RunRow, record: RecordContent): Promise<boolean> {
    return this.#setup.fields !== undefined && this.#signaturesOf(record).includes(await this.#signatureOfRun(row));
  }

  /** Takes the oldest such run that no record of this pass has taken, and resolves to its id. */
  async take(record: RecordContent): Promise<string | undefined> {
    this.#unseen ??= this.#index();
    const unseen = await this.#unseen;
    for (const signature of this.#signaturesOf(record)) {
      const candidates = unseen.get(signature) ?? [];
      for (let no = candidates.pop(); no !== undefined; no = candidates.pop()) {
        const row = this.#seen.add(no) && (await this.#engine.storage.find(no));
        if (row) return row.id;
      }
    }
    return undefined;
  }

  /** Made when a record first has no run under its id. A job that is only resumed has seen nearly all its runs by then. */
  async #index(): Promise<Map<string, number[]>> {
    const { scope, job, agent, newest = 0 } = this.#setup;
    const unseen = new Map<string, number[]>();
    for await (const row of eachRun(this.#engine.storage, { scope, job, before: newest + 1, newestFirst: true })) {
      if (this.#seen.has(row.no) || row.agent !== agent || !hasContentId(row)) continue;
      const signature = await this.#signatureOfRun(row);
      if (!unseen.get(signature)?.push(row.no)) unseen.set(signature, [row.no]);
    }
    return unseen;
  }

  async #signatureOfRun(row: RunRow): Promise<string> {
    const { input, context } = (await this.#engine.readHeader(row)).started;
    return this.#signatureOf(input, row.key, context);
  }

  #signaturesOf({ inputs, key, context }: RecordContent): string[] {
    return inputs.map((input) => this.#signatureOf(input, key, context));
  }

  #signatureOf(input: Json, key: string | null | undefined, context: JsonObject | undefined): string {
    const { fields, hasOwnContext } = this.#setup;
    return fingerprint([partRead(input, fields), key, hasOwnContext && context]);
  }
}

/** Not a later try, and not a run that was named by its record's own id. */
function hasContentId({ id }: RunRow): boolean {
  return id === idOfFirstTry(id) && /\/[\da-f]{20}(#\d+)?$/.test(id);
}
