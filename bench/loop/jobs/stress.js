// One run on the adapter's default settings, reporting tool starts and ends as they happen.
import { adapter, emit, finish, options } from "../lib/job.js";
import { makeTools } from "../lib/workload.js";

const { baseURL, stream, db, resume, deadlineS = 30 } = options;
const started = [],
  finished = [];
const tools = makeTools(async (_name, { query }) => {
  started.push(query);
  emit({ started });
  if (query === "throw") throw new Error("disk on fire");
  if (query === "hang" || (query === "slow" && !resume)) await new Promise(() => {});
  finished.push(query);
  emit({ finished });
  const size = { huge: 5e6, large: 40e3 }[query];
  return size ? "".padEnd(size, "lorem ") : `result of ${query}`;
});
const agent = await (await adapter()).create({ tools, baseURL, stream, db });

setTimeout(() => finish({ hungS: deadlineS }), deadlineS * 1000);
try {
  finish({ answer: (await (resume && db ? agent.resume() : agent.run("go"))) ?? null });
} catch (error) {
  finish({ error: `${error?.name}: ${error?.message}`.slice(0, 200) });
}
