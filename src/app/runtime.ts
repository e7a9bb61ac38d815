import type { Row } from "../batch/job.ts";
import type { RedisSource } from "../batch/redis/source.ts";
import { TreadleError } from "../core/errors.ts";
import type { RunEvent } from "../core/events.ts";
import type { Message } from "../core/messages.ts";
import { checkOptions, is } from "../core/options.ts";
import type { Result } from "../core/result.ts";
import type { Decision, DecisionOutcome, ReviewRequest } from "../core/review.ts";
import { decide } from "../engine/inbox.ts";
import { isName } from "../engine/open.ts";
import type { Agent } from "./agent.ts";
import { keepDeadlines } from "./deadlines.ts";
import { eventsOf, streamRun } from "./events.ts";
import { Host } from "./host.ts";
import { deleteThread, type PruneOptions, prune, pruneRules, readThread } from "./housekeeping.ts";
import { type JobOptions, type Records, runAll } from "./jobs.ts";
import {
  listReviews,
  listRuns,
  type ReviewFilter,
  type RunFilter,
  type RunInfo,
  reviewFilterRules,
  runFilterRules,
} from "./listings.ts";
import { checkResources } from "./resources.ts";
import {
  checkAll,
  type EventOptions,
  eventRules,
  type ResumeOptions,
  type RunOptions,
  resumeRules,
  runRules,
  type ScopeOptions,
  type StreamOptions,
  scopeRules,
} from "./run-options.ts";
import { cancelRun, finish, launch, relaunch, resume, storedResult } from "./runs.ts";
import { type RuntimeOptions, runtimeRules } from "./runtime-options.ts";

/** Runs agents on a store. */
export interface Runtime extends AsyncDisposable {
  /** Resolves when the run has ended or has to wait. */
  run<Input, Output>(agent: Agent<Input, Output>, input: NoInfer<Input>, options?: RunOptions): Promise<Result<Output>>;
  /** Runs, and tells what happens. The last event is `RUN_FINISHED`. Dropping the stream does not cancel the run. */
  stream<Input, Output>(
    agent: Agent<Input, Output>,
    input: NoInfer<Input>,
    options?: StreamOptions,
  ): AsyncIterable<RunEvent<Output>>;
  /** Resolves to the run's id once it is stored, and runs it in the background. */
  start<Input>(agent: Agent<Input>, input: NoInfer<Input>, options?: RunOptions): Promise<string>;
  /** Runs the agent over records, and yields one row for each. The same job again goes on where it stopped. */
  runAll<Input, Output, Item extends Input>(
    agent: Agent<Input, Output>,
    records: Records<Item> | RedisSource<Item>,
    options?: JobOptions<Item>,
  ): AsyncIterable<Row<Item, Output>>;
  /** Goes on with a run, and then with those that were queued behind it. */
  resume<Output>(agent: Agent<never, Output>, id: string, options?: ResumeOptions): Promise<Result<Output>>;
  /** Resolves when the run has ended. One that had already ended stays as it was. */
  cancel(id: string, options?: ScopeOptions & { reason?: string }): Promise<Result>;
  /** Follows any run, across its pauses and in any process, until it ends or fails. */
  events(id: string, options?: EventOptions): AsyncIterable<RunEvent>;
  /** What a run has come to so far. It advances nothing. */
  result(id: string, options?: ScopeOptions): Promise<Result | undefined>;
  /** A page of runs, newest first. */
  runs(filter?: RunFilter): Promise<RunInfo[]>;
  /** A page of the requests that wait for a person, oldest first. */
  reviews(filter?: ReviewFilter): Promise<ReviewRequest[]>;
  /** Stores a decision. The run goes on when it is resumed. With a `scope`, another scope's request is `invalid`. */
  decide(reviewId: string, decision: Decision, options?: ScopeOptions): Promise<DecisionOutcome>;
  /** A thread's messages, with nothing compacted. */
  readThread(thread: string, options?: ScopeOptions): Promise<Message[]>;
  /** Cancels what the thread has unfinished, and deletes it with its memory. Resolves to the number of runs. */
  deleteThread(thread: string, options?: ScopeOptions): Promise<number>;
  /** Deletes ended runs. Resolves to their number. */
  prune(options: PruneOptions): Promise<number>;
  /** Lets running tools settle, puts unfinished runs down so that they can be resumed, and closes the resources and the store. */
  close(): Promise<void>;
}

