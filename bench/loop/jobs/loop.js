// Milliseconds per step of sequential runs: in-process, or over HTTP when `url` is given.
import assert from "node:assert/strict";
import { adapter, finish, options, peakRssMB, stopwatch } from "../lib/job.js";
import { median } from "../lib/stats.js";
import { makeTools, turn } from "../lib/workload.js";

const { url, steps, stream = false, warmMs, measureMs = 1500 } = options;
const { create } = await adapter();

async function prepare(steps) {
  let i, executed;
  const next = () => turn(i++, steps);
  const tools = makeTools(() => `result ${executed++}`.padEnd(64, "."));
  const agent = await create({
    tools,
    stream,
    maxSteps: steps + 1,
    ...(url ? { baseURL: `${url}/loop/${steps}-0` } : { next }),
  });
  return async () => {
    i = executed = 0;
    assert.equal(await agent.run("go"), "done");
    assert.equal(executed, steps - 1);
  };
}

const warm = await prepare(10);
for (const clock = stopwatch(); clock().cpu < warmMs; ) await warm();

// A sample is whole runs adding up to 250 ms of CPU or more, so that it includes garbage collection.
const run = await prepare(steps),
  samples = [];
for (const total = stopwatch(); total().cpu < measureMs; ) {
  const clock = stopwatch();
  let count = 0;
  do {
    await run();
    count += steps;
  } while (clock().cpu < 250);
  samples.push({ cpu: clock().cpu / count, wall: clock().wall / count });
}
finish({ cpu: median(samples.map((s) => s.cpu)), wall: median(samples.map((s) => s.wall)), rssMB: peakRssMB() });
