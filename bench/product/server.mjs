// What a server on a large SQLite store costs. Run `npm run build`, then `node bench/product/server.mjs`.
import { fork } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync } from "node:fs";
import { createServer, get } from "node:http";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { reactAgent, runtime, sqlite, tool } from "../../dist/index.js";
import { fetchHandler, nodeListener } from "../../dist/server/index.js";
import { openDatabase } from "../../src/stores/sqlite/driver.ts";

const refund = tool({ name: "refund", input: { type: "object" }, requiresReview: true, run: () => "paid" });
const generate = async ({ messages }) =>
  messages.length === 1
    ? { content: [], calls: [{ name: "refund", arguments: {} }] }
    : { content: [{ type: "text", text: "Done." }] };
const agent = reactAgent({ name: "clerk", model: { name: "instant", generate }, tools: [refund] });

function serve(path) {
  const handler = fetchHandler(runtime({ store: sqlite(path) }), { agents: [agent], authorize: () => ({}) });
  const server = createServer(nodeListener(handler));
  server.listen({ host: "127.0.0.1", port: 0, backlog: 4096 }, () => process.send(server.address().port));
  process.on("message", () => {
    const { user, system } = process.cpuUsage();
    process.send({ cpuMs: (user + system) / 1000, megabytes: Math.round(process.memoryUsage.rss() / 1e6) });
  });
  process.on("disconnect", () => process.exit());
}

/** Copies a parked run's row. The copies have no logs, which the server never has cause to read. */
function fill(path) {
  const db = openDatabase(path);
  const copy = (count, status, key) =>
    db.exec(`WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < ${count})
      INSERT INTO runs (scope, id, agent, key, status, ended, epoch, length, createdAt, updatedAt, summary)
      SELECT scope, '${status}' || i, agent, ${key}, '${status}', ${Number(status === "completed")},
        ${Number(status !== "queued")}, length, createdAt, updatedAt, summary
      FROM n, runs WHERE no = 1`);
  copy(100_000, "completed", "NULL");
  copy(10_000, "waiting_for_review", "'t:' || i");
  copy(10_000, "queued", "'t:' || i");
  db.close();
}

async function measure(path) {
  const elsewhere = runtime({ store: sqlite(path) });
  const parked = await Promise.all(Array.from({ length: 1020 }, () => elsewhere.run(agent, "Refund it.")));
  fill(path);
  const child = fork(new URL(import.meta.url), [path]);
  const [port] = await once(child, "message");
  const url = `http://127.0.0.1:${port}`;
  const usage = async () => child.send("usage") && (await once(child, "message"))[0];
  const follow = ({ id }) =>
    new Promise((resolve, reject) => {
      const read = async (response) => resolve((await response.toArray()).join("").includes('"status":"completed"'));
      get(`${url}/api/runs/${id}/events`, { agent: false }, read).on("error", reject);
    });
  const approve = ({ reviews }) => elsewhere.decide(reviews[0].id, { decision: "approve" });
  const idle = async () => {
    const before = await usage();
    await sleep(10_000);
    const { cpuMs, megabytes } = await usage();
    return { percentOfCore: +((cpuMs - before.cpuMs) / 100).toFixed(1), megabytes };
  };

  await sleep(5000);
  console.log("idle", await idle());
  const delays = [];
  for (const run of parked.splice(0, 20)) {
    await sleep(Math.random() * 500);
    const start = performance.now();
    await Promise.all([follow(run), approve(run)]);
    delays.push(Math.round(performance.now() - start));
  }
  delays.sort((a, b) => a - b);
  console.log("decided elsewhere, ms until completed", { median: delays[10], longest: delays[19] });

  const streams = parked.map(follow);
  while ((await (await fetch(`${url}/health`)).json()).streams < 1000) await sleep(100);
  console.log("1,000 streams held", await idle());
  const start = performance.now();
  await Promise.all(parked.map(approve));
  const completed = (await Promise.all(streams)).filter(Boolean).length;
  console.log("all approved at once", { completed, ms: Math.round(performance.now() - start) });
  child.disconnect();
  await Promise.all([once(child, "exit"), elsewhere.close()]);
}

if (process.argv[2]) serve(process.argv[2]);
else {
  const folder = mkdtempSync(join(tmpdir(), "treadle-measure-"));
  await measure(join(folder, "runs.db")).finally(() => rmSync(folder, { recursive: true }));
}
