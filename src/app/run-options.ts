import { isObject } from "../core/json.ts";
import type { Sampling } from "../core/model.ts";
import { checkOptions, either, invalidOption, is, type Rule, type Rules } from "../core/options.ts";
import type { Context } from "../core/tool.ts";
import { type Budget, budgetRules, priceRules } from "../core/usage.ts";
import { isName, MAX_NAME_LENGTH } from "../engine/open.ts";
import type { SeedMessage } from "../prompts/seed.ts";
import type { ModelOption } from "./model-option.ts";

/** Options that hold for one call, and are not stored. */
export interface CallOptions {
  /** Takes the place of the agent's and the runtime's. */
  model?: ModelOption;
  /** Each of its fields takes the place of the agent's. */
  sampling?: Sampling;
  /** The folder that inputs of type `file` must lie in. */
  fileRoot?: string;
}

export interface ScopeOptions {
  /** A tenant. Ids, keys, threads, memory and listings are separate in each. */
  scope?: string;
}

/** The options of `resume`. */
export interface ResumeOptions extends CallOptions, ScopeOptions {
  /** Is stored with the run, and takes the place of the agent's. */
  budget?: Budget;
  /** Cancels the run when it aborts. */
  signal?: AbortSignal;
}

/** The options of `run` and `start`. */
export interface RunOptions extends ResumeOptions {
  /** The same id again resumes the run, or returns its result. */
  id?: string;
  /** Runs of one key go in order, and share their memory. */
  key?: string | number;
  /** Runs of one thread go in order, and share their memory and their history. */
  thread?: string;
  /** Cancels the thread's runs that wait for review, instead of queueing behind them. */
  supersede?: boolean;
  /** Earlier messages, which come before the input. On a thread they stay part of the history. */
  messages?: readonly SeedMessage[];
  /** JSON that is stored with the run. Tools, guards and child runs see it, and the model does not. */
  context?: Context;
}

/** The options of `stream`. */
export interface StreamOptions extends RunOptions {
  /** Leaves out the events up to this `seq`. */
  after?: number;
}

/** The options of `events`. */
export interface EventOptions extends ScopeOptions {
  /** Leaves out the events up to this `seq`. */
  after?: number;
  /** Ends the iteration when it aborts. The run goes on. */
  signal?: AbortSignal;
}

export const isSignal: Rule = [
  (value) => isObject(value) && typeof value.addEventListener === "function",
  "an AbortSignal",
];

export const isKey: Rule = [
  (value) => Number.isFinite(value) || (typeof value === "string" && value.length <= MAX_NAME_LENGTH),
  `a number, or a text of at most ${MAX_NAME_LENGTH} characters`,
];

export const samplingRules: Rules<Sampling> = {
  temperature: is.amount,
  topP: is.amount,
  topK: is.count,
  maxTokens: is.positiveCount,
  frequencyPenalty: is.number,
  presencePenalty: is.number,
  reasoningEffort: is.name,
  seed: is.number,
  stop: is.names,
  extra: is.object,
};

export const callRules: Rules<CallOptions> = {
  model: either(is.name, is.object, is.list),
  sampling: is.object,
  fileRoot: is.name,
};
export const scopeRules: Rules<ScopeOptions> = { scope: isName };
export const resumeRules: Rules<ResumeOptions> = { ...callRules, ...scopeRules, budget: is.object, signal: isSignal };
export const runRules: Rules<RunOptions> = {
  id: isName,
  key: isKey,
  thread: isName,
  supersede: is.flag,
  messages: is.list,
  context: is.object,
  ...resumeRules,
};
export const streamRules: Rules<StreamOptions> = { ...runRules, after: is.count };
export const eventRules: Rules<EventOptions> = { ...scopeRules, after: is.count, signal: isSignal };

/** Checks options, and those nested in them that mean the same everywhere. */
export function checkAll(
  owner: string,
  options: object,
  rules: Readonly<Record<string, Rule>>,
  required?: string[],
): void {
  checkOptions(owner, options, rules, required);
  const { sampling, budget, jobBudget, prices, key, thread } = options as Record<string, object | undefined>;
  if (sampling) checkOptions(`${owner}: "sampling"`, sampling, samplingRules);
  if (budget) checkOptions(`${owner}: "budget"`, budget, budgetRules);
  if (jobBudget) checkOptions(`${owner}: "jobBudget"`, jobBudget, budgetRules);
  if (prices)
    for (const [model, price] of Object.entries(prices))
      checkOptions(`The price of "${model}"`, price, priceRules, ["input", "output"]);
  if (key !== undefined && thread !== undefined)
    throw invalidOption(`${owner} takes "key" or "thread", not both: a thread is a key too.`);
}
