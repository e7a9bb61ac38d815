// Runs an agent that is being scored. Its writes are blocked, and results stored by another version of it are not
// reused.

import type { ResolvedAgent } from "../agents/resolve.ts";
import { flattenTools, nameOf } from "../agents/tool-option.ts";
import { TreadleError } from "../core/errors.ts";
import { fingerprint, randomId } from "../core/ids.ts";
import { isObject, toJson } from "../core/json.ts";
import type { Reason } from "../core/reason.ts";
import { hasEnded, type Result } from "../core/result.ts";
import { jsonOf } from "../core/schema.ts";
import { listed } from "../core/text.ts";
import type { Context, Guard, Tool } from "../core/tool.ts";
import { update } from "../core/update.ts";
import { type JobOptions, runAll } from "../jobs/run-all.ts";
import { isScored, jobBlockedName } from "../runtime/evaluation-jobs.ts";
import type { Host } from "../runtime/host.ts";
import { currentJob } from "../runtime/job-names.ts";
import { cancelRun } from "../runtime/runs.ts";
import { isAgentTool, runsAsChild } from "../tools/pipeline/agent-tool.ts";
import { shapeOf } from "../tools/tool.ts";
import type { Example } from "./labels.ts";
import type { EvalOptions } from "./options.ts";

const NOT_ALLOWED = "it writes, and an evaluation has not been allowed to run it.";

/** The names of the tools that one agent of the family may run although they write. */
type AllowedWrites = (member: ResolvedAgent) => ReadonlySet<string>;

/**
 * Stand-ins replace tools only in the top agent. A sub-agent or a script is allowed as a tool, since its own tools are
 * guarded in turn.
 */
function allowedWritesFor(top: object, { allow = [], tools }: Pick<EvalOptions, "allow" | "tools">): AllowedWrites {
  const standIns = flattenTools(tools).map(nameOf);
  return (member) => {
    const allowed = member.tools
      .known()
      .filter(({ tool, via }) => runsAsChild(tool) || (member.agent === top && standIns.includes(via)));
    return new Set([...allow, ...allowed.map(({ tool }) => tool.name)]);
  };
}

function refuseWrites(family: readonly ResolvedAgent[], allowedWrites: AllowedWrites): void {
  const writes = family.flatMap((member) => {
    const mayRun = allowedWrites(member);
    return toolsOf(member).filter(({ name, effect }) => effect !== "read" && !mayRun.has(name));
  });
  if (writes.length > 0) throw notAllowed(new Set(writes.map(({ name }) => name)));
}

/** For the writes that show up only while an agent runs, such as an MCP server's. */
function guardOf(mayRun: ReadonlySet<string>, block: (tool: string) => Promise<unknown>): Guard {
  return {
    async before({ tool, effect }) {
      if (effect === "read" || mayRun.has(tool)) return undefined;
      await block(tool);
      return { deny: NOT_ALLOWED };
    },
  };
}

function notAllowed(tools: Iterable<string>): TreadleError {
  return new TreadleError(
    "write_not_allowed",
    `Scoring an agent runs its tools, and these write: ${listed(tools)}. Give stand-ins with "tools" or --tools, let them run with "allow" or --allow, or mark those that only read with effect: "read".`,
  );
}

/** An agent, and all that it calls. */
async function withSubagents(top: ResolvedAgent): Promise<ResolvedAgent[]> {
  const family = new Map([[top.agent, top]]);
  for (const member of family.values()) {
    const called = toolsOf(member)
      .filter(isAgentTool)
      .map(({ agent }) => agent);
    for (const agent of [...called, ...member.children.keys()]) {
      if (!family.has(agent)) family.set(agent, await member.resolveChild(agent));
    }
  }
  return [...family.values()];
}

function toolsOf({ tools }: ResolvedAgent): Tool[] {
  return tools.known().map(({ tool }) => tool);
}

