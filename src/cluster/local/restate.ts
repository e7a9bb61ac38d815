import { writeFileSync } from "node:fs";
import { createRequire } from "node:module";
import { dirname, join, resolve } from "node:path";
import { findProgram, Server } from "./programs.ts";

const PLATFORM_PACKAGE = `@restatedev/restate-server-${process.platform}-${process.arch}`;

interface RestatePorts {
  ingress: number;
  admin: number;
  node: number;
}

/** The binary in the project's node_modules, or else the one on the PATH. */
export function findRestate(): string {
  const folders: string[] = [];
  try {
    folders.push(dirname(createRequire(resolve("package.json")).resolve(`${PLATFORM_PACKAGE}/bin/restate-server`)));
  } catch {
    // It is not installed there.
  }
  return findProgram(
    "restate-server",
    folders,
    "Run: npm install --no-save --ignore-scripts @restatedev/restate-server",
  );
}

/** One Restate node on loopback. With a `signingKey`, the path of a private key, it signs its calls. */
export function localRestate(
  folder: string,
  ports: RestatePorts,
  signingKey?: string,
): { server: Server; url: string; admin: string } {
  const config = join(folder, "restate.toml");
  const lines = [
    `base-dir = ${JSON.stringify(join(folder, "restate"))}`,
    'node-name = "local"',
    "disable-telemetry = true",
    "log-disable-ansi-codes = true",
    'log-format = "compact"',
    'listen-mode = "tcp"',
    'bind-ip = "127.0.0.1"',
    'advertised-host = "127.0.0.1"',
    `bind-port = ${ports.node}`,
    "default-num-partitions = 4",
    'rocksdb-total-memory-size = "512 MiB"',
    signingKey ? `request-identity-private-key-pem-file = ${JSON.stringify(signingKey)}` : "",
    `[ingress]\nbind-address = "127.0.0.1:${ports.ingress}"`,
    `[admin]\nbind-address = "127.0.0.1:${ports.admin}"`,
  ];
  writeFileSync(config, `${lines.join("\n")}\n`);
  const [url, admin] = [`http://127.0.0.1:${ports.ingress}`, `http://127.0.0.1:${ports.admin}`];
  const answers = (address: string): Promise<boolean> =>
    fetch(address, { signal: AbortSignal.timeout(2000) }).then(
      (response) => response.ok,
      () => false,
    );
  const server = new Server({
    program: findRestate(),
    args: ["--config-file", config],
    log: join(folder, "restate.log"),
    isReady: async () => (await answers(`${admin}/health`)) && answers(`${url}/restate/health`),
  });
  return { server, url, admin };
}
