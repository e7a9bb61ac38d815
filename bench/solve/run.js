// node solve/run.js --data FOLDER [--weights FILE.gguf] [--tasks a,b] [--tune a,b] [--rows 50] [--parallel 8] [--quick] [--study] SETUP...
// Appends a row to results/solve.jsonl for each problem, and skips those that are there, so it resumes.
import { appendFileSync, existsSync, mkdirSync, readFileSync } from "node:fs";
import { join, resolve } from "node:path";
import { parseArgs } from "node:util";
import { MODELS, startOllama } from "./ollama.js";
import { startRelay } from "./relay.js";
import { rowsOf } from "./rows.js";
import { tasks } from "./tasks.js";

const [text, flag] = [{ type: "string" }, { type: "boolean" }];
const { values: flags, positionals: setups } = parseArgs({
  allowPositionals: true,
  options: { data: text, weights: text, tasks: text, tune: text, rows: text, parallel: text, quick: flag, study: flag },
});
if (!flags.data || setups.length === 0) {
  console.error("Give --data and at least one set-up. bench/README.md lists them.");
  process.exit(2);
}

const cache = resolve(import.meta.dirname, "../.cache");
const results = flags.study ? join(cache, "study.jsonl") : resolve(import.meta.dirname, "../results/solve.jsonl");
const parallel = Number(flags.parallel ?? 8);
const weights = flags.weights ?? (await defaultWeights());
const ollama = await startOllama({ weights: resolve(weights), cache, parallel, quick: flags.quick });
const connect = await startRelay(ollama, cache);
mkdirSync(join(cache, "traces"), { recursive: true });

async function defaultWeights() {
  const { localModelFile } = await import("../../src/models/local/index.ts");
  return localModelFile("HuggingFaceTB/SmolLM2-1.7B-Instruct:Q4_0");
}

const idOf = ({ setup, task, row }) => `${setup} ${task} ${row}`;
const stored = existsSync(results) && !flags.study ? readFileSync(results, "utf8").split("\n").filter(Boolean) : [];
const done = new Set(stored.map((line) => idOf(JSON.parse(line))));

async function solverOf(name, task, problems) {
  if (!name.startsWith("treadle")) return (await import("./peers.js")).peers[name];
  const server = () => ({ url: connect().url, model: MODELS.modelfile });
  return (await import("./treadle.js")).setups[name]({
    task,
    tuned: (flags.tune ?? "tickets,gsm8k").split(","),
    problems,
    server,
    parallel,
  });
}

async function attempt(solver, model, problem) {
  const { url, account } = connect();
  const calls = [];
  const tools = problem.tools.map((tool) => ({
    ...tool,
    async execute(args) {
      calls.push({ name: tool.name, args });
      return tool.execute(args);
    },
  }));
  const ending = await solver({ ...problem, tools }, { url, model }).then(
    (output) => ({ output }),
    (cause) => ({ error: cause.message.slice(0, 80) }),
  );
  const usable = !ending.error && (!problem.output || ending.output !== undefined);
  const { exchanges, seconds, ...tokens } = account;
  const right = usable && problem.right(ending.output, calls);
  const figures = { right, usable, requests: exchanges.length, ...tokens, seconds: Number(seconds.toFixed(1)) };
  return { figures, trace: { ...ending, calls, exchanges } };
}

for (const setup of setups) {
  const [name, template = "modelfile"] = setup.split("@");
  for (const task of flags.tasks?.split(",") ?? Object.keys(tasks)) {
    const problems = tasks[task](flags.data);
    const rows = rowsOf(problems, { study: flags.study, count: flags.rows && Number(flags.rows) });
    const due = rows.filter((row) => !done.has(idOf({ setup, task, row })));
    if (due.length === 0) continue;
    const solver = await solverOf(name, task, problems);
    let right = 0;
    const queue = due.values();
    const work = async () => {
      for (const row of queue) {
        const { figures, trace } = await attempt(solver, MODELS[template], problems[row]);
        right += Number(figures.right);
        appendFileSync(results, `${JSON.stringify({ setup, task, row, ...figures })}\n`);
        const file = join(cache, "traces", `${flags.study ? "study-" : ""}${setup}-${task}.jsonl`);
        appendFileSync(file, `${JSON.stringify({ row, ...figures, ...trace })}\n`);
      }
    };
    await Promise.all(Array.from({ length: parallel }, work));
    console.log(`${setup}, ${task}: ${right} of ${due.length} right`);
  }
}
process.exit(0);
