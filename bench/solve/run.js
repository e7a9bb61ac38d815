// node solve/run.js --data FOLDER --server PROGRAM --model NAME [flags] SETUP[:task,task]...   ../README.md has the flags.
// Appends a row to results/solve.jsonl for each problem, and skips those that are there, so it resumes.
import { appendFileSync, existsSync, mkdirSync, readFileSync } from "node:fs";
import { basename, join, resolve } from "node:path";
import { pathToFileURL } from "node:url";
import { parseArgs } from "node:util";
import { judgeChecks } from "./checks.js";
import { guidedLoop } from "./guided-loop.js";
import { MAX_TOKENS, roundsOf } from "./limits.js";
import { startRelay } from "./relay.js";
import { rowsOf } from "./rows.js";
import { MODELS, startServer } from "./server.js";
import { tasks } from "./tasks.js";
import { solverOn } from "./treadle.js";

/** The most rows of one lane, so that a long one does not keep the server at work for a single slot. */
const LANE = 12;

const [text, flag] = [{ type: "string" }, { type: "boolean" }];
const { values: flags, positionals: wanted } = parseArgs({
  allowPositionals: true,
  options: {
    data: text,
    server: text,
    model: text,
    release: text,
    rows: text,
    only: text,
    parallel: text,
    study: flag,
  },
});
const { model, study } = flags;
if (!flags.data || !flags.server || !MODELS[model] || wanted.length === 0) {
  console.error(`Give --data, --server, --model (${Object.keys(MODELS)}) and a set-up. bench/README.md lists them.`);
  process.exit(2);
}

const SETUPS = {
  treadle: async () => solverOn(await import("treadle")),
  code: async () => solverOn(await import("treadle"), { byCode: true }),
  release: async () => solverOn(await import(pathToFileURL(resolve(flags.release, "dist/index.js")))),
  "ai-sdk": async () => (await import("./ai-sdk.js")).aiSdk,
  loop:
    async () =>
    (problem, { url }) =>
      guidedLoop(problem, url, roundsOf(problem), MAX_TOKENS),
};

const cache = resolve(import.meta.dirname, "../.cache");
const results = study ? join(cache, "study.jsonl") : resolve(import.meta.dirname, "../results/solve.jsonl");
const parallel = Number(flags.parallel ?? 4);
const { localModelFile } = await import("../../src/models/local/index.ts");
const weights = await localModelFile(`${MODELS[model]}:Q4_0`);
const connect = await startRelay(
  await startServer({ program: flags.server, weights, parallel }),
  join(cache, "replies", study ? `${model}-study` : model),
);
mkdirSync(join(cache, "traces"), { recursive: true });

const idOf = (row) => `${row.model} ${row.setup} ${row.task} ${row.row}`;
const stored = existsSync(results) && !study ? readFileSync(results, "utf8").split("\n").filter(Boolean) : [];
const done = new Set(stored.map((line) => idOf(JSON.parse(line))));

async function attempt({ key, solver, problem }, slot) {
  const { url, account } = connect(slot);
  const calls = [];
  const tools = problem.tools.map((tool) => ({
    ...tool,
    async execute(args) {
      calls.push({ name: tool.name, args });
      account.closed = problem.firstRoundOnly;
      return tool.execute(args);
    },
  }));
  const { steps, ...ending } = await solver({ ...problem, tools }, { url, model: basename(weights, ".gguf") }).catch(
    (error) => ({
      claimed: false,
      broke: true,
      reason: error.message.slice(0, 200),
    }),
  );
  const { claimed } = ending;
  // A first-round task is ended by the relay. Any other run that throws is wrong, even where doing nothing is right.
  const judged = account.closed || !ending.broke;
  const right = judged && problem.right(claimed ? ending.output : undefined, calls, claimed);
  const { exchanges, inputTokens, outputTokens, seconds } = account;
  const figures = { right, claimed, harmed: problem.harmed?.() ?? false, requests: exchanges.length };
  const kind = { needsWrite: problem.needsWrite, impossible: problem.impossible };
  const isChecked = key.setup === "treadle" && steps && !problem.firstRoundOnly;
  const checks = isChecked ? judgeChecks(steps, exchanges, () => tasks[key.task](flags.data)[key.row]) : undefined;
  return {
    figures: { ...kind, ...figures, inputTokens, outputTokens, seconds: Number(seconds.toFixed(1)), checks },
    trace: { prompt: problem.prompt, ...ending, calls, exchanges },
  };
}

/** The rows of a request that are still to do, in groups that have the same tools. */
async function groupsOf(request) {
  const [setup, names] = request.split(":");
  const solver = await SETUPS[setup]();
  return (names?.split(",") ?? Object.keys(tasks)).flatMap((task) => {
    const problems = tasks[task](flags.data);
    const due = rowsOf(task, problems, { study, count: flags.rows && Number(flags.rows) })
      .filter((row) => flags.only?.split(",").includes(String(row)) ?? true)
      .map((row) => ({ key: { model, setup, task, row }, solver, problem: problems[row] }))
      .filter(({ key }) => !done.has(idOf(key)));
    return [...Map.groupBy(due, ({ problem }) => problem.tools.map(({ name }) => name).join()).values()];
  });
}

// The rows of a lane follow each other in one slot of the server, which then has their prompt's start.
const groups = (await Promise.all(wanted.map(groupsOf))).flat();
const laneLength = Math.min(LANE, Math.ceil(groups.flat().length / parallel));
const lanes = groups
  .flatMap((group) => {
    const count = Math.ceil(group.length / laneLength);
    return Array.from({ length: count }, (_, lane) => group.filter((_, nth) => nth % count === lane));
  })
  .values();
async function work(_, slot) {
  for (const lane of lanes) {
    for (const due of lane) {
      const [{ key }, { figures, trace }] = [due, await attempt(due, slot)];
      appendFileSync(results, `${JSON.stringify({ ...key, ...figures })}\n`);
      const file = join(cache, "traces", `${study ? "study-" : ""}${model}-${key.setup}-${key.task}.jsonl`);
      appendFileSync(file, `${JSON.stringify({ row: key.row, ...figures, ...trace })}\n`);
      console.log(`${idOf(key)}: ${figures.right ? "right" : "wrong"}`);
    }
  }
}
await Promise.all(Array.from({ length: parallel }, work));
process.exit(0);
