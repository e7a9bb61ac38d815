// Records a minute on the triage example. The first few warm the model up, and are not timed.
// node bench/product/triage.mjs TICKETS.csv --model local:SOURCE [--parallel 1] [--rows 12]
// node bench/product/triage.mjs TICKETS.csv --model ollama:NAME [--parallel 1] [--rows 12]
import { readFileSync } from "node:fs";
import { parseArgs } from "node:util";
import { parse } from "csv-parse/sync";
import { localModel, runtime } from "treadle";
import agent from "../../examples/triage/agent.ts";

const text = { type: "string" };
const { values, positionals } = parseArgs({
  allowPositionals: true,
  options: { model: text, parallel: text, rows: text },
});
const [parallel, rows] = [Number(values.parallel ?? 1), Number(values.rows ?? 12)];
const tickets = parse(readFileSync(positionals[0]), { columns: true });
const model = values.model.startsWith("local:") ? localModel(values.model.slice(6), { parallel }) : values.model;
const app = runtime();

async function rightOf(some) {
  let right = 0;
  for await (const { output, input, trace } of app.runAll(agent, some, { model, concurrency: parallel })) {
    // The case number exists only in the tool's result, so a right answer proves that the tool was used.
    const opened = trace.flatMap((turn) => turn.calls).map((call) => call.observation);
    right += Number(output?.intent === input.expected && opened.includes(`Opened case number ${output.caseNumber}.`));
  }
  return right;
}

await rightOf(tickets.slice(-parallel));
const startedAt = performance.now();
const right = await rightOf(tickets.slice(0, rows));
const perMinute = (rows * 60_000) / (performance.now() - startedAt);
console.log(
  `${values.model}, ${parallel} at once: ${perMinute.toFixed(1)} records a minute, ${right} of ${rows} right`,
);
await app.close();
