import { definitionOf } from "../../agents/definition.ts";
import type { Runtime } from "../../api/agent.ts";
import { hostOf } from "../../api/runtime.ts";
import { TreadleError } from "../../core/errors.ts";
import { invalidOption } from "../../core/options.ts";
import { isRedisUrl } from "../../jobs/redis/address.ts";
import { Unreadable } from "../../jobs/run-all.ts";
import { askAbout } from "../ask.ts";
import { dryRun } from "../dry-run.ts";
import { EXIT, exitCodeOf, onInterrupt } from "../exit.ts";
import type { Inputs } from "../input/records.ts";
import { peekAt } from "../input/redis.ts";
import { isAttended, Keyboard } from "../keyboard.ts";
import type { Loaded } from "../loaded.ts";
import { NOT_KEPT } from "../output/results.ts";
import { screen } from "../output/screen.ts";
import { sameStore } from "../output/suggestions.ts";
import { isInMemory, withRuntime } from "../store.ts";
import { estimate } from "./estimate.ts";
import { defaultJobName, type Job, openJobInputs, type RunFlags } from "./job.ts";
import { pass } from "./pass.ts";
import { announceRedo } from "./redo.ts";

export async function runJob(loaded: Loaded, source: string, flags: RunFlags): Promise<number> {
  if (flags.follow && source === "-")
    throw invalidOption("--follow watches a file. Standard input is always read as it comes.");
  if (isRedisUrl(source) && (flags.locale || flags.encoding))
    throw invalidOption("--locale and --encoding are for files. Leave them out for a Redis stream.");
  if (isRedisUrl(source) && (flags.redo || flags.estimate))
    throw invalidOption("--redo and --estimate are for files. A Redis stream gives each entry only until it is done.");
  if (flags.batch && isInMemory(flags))
    throw invalidOption(
      "--batch needs a store that lasts, or a batch that is paid for could be lost. Give --store a file.",
    );
  const job: Job = { loaded, source, flags, name: flags.job ?? defaultJobName(loaded, source, flags) };
  if (flags.dryRun && !flags.redo) return showFirstPrompt(job);
  return withRuntime(flags, loaded.options, (app) => {
    const interrupted = onInterrupt(app);
    return flags.estimate ? estimate(hostOf(app), job, flags.estimate, interrupted) : runPasses(app, job, interrupted);
  });
}

/** One pass, and another after each round of reviews that are decided in place. */
async function runPasses(app: Runtime, first: Job, interrupted: AbortSignal): Promise<number> {
  const { loaded, source, flags } = first;
  const host = hostOf(app);
  let redo = flags.redo && (await announceRedo(host, first, flags.redo, interrupted));
  if (flags.redo && !redo) return flags.dryRun ? EXIT.completed : EXIT.interrupted;
  const again = (leftOut: string | false | undefined): string =>
    `the same command${leftOut ? `, without ${leftOut},` : ""} to go on`;
  for (let job = first; ; ) {
    const tally = await pass(host, job, interrupted, redo);
    if (interrupted.aborted || tally.stoppedBy)
      screen.line(isInMemory(flags) ? NOT_KEPT : `Run ${again(flags.fresh && "--fresh")} from here.`);
    if (interrupted.aborted) return EXIT.interrupted;
    // A redo that has been through all the records would start over.
    if (!tally.stoppedBy) redo = undefined;
    const waiting = tally.statuses.has("waiting_for_review");
    const decided = waiting && flags.ask && isAttended() && (await askInPlace(app, job, interrupted));
    // Only a file can be written again whole. Standard output would get its rows twice.
    if (decided && flags.out && source !== "-" && !interrupted.aborted) {
      job = { ...job, flags: { ...flags, fresh: false, retryFailed: false } };
      continue;
    }
    if (waiting && isInMemory(flags)) screen.line(NOT_KEPT, "yellow");
    else if (waiting) {
      if (!decided) screen.line(`To see what waits for review: treadle reviews${sameStore(flags, loaded)}`, "yellow");
      const leftOut = flags.fresh ? "--fresh" : flags.redo && !redo && "--redo";
      screen.line(`Once it is decided, run ${again(leftOut)}.`, "yellow");
    }
    return tally.stoppedBy ? EXIT.incomplete : exitCodeOf(tally.statuses.keys());
  }
}

async function* inputsOf({ records }: Inputs): AsyncGenerator<unknown> {
  for await (const { input } of records) yield input;
}

async function showFirstPrompt(job: Job): Promise<number> {
  const records = isRedisUrl(job.source)
    ? peekAt(job.source, definitionOf(job.loaded.agent))
    : inputsOf(await openJobInputs(job));
  for await (const record of records) {
    if (record instanceof Unreadable) continue;
    await dryRun(job.loaded, record, {
      fileRoot: job.flags.fileRoot,
      context: job.flags.context,
      scope: job.flags.scope,
    });
    return EXIT.completed;
  }
  throw new TreadleError("bad_input", "There is no record to fill the prompt with.");
}

async function askInPlace(app: Runtime, { name, flags }: Job, interrupted: AbortSignal): Promise<boolean> {
  const keyboard = new Keyboard(interrupted);
  const requests = await app.reviews({ job: name, scope: flags.scope });
  return (await askAbout(app, keyboard, requests).finally(() => keyboard.close())) > 0;
}
