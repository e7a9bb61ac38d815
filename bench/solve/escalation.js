// node solve/escalation.js --data FOLDER --server PROGRAM [--rows 60]
// Tickets on SmolLM2-360M alone, on SmolLM3-3B alone, and on the first with the second as `escalateTo`. It resumes.
import { appendFileSync, existsSync, readFileSync } from "node:fs";
import { basename, resolve } from "node:path";
import { parseArgs } from "node:util";
import { openaiCompatible, reactAgent, tool } from "treadle";
import { localModelFile } from "../../src/models/local/index.ts";
import { MAX_TOKENS, roundsOf } from "./limits.js";
import { startRelay } from "./relay.js";
import { rowsOf } from "./rows.js";
import { startServer } from "./server.js";
import { tasks } from "./tasks.js";

const PARALLEL = 8;

const text = { type: "string" };
const { values: flags } = parseArgs({ options: { data: text, server: text, rows: text } });
const file = resolve(import.meta.dirname, "../results/escalation.jsonl");
const stored = existsSync(file) ? readFileSync(file, "utf8").split("\n").filter(Boolean) : [];
const results = stored.map((line) => JSON.parse(line));

/** Gives a function that makes the model for one run, and the account of what that run spends on it. */
async function serve(source, name) {
  const weights = await localModelFile(source);
  const server = await startServer({ program: flags.server, weights, parallel: PARALLEL });
  const connect = await startRelay(server, resolve(import.meta.dirname, "../.cache/replies", name));
  return (slot) => {
    const { url, account } = connect(slot);
    return {
      account,
      model: openaiCompatible({ baseURL: url, model: basename(weights, ".gguf"), timeoutMs: 3_600_000 }),
    };
  };
}

const weak = await serve("HuggingFaceTB/SmolLM2-360M-Instruct:Q4_0", "smollm2-360m");
const strong = await serve("HuggingFaceTB/SmolLM3-3B:Q4_0", "smollm3");
const SETUPS = { weak: [weak], strong: [strong], escalating: [weak, strong] };
const problems = tasks.tickets(flags.data);

async function attempt(setup, row, slot) {
  const problem = problems[row];
  const used = SETUPS[setup].map((connect) => connect(slot));
  let writes = 0;
  const toolOf = ({ name, description, schema, execute }) =>
    tool({
      name,
      description,
      input: schema,
      run(args) {
        writes++;
        return execute(args);
      },
    });
  const { success, output, escalated } = await reactAgent({
    model: used[0].model,
    escalateTo: used[1]?.model,
    instructions: problem.instructions,
    tools: problem.tools.map(toolOf),
    output: problem.output,
    maxIterations: roundsOf(problem),
    onLimit: "error",
    sampling: { temperature: 0, maxTokens: MAX_TOKENS },
  }).run(problem.prompt);
  const seconds = Number(used.reduce((sum, { account }) => sum + account.seconds, 0).toFixed(1));
  const right = success && problem.right(output);
  return { setup, row, right, claimed: success, escalated: escalated?.reason.code, writes, seconds };
}

for (const setup of Object.keys(SETUPS)) {
  const due = rowsOf("tickets", problems, { count: Number(flags.rows ?? 60) })
    .filter((row) => !results.some((done) => done.row === row && done.setup === setup))
    .values();
  const work = async (_, slot) => {
    for (const row of due) {
      const result = await attempt(setup, row, slot);
      results.push(result);
      appendFileSync(file, `${JSON.stringify(result)}\n`);
    }
  };
  await Promise.all(Array.from({ length: PARALLEL }, work));
}

for (const [setup, rows] of Map.groupBy(results, ({ setup }) => setup)) {
  const sum = (of) => rows.reduce((total, row) => total + Number(of(row)), 0);
  console.log(setup, {
    rows: rows.length,
    right: sum(({ right }) => right),
    wrongSuccesses: sum(({ right, claimed }) => claimed && !right),
    escalated: sum(({ escalated }) => Boolean(escalated)),
    severalWrites: sum(({ writes }) => writes > 1),
    seconds: Number((sum(({ seconds }) => seconds) / rows.length).toFixed(1)),
  });
}
process.exit(0);