const hosts = new WeakMap<Runtime, Host>();

export function hostOf(app: Runtime): Host {
  return hosts.get(app) as Host;
}

/** Puts a store, resources and secrets together. It opens nothing until it is used. */
export function runtime(options: RuntimeOptions = {}): Runtime {
  checkAll("runtime()", options, runtimeRules);
  checkResources("runtime()", options.resources);
  const host = new Host(options);
  if (!options.cluster) keepDeadlines(host, options.agents ?? []);
  let closed: Promise<void> | undefined;

  /** Checks a method's options, and has `close` wait for its work. */
  const using = <T>(
    method: string,
    given: object,
    rules: Parameters<typeof checkAll>[2],
    work: () => Promise<T>,
  ): Promise<T> =>
    host.use(async () => {
      checkAll(`${method}()`, given, rules);
      return work();
    });
  const named = (thread: string): string => {
    checkOptions("A thread", { name: thread }, { name: isName }, ["name"]);
    return thread;
  };
  const close = (): Promise<void> => (closed ??= host.close());

  const app: Runtime = {
    run: (agent, input, given = {}) =>
      using("run", given, runRules, async () => finish(host, await launch(host, agent, input, given))) as never,
    stream: (agent, input, given = {}) => streamRun(host, agent, input, given) as AsyncIterable<never>,
    start: (agent, input, given = {}) =>
      using("start", given, runRules, async () => {
        const launched = await launch(host, agent, input, given);
        const { row, conflict, terms } = launched;
        if (conflict) throw new TreadleError(conflict.code, conflict.message);
        terms.watched = true;
        await host.engine.remote?.submit(row, terms);
        host.inBackground(`Run "${row.id}" could not go on`, finish(host, launched));
        return row.id;
      }),
    runAll: (agent, records, given = {}) => runAll(host, agent, records, given) as AsyncIterable<never>,
    resume: (agent, id, given = {}) =>
      using("resume", given, resumeRules, async () =>
        resume(host, await relaunch(host, agent, await host.mustFind(id, given.scope), given)),
      ) as never,
    cancel: (id, given = {}) =>
      using("cancel", given, { ...scopeRules, reason: is.text }, async () =>
        (await cancelRun(host, await host.mustFind(id, given.scope), given.reason)).result(),
      ),
    async *events(id, given = {}) {
      checkOptions("events()", given, eventRules);
      yield* eventsOf(host, id, given);
    },
    result: (id, given = {}) =>
      using("result", given, scopeRules, async () => {
        const row = await host.find(id, given.scope);
        return row && storedResult(host, row);
      }),
    runs: (filter = {}) => using("runs", filter, runFilterRules, () => listRuns(host, filter)),
    reviews: (filter = {}) => using("reviews", filter, reviewFilterRules, () => listReviews(host, filter)),
    decide: (reviewId, decision, given = {}) =>
      using("decide", given, scopeRules, () => decide(host.engine, String(reviewId), decision, given.scope)),
    readThread: (thread, given = {}) =>
      using("readThread", given, scopeRules, () => readThread(host, named(thread), given.scope)),
    deleteThread: (thread, given = {}) =>
      using("deleteThread", given, scopeRules, () => deleteThread(host, named(thread), given.scope)),
    prune: (given) => using("prune", given, pruneRules, () => prune(host, given)),
    close,
    [Symbol.asyncDispose]: close,
  };
  hosts.set(app, host);
  return app;
}
