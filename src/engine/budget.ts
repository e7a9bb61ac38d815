import type { Reason } from "../core/result.ts";
import type { Budget, Spend } from "../core/usage.ts";

const WORDS: Readonly<Record<keyof Budget, string>> = {
  tokens: "tokens",
  cost: "in cost",
  toolCalls: "tool calls",
  activeMs: "ms of active time",
};

/** A tool call costs no tokens, so those that the model has already been paid to ask for still run. */
const LIMITS = { model: ["tokens", "cost", "activeMs"], tool: ["toolCalls", "activeMs"] } as const;

export const NO_SPEND: Spend = { tokens: 0, cost: 0, toolCalls: 0, activeMs: 0 };

/** Why a budget has no room for another call of this kind, if it has none. */
export function overspent(of: "run" | "job", budget: Budget, spend: Spend, kind: "model" | "tool"): Reason | undefined {
  for (const name of LIMITS[kind]) {
    const limit = budget[name];
    if (limit === undefined || spend[name] < limit) continue;
    const spent = Number(spend[name].toPrecision(10));
    return {
      code: "budget_exceeded",
      message: `The ${of} has used ${spent} of its ${limit} ${WORDS[name]}. Raise the budget and run it again to go on.`,
      detail: { of, budget: name, limit, spent },
    };
  }
  return undefined;
}

export function combine(a: Spend, b: Spend, sign: 1 | -1): Spend {
  return {
    tokens: a.tokens + sign * b.tokens,
    cost: a.cost + sign * b.cost,
    toolCalls: a.toolCalls + sign * b.toolCalls,
    activeMs: a.activeMs + sign * b.activeMs,
  };
}

/** The named value that says how many records a job has, where that is known. */
export function jobSizeName(scope: string, job: string): string {
  return `size:${JSON.stringify([scope, job])}`;
}

/** The named value that sums what a job's runs have spent. */
export function jobSpendName(scope: string, job: string): string {
  return `spend:${JSON.stringify([scope, job])}`;
}

export function jobBudgetName(scope: string, job: string): string {
  return `budget:${JSON.stringify([scope, job])}`;
}
