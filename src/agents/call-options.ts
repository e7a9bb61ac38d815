import type { Sampling } from "../core/model.ts";
import { checkOptions, either, invalidOption, is, type Rule, type Rules } from "../core/options.ts";
import { budgetRules, checkPrice } from "../core/usage.ts";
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

const samplingRules: Rules<Sampling> = {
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
      if (typeof price !== "string") checkPrice(`The price of "${model}"`, price);
  if (key !== undefined && thread !== undefined)
    throw invalidOption(`${owner} takes "key" or "thread", not both: a thread is a key too.`);
}
