// One checkpointed run: in-process model, 1 KB observations.
import assert from "node:assert/strict";
import { randomBytes } from "node:crypto";
import { readdirSync, readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import { adapter, emit, finish, options, peakRssMB, stopwatch } from "../lib/job.js";
import { makeTools, turn } from "../lib/workload.js";

const { steps, dir } = options;
const megabytes = (keep) =>
  readdirSync(dir, { recursive: true })
    .filter(keep)
    .reduce((sum, f) => sum + statSync(join(dir, f)).size, 0) / 1e6;
const written = () =>
  process.platform === "linux" ? readFileSync("/proc/self/io", "utf8").match(/wchar: (\d+)/)[1] / 1e6 : NaN;
const perStep = (n) => ({
  reached: n,
  cpu: clock().cpu / n,
  wall: clock().wall / n,
  rssMB: peakRssMB(),
  writtenMB: written() - written0,
});

let i = 0,
  executed = 0;
function next() {
  if ((i + 1) % 25 === 0)
    emit({ ...perStep(i + 1), diskMB: megabytes(() => true), walMB: megabytes((f) => /-(wal|shm)$/.test(f)) });
  return turn(i++, steps);
}
const tools = makeTools(() => {
  executed++;
  return randomBytes(512).toString("hex");
});
const agent = await (await adapter()).create({ tools, next, maxSteps: steps + 1, db: join(dir, "run.db") });

const written0 = written(),
  clock = stopwatch();
assert.equal(await agent.run("go"), "done");
assert.equal(executed, steps - 1);
const figures = perStep(steps);
// What is still in the write-ahead log counts too.
const { DatabaseSync } = process.getBuiltinModule("node:sqlite");
const db = new DatabaseSync(join(dir, "run.db"), { readOnly: true });
const { bytes } = db.prepare("SELECT page_count * page_size AS bytes FROM pragma_page_count, pragma_page_size").get();
finish({ ...figures, storedMB: bytes / 1e6 });
