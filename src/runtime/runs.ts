// Starting, resuming and cancelling runs.

import { bind } from "../agents/binding.ts";
import type { Definition } from "../agents/definition.ts";
import type { InternalCallOptions, ResolvedAgent } from "../agents/resolve.ts";
import { resultOf } from "../agents/result.ts";
import { TreadleError } from "../core/errors.ts";
import type { Started } from "../core/facts.ts";
import { randomId } from "../core/ids.ts";
import { type JsonObject, toJson } from "../core/json.ts";
import { invalidOption } from "../core/options.ts";
import { hasEnded, type Result } from "../core/result.ts";
import { jsonOf } from "../core/schema.ts";
import type { RunRow } from "../core/store.ts";
import type { AdvanceOptions } from "../engine/engine.ts";
import { openRequests, requestCancel } from "../engine/inbox.ts";
import type { Log } from "../engine/log.ts";
import { type Opened, openRun, refusal, storedKey, threadKey } from "../engine/open.ts";
import { settle } from "../engine/settle.ts";
import { readSeed } from "../prompts/seed.ts";
import { checkedSize } from "../tools/pipeline/attachments.ts";
import { fileParts } from "../tools/returns.ts";
import { isScored } from "./evaluation-jobs.ts";
import type { Host } from "./host.ts";
import type { ResumeOptions, RunOptions } from "./run-options.ts";
import { sparedRuns, supersede } from "./supersede.ts";

/** A run that is in the store, and ready to be advanced. */
export interface Launched extends Opened {
  resolved: ResolvedAgent;
  advanceOptions: AdvanceOptions;
  signal: AbortSignal | undefined;
}

export async function resolveAgent(
  host: Host,
  agent: object,
  { model, sampling, fileRoot }: ResumeOptions,
  guardFor?: InternalCallOptions["guardFor"],
): Promise<ResolvedAgent> {
  const call = { model, sampling, fileRoot, guardFor };
  // What cannot be sent to a cluster is refused before anything is stored.
  host.cluster?.checkCall(call);
  return host.resolver.resolve(agent, call);
}

export async function launch(
  host: Host,
  agent: object,
  given: unknown,
  options: RunOptions & Pick<Started, "earlierWrites" | "replaces" | "chatMessage"> & { sparesWaits?: boolean },
): Promise<Launched> {
  const { id = `run-${randomId(14)}`, scope = "", thread, memoryKey, budget, signal } = options;
  if (given === undefined) throw invalidOption("A run needs an input.");
  const input = toJson(given);
  const context = options.context && (toJson(options.context) as JsonObject);
  const messages = options.messages?.length ? readSeed(options.messages) : undefined;
  const files = options.files?.length ? fileParts('One of "files"', options.files).map(checkedSize) : undefined;
  // Binding can take unequal times, and the runs of a key must be admitted in the order of the calls.
  const place =
    thread !== undefined || options.key !== undefined
      ? host.joinQueue(`${scope}\0${thread ?? options.key}`)
      : undefined;
  try {
    const resolved = await resolveAgent(host, agent, options);
    const { name } = resolved.definition;
    if (Array.isArray(given) && takesRecord(resolved.definition)) {
      throw invalidOption(
        `The agent "${name}" takes one record, and was given a list. To run it over each of them, use runtime().runAll(agent, records).`,
      );
    }
    if (files && resolved.definition.program !== "react")
      throw invalidOption(`The agent "${name}" cannot take "files", since it has no conversation to put them in.`);
    const binding = await bind(resolved, { scope, context, priced: budget?.cost !== undefined });
    const key =
      thread !== undefined ? threadKey(thread) : options.key !== undefined ? storedKey(name, options.key) : undefined;
    if (options.key !== undefined) host.noteKeyed(resolved);
    await place?.ready;
    const spared = options.supersede && key ? await sparedRuns(host, { scope, key }, options.sparesWaits) : [];
    const opening = openRun(host.engine, binding, {
      scope,
      id,
      key,
      input,
      context,
      messages,
      files,
      memoryKey,
      earlierWrites: options.earlierWrites,
      replaces: options.replaces,
      overtakes: spared,
      chatMessage: options.chatMessage,
      budget,
    });
    place?.leave();
    const opened = await opening;
    if (!opened.isNew && !opened.conflict) await refuseScored(host, opened.row);
    if (options.supersede && opened.isNew) await supersede(host, opened.row, spared);
    return {
      ...opened,
      resolved,
      signal,
      advanceOptions: { binding, given, budget: opened.isNew ? undefined : budget },
    };
  } finally {
    place?.leave();
  }
}

