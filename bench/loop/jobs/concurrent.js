// 1,000 five-step runs at once over HTTP, 50 ms model latency. Totals in milliseconds.
import { adapter, finish, options, peakRssMB, stopwatch } from "../lib/job.js";
import { makeTools } from "../lib/workload.js";

let executed = 0;
const tools = makeTools(() => `result ${executed++}`.padEnd(64, "."));
const agent = await (await adapter()).create({
  tools,
  baseURL: `${options.url}/loop/5-50`,
  stream: false,
  maxSteps: 6,
});
const batch = (length) => Promise.allSettled(Array.from({ length }, () => agent.run("go")));

await batch(20);
executed = 0;
const clock = stopwatch();
const runs = await batch(1000);
finish({ ...clock(), rssMB: peakRssMB(), ok: runs.filter((r) => r.value === "done").length, executed });
