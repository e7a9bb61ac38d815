// The suite and its workers both load these. What a tool does goes into a ledger, in the folder that LEDGERS names.
import { appendFileSync, existsSync, writeFileSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import {
  actionAgent,
  askUser,
  codeMode,
  events,
  type ModelRequest,
  on,
  reactAgent,
  sleepUntil,
  tool,
  waitForSignal,
} from "treadle";
import { scriptedModel } from "treadle/testing";

const port = Number(process.argv[process.argv.indexOf("--port") + 1]) || 0;

const note = (ledger: string, entry: object): void =>
  appendFileSync(`${process.env.LEDGERS}/${ledger}.jsonl`, `${JSON.stringify({ ...entry, port })}\n`);

const textOf = (message: ModelRequest["messages"][number] | undefined): string =>
  message?.content.map((part) => ("text" in part ? part.text : "")).join("") ?? "";

/** Makes the calls that its input lists, one to a turn, and answers with the last result. */
const obedient = scriptedModel(({ messages }) => {
  const { calls } = JSON.parse(textOf(messages[0]));
  const next = calls[messages.filter(({ role }) => role === "tool").length];
  const usage = { inputTokens: 10, outputTokens: 5 };
  return next ? { calls: [next], usage } : { text: `It came to ${textOf(messages.at(-1))}`, usage };
});

const input = { type: "object" } as const;

const work = tool({
  name: "work",
  input,
  async run({ ms = 0, until }: any, { runId }) {
    note("work", { runId });
    await sleep(ms);
    while (until && !existsSync(until)) await sleep(20);
    return "a confidential result";
  },
});
const pay = tool({ name: "pay", input, requiresReview: true, run: (_, { runId }) => note("pay", { runId }) ?? "paid" });
const hurry = tool({ name: "hurry", input, requiresReview: true, reviewDeadlineMs: 1500, run: () => "hurried" });
const wait = tool({
  name: "wait",
  input,
  effect: "read",
  run: (_, { runId, signal }) => note("wait", { runId }) ?? sleep(100_000, "", { signal }),
});

const ask = tool({ name: "ask", input, run: () => askUser({ message: "Which?" }) });
const paid = tool({ name: "paid", input, run: () => waitForSignal("paid") });
const nap = tool({ name: "nap", input, run: () => sleepUntil(Date.now() + 1000) });

const helper = reactAgent({
  name: "helper",
  description: "Helps.",
  model: obedient,
  input,
  tools: [work, pay, paid, nap],
});

export const clerk = reactAgent({
  name: "clerk",
  model: obedient,
  maxIterations: 100,
  tools: [work, pay, hurry, wait, ask, helper.asTool()],
});

export const scripter = reactAgent({ name: "scripter", model: obedient, tools: [codeMode([work, pay, nap])] });

export const tally = actionAgent({
  name: "tally",
  actions: {
    add: on(events.input, async (amount, { memory, send }) => {
      const total = ((await memory.get<number>("total")) ?? 0) + Number(amount);
      memory.set("total", total);
      send(events.output, total);
    }),
  },
});

export const greeting = {
  name: "greeting",
  nodes: [
    { id: "who", type: "input" },
    { id: "text", type: "template", config: { template: "Hello, {who}" } },
    { id: "said", type: "output" },
  ],
  edges: [
    { from: "who", to: "text" },
    { from: "text", to: "said" },
  ],
};

/** Counts its key's records in the key's memory. A record with a `fault` kills or freezes the first worker that books it. */
const book = tool({
  name: "book",
  input,
  onInterrupted: "retry",
  requiresReview: ({ review }: any) => review === true,
  async run({ n, fault }: any, { memory, idempotencyKey }) {
    note("book", { n, idempotencyKey });
    const marker = `${process.env.LEDGERS}/fault-${n}`;
    if (fault && !existsSync(marker)) {
      writeFileSync(marker, "");
      process.kill(process.pid, fault);
    }
    await sleep(20);
    const count = ((await memory.get<number>("count")) ?? 0) + 1;
    memory.set("count", count);
    return count;
  },
});

export const bookkeeper = reactAgent({ name: "bookkeeper", model: obedient, tools: [book] });
