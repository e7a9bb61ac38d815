import { once } from "node:events";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import type { Command } from "commander";
import { TreadleError } from "../../core/errors.ts";
import { invalidOption } from "../../core/options.ts";
import { packagePath } from "../../core/package.ts";
import { counted } from "../../core/text.ts";
import { onStopSignal } from "../exit.ts";
import { wholeNumber } from "../flag-values.ts";
import { loadAgent } from "../load.ts";
import { withLocalModelFlags } from "../local-flags.ts";
import { print, quoted, screen } from "../output/screen.ts";

interface ClusterFlags {
  workers: number;
  port?: number;
  dir?: string;
  concurrency?: number;
  model?: string;
  baseUrl?: string;
  fileRoot?: string;
}

const MAX_WORKERS = 16;

export function registerCluster(program: Command): void {
  withLocalModelFlags(program.command("cluster"))
    .description("start PostgreSQL, Restate and workers on this machine, to try a cluster out")
    .argument("<agents...>", "modules whose default export is an agent")
    .option("--workers <number>", "more than one needs HAProxy", wholeNumber(1), 2)
    .option("--port <number>", "the first of the ports to use (default: any free ones)", wholeNumber(1))
    .option("--dir <folder>", "keep the data and the logs here (default: a folder that is removed at the end)")
    .option("--concurrency <number>", "runs at once on each worker (default: 32)", wholeNumber(1))
    .option("--model <model>", "for the workers")
    .option("--base-url <url>", "for the workers")
    .option("--file-root <folder>", "for the workers")
    .action(start);
}

async function start(paths: string[], flags: ClusterFlags): Promise<void> {
  const { workers, dir, concurrency, model, baseUrl, fileRoot } = flags;
  if (workers > MAX_WORKERS) throw invalidOption(`A local cluster has at most ${MAX_WORKERS} workers.`);
  // Restate ties unfinished work to the workers' address, so a cluster that is kept must come back on the same ports.
  const port = flags.port ?? (dir === undefined ? undefined : 7880);
  if (port !== undefined && port > 65_500) throw invalidOption("--port must be 65500 or less.");
  for (const path of paths) await loadAgent(path);
  const { localCluster } = await import("../../cluster/local/index.ts");
  const given = { "--concurrency": concurrency, "--model": model, "--base-url": baseUrl, "--file-root": fileRoot };
  const passed = Object.entries(given).flatMap(([flag, value]) => (value === undefined ? [] : [flag, String(value)]));
  const command = [packagePath("dist/cli/main.js"), "worker", ...paths, ...passed];
  const stop = onStopSignal("Stopping the cluster.");
  // The parts are in process groups of their own, so a closed terminal would leave them running.
  process.on("SIGHUP", () => process.emit("SIGTERM"));
  const folder = dir === undefined ? mkdtempSync(join(tmpdir(), "treadle-cluster-")) : resolve(dir);
  let cluster: Awaited<ReturnType<typeof localCluster>> | undefined;
  try {
    cluster = await localCluster({ folder, workers, port, command: () => command });
    await cluster.startServers();
    await cluster.startWorkers();
    screen.line(`A cluster with ${counted(workers, "worker")} is up, with its logs in ${folder}. In another terminal:`);
    print(`export TREADLE_STORE=${cluster.store} TREADLE_RESTATE=${cluster.url}`);
    screen.line(`treadle run ${quoted(paths[0] as string)} RECORDS\nRestate's own pages are at ${cluster.admin}`);
    const servers = { PostgreSQL: cluster.postgres, Restate: cluster.restate };
    const lost = Object.entries(servers).map(([name, { exited }]) => exited.then(() => name));
    const name = await Promise.race([...lost, stop.aborted ? undefined : once(stop, "abort").then(() => undefined)]);
    if (name) {
      for (const { server } of cluster.workers) server.signal("SIGKILL");
      throw new TreadleError("cluster_failed", `${name} has stopped. With --dir, its log is kept.`);
    }
  } finally {
    await cluster?.stop();
    if (dir === undefined) rmSync(folder, { recursive: true, force: true });
  }
}
