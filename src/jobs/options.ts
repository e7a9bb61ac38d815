import { type CallOptions, callRules, checkAll } from "../agents/call-options.ts";
import { either, invalidOption, is, oneOf, type Rules } from "../core/options.ts";
import type { Reason } from "../core/reason.ts";
import type { Awaitable, Context } from "../core/tool.ts";
import type { Budget } from "../core/usage.ts";
import { isName } from "../engine/open.ts";
import type { Host } from "../runtime/host.ts";
import { isSignal, type ScopeOptions, scopeRules } from "../runtime/run-options.ts";
import type { BatchOptions } from "./batch/index.ts";
import { checkRedo, type RedoOptions, type RedoPlan } from "./redo.ts";
import type { Row } from "./schedule.ts";

/** Where a row comes from. */
export interface RowOrigin {
  /** An earlier pass made it. */
  reused: boolean;
  /** Another version of the agent made some or all of it. That may also hold for a run that this pass finished. */
  agentChanged: boolean;
  /** It was made for a record that differs from this one, in fields that the agent does not read. */
  edited?: true;
}

/** The options of `runAll`. */
export interface JobOptions<Item = unknown> extends CallOptions, ScopeOptions {
  /** Name a job to be able to resume it. */
  job?: string;
  /** Starts a new job under this name, instead of going on with the last. */
  fresh?: boolean;
  /** By default a record is known by its content, and by how many equal ones came before it. */
  id?(record: Item): string | number;
  /** Records of one key run in order, and share their memory. */
  key?(record: Item): string | number;
  /** The context of every run, or a function that gives each record's. */
  context?: Context | ((record: Item) => Context);
  /** Runs at once. The default is 4, and 256 on a cluster. */
  concurrency?: number;
  /** The default is `input`. */
  order?: "input" | "completed";
  /** What to do when a record fails: `record` it and go on (the default), `retry` it twice, or `stop` the job. */
  onFailure?: "record" | "retry" | "stop";
  /** Gives each record that failed in an earlier pass a new run. */
  retryFailed?: boolean;
  /** Gives new runs to the records that it selects. If it is cut short, the same selection goes on with it. */
  redo?: RedoOptions;
  /** Told what `redo` will do, before anything starts. It may throw, or abort `signal`. The default is a notice. */
  onRedo?(plan: RedoPlan): Awaitable<void>;
  /** Sends the model requests in the provider's batches, which cost less and may take a day each. */
  batch?: boolean | BatchOptions;
  /** Takes only the first so many records. */
  limit?: number;
  /** For each run. */
  budget?: Budget;
  /** For all the job's runs together, over all its passes. It is stored, and holds until another is given. */
  jobBudget?: Budget;
  /** Starts no more records when it aborts. Those under way finish. */
  signal?: AbortSignal;
  /** Told of each row as soon as it is known, whatever the order. */
  onRow?(row: Row<Item>, about: RowOrigin): void;
  /** Told why the job is stopping before its end. */
  onStop?(reason: Reason): void;
}

const rules: Rules<JobOptions> = {
  job: isName,
  fresh: is.flag,
  id: is.function,
  key: is.function,
  context: either(is.object, is.function),
  concurrency: is.positiveCount,
  order: oneOf("input", "completed"),
  onFailure: oneOf("record", "retry", "stop"),
  retryFailed: is.flag,
  redo: is.object,
  onRedo: is.function,
  batch: either(is.flag, is.object),
  limit: is.count,
  budget: is.object,
  jobBudget: is.object,
  signal: isSignal,
  onRow: is.function,
  onStop: is.function,
  ...callRules,
  ...scopeRules,
};

export function checkJobOptions(options: JobOptions<never>, isStream: boolean): void {
  checkAll("runAll()", options, rules);
  if (isStream && options.id)
    throw invalidOption('A record of a Redis stream is known by its entry id. Leave out "id".');
  if (options.batch && (isStream || options.job === undefined))
    throw invalidOption(
      '"batch" is for a job that ends, and that has a name to collect its batches by. Give "job", and no Redis stream.',
    );
  if (!options.redo) return;
  checkRedo(options.redo);
  if (isStream) throw invalidOption("A Redis stream gives no finished entry again, so there is none to redo.");
  if (options.job === undefined || options.fresh)
    throw invalidOption('"redo" is for a job that has been run. Name it with "job", and leave out "fresh".');
}

export function concurrencyOf(host: Host, options: Pick<JobOptions, "concurrency">): number {
  return options.concurrency ?? (host.cluster ? 256 : 4);
}