async function refuseScored({ storage }: Host, row: RunRow): Promise<void> {
  if (row.ended || !(await isScored(storage, row))) return;
  throw new TreadleError(
    "not_resumable",
    `Run "${row.id}" is part of an evaluation, and would go on here with tools that write. Run the evaluation again, or cancel the run.`,
  );
}

function takesRecord({ input, fields }: Definition): boolean {
  return input ? jsonOf(input).type === "object" : fields().placeholders.some((name) => name !== "input");
}

export async function relaunch(host: Host, agent: object, row: RunRow, options: ResumeOptions): Promise<Launched> {
  const { budget, signal } = options;
  const resolved = await resolveAgent(host, agent, options);
  const { name } = resolved.definition;
  if (row.parent !== null) {
    throw new TreadleError(
      "not_resumable",
      `Run "${row.id}" is a child run. Resume the run at the top, whose id is the part before "~".`,
    );
  }
  if (row.agent !== name)
    throw new TreadleError(
      "wrong_agent",
      `Run "${row.id}" belongs to the agent "${row.agent}", not "${name}". If they are the same, give it name: ${JSON.stringify(row.agent)}.`,
    );
  const stored = await host.engine.readHeader(row);
  if (stored.ended) return { row, isNew: false, log: stored.ended, resolved, signal, advanceOptions: {} };
  await refuseScored(host, row);
  const binding = await bind(resolved, {
    scope: row.scope,
    context: stored.started.context,
    priced: (budget ?? stored.budget)?.cost !== undefined,
  });
  return { row, isNew: false, resolved, signal, advanceOptions: { binding, budget } };
}

/** Takes a launched run as far as it goes. */
export async function finish(
  host: Host,
  { row, log, conflict, resolved, advanceOptions, signal }: Launched,
): Promise<Result> {
  if (conflict) return refusal(row.id, conflict);
  if (log?.ended) return resultOf(log, resolved.definition);
  let cancelling: Promise<Log> | undefined;
  const cancel = (): void => {
    cancelling = cancelRun(host, row);
    cancelling.catch(() => {});
  };
  if (signal?.aborted) return resultOf(await cancelRun(host, row), resolved.definition);
  signal?.addEventListener("abort", cancel, { once: true });
  try {
    const settled = await settle(host.engine, row, advanceOptions);
    return await resultOf((await cancelling) ?? settled, resolved.definition);
  } finally {
    signal?.removeEventListener("abort", cancel);
  }
}

/** Also goes on with the agent's runs that were queued behind this one, since nothing else would. */
export async function resume(host: Host, launched: Launched): Promise<Result> {
  const result = await finish(host, launched);
  const { scope, key, no, agent } = launched.row;
  if (key === null || !launched.advanceOptions.binding) return result;
  for (let ended = hasEnded(result); ended && !host.engine.closing; ) {
    const [next] = await host.storage.list({ scope, key, after: no, ended: false, limit: 1 });
    if (next?.agent !== agent) break;
    ended = (await settle(host.engine, next, { binding: launched.advanceOptions.binding })).ended !== undefined;
  }
  return result;
}

/** Resolves when the run has ended, whichever process has it. */
export async function cancelRun({ engine }: Host, row: RunRow, reason?: string): Promise<Log> {
  await requestCancel(engine, row, { reason });
  return settle(engine, row, {});
}

/** What a stored run has come to, with the requests that have since been decided left out. */
export async function storedResult({ engine }: Host, row: RunRow): Promise<Result> {
  const result = (await engine.read(row)).result();
  return result.status === "waiting_for_review" ? { ...result, reviews: await openRequests(engine, row) } : result;
}
