import { type Estimate, estimateOf } from "../batch/scores.ts";
import { TreadleError } from "../core/errors.ts";
import { either, invalidOption, is, type Rules } from "../core/options.ts";
import type { Result } from "../core/result.ts";
import type { Awaitable, Context } from "../core/tool.ts";
import { addUsage, type Budget, noUsage, type Usage } from "../core/usage.ts";
import { isName } from "../engine/open.ts";
import { type Agent, definitionOf, isAgent } from "./agent.ts";
import { earlierResults, gainOver } from "./comparison.ts";
import { latestEvaluationName } from "./job-names.ts";
import type { Records } from "./jobs.ts";
import { type Example, type Labelling, labellerFor } from "./labels.ts";
import type { ReactAgent } from "./react-agent.ts";
import { rehearse } from "./rehearsal.ts";
import { type CallOptions, callRules, checkAll, isSignal, type ScopeOptions, scopeRules } from "./run-options.ts";
import { hostOf, type Runtime } from "./runtime.ts";
import { scorerFor } from "./scorer.ts";
import { flattenTools, nameOf, type ToolOption } from "./tool-option.ts";

/** Scores a completed run: true or false, or a number from 0 up where more is better. `result.trace` holds its steps. */
export type Metric<Item = Record<string, unknown>, Output = unknown> = (
  row: Example<Item> & { output: Output; result: Result<Output> },
) => Awaitable<boolean | number>;

/** The options of `evaluate`. */
export interface EvalOptions<Item = Record<string, unknown>, Output = unknown>
  extends Labelling<Item>,
    CallOptions,
    ScopeOptions {
  /** The default is an exact match with the label. */
  metric?: Metric<Item, Output>;
  /** The field of the output that a label of one value is for. */
  field?: string;
  /** Stand-ins, which take the place of the agent's tools of the same name. */
  tools?: ToolOption;
  /** The names of the tools that may run although they write. */
  allow?: readonly string[];
  /** Where the runs are made and kept. The default is the agent's own, in memory. */
  runtime?: Runtime;
  /** With a name, runs that are already stored are used again for as long as the agent has not changed. */
  job?: string;
  /** Stands for what the agent depends on and Treadle cannot see, such as a tool's helpers. Change it when they change. */
  version?: string;
  /** Uses no stored run. */
  fresh?: boolean;
  /** An earlier evaluation, or the name of a job, to compare with on the records that both have. */
  against?: Evaluation<Item, Output> | string;
  /** The context that tools and guards see. */
  context?: Context | ((record: Item) => Context);
  /** Runs at once. The default is 4. */
  concurrency?: number;
  /** For each run. */
  budget?: Budget;
  /** Starts no more records when it aborts, and then rejects with its reason. */
  signal?: AbortSignal;
  /** Told of each row as it is scored. */
  onRow?(row: ScoredRow<Item, Output>): void;
}

/** A record, what the agent made of it, and its score. A run that did not complete scores 0. */
export interface ScoredRow<Item = Record<string, unknown>, Output = unknown> extends Example<Item> {
  result: Result<Output>;
  score: number;
}

/** An agent's mean score, with its 95% interval. */
export interface Evaluation<Item = Record<string, unknown>, Output = unknown> extends Estimate {
  /** The job that holds the runs. */
  job: string;
  /** In the order of the records. */
  rows: ScoredRow<Item, Output>[];
  /** Those that scored under 1, or under the best, lowest first. */
  worst: ScoredRow<Item, Output>[];
  /** How many runs did not complete. */
  notCompleted: number;
  usage: Usage;
  /** The mean gain over `against`, how many rows the two have in common, and how many of those got better and worse. */
  gain?: Estimate & { compared: number; better: number; worse: number };
}

export const evalRules: Rules<EvalOptions> = {
  label: either(is.name, is.function),
  input: is.function,
  metric: is.function,
  field: is.name,
  tools: either(is.list, is.object),
  allow: is.names,
  runtime: is.object,
  job: isName,
  version: is.text,
  fresh: is.flag,
  against: either(is.name, is.object),
  context: either(is.object, is.function),
  concurrency: is.positiveCount,
  budget: is.object,
  signal: isSignal,
  onRow: is.function,
  ...callRules,
  ...scopeRules,
};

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

/** Does not become the latest evaluation of its job, which a stage of tuning must not. */
export async function evaluationOf<Item, Output>(
  agent: Agent<never, Output>,
  records: Records<Item>,
  options: EvalOptions<Item, Output>,
): Promise<Evaluation<Item, Output>> {
  const host = hostOf(options.runtime ?? agent.runtime);
  if (host.engine.remote)
    throw invalidOption("An evaluation runs in this process. Give it a runtime without a cluster.");
  const definition = definitionOf(agent);
  const all = await collect(records);
  const labeller = labellerFor(definition, all, options, !options.metric);
  const examples = all.map(labeller.exampleOf);
  const scoreOf = scorerFor(definition, examples, options);
  const earlier = options.against && (await earlierResults(host, definition, labeller, options.against, options.scope));

  const rows: ScoredRow<Item, Output>[] = [];
  const job = await rehearse(host, withStandIns(agent, options.tools), examples, options, async (result) => {
    const example = examples[rows.length] as Example<Item>;
    const row = { ...example, result, score: await scoreOf(example, result) };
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
  if (earlier) evaluation.gain = await gainOver(earlier as Map<string, Result<Output>[]>, rows, scoreOf);
  return evaluation;
}

export async function collect<Item>(records: Records<Item>): Promise<Item[]> {
  if (
    typeof records !== "object" ||
    records === null ||
    !(Symbol.iterator in records || Symbol.asyncIterator in records)
  )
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
  const stranger = names.find((name) => !allowedTools?.includes(name));
  if (stranger)
    throw invalidOption(
      `The stand-in "${stranger}" has the name of none of the agent's own tools. A hub or a server is replaced whole, under its own name.`,
    );
  return copy({ tools });
}
