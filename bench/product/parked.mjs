// What 10,000 runs that wait for review cost the process that parked them.
// node --expose-gc bench/product/parked.mjs
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { reactAgent, runtime, sqlite, tool } from "../../dist/index.js";

const PARKED = 10_000;
const DAY_MS = 86_400_000;

const folder = mkdtempSync(join(tmpdir(), "treadle-bench-"));
const app = runtime({ store: sqlite(join(folder, "runs.db")) });
const refund = tool({ name: "refund", requiresReview: true, reviewDeadlineMs: DAY_MS, run: () => "Refunded." });
const model = {
  name: "instant",
  generate: async ({ messages }) =>
    messages.length > 1
      ? { content: [{ type: "text", text: "Done." }] }
      : { content: [], calls: [{ name: "refund", arguments: {} }] },
};
const agent = reactAgent({ model, tools: [refund] });

function heapMB() {
  globalThis.gc();
  globalThis.gc();
  return process.memoryUsage().heapUsed / 1e6;
}

async function resumeMs(runId) {
  const [request] = await app.reviews({ runId });
  const startedAt = performance.now();
  await app.decide(request.id, { decision: "approve" });
  const { status } = await app.resume(agent, runId);
  if (status !== "completed") throw new Error(`${runId} is ${status}.`);
  return performance.now() - startedAt;
}

await app.run(agent, "warm up", { id: "warm" });
await resumeMs("warm");
const before = heapMB();
const tickets = Array.from({ length: PARKED }, (_, n) => n).values();
for await (const _ of app.runAll(agent, tickets, { job: "j", id: (n) => n, concurrency: 32 }));
const heapGrowthMB = heapMB() - before;

await sleep(1000);
const cpu = process.cpuUsage();
await sleep(10_000);
const { user, system } = process.cpuUsage(cpu);

const times = [];
for (let n = 0; n < PARKED; n += 100) times.push(await resumeMs(`j/${n}`));
times.sort((a, b) => a - b);
await app.close();
rmSync(folder, { recursive: true });

const round = (value) => Number(value.toFixed(2));
console.log({
  parked: PARKED,
  heapGrowthMB: round(heapGrowthMB),
  idleCpuPercent: round((user + system) / 1e5),
  decideAndResumeMs: { median: round(times[50]), slowest: round(times.at(-1)) },
});
