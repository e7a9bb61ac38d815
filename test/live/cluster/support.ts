import { generateKeyPairSync } from "node:crypto";
import { existsSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import { postgres, type Runtime, type RuntimeOptions, runtime } from "treadle";
import { afterAll, beforeAll, expect, onTestFinished } from "vitest";
import { type LocalCluster, localCluster } from "../../../src/cluster/local/index.ts";
import { CLI } from "../../support/processes.ts";
import { greeting } from "./agents.ts";
import { isIsolated } from "./isolated.mjs";

const AGENTS = fileURLToPath(new URL("./agents.ts", import.meta.url));

export interface Rig {
  folder: string;
  cluster: LocalCluster;
  /** A runtime that hands its runs to the cluster. */
  app(options?: RuntimeOptions): Runtime;
  ledger(name: string): any[];
  /** Rows of Restate's own tables. */
  query(sql: string): Promise<any[]>;
  worker(port: number): LocalCluster["workers"][number]["server"];
}

/** Three workers behind HAProxy, which take only signed calls, for the tests of one file. */
export function useCluster(flags: string[]): Rig {
  const folder = mkdtempSync(join(tmpdir(), "treadle-cluster-"));
  const rig: Rig = {
    folder,
    cluster: undefined as never,
    app(options) {
      const quiet = { onNotice: () => {} };
      const app = runtime({
        store: postgres(rig.cluster.store, quiet),
        cluster: rig.cluster.url,
        ...quiet,
        ...options,
      });
      onTestFinished(() => app.close());
      return app;
    },
    ledger(name) {
      const path = join(folder, `${name}.jsonl`);
      const lines = existsSync(path) ? readFileSync(path, "utf8").split("\n").slice(0, -1) : [];
      return lines.map((line) => JSON.parse(line));
    },
    async query(query) {
      const headers = { "content-type": "application/json", accept: "application/json" };
      const response = await fetch(`${rig.cluster.admin}/query`, {
        method: "POST",
        headers,
        body: JSON.stringify({ query }),
      });
      const answer: any = await response.json();
      expect(answer).toHaveProperty("rows");
      return answer.rows;
    },
    worker: (port) => rig.cluster.workers.find((worker) => worker.port === port)!.server,
  };

  beforeAll(async () => {
    if (!isIsolated())
      throw new Error("Run this suite through test/live/cluster.test.ts, which takes its network away.");
    process.env.LEDGERS = folder;
    const modules = ["clerk", "tally", "bookkeeper", "scripter"].map((name) => {
      writeFileSync(join(folder, `${name}.ts`), `export { ${name} as default } from ${JSON.stringify(AGENTS)};`);
      return `${name}.ts`;
    });
    writeFileSync(join(folder, "greeting.json"), JSON.stringify(greeting));
    const signingKey = join(folder, "key.pem");
    writeFileSync(signingKey, generateKeyPairSync("ed25519").privateKey.export({ type: "pkcs8", format: "pem" }));
    let publicKey = "";
    const command = () => [CLI, "worker", ...modules, "greeting.json", "--identity-key", publicKey, ...flags];
    rig.cluster = await localCluster({ folder, workers: 3, port: 7000, cwd: folder, signingKey, command });
    await rig.cluster.startServers();
    [publicKey] = await eventually(() => /publickeyv1_\w+/.exec(rig.cluster.restate.output));
    await rig.cluster.startWorkers();
  });
  afterAll(async () => {
    for (const { server } of rig.cluster?.workers ?? []) await server.stop("SIGKILL");
    await rig.cluster?.restate.stop("SIGKILL");
    await rig.cluster?.stop();
    rmSync(folder, { recursive: true, force: true });
  });
  return rig;
}

export const calls = (...list: [name: string, args?: object][]) => ({
  calls: list.map(([name, args = {}]) => ({ name, args })),
});

/** Looks seldom, since the cluster needs the cores. */
export async function eventually<T>(find: () => T | Promise<T>): Promise<NonNullable<Exclude<T, false>>> {
  for (const deadline = Date.now() + 200_000; Date.now() < deadline; await sleep(50)) {
    const found = await find();
    if (found) return found as NonNullable<Exclude<T, false>>;
  }
  throw new Error(`It never came about: ${find}`);
}

export const ended = (app: Runtime, id: string) =>
  eventually(async () => {
    const result = await app.result(id);
    return (result?.status === "completed" || result?.status === "cancelled") && result;
  });

export async function all<T>(items: AsyncIterable<T>): Promise<T[]> {
  const list: T[] = [];
  for await (const item of items) list.push(item);
  return list;
}
