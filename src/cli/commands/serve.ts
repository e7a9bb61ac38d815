import { once } from "node:events";
import { type Command, InvalidArgumentError } from "commander";
import { listed } from "../../core/text.ts";
import { within } from "../../platform/timers.ts";
import { isHostName, isOrigin, type Limits } from "../../server/options.ts";
import { onInterrupt } from "../exit.ts";
import { repeated, wholeNumber } from "../flag-values.ts";
import { type AgentFlags, callOf, withBudgetFlag, withCallFlags, withClusterFlag, withStoreFlags } from "../flags.ts";
import { checkReady, loadAgents } from "../load-several.ts";
import { screen } from "../output/screen.ts";
import { withRuntime } from "../store.ts";

interface ServeFlags extends Omit<AgentFlags, "ask">, Partial<Limits> {
  host: string;
  port: number;
  allowHost?: string[];
  allowOrigin?: string[];
}

/** How long the last answers are given to go out. */
const LAST_ANSWERS_MS = 500;

export function registerServe(program: Command): void {
  const command = program
    .command("serve")
    .description("run agents as a service, with the inspector at / and the API described at /openapi.json")
    .argument("<agents...>", "modules whose default export is an agent")
    .option("--port <number>", "the port to listen on; 0 takes any free one", wholeNumber(0), 7878)
    .option(
      "--host <address>",
      "the address to listen on; any but loopback needs a token in TREADLE_TOKEN",
      "127.0.0.1",
    )
    .option(
      "--allow-host <name>",
      "a host name to answer to; may be repeated",
      repeatedLike(isHostName, "agents.example.com"),
    )
    .option(
      "--allow-origin <origin>",
      "a site that may call it; may be repeated",
      repeatedLike(isOrigin, "https://example.com"),
    )
    .option("--concurrency <number>", "runs at once (default: 32)", wholeNumber(1))
    .option("--backlog <number>", "runs that may wait for their turn (default: 1000)", wholeNumber(0))
    .option("--max-streams <number>", "open event streams (default: 5000)", wholeNumber(1))
    .option("--max-body-bytes <number>", "the largest request body (default: 1048576)", wholeNumber(1))
    .option("--max-upload-bytes <number>", "the files of one chat message (default: 10485760)", wholeNumber(0));
  withBudgetFlag(withCallFlags(withClusterFlag(withStoreFlags(command)))).action(serve);
}

async function serve(paths: string[], flags: ServeFlags): Promise<void> {
  const [{ fetchHandler }, { listen, tokenAccess }] = await Promise.all([
    import("../../server/handler.ts"),
    import("../../server/listen.ts"),
  ]);
  const { host, port, scope, budget, concurrency, backlog, maxStreams, maxBodyBytes, maxUploadBytes } = flags;
  const authorize = tokenAccess(host, process.env.TREADLE_TOKEN || undefined, scope);
  const { agents, options: runtimeOptions } = await loadAgents(paths);
  const call = callOf(flags);

  await withRuntime(flags, runtimeOptions, async (app) => {
    await checkReady(app, agents, call);
    const limits = { concurrency, backlog, maxStreams, maxBodyBytes, maxUploadBytes };
    const sites = { hosts: [...(flags.allowHost ?? []), host].filter(isHostName), origins: flags.allowOrigin };
    const options = { agents, authorize, budget, ...call, ...limits, ...sites };
    const { server, url } = await listen(host, port, () => fetchHandler(app, options));
    const interrupted = onInterrupt(app);
    screen.line(`Serving ${listed(agents.map(({ name }) => name))} at ${url}`);
    await once(interrupted, "abort");
    const closed = new Promise((resolve) => server.close(resolve));
    await app.close();
    await within(LAST_ANSWERS_MS, closed);
  });
}

function repeatedLike(
  test: (text: string) => boolean,
  example: string,
): (text: string, earlier?: string[]) => string[] {
  return (text, earlier) => {
    if (!test(text)) throw new InvalidArgumentError(`It must be like ${example}.`);
    return repeated(text, earlier);
  };
}
