// Runs an agent that is being scored: it may change nothing outside, and no other version's results pass for its own.
import { TreadleError } from "../core/errors.ts";
import { fingerprint, randomId } from "../core/ids.ts";
import { hasEnded, type Reason, type Result } from "../core/result.ts";
import { listed } from "../core/text.ts";
import type { Guard, Tool } from "../core/tool.ts";
import { isDelegating } from "../tools/delegate.ts";
import { isFront } from "../tools/toolbox.ts";
import type { Agent } from "./agent.ts";
import type { Prepared } from "./bind.ts";
import type { EvalOptions } from "./evaluate.ts";
import type { Host } from "./host.ts";
import { currentJob } from "./job-names.ts";
import { type JobOptions, runAll } from "./jobs.ts";
import type { Example } from "./labels.ts";
import { cancelRun } from "./runs.ts";
import { flattenTools, nameOf } from "./tool-option.ts";

const NOT_ALLOWED = "it writes, and an evaluation has not been allowed to run it.";

/**
 * Refuses an agent that has a tool which writes and is not `allowed`. The guard that it returns blocks those that show
 * up only while it runs, such as an MCP server's, and tells `onBlock` of them.
 */
function guardFor(prepared: Prepared, allowed: readonly string[], onBlock: (tool: string) => void): Guard {
  const tools = familyOf(prepared).flatMap(({ assembly }) => assembly.tools.fixed.tools().flatMap(withInner));
  // Another agent writes only through its own tools, which are guarded in their turn.
  const mayRun = new Set([...allowed, ...tools.filter(isDelegating).map(({ name }) => name)]);
  const writes = new Set(
    tools.filter(({ name, effect }) => effect !== "read" && !mayRun.has(name)).map(({ name }) => name),
  );
  if (writes.size > 0) throw notAllowed(writes);
  return {
    before({ tool, effect }) {
      if (effect === "read" || mayRun.has(tool)) return undefined;
      onBlock(tool);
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
function familyOf(prepared: Prepared): Prepared[] {
  return [prepared, ...[...prepared.children.values()].flatMap(familyOf)];
}

function withInner(tool: Tool): Tool[] {
  return isFront(tool) ? tool.behind.tools().flatMap(withInner) : [tool];
}

/** Passes on the result of each example, in order, and resolves to the job's name. That holds the agent's fingerprint. */
export async function rehearse<Item, Output>(
  host: Host,
  agent: Agent,
  examples: readonly Example<Item>[],
  options: EvalOptions<Item, Output>,
  take: (result: Result<Output>) => Promise<void>,
): Promise<string> {
  const { model, sampling, fileRoot, scope, concurrency, budget, signal, context } = options;
  const prepared = await host.binder.prepare(agent, { model, sampling, fileRoot });
  const allowed = [...(options.allow ?? []), ...flattenTools(options.tools).map(nameOf)];
  const blocked = new Set<string>();
  const guard = guardFor(prepared, allowed, (tool) => blocked.add(tool));
  const contexts = typeof context === "function" ? examples.map(({ record }) => context(record)) : context;
  const family = familyOf(prepared).map(({ version, definition }) => [version, definition.options]);
  const essence = [
    JSON.stringify(family, sourceOf),
    options.version,
    allowed,
    budget,
    fileRoot,
    JSON.stringify(contexts),
  ];
  const name = `${options.job ?? `eval-${randomId(8)}`}@${fingerprint(essence).slice(0, 10)}`;

  const stop: { reason?: Reason } = {};
  const job: JobOptions<Example<Item>> = {
    ...{ model, sampling, fileRoot, scope, concurrency, budget, signal },
    job: name,
    fresh: options.fresh,
    context: typeof context === "function" ? ({ record }) => context(record) : context,
    onStop: (reason) => Object.assign(stop, { reason }),
  };
  const rows = runAll(host, agent, examples, job, { guard, inputOf: ({ input }) => input });
  for await (const { input: _, ...result } of rows) {
    if (blocked.size > 0) break;
    if (stop.reason || signal?.aborted) continue;
    // Nobody will come to review a rehearsal.
    if (!hasEnded(result) && result.status !== "failed")
      await cancelRun(host, await host.mustFind(result.id, scope), result.reason?.message);
    await take(result as Result<Output>);
  }
  signal?.throwIfAborted();
  if (blocked.size > 0) {
    await currentJob(host, scope ?? "", name, true);
    throw notAllowed(blocked);
  }
  if (stop.reason) throw new TreadleError(stop.reason.code, `The evaluation stopped: ${stop.reason.message}`);
  return currentJob(host, scope ?? "", name);
}

/** The options that `version` leaves out count too, functions by their source. Those that hold live objects do not. */
function sourceOf(name: string, value: unknown): unknown {
  if (["model", "tools", "resources", "input", "output"].includes(name)) return undefined;
  return typeof value === "function" ? String(value) : value;
}
