// One pass over a job's records: it opens the job, and puts the parts of this folder together.
import { bind } from "../agents/binding.ts";
import { fieldsRead } from "../agents/fields-read.ts";
import type { InternalCallOptions, ResolvedAgent } from "../agents/resolve.ts";
import { resultOf } from "../agents/result.ts";
import { randomId } from "../core/ids.ts";
import { type JsonObject, toJson } from "../core/json.ts";
import { invalidOption } from "../core/options.ts";
import type { Reason } from "../core/reason.ts";
import { jsonOf } from "../core/schema.ts";
import type { Context } from "../core/tool.ts";
import type { Budget } from "../core/usage.ts";
import { jobBudgetName, jobSizeName } from "../engine/budget.ts";
import type { Engine } from "../engine/engine.ts";
import { settle } from "../engine/settle.ts";
import { jobScoredName } from "../runtime/evaluation-jobs.ts";
import type { Host } from "../runtime/host.ts";
import { currentJob } from "../runtime/job-names.ts";
import { forgetIfPruned } from "../runtime/job-values.ts";
import { resolveAgent } from "../runtime/runs.ts";
import { containRejections } from "../tools/pipeline/stray-rejections.ts";
import { admissionFor, type RecordInputs, Unreadable } from "./admission.ts";
import { BatchedJob } from "./batch/index.ts";
import { cancelBatches } from "./batch/providers.ts";
import { hasChangedSince } from "./changed-agent.ts";
import { EditedRecords, partsEverRead } from "./edited-records.ts";
import { ContentIds, type JobName, newestRunOf, RunSet } from "./identity.ts";
import { checkJobOptions, concurrencyOf, type JobOptions, type RowOrigin } from "./options.ts";
import { OrphanedRuns } from "./orphaned-runs.ts";
import { PassReport } from "./pass-report.ts";
import type { JobContext } from "./record-run.ts";
import { type RedisSource, redisStreamOf } from "./redis/source.ts";
import { closeRedos, planText, Redo } from "./redo.ts";
import { type Row, type Schedule, schedule } from "./schedule.ts";

export { type JobOptions, Unreadable };

/** An array, any other iterable, or an object stream. It is read only as fast as the job goes. */
export type Records<Item> = Iterable<Item> | AsyncIterable<Item>;

export function isIterable(records: unknown): boolean {
  return (
    typeof records === "object" && records !== null && (Symbol.iterator in records || Symbol.asyncIterator in records)
  );
}

const TRIES = 3;
/** A server's error may be one record's doing, so it takes so many in a row to stop a job. */
const SERVER_ERRORS = 3;

/** What the runtime's own callers may add to a job. */
interface InternalJobOptions<Item> extends RecordInputs<Item>, Pick<InternalCallOptions, "guardFor"> {
  /**
   * Set by a caller that opens, announces and closes any redo itself: one that has yet to write the rows out when the
   * pass ends, or that gives only some of the records.
   */
  ownRedo?: { redo: Redo | undefined };
}

