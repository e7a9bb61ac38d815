// A job as the command line gives it: its flags, its records, and the options that those come to.

import { dirname, relative, resolve } from "node:path";
import { definitionOf } from "../../agents/definition.ts";
import { isObject, type Json } from "../../core/json.ts";
import type { Context } from "../../core/tool.ts";
import type { Budget } from "../../core/usage.ts";
import type { JobOptions } from "../../jobs/options.ts";
import { addressOf, isRedisUrl } from "../../jobs/redis/address.ts";
import type { RecordFile } from "../../records/read.ts";
import type { Host } from "../../runtime/host.ts";
import { currentJob } from "../../runtime/job-names.ts";
import { type AgentFlags, callOf, type ReadingFlags, type StoreFlags } from "../flags.ts";
import { earlierInputs } from "../input/earlier-runs.ts";
import { inputTypes } from "../input/inputs.ts";
import { type InputRecord, type Inputs, openInputs } from "../input/records.ts";
import type { Loaded } from "../loaded.ts";
import type { Tally } from "../output/tally.ts";
import { storePath } from "../store.ts";

export interface RunFlags
  extends AgentFlags,
    ReadingFlags,
    Pick<
      JobOptions,
      "job" | "fresh" | "concurrency" | "order" | "onFailure" | "retryFailed" | "redo" | "limit" | "batch"
    > {
  input?: string;
  file?: string[];
  memoryKey?: string;
  out?: string;
  id?: string;
  key?: string;
  follow?: boolean;
  dryRun?: boolean;
  /** The size of the sample. */
  estimate?: number;
  steps?: boolean;
  runIds?: boolean;
  context?: Context;
  jobBudget?: Budget;
}

export interface Job {
  loaded: Loaded;
  source: string;
  name: string;
  flags: RunFlags;
}

export function openJobInputs({ loaded, source, flags }: Job, follow?: AbortSignal): Promise<Inputs> {
  const { id, key, locale, encoding } = flags;
  const flagged = [id, key].filter((field) => field !== undefined);
  return openInputs(source, definitionOf(loaded.agent), { flagged, locale, encoding, follow });
}

/** Where the job's runs are stored. */
export async function placeOf(
  host: Host,
  { name, flags: { scope = "" } }: Job,
): Promise<{ scope: string; job: string }> {
  return { scope, job: await currentJob(host, scope, name) };
}

interface JobRecords {
  records: AsyncIterable<unknown>;
  formerInputOf(record: unknown): Json | undefined;
}

/** The records as the job takes them. `onRecord` is told of each with its source. */
export function jobRecords(
  host: Host,
  job: Job,
  { file, records }: Pick<Inputs, "file" | "records">,
  onRecord?: (record: InputRecord) => void,
): JobRecords {
  const formerInputs = new WeakMap<object, Json>();
  async function* inputs(): AsyncGenerator<unknown> {
    // This runs once the job has begun, and so after any fresh start.
    const place = { ...(await placeOf(host, job)), idColumn: job.flags.id, isTable: !!file.columns };
    const earlierInput = await earlierInputs(host, definitionOf(job.loaded.agent), place);
    for await (const record of records) {
      const earlier = await earlierInput?.(record);
      const input = earlier?.hasRun ? earlier.input : record.input;
      if (earlier && !earlier.hasRun) formerInputs.set(input as object, earlier.input);
      onRecord?.({ source: record.source, input });
      yield input;
    }
  }
  return { records: inputs(), formerInputOf: (record) => formerInputs.get(record as object) };
}

export function jobOptionsOf({ loaded, flags, name }: Job, file: RecordFile | undefined, tally: Tally): JobOptions {
  const { fresh, concurrency, onFailure, retryFailed, limit, context, budget, jobBudget, scope } = flags;
  const field = (column: string | undefined, blank?: string): JobOptions["id"] =>
    column === undefined
      ? undefined
      : (record) => (isObject(record) ? (Object.hasOwn(record, column) ? record[column] : blank) : undefined) as string;
  // A blank cell of an optional text is left out of the input, but is still a key.
  const isTextKey = file?.columns && inputTypes(definitionOf(loaded.agent)).get(flags.key ?? "")?.kind === "text";
  return {
    ...callOf(flags),
    ...{ job: name, fresh, concurrency, onFailure, retryFailed, limit, context, budget, jobBudget, scope },
    batch: flags.batch,
    id: field(flags.id),
    key: field(flags.key, isTextKey ? "" : undefined),
    order: flags.order ?? (flags.follow ? "completed" : "input"),
    onRow: (row, about) => tally.add(row, about),
    onStop(reason) {
      tally.stoppedBy = reason;
    },
  };
}

/** Paths are taken from the store's folder, so the name is the same from any working directory. */
export function defaultJobName({ path: agentPath, agent, unnamed }: Loaded, source: string, flags: StoreFlags): string {
  const base = dirname(resolve(storePath(flags))).replace(/[\\/]\.treadle$/, "");
  const fromBase = (path: string): string => {
    const way = relative(base, resolve(path));
    return (way.startsWith("..") ? resolve(path) : way).replaceAll("\\", "/");
  };
  const records = source === "-" ? "stdin" : isRedisUrl(source) ? addressOf(source).name : fromBase(source);
  return `${unnamed ? fromBase(agentPath) : agent.name}:${records}`;
}
