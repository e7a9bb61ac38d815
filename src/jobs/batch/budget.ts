// Which of the requests that wait a job's budget has room for.
import { eachRun } from "../../core/store.ts";
import type { Budget, Spend } from "../../core/usage.ts";
import { jobBudgetName, jobSpendName } from "../../engine/budget.ts";
import type { Engine } from "../../engine/engine.ts";
import type { Log } from "../../engine/log.ts";
import type { State } from "../../react/state.ts";
import { replyKind } from "../../react/turn/batch.ts";
import type { JobName } from "../identity.ts";
import type { Pending } from "./waves.ts";

type Amount = Pick<Spend, "tokens" | "cost">;

/** A reply is expected to be this many times as long as the mean of its kind. */
const MARGIN = 1.5;
const REPLIES_PER_KIND = 100;
const MAX_RUNS_READ = 50_000;
/** Fewer requests than this, or a smaller share of the budget, are not worth the day that a wave may take. */
const SMALLEST_WAVE = 5;
const SMALLEST_SHARE = 0.05;

export interface Room {
  /** The requests that may start, each with what is set aside for it. */
  fitting: Pending[];
  /** Whether the budget holds others back, and leaves these too few for a wave. */
  isTooSmall: boolean;
}

/** As with any request, one may start while the budget is not used up, here by what is out too. */
export async function roomFor(engine: Engine, name: JobName, pending: Pending[], out: Iterable<Amount>): Promise<Room> {
  const { storage } = engine;
  const budget = (await storage.value(jobBudgetName(name.scope, name.job))) as Budget | undefined;
  if (budget?.tokens === undefined && budget?.cost === undefined) return { fitting: pending, isTooSmall: false };
  const { tokens: maxTokens = Infinity, cost: maxCost = Infinity } = budget;
  let { tokens = 0, cost = 0 } = ((await storage.value(jobSpendName(name.scope, name.job))) ?? {}) as Partial<Amount>;
  const isNearlySpent = Math.max(tokens / maxTokens, cost / maxCost) > 1 - SMALLEST_SHARE;
  const setAside = (amount: Amount): void => {
    tokens += amount.tokens;
    cost += amount.cost;
  };
  for (const batch of out) setAside(batch);

  const fitting: Pending[] = [];
  for (const item of asExpected(pending, await repliesSoFar(engine, name, pending))) {
    if (tokens >= maxTokens || cost >= maxCost) break;
    setAside(item);
    fitting.push(item);
  }
  return { fitting, isTooSmall: fitting.length < pending.length && (fitting.length < SMALLEST_WAVE || isNearlySpent) };
}

/** By their kind: how many there were, and the tokens that they were charged in all. */
type Replies = Map<string, { count: number; inputTokens: number; outputTokens: number }>;

/** Those whose replies can only be guessed at come last, since a few of them could take up all the room. */
function asExpected(pending: readonly Pending[], replies: Replies): Pending[] {
  const estimates = meanInputs(pending);
  const known: Pending[] = [];
  const guessed: Pending[] = [];
  for (const item of pending) {
    const { reply } = item;
    const seen = reply && replies.get(reply.kind);
    if (!reply || !seen?.count) {
      guessed.push(item);
      continue;
    }
    const output = Math.min((MARGIN * seen.outputTokens) / seen.count, reply.isLimit ? reply.tokens : Infinity);
    // A provider may count more input than we do. Less is not relied on, since the requests that wait may be larger.
    const factor = Math.max(1, seen.inputTokens / seen.count / (estimates.get(reply.kind) || Infinity));
    known.push({
      ...item,
      tokens: (item.tokens - reply.tokens) * factor + output,
      cost: (item.cost - reply.cost) * factor + (output * reply.cost) / reply.tokens,
    });
  }
  return [...known, ...guessed];
}

/** Our own count of a request's input, for each kind. */
function meanInputs(pending: readonly Pending[]): Map<string, number> {
  const sums = new Map<string, { count: number; total: number }>();
  for (const { tokens, reply } of pending) {
    if (!reply) continue;
    const { count = 0, total = 0 } = sums.get(reply.kind) ?? {};
    sums.set(reply.kind, { count: count + 1, total: total + tokens - reply.tokens });
  }
  return new Map([...sums].map(([kind, { count, total }]) => [kind, total / count]));
}

/** They are read from the job's runs, so those of earlier passes count, with or without batches. */
async function repliesSoFar(engine: Engine, name: JobName, pending: readonly Pending[]): Promise<Replies> {
  const replies: Replies = new Map();
  for (const { reply } of pending) if (reply) replies.set(reply.kind, { count: 0, inputTokens: 0, outputTokens: 0 });
  let read = 0;
  for await (const row of eachRun(engine.storage, { ...name, newestFirst: true })) {
    if (!row.summary?.usage.outputTokens) continue;
    await addReplies(engine, await engine.read(row), replies);
    if (++read === MAX_RUNS_READ || [...replies.values()].every(({ count }) => count >= REPLIES_PER_KIND)) break;
  }
  return replies;
}

async function addReplies(engine: Engine, log: Log, replies: Replies): Promise<void> {
  const turns = log.started.program === "react" ? (log.state as State).turns : [];
  for (const [index, { setup, reply }] of turns.entries()) {
    const seen = replies.get(replyKind(log.row.agent, setup.model, index));
    if (!seen) continue;
    seen.count++;
    seen.inputTokens += reply.charge.inputTokens;
    seen.outputTokens += reply.charge.outputTokens;
  }
  for (const { no } of log.children.values()) {
    const child = await engine.storage.find(no);
    if (child) await addReplies(engine, await engine.read(child), replies);
  }
}
