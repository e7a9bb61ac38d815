import { spawn } from "node:child_process";
import { existsSync } from "node:fs";
import { type AddressInfo, createServer } from "node:net";
import { delimiter, join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";

/** A program on the PATH. A suite that lacks one fails, and says how to get it. */
export function program(name: string): string {
  const found = (process.env.PATH ?? "")
    .split(delimiter)
    .map((folder) => join(folder, name))
    .find(existsSync);
  if (!found) throw new Error(`This suite cannot run, since ${name} is not on the PATH. .ci/run installs it.`);
  return found;
}

export async function freePort(): Promise<number> {
  const server = createServer();
  await new Promise<void>((resolve) => server.listen(0, "127.0.0.1", resolve));
  const { port } = server.address() as AddressInfo;
  await new Promise((resolve) => server.close(resolve));
  return port;
}

/** Starts a server, and resolves to the way to stop it once `healthURL` answers. */
export async function serve(
  name: string,
  args: string[],
  env: object,
  healthURL: string,
): Promise<() => Promise<unknown>> {
  const child = spawn(program(name), args, { env: { ...process.env, ...env } });
  let said = "";
  for (const stream of [child.stdout, child.stderr]) {
    stream.on("data", (chunk) => {
      said = (said + chunk).slice(-4000);
    });
  }
  const closed = new Promise((resolve) => child.on("exit", resolve));
  while (
    !(await fetch(healthURL).then(
      ({ ok }) => ok,
      () => false,
    ))
  ) {
    if (child.exitCode !== null) throw new Error(`${name} exited:\n${said}`);
    await sleep(200);
  }
  return () => {
    child.kill();
    return closed;
  };
}