export async function* runAll<Item>(
  host: Host,
  agent: object,
  records: Records<Item> | RedisSource<Item>,
  options: JobOptions<Item>,
  { guardFor, ownRedo, ...inputs }: InternalJobOptions<Item> = {},
): AsyncGenerator<Row> {
  host.checkOpen();
  const stream = redisStreamOf(records);
  checkJobOptions(options, Boolean(stream));
  if (!stream && !isIterable(records))
    throw invalidOption("runAll() takes its records as an array, an iterable, an async iterable or a stream.");
  const { engine, storage } = host;
  const { scope = "", context, budget, onFailure = "record", limit, signal } = options;
  const resolved = await resolveAgent(host, agent, options, guardFor);
  const { name } = resolved.definition;
  if (options.key) host.noteKeyed(resolved);

  const given = options.job ?? (stream && `${name}:${stream.address.name}`);
  const job = await openJob(host, resolved, scope, given, options.fresh);
  const jobName = { scope, job };
  if (guardFor) await storage.commit({ set: [[jobScoredName(scope, job), true]] });
  if (Array.isArray(records) && records.length > 0)
    await noteJobSize(host, scope, job, Math.min(records.length, limit ?? Infinity));
  const jobBudget = await keepBudget(host, jobName, options.jobBudget);
  const priced = budget?.cost !== undefined || jobBudget?.cost !== undefined;
  const hasOwnContext = typeof context === "function";
  const sharedContext = hasOwnContext ? undefined : asJson(context);
  const sharedBinding = hasOwnContext ? undefined : await bind(resolved, { scope, context: sharedContext, priced });

  let redo = ownRedo?.redo;
  if (options.redo) {
    redo = await Redo.open(engine, jobName, options.redo, resolved);
    const { onRedo = (plan) => host.notify({ text: planText(plan) }) } = options;
    await onRedo(await redo.plan());
    if (signal?.aborted) return;
  }
  await redo?.begin();

  let batched: BatchedJob | undefined;
  const origins = new Map<string, RowOrigin>();
  const seen = new RunSet();
  // A stream gives its unfinished entries again by itself, and an entry is never edited.
  const newest = stream ? undefined : await newestRunOf(storage, scope, job);
  const reads = await partsEverRead(storage, jobName, {
    fields: stream ? undefined : fieldsRead(resolved),
    hasOwnContext,
  });
  const jobContext: JobContext = {
    engine,
    budget,
    contentIds: new ContentIds(storage, scope, job, seen),
    editedRecords: new EditedRecords(engine, seen, { ...jobName, ...reads, agent: name, newest }),
    redo,
    seen,
    orphanedRuns: options.key && newest !== undefined ? new OrphanedRuns(engine, seen) : undefined,
    tries: onFailure === "retry" ? TRIES : 1,
    retryFailed: options.retryFailed ?? false,
    settle: (row, advanceOptions) =>
      batched ? batched.settle(row, advanceOptions) : settle(engine, row, advanceOptions),
    resultOf: (log) => resultOf(log, resolved.definition),
    async noteOrigin(log, origin) {
      origins.set(log.row.id, { ...origin, agentChanged: await hasChangedSince(engine, log, resolved) });
    },
  };
  const admission = admissionFor<Item>(jobContext, {
    ...jobName,
    ...inputs,
    agent: name,
    id: options.id,
    key: options.key,
    contextOf: (record) => (hasOwnContext ? asJson(context(record)) : sharedContext),
    bindingFor: (own) => sharedBinding ?? bind(resolved, { scope, context: own, priced }),
  });

  const report = new PassReport(host, { ...jobName, agent: name, scrub: sharedBinding?.scrub, signal });
  let serverErrors = 0;
  let stopping = false;
  function settled(row: Row): boolean {
    report.add(row);
    const origin = origins.get(row.id) ?? { reused: false, agentChanged: false };
    origins.delete(row.id);
    options.onRow?.(row as Row<Item>, origin);
    serverErrors = row.reason?.code === "unavailable" ? serverErrors + 1 : 0;
    if (row.status !== "failed" || origin.reused) return false;
    if (onFailure !== "stop" && !wouldHitEveryRecord(row.resumable, row.reason, serverErrors)) return false;
    if (!stopping) options.onStop?.(row.reason);
    report.stoppedBy ??= row.reason;
    stopping = true;
    return true;
  }

  const plan = {
    ...admission,
    concurrency: concurrencyOf(host, options),
    inOrder: (options.order ?? (stream?.follow ? "completed" : "input")) === "input",
    settled,
    whenStopped: (stop) => listenForStop(engine, signal, stop),
  } satisfies Omit<Schedule<Item>, "records">;

  if (stream) {
    const { consume } = await import("./redis/consume.ts");
    const schema = jsonOf(resolved.definition.input);
    yield* report.around(consume(host, stream, { ...plan, ...jobName, schema, limit }));
    return;
  }
  const all = records as Records<Item>;
  const whole = { ...plan, records: limit === undefined ? all : firstOf(all, limit) };
  batched = await BatchedJob.open(host, resolved, jobName, options.batch, plan.concurrency);
  let isFinished = false;
  try {
    yield* report.around(schedule(batched?.adapt(whole) ?? whole));
    isFinished = !stopping && !signal?.aborted && !engine.closing;
  } finally {
    await batched?.close(isFinished && limit === undefined);
  }
  if (isFinished && !ownRedo && newest !== undefined) await closeRedos(storage, jobName, redo, limit);
}

/** Resolves to the name that the job's runs are stored under. */
async function openJob(
  host: Host,
  resolved: ResolvedAgent,
  scope: string,
  name: string | undefined,
  fresh: boolean | undefined,
): Promise<string> {
  if (name === undefined) return `job-${randomId(10)}`;
  if (fresh) await cancelBatches(host, resolved, { scope, job: await currentJob(host, scope, name) });
  const job = await currentJob(host, scope, name, fresh);
  await forgetIfPruned(host.storage, scope, job);
  return job;
}

/** A job's budget holds until another is given. */
async function keepBudget({ storage }: Host, { scope, job }: JobName, given?: Budget): Promise<Budget | undefined> {
  if (!given) return (await storage.value(jobBudgetName(scope, job))) as Budget | undefined;
  await storage.commit({ set: [[jobBudgetName(scope, job), toJson(given)]] });
  return given;
}

/** Records are admitted only as they are reached, so the store would not otherwise know how far a job has to go. */
export function noteJobSize({ storage }: Host, scope: string, job: string, records: number): Promise<boolean> {
  return storage.commit({ set: [[jobSizeName(scope, job), records]] });
}

function wouldHitEveryRecord(resumable: boolean | undefined, reason: Reason, serverErrorsInARow: number): boolean {
  const { code, detail } = reason;
  if (!resumable || detail?.of === "run") return false;
  const isServerError = code === "unavailable" && Number(detail?.status) >= 500;
  return !isServerError || serverErrorsInARow >= SERVER_ERRORS;
}

/** Until the function that it returns is called, it also turns tools' unhandled rejections into notices. */
function listenForStop(engine: Engine, signal: AbortSignal | undefined, stop: () => void): () => void {
  if (signal?.aborted) stop();
  signal?.addEventListener("abort", stop);
  const unlisten = engine.whenClosing(stop);
  const stopContaining = containRejections();
  return () => {
    stopContaining();
    unlisten();
    signal?.removeEventListener("abort", stop);
  };
}

function asJson(context: Context | undefined): JsonObject | undefined {
  return context && (toJson(context) as JsonObject);
}

async function* firstOf<Item>(records: Records<Item>, count: number): AsyncGenerator<Item> {
  let left = count;
  if (left === 0) return;
  for await (const record of records) {
    yield record;
    if (--left === 0) return;
  }
}
