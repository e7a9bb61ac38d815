// The triage example over a file of labelled tickets, on the embedded model. It resumes if it is run again.
// node bench/product/triage.mjs TICKETS.csv [--threads N] [--limit N] [--store PATH]
import { fileURLToPath } from "node:url";
import { parseArgs } from "node:util";
import { openRecords } from "../../dist/batch/records/read.js";
import { loadAgent } from "../../dist/cli/load.js";
import { localModel, runtime, sqlite } from "../../dist/index.js";

const text = { type: "string" };
const { values, positionals } = parseArgs({
  allowPositionals: true,
  options: { threads: text, limit: text, store: text },
});
const number = (flag) => (flag === undefined ? undefined : Number(flag));
const { agent } = await loadAgent(fileURLToPath(new URL("../../examples/triage/agent.ts", import.meta.url)));
const tickets = [];
for await (const { value } of (await openRecords(positionals[0])).records) tickets.push(value);

const app = runtime({ store: sqlite(values.store ?? ".treadle/bench-triage.db") });
const model = localModel(undefined, { threads: number(values.threads) });
const count = { rows: 0, completed: 0, right: 0, tokens: 0 };
const startedAt = Date.now();
for await (const row of app.runAll(agent, tickets, {
  job: "triage",
  model,
  concurrency: 1,
  limit: number(values.limit),
})) {
  // The case number exists only in the tool's result, so a right answer proves that the tool was used.
  const opened = row.trace.flatMap((turn) => turn.calls).map((call) => call.observation);
  const right =
    row.output?.intent === row.input.expected && opened.includes(`Opened case number ${row.output.caseNumber}.`);
  count.rows++;
  count.completed += Number(row.success);
  count.right += Number(right);
  count.tokens += row.usage.totalTokens;
  console.error(row.input.id, row.status, right ? "right" : `wrong: ${JSON.stringify(row.output ?? row.reason)}`);
}
await app.close();
console.log({ ...count, seconds: Math.round((Date.now() - startedAt) / 1000) });
