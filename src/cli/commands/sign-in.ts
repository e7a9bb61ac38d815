import { on, once } from "node:events";
import { createServer, type IncomingMessage, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import type { Command } from "commander";
import type { ResolvedAgent } from "../../agents/resolve.ts";
import { resolveSecrets } from "../../agents/secrets.ts";
import { hostOf, runtime } from "../../api/runtime.ts";
import { messageOf, TreadleError } from "../../core/errors.ts";
import { invalidOption } from "../../core/options.ts";
import { listed } from "../../core/text.ts";
import type { Context } from "../../core/tool.ts";
import { resolveAgent } from "../../runtime/runs.ts";
import { memory } from "../../stores/memory.ts";
import { SIGN_IN_MS } from "../../tools/mcp/oauth/session.ts";
import type { McpServer } from "../../tools/mcp/server.ts";
import { membersBehind, type Tools } from "../../tools/tools.ts";
import { wholeNumber } from "../flag-values.ts";
import { type AgentFlags, callOf, withCallFlags, withScopeFlag } from "../flags.ts";
import { loadAgent } from "../load.ts";
import { print, screen } from "../output/screen.ts";

interface SignInFlags extends AgentFlags {
  port?: number;
}

type Tenant = { scope: string | undefined; secrets: Record<string, string> };

export function registerSignIn(program: Command): void {
  const add = (name: string, description: string): Command =>
    withCallFlags(withScopeFlag(program.command(name)))
      .description(description)
      .argument("<agent>", "a module whose default export is an agent")
      .argument("[server]", "the name of one of its MCP servers (default: all that use OAuth)");

  add("sign-in", "sign in to an agent's MCP servers, in a browser")
    .option(
      "--port <number>",
      "the port on 127.0.0.1 that the browser comes back to (default: any free one)",
      wholeNumber(0),
    )
    .action((path: string, name: string | undefined, flags: SignInFlags) =>
      forServers(path, name, flags, (server, tenant) => signIn(server, tenant, flags.port ?? 0)),
    );
  add("sign-out", "delete the tokens of an agent's MCP servers").action(
    (path: string, name: string | undefined, flags: SignInFlags) =>
      forServers(path, name, flags, async (server, tenant) => {
        await server.signOut(tenant);
        screen.line(`Signed out of "${server.name}".`);
      }),
  );
}

async function forServers(
  path: string,
  name: string | undefined,
  flags: SignInFlags,
  act: (server: McpServer, tenant: Tenant) => Promise<void>,
): Promise<void> {
  const { agent, options } = await loadAgent(path);
  // No run is read or made.
  const app = runtime({ ...options, store: memory(), cluster: undefined, agents: undefined });
  try {
    const resolved = await resolveAgent(hostOf(app), agent, callOf(flags));
    const all = [...new Set(serversOf(resolved))];
    const chosen = all.filter((server) => name === undefined || server.name === name);
    if (chosen.length === 0) {
      const others =
        all.length > 0 ? `These do: ${listed(all.map((server) => server.name))}.` : "Give one oauth: true.";
      throw invalidOption(`${path} has no MCP server${name ? ` "${name}"` : ""} that a person signs in to. ${others}`);
    }
    const { scope } = flags;
    for (const server of chosen) {
      const declared = new Map(server.secrets?.map((secret) => [secret, server.name]));
      const secrets = await resolveSecrets(declared, resolved.secretResolver, { scope, context: {} as Context });
      await act(server, { scope, secrets });
    }
  } finally {
    await app.close();
  }
}

function serversOf({ tools, children }: ResolvedAgent): McpServer[] {
  const among = ({ sources }: Tools): McpServer[] =>
    sources.flatMap((source) => {
      const members = membersBehind.get(source);
      return members ? among(members) : (source as McpServer).usesSignIn ? [source as McpServer] : [];
    });
  return [...among(tools), ...[...children.values()].flatMap(serversOf)];
}

async function signIn(server: McpServer, tenant: Tenant, port: number): Promise<void> {
  const listener = createServer();
  await once(listener.listen(port, "127.0.0.1"), "listening").catch((error) => {
    throw invalidOption(`Port ${port} cannot be used: ${messageOf(error)}. Choose another with --port.`);
  });
  const signal = AbortSignal.timeout(SIGN_IN_MS);
  try {
    const redirectUrl = `http://127.0.0.1:${(listener.address() as AddressInfo).port}/callback`;
    const { url } = await server.signIn({ ...tenant, redirectUrl });
    const state = new URL(url).searchParams.get("state");
    screen.line(`To sign in to "${server.name}", open this address in a browser on this machine:`);
    print(url);
    for await (const each of on(listener, "request", { signal })) {
      const [{ url: path = "" }, response] = each as [IncomingMessage, ServerResponse];
      const say = (status: number, text: string): Promise<void> =>
        new Promise((sent) => response.writeHead(status, { "content-type": "text/plain" }).end(text, sent));
      // A browser asks for other things too, such as an icon.
      if (new URLSearchParams(path.split("?")[1]).get("state") !== state) {
        await say(404, "This is not the sign-in that is waited for.");
        continue;
      }
      await server.finishSignIn(path, tenant).catch(async (error) => {
        await say(400, "The sign-in failed. The terminal says why.");
        throw error;
      });
      await say(200, "You are signed in, and can close this page.");
      return screen.line(`Signed in to "${server.name}".`);
    }
  } catch (error) {
    throw signal.aborted ? new TreadleError("sign_in_failed", "Nobody signed in within 15 minutes.") : error;
  } finally {
    listener.close().closeAllConnections();
  }
}
