import { checkAll } from "../agents/call-options.ts";
import { definitionOf } from "../agents/definition.ts";
import { fieldsGiven } from "../agents/fields-read.ts";
import { flattenTools, nameOf, type ToolOption } from "../agents/tool-option.ts";
import { type Agent, isAgent } from "../api/agent.ts";
import type { ReactAgent } from "../api/react-agent.ts";
import { hostOf } from "../api/runtime.ts";
import { TreadleError } from "../core/errors.ts";
import { invalidOption } from "../core/options.ts";
import { addUsage, noUsage } from "../core/usage.ts";
import { isIterable, type Records } from "../jobs/run-all.ts";
import { latestEvaluationName } from "../runtime/job-names.ts";
import { resolveAgent } from "../runtime/runs.ts";
import { earlierResults, gainOver } from "./comparison.ts";
import { type Example, labellerFor } from "./labels.ts";
import { type EvalOptions, type Evaluation, evalRules, type ScoredRow } from "./options.ts";
import { graderFor, type Scorer } from "./scorer.ts";
import { estimateOf } from "./scores.ts";
import { storeScores } from "./stored-scores.ts";
import { runGuarded } from "./write-guard.ts";

/** Every row is held in memory, with its trace. */
const MAX_RECORDS = 100_000;

/** Runs an agent over labelled records, and scores it. No tool that writes is run, unless it is replaced or allowed. */
export async function evaluate<Item, Output>(
  agent: Agent<never, Output>,
  records: Records<Item>,
  options: NoInfer<EvalOptions<Item, Output>> = {},
): Promise<Evaluation<Item, Output>> {
  checkAll("evaluate()", options, evalRules);
  if (!isAgent(agent)) throw invalidOption("evaluate() takes an agent, and then its labelled records.");
  const evaluation = await evaluationOf(agent, records, options);
  const { runtime = agent.runtime, scope = "", job } = options;
  if (job) await hostOf(runtime).storage.commit({ set: [[latestEvaluationName(scope, job), evaluation.job]] });
  return evaluation;
}

/** As `evaluate`, but it is not recorded as its job's latest evaluation. `tune` uses it for each of its stages. */
export async function evaluationOf<Item, Output>(
  agent: Agent<never, Output>,
  records: Records<Item>,
  options: EvalOptions<Item, Output>,
): Promise<Evaluation<Item, Output>> {
  const host = hostOf(options.runtime ?? agent.runtime);
  if (host.cluster) throw invalidOption("An evaluation runs in this process. Give it a runtime without a cluster.");
  const definition = definitionOf(agent);
  const all = await collect(records);
  const labeller = labellerFor(definition, all, options, !options.metric);
  const examples = all.map(labeller.exampleOf);
  const grade = graderFor(definition, examples, options);
  const scoreOf: Scorer<Item, Output> = async (example, result) => (await grade(example, result)).score;
  const earlier = options.against && (await earlierResults(host, definition, labeller, options.against, options.scope));

  const rows: ScoredRow<Item, Output>[] = [];
  const job = await runGuarded(host, withStandIns(agent, options.tools), examples, options, async (result) => {
    const example = examples[rows.length] as Example<Item>;
    const row = { ...example, result, ...(await grade(example, result)) };
    rows.push(row);
    options.onRow?.(row);
  });
  const best = rows.reduce((most, { score }) => Math.max(most, score), 1);
  const evaluation: Evaluation<Item, Output> = {
    job,
    ...estimateOf(rows.map(({ score }) => score)),
    rows,
    worst: rows.filter(({ score }) => score < best).sort((a, b) => a.score - b.score),
    notCompleted: rows.filter(({ result }) => !result.success).length,
    usage: rows.reduce((total, { result }) => addUsage(total, result.usage), noUsage()),
  };
  await storeScores(host.storage, options.scope ?? "", evaluation);
  if (earlier) {
    const fields = fieldsGiven(await resolveAgent(host, agent, options));
    evaluation.gain = await gainOver(earlier, rows, scoreOf, fields);
  }
  return evaluation;
}

export async function collect<Item>(records: Records<Item>): Promise<Item[]> {
  if (!isIterable(records))
    throw invalidOption("The labelled records must be an array, an iterable or an async iterable.");
  const all: Item[] = [];
  for await (const record of records) {
    if (all.push(record) > MAX_RECORDS)
      throw new TreadleError("bad_input", `There are over ${MAX_RECORDS} labelled records. Score a sample of them.`);
  }
  if (all.length === 0) throw new TreadleError("bad_input", "There are no labelled records.");
  return all;
}

function withStandIns(agent: Agent, tools: ToolOption | undefined): Agent {
  const names = flattenTools(tools).map(nameOf);
  if (names.length === 0) return agent;
  const { with: copy, allowedTools } = agent as Partial<ReactAgent>;
  if (!copy)
    throw invalidOption(
      "Only a ReAct agent's tools can be replaced. Build this agent with its stand-ins, and allow them.",
    );
  const unknownName = names.find((name) => !allowedTools?.includes(name));
  if (unknownName)
    throw invalidOption(
      `The stand-in "${unknownName}" has the name of none of the agent's own tools. A hub or a server is replaced whole, under its own name.`,
    );
  return copy({ tools });
}