/** Passes on the result of each example, in order, and resolves to the job's name. That holds the agent's fingerprint. */
export async function runGuarded<Item, Output>(
  host: Host,
  agent: object,
  examples: readonly Example<Item>[],
  options: EvalOptions<Item, Output>,
  take: (result: Result<Output>) => Promise<void>,
): Promise<string> {
  const { model, sampling, fileRoot, scope = "", concurrency, budget, signal, context } = options;
  const resolved = await host.resolver.resolve(agent, { model, sampling, fileRoot });
  const allowedWrites = allowedWritesFor(agent, options);
  const family = await withSubagents(resolved);
  refuseWrites(family, allowedWrites);
  const contexts = new Map(typeof context === "function" ? examples.map((each) => [each, context(each.record)]) : []);
  const given = toJson(typeof context === "function" ? [...contexts.values()] : context);
  const identity = [family.map(identityOf), options.version, options.allow, budget, fileRoot, given];
  const name = `${options.job ?? `eval-${randomId(8)}`}@${fingerprint(identity).slice(0, 10)}`;
  // The tools that were blocked are stored, since the process that blocks one may die before it can say so.
  const current = await currentJob(host, scope, name, options.fresh);
  const stored = (await host.storage.value(jobBlockedName(scope, current))) as string[] | undefined;
  const isOfFirstRelease = stored === undefined && (await isScored(host.storage, { scope, job: current }));
  const blocked = new Set(stored);
  const store = (): Promise<unknown> => host.storage.commit({ set: [[jobBlockedName(scope, current), [...blocked]]] });
  const block = (tool: string): Promise<unknown> => {
    blocked.add(tool);
    return store();
  };
  if (stored === undefined && !isOfFirstRelease) await store();

  const stop: { reason?: Reason } = {};
  const job: JobOptions<Example<Item>> = {
    ...{ model, sampling, fileRoot, concurrency, budget, signal },
    scope: options.scope,
    job: name,
    context: typeof context === "function" ? (example) => contexts.get(example) as Context : context,
    onStop: (reason) => update(stop, { reason }),
  };
  const rows = runAll(host, agent, examples, job, {
    guardFor: (member) => guardOf(allowedWrites(member), block),
    inputOf: ({ input }) => input,
  });
  try {
    for await (const { input: _, ...result } of rows) {
      host.checkOpen();
      if (isOfFirstRelease) for (const tool of blockedByWording(result)) blocked.add(tool);
      if (blocked.size > 0) break;
      if (result.status === "failed" && result.resumable && result.reason.code !== "budget_exceeded")
        stop.reason ??= result.reason;
      if (stop.reason || signal?.aborted) continue;
      // Nobody reviews an evaluation's runs, so one that waits is cancelled.
      if (!hasEnded(result) && result.status !== "failed")
        await cancelRun(host, await host.mustFind(result.id, scope), result.reason?.message);
      await take(result as Result<Output>);
    }
  } finally {
    if (blocked.size > 0) await currentJob(host, scope, name, true);
  }
  signal?.throwIfAborted();
  // A runtime that closes ends its jobs early, and without an error.
  host.checkOpen();
  if (blocked.size > 0) throw notAllowed(blocked);
  if (stop.reason) throw new TreadleError(stop.reason.code, `The evaluation stopped: ${stop.reason.message}`);
  return currentJob(host, scope, name);
}

/** Version 0.1.0 stored nothing of a blocked write but the sentence that the model was told. */
function blockedByWording({ trace }: Pick<Result, "trace">): string[] {
  const calls = trace.flatMap((turn) => turn.calls);
  return calls.flatMap(({ name, observation }) => (String(observation).includes(NOT_ALLOWED) ? name : []));
}

/**
 * A fingerprint that covers more than the agent's `version`, since a stale score misleads, while a stale row of a job
 * only earns a warning.
 */
function identityOf(member: ResolvedAgent): string {
  const { version, definition } = member;
  const models = member.models.map(({ connection: { model }, sampling }) => [model.name, model.rateLimitKey, sampling]);
  const tools = toolsOf(member).map((tool) => [shapeOf(tool).spec, settingsOf(tool)]);
  const { model: _model, tools: _tools, resources: _resources, ...options } = definition.options;
  const plain = { ...options, input: jsonOf(definition.input), output: undefined, escalateTo: undefined };
  return JSON.stringify([version, models, tools, plain], (name, value) => {
    if (name === "guards" && Array.isArray(value))
      return value.map((guard) => [guard.before, guard.after, settingsOf(guard)]);
    if (name === "llmEvaluation" && isObject(value)) return value.criteria ?? true;
    return typeof value === "function" ? String(value) : value;
  });
}

/** Objects are left out, since they may be clients or loggers, which cannot be serialised. */
function settingsOf(holder: object): [string, unknown][] {
  return Object.entries(holder).filter(([, value]) => typeof value !== "object");
}
