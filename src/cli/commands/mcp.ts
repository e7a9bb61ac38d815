import { Writable } from "node:stream";
import type { Command } from "commander";
import { invalidOption } from "../../core/options.ts";
import { onInterrupt } from "../exit.ts";
import { repeated, wholeNumber } from "../flag-values.ts";
import { type AgentFlags, callOf, withBudgetFlag, withCallFlags, withClusterFlag, withStoreFlags } from "../flags.ts";
import { checkReady, loadAgents } from "../load-several.ts";
import { withRuntime } from "../store.ts";

interface McpFlags extends Omit<AgentFlags, "ask"> {
  role?: string[];
  wait?: number;
}

export function registerMcp(program: Command): void {
  const command = program
    .command("mcp")
    .description("serve agents as the tools of an MCP server, on standard input and output")
    .argument("<agents...>", "modules whose default export is an agent")
    .option(
      "--wait <seconds>",
      "how long a call waits for its run before it says to come back (default: 50)",
      wholeNumber(1),
    )
    .option("--role <name>", "a role whose requests the client's user may decide; may be repeated", repeated);
  withBudgetFlag(withCallFlags(withClusterFlag(withStoreFlags(command)))).action(serve);
}

async function serve(paths: string[], flags: McpFlags): Promise<void> {
  const output = takeStandardOutput();
  const [{ Caller }, { Service }, { serveOnStdio }, { DEFAULT_WAIT_SECONDS, MAX_WAIT_SECONDS }] = await Promise.all([
    import("../../server/caller.ts"),
    import("../../server/service.ts"),
    import("../../server/mcp/stdio.ts"),
    import("../../server/mcp/server.ts"),
  ]);
  const { scope, budget, role: roles, wait = DEFAULT_WAIT_SECONDS } = flags;
  if (wait > MAX_WAIT_SECONDS) throw invalidOption(`--wait may be at most ${MAX_WAIT_SECONDS} seconds.`);
  const { agents, options: runtimeOptions } = await loadAgents(paths);
  const call = callOf(flags);

  await withRuntime(flags, runtimeOptions, async (app) => {
    await checkReady(app, agents, call);
    const access = { scope, roles };
    const service = new Service(app, { agents, authorize: () => access, budget, ...call }, { isSwept: false });
    await serveOnStdio(service, { caller: new Caller(access), scope, waitMs: wait * 1000 }, output, onInterrupt(app));
  });
  await new Promise((flushed) => output.write("", flushed));
}

/** Keeps standard output for the protocol. Whatever an agent's code prints goes to standard error. */
function takeStandardOutput(): Writable {
  const write = process.stdout.write.bind(process.stdout);
  process.stdout.write = process.stderr.write.bind(process.stderr);
  return new Writable({ write: (chunk, _encoding, done) => void write(chunk, () => done()) });
}
