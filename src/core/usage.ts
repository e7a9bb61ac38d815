import type { TokenCounts } from "./model.ts";
import { is, type Rules } from "./options.ts";

/** Tokens used. The cache counts are part of `inputTokens`, and reasoning is part of `outputTokens`. */
export interface Usage {
  inputTokens: number;
  outputTokens: number;
  totalTokens: number;
  cacheReadTokens: number;
  cacheWriteTokens: number;
  reasoningTokens: number;
  /** In the currency of your prices. Absent when the model has none. */
  cost?: number;
  /** Set when a provider left out its counts, so that some of these are estimates. */
  estimated?: true;
}

/** What one request used, as it is stored. */
export interface Charge extends TokenCounts {
  cost?: number;
  estimated?: true;
}

/** What a million tokens cost. The cache prices default to `input`. */
export interface Price {
  input: number;
  output: number;
  cacheRead?: number;
  cacheWrite?: number;
}

/** The most that a run or a job may spend, over all its resumes and child runs. */
export interface Budget {
  /** Input and output together. */
  tokens?: number;
  /** In the currency of your prices. */
  cost?: number;
  /** Calls that start. */
  toolCalls?: number;
  /** Time spent working. Waiting for a person does not count. */
  activeMs?: number;
}

export type Spend = Required<Budget>;

export const priceRules: Rules<Price> = {
  input: is.amount,
  output: is.amount,
  cacheRead: is.amount,
  cacheWrite: is.amount,
};

export const budgetRules: Rules<Budget> = {
  tokens: is.amount,
  cost: is.amount,
  toolCalls: is.amount,
  activeMs: is.amount,
};

export function noUsage(): Usage {
  return {
    inputTokens: 0,
    outputTokens: 0,
    totalTokens: 0,
    cacheReadTokens: 0,
    cacheWriteTokens: 0,
    reasoningTokens: 0,
  };
}

/** Adds a charge to a total, or with a `sign` of -1 takes it away. */
export function addUsage(total: Usage, charge: Charge, sign: 1 | -1 = 1): Usage {
  total.inputTokens += sign * charge.inputTokens;
  total.outputTokens += sign * charge.outputTokens;
  total.totalTokens = total.inputTokens + total.outputTokens;
  total.cacheReadTokens += sign * (charge.cacheReadTokens ?? 0);
  total.cacheWriteTokens += sign * (charge.cacheWriteTokens ?? 0);
  total.reasoningTokens += sign * (charge.reasoningTokens ?? 0);
  if (charge.cost !== undefined) total.cost = (total.cost ?? 0) + sign * charge.cost;
  if (charge.estimated) total.estimated = true;
  return total;
}

export function costOf(counts: TokenCounts, price: Price): number {
  const { inputTokens, outputTokens, cacheReadTokens = 0, cacheWriteTokens = 0 } = counts;
  const perMillion =
    Math.max(0, inputTokens - cacheReadTokens - cacheWriteTokens) * price.input +
    cacheReadTokens * (price.cacheRead ?? price.input) +
    cacheWriteTokens * (price.cacheWrite ?? price.input) +
    outputTokens * price.output;
  return perMillion / 1e6;
}
