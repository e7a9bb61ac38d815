// How quickly the inspector's routes answer on a large SQLite store: node bench/product/inspector.mjs [RUNS]
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { reactAgent, runtime, sqlite, TreadleError, tool } from "../../dist/index.js";
import { fetchHandler } from "../../dist/server/index.js";

const runs = Number(process.argv[2] ?? 100_000);
const JOBS = 20;
const folder = mkdtempSync(join(tmpdir(), "treadle-bench-"));
const app = runtime({ store: sqlite(join(folder, "runs.db")) });

// Of each hundred records, two fail and one waits for review.
async function generate({ messages }) {
  const kind = Number(messages[0].content[0].text.split(" ")[1]) % 100;
  if (kind < 2) throw new TreadleError("bad_request", "The record is too large.");
  if (kind === 2) return { content: [], calls: [{ name: "pay", arguments: {} }] };
  return { content: [{ type: "text", text: "Done." }] };
}
const pay = tool({ name: "pay", input: { type: "object" }, requiresReview: true, run: () => "Paid." });
const agent = reactAgent({ model: { name: "instant", generate }, tools: [pay] });
for (let job = 0; job < JOBS; job++) {
  const records = Array.from({ length: runs / JOBS }, (_, index) => `Record ${index}`);
  for await (const _ of app.runAll(agent, records, { job: `job-${job}`, concurrency: 256 }));
}

const handler = fetchHandler(app, { agents: [], authorize: () => ({ operator: true }) });
async function timed(path) {
  const [started, cpu] = [performance.now(), process.cpuUsage()];
  const response = await handler(new Request(`http://localhost/api/${path}`));
  const body = await response.json();
  if (!response.ok) throw new Error(body.error.message);
  const { user, system } = process.cpuUsage(cpu);
  return { body, ms: performance.now() - started, cpuMs: (user + system) / 1000 };
}

const first = await timed("inspector/figures");
const count = { ...first };
while (count.body.counting) {
  const { body, ms, cpuMs } = await timed("inspector/figures");
  Object.assign(count, { body, ms: count.ms + ms, cpuMs: count.cpuMs + cpuMs });
}
const rows = { "first answer": first, [`first count of ${count.body.runs} runs`]: count };
for (const path of [
  "inspector/figures",
  "inspector/jobs",
  "inspector/jobs/job-3",
  "inspector/runs",
  "inspector/runs?after=500",
  "inspector/runs?job=job-3&status=failed&reason=bad_request",
  "inspector/runs?status=cancelled",
  "inspector/runs?reason=none",
  "reviews?limit=50",
]) {
  const tries = [];
  for (let n = 0; n < 9; n++) {
    // After a slow update the server rests, so some figures come from the one before.
    await new Promise((resolve) => setTimeout(resolve, 500));
    tries.push(await timed(path));
  }
  rows[path] = tries.sort((a, b) => a.ms - b.ms)[4];
}
for (const [name, { ms, cpuMs }] of Object.entries(rows))
  console.log(`${name.padEnd(60)}${ms.toFixed(0).padStart(6)} ms${cpuMs.toFixed(0).padStart(6)} ms of CPU`);
await app.close();
rmSync(folder, { recursive: true });
