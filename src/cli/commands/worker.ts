import { type Command, Option } from "commander";
import { bind } from "../../agents/binding.ts";
import { type CallOptions, checkAll } from "../../agents/call-options.ts";
import type { ResolvedAgent } from "../../agents/resolve.ts";
import { checkResources } from "../../agents/resources.ts";
import type { Agent } from "../../api/agent.ts";
import { runtimeRules } from "../../api/runtime-options.ts";
import type { SliceOptions } from "../../cluster/slices.ts";
import { callFor } from "../../cluster/submission.ts";
import { canonical } from "../../core/json.ts";
import { invalidOption } from "../../core/options.ts";
import { listed } from "../../core/text.ts";
import { LONGEST_TIMER_MS } from "../../platform/timers.ts";
import { Host } from "../../runtime/host.ts";
import { onStopSignal } from "../exit.ts";
import { age, repeated, wholeNumber } from "../flag-values.ts";
import { type AgentFlags, callOf, withCallFlags, withClusterFlag, withStoreFlag } from "../flags.ts";
import { loadAgents } from "../load-several.ts";
import { screen } from "../output/screen.ts";
import { storeFor } from "../store.ts";

interface WorkerFlags extends AgentFlags {
  restateAdmin?: string;
  advertise?: string;
  host: string;
  port: number;
  identityKey?: string[];
  concurrency: number;
  slice: number;
  frozenAfter: number;
  longestCall?: number;
}

const HOUR_MS = 3_600_000;
/** Callers' choices of model and sampling that are kept ready. */
const MAX_PREPARED = 100;

export function registerWorker(program: Command): void {
  const duration = (flags: string, description: string, seconds: number): Option =>
    new Option(flags, description).argParser(age).default(seconds * 1000, `${seconds}s`);
  const command = program
    .command("worker")
    .description("advance these agents' runs for a Restate cluster, until SIGTERM")
    .argument("<agents...>", "modules whose default export is an agent")
    .option("--restate-admin <url>", "Restate's admin API (default: port 9070 of the same host)")
    .option("--advertise <url>", "where Restate reaches this worker, or the balancer over all of them")
    .option("--host <address>", "to listen on", "127.0.0.1")
    .option("--port <number>", "to listen on", wholeNumber(0), 9080)
    .option("--identity-key <key>", "take only calls that Restate signed with it; may be repeated", repeated)
    .option("--concurrency <number>", "runs at once", wholeNumber(1), 32)
    .addOption(duration("--slice <time>", "how long a run keeps its place before others get a turn", 10))
    .addOption(duration("--frozen-after <time>", "how long a silent worker keeps its runs", 10))
    .option("--longest-call <time>", "of a model or a tool (default: 1h, or twice the longest tool timeout)", age);
  withCallFlags(withClusterFlag(withStoreFlag(command))).action(serve);
}

async function serve(paths: string[], flags: WorkerFlags): Promise<void> {
  if (flags.frozenAfter < 2000) throw invalidOption("--frozen-after must be 2s or more.");
  const { work } = await import("../../cluster/worker.ts");
  const { agents: served, options } = await loadAgents(paths);
  const agents = served.map(({ name }) => name);
  const twice = agents.find((name, index) => agents.indexOf(name) !== index);
  if (twice) throw invalidOption(`Two agents are named "${twice}". Give each its own name.`);
  checkAll("runtimeOptions", options, runtimeRules);
  checkResources("runtimeOptions", options.resources);
  const cluster = flags.restate || options.cluster;
  if (!cluster)
    throw invalidOption("A worker needs --restate, the URL of Restate's ingress, such as http://127.0.0.1:8080.");

  // A runtime would wake runs and submit them to the cluster. On a worker, runs move only when Restate calls.
  const host = new Host({ onNotice: screen.notice, ...options, store: storeFor(flags, options) });
  try {
    const { prepare, bindRun } = binderFor(host, served, callOf(flags));
    const timeouts = (await Promise.all(agents.map((name) => prepare(name)))).flatMap(toolTimeouts);
    const longestCall = flags.longestCall ?? Math.max(HOUR_MS, ...timeouts.map((ms) => ms * 2));
    await work(
      host.engine,
      {
        agents,
        cluster,
        bind: bindRun,
        host: flags.host,
        port: flags.port,
        concurrency: flags.concurrency,
        admin: flags.restateAdmin,
        advertise: flags.advertise,
        identityKeys: flags.identityKey ?? [],
        sliceMs: Math.min(flags.slice, LONGEST_TIMER_MS),
        frozenAfterMs: flags.frozenAfter,
        longestSliceMs: Math.ceil(Math.min(flags.slice + longestCall, LONGEST_TIMER_MS)),
        notify: ({ text }) => screen.line(text, "yellow"),
        onReady: (url) => screen.line(`Serving ${listed(agents)} to Restate at ${url}`),
      },
      onStopSignal("Stopping once the running calls have settled. Signal again to exit now."),
    );
  } finally {
    await host.close();
  }
}

function binderFor(
  { resolver }: Host,
  agents: readonly Agent<unknown>[],
  own: CallOptions,
): { bindRun: SliceOptions["bind"]; prepare(name: string): Promise<ResolvedAgent> } {
  const ready = new Map<string, ResolvedAgent>();
  async function prepare(name: string, call = own): Promise<ResolvedAgent> {
    const key = canonical([name, call.model === own.model ? null : call.model, call.sampling ?? null]);
    const agent = agents.find((each) => each.name === name) as object;
    const resolved = ready.get(key) ?? (await resolver.resolve(agent, call));
    if (ready.size === MAX_PREPARED) ready.clear();
    ready.set(key, resolved);
    return resolved;
  }
  return {
    prepare,
    async bindRun({ agent, scope }, { context, budget }, choices) {
      const priced = budget?.cost !== undefined;
      return bind(await prepare(agent, callFor(own, choices) as CallOptions), { scope, context, priced });
    },
  };
}

function toolTimeouts({ tools, children }: ResolvedAgent): number[] {
  const own = tools.fixed.tools().map(({ timeoutMs = 0 }) => timeoutMs);
  return [...own, ...[...children.values()].flatMap(toolTimeouts)];
}
