// Usage: node bench/product/cluster.mjs [scaling [CONCURRENCY] | cost]. Needs Linux, a build, and what .ci/cluster installs.
//   scaling: one worker against four, with a model that takes 200 ms and each worker's concurrency as the limit.
//   cost: what one record takes of each part, with a model that takes no time.
import { spawnSync } from "node:child_process";
import { mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { cpus, loadavg, tmpdir } from "node:os";
import { join } from "node:path";
import { fileURLToPath, pathToFileURL } from "node:url";
import { Client } from "pg";
import { postgres, runtime } from "../../dist/index.js";
import { localCluster } from "../../src/cluster/local/index.ts";
import { isIsolated, isolated } from "../../test/live/cluster/isolated.mjs";

const built = (path) => new URL(`../../dist/${path}`, import.meta.url);
const print = (figures) => console.log(JSON.stringify({ ...figures, load: round(loadavg()[0]), cores: cpus().length }));
const round = (number) => Number(number.toPrecision(3));

/** A record is a model call, a write, and a second model call. */
const agentSource = (modelMs) => `
  import { setTimeout as sleep } from "node:timers/promises";
  import { reactAgent, tool } from "${built("index.js")}";
  const model = {
    name: "timed",
    async generate({ messages }) {
      if (${modelMs} > 0) await sleep(${modelMs});
      if (messages.at(-1).role === "tool") return { content: [{ type: "text", text: "It is filed." }] };
      return { content: [], calls: [{ name: "file", arguments: {} }] };
    },
  };
  export default reactAgent({ name: "bench", model, tools: [tool({ name: "file", run: () => "filed" })] });`;

async function withCluster({ workers, concurrency, modelMs }, use) {
  const folder = mkdtempSync(join(tmpdir(), "treadle-bench-"));
  const path = join(folder, "agent.mjs");
  writeFileSync(path, agentSource(modelMs));
  const command = () => [fileURLToPath(built("cli/main.js")), "worker", path, "--concurrency", String(concurrency)];
  const cluster = await localCluster({ folder, workers, command });
  const app = runtime({ store: postgres(cluster.store), cluster: cluster.url });
  try {
    await cluster.startServers();
    await cluster.startWorkers();
    const agent = (await import(pathToFileURL(path))).default;
    /** Resolves to records a second. */
    const rate = async (count, options, on = app) => {
      const records = Array.from({ length: count }, (_, n) => ({ n, text: "A parcel came late and was damaged." }));
      const since = performance.now();
      for await (const row of on.runAll(agent, records, { id: ({ n }) => n, ...options })) {
        if (!row.success) throw new Error(row.reason.message);
      }
      return count / ((performance.now() - since) / 1000);
    };
    return await use(rate, cluster);
  } finally {
    await app.close();
    await cluster.stop();
    rmSync(folder, { recursive: true, force: true });
  }
}

async function scaling(concurrency) {
  const modelMs = 200;
  const rates = [];
  for (const workers of [1, 4]) {
    const perSecond = await withCluster({ workers, concurrency, modelMs }, async (rate) => {
      await rate(5 * concurrency * workers, { concurrency: 64 });
      return rate(40 * concurrency * workers, { concurrency: 64 });
    });
    rates.push(perSecond);
    print({
      workers,
      concurrency,
      recordsPerSecond: round(perSecond),
      limit: (workers * concurrency * 1000) / (2 * modelMs),
    });
  }
  print({ speedUp: round(rates[1] / rates[0]) });
  if (rates[1] < 3 * rates[0]) process.exitCode = 1;
}

/** The processor time of a process and of its children, living or ended. */
function cpuMs(pid) {
  let ticks = 0;
  for (const name of readdirSync("/proc").filter((each) => /^\d+$/.test(each))) {
    try {
      const fields = readFileSync(`/proc/${name}/stat`, "utf8").split(") ").at(-1).split(" ").map(Number);
      if (Number(name) === pid || fields[1] === pid) ticks += fields[11] + fields[12] + fields[13] + fields[14];
    } catch {
      // It has just ended.
    }
  }
  return ticks * 10;
}

function cost() {
  const count = 3000;
  return withCluster({ workers: 2, concurrency: 64, modelMs: 0 }, async (rate, cluster) => {
    const client = new Client(cluster.store);
    await client.connect();
    const used = async () => {
      const { rows } = await client.query(`SELECT pg_database_size(current_database())::float8 AS "storedBytes",
        (pg_current_wal_lsn() - '0/0')::float8 AS "walBytes", txid_current()::float8 AS transactions`);
      const { user, system } = process.cpuUsage();
      return {
        callerMs: (user + system) / 1000,
        workerMs: cluster.workers.reduce((sum, { server }) => sum + cpuMs(server.pid), 0),
        postgresMs: cpuMs(cluster.postgres.pid),
        restateMs: cpuMs(cluster.restate.pid),
        balancerMs: cpuMs(cluster.balancer.pid),
        ...rows[0],
      };
    };
    const alone = runtime({ store: postgres(cluster.store) });
    for (const [where, app] of [["cluster"], ["one process", alone]]) {
      await rate(500, { concurrency: 256 }, app);
      const before = await used();
      const recordsPerSecond = round(await rate(count, { concurrency: 256 }, app));
      const each = Object.entries(await used()).map(([name, after]) => [name, round((after - before[name]) / count)]);
      print({ where, recordsPerSecond, perRecord: Object.fromEntries(each) });
    }
    await Promise.all([alone.close(), client.end()]);
  });
}

const benches = { scaling, cost };
const [name = "scaling", concurrency = "4"] = process.argv.slice(2);
if (!Object.hasOwn(benches, name) || !/^[1-8]$/.test(concurrency)) {
  console.error("Usage: node bench/product/cluster.mjs [scaling [CONCURRENCY, 1 to 8] | cost]");
  process.exitCode = 2;
} else if (isIsolated()) {
  await benches[name](Number(concurrency));
} else {
  const [program, ...args] = isolated([process.execPath, ...process.argv.slice(1)]);
  process.exitCode = spawnSync(program, args, { stdio: "inherit" }).status ?? 1;
}
