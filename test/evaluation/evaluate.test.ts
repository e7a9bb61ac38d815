import { actionAgent, evaluate, events, on, reactAgent, searchTool, TreadleError, tool, toolHub } from "treadle";
import { scriptedModel } from "treadle/testing";
import { expect, test } from "vitest";
import { z } from "zod";
import { call, gate, lastText, spy, testRuntime, textIn } from "../support/agents.ts";

const sums = [1, 2, 3, 4].map((n) => ({ question: `${n}+${n}`, expected: String(2 * n) }));

/** Doubles the first number of the question, and is wrong from `wrongFrom` up. */
function adder(wrongFrom = 4, options = {}) {
  const model = scriptedModel((request) => {
    const n = Number(/\d+/.exec(lastText(request))![0]);
    return { output: { sum: n >= wrongFrom ? 0 : 2 * n } };
  });
  return {
    model,
    agent: reactAgent({ model, output: z.object({ sum: z.number() }), instructions: `v${wrongFrom}`, ...options }),
  };
}

const caller = (name: string, args = {}) =>
  scriptedModel((request) => (request.messages.length === 1 ? call(name, args) : "Done."));
const task = [{ input: "Go.", expected: "Done." }];

test("a score has Wilson's interval and the worst rows, and the model never sees a label", async () => {
  const { agent, model } = adder();
  const { score, interval, worst, notCompleted, usage } = await evaluate(agent, sums);
  expect([score, interval.map((end) => end.toFixed(3)), notCompleted]).toEqual([0.75, ["0.301", "0.954"], 0]);
  expect(worst).toMatchObject([
    { input: { question: "4+4" }, expected: "8", score: 0, result: { output: { sum: 0 } } },
  ]);
  expect(model.requests.map(lastText)).toEqual(sums.map(({ question }) => JSON.stringify({ question })));
  expect(usage.totalTokens).toBeGreaterThan(0);
});

test("a label is a column, the output's own fields, or one named field", async () => {
  const output = z.object({ intent: z.string(), urgent: z.boolean() });
  const agent = reactAgent({
    model: scriptedModel(() => ({ output: { intent: "lost", urgent: true } })),
    output,
    prompt: "{text}",
  });
  const scoreOf = async (record, options?) => (await evaluate(agent, [{ text: "Help", ...record }], options)).score;
  expect(await scoreOf({ intent: "lost", urgent: "true" })).toBe(1);
  expect(await scoreOf({ intent: "lost", urgent: "false" })).toBe(0);
  expect(await scoreOf({ expected: '{"urgent": true}' })).toBe(1);
  expect(await scoreOf({ gold: " lost " }, { label: "gold", field: "intent" })).toBe(1);
  await expect(scoreOf({ expected: "lost" })).rejects.toThrow(/fields intent, urgent. Say which/);
  await expect(scoreOf({ intent: "lost", urgent: "maybe" })).rejects.toThrow('record 1 holds "maybe"');
  await expect(scoreOf({ gold: "lost" })).rejects.toThrow(/no column "expected".*text, gold/);
  await expect(scoreOf({ expected: "" }, { field: "intent" })).rejects.toThrow("Record 1 has no label");
  await expect(scoreOf({}, { label: "text" })).rejects.toThrow("the model would see it");
});

test("a metric sees the trace, and may give any number", async () => {
  const agent = reactAgent({ model: caller("look"), tools: [spy("look", { effect: "read" })] });
  const metric = ({ result, input }) => result.trace[0].calls.length / input.length;
  const { score, interval } = await evaluate(agent, ["a", "bb"], { metric });
  expect([score, interval.map((end) => end.toFixed(2))]).toEqual([0.75, ["-2.43", "3.93"]]);
  await expect(evaluate(agent, ["a"], { metric: (() => "yes") as never })).rejects.toMatchObject({
    code: "bad_metric",
  });
});

test("a run that fails or waits scores 0, and leaves no request open", async () => {
  const runtime = testRuntime();
  const agent = reactAgent({ model: caller("look"), tools: [spy("look", { effect: "read", requiresReview: true })] });
  expect(await evaluate(agent, task, { runtime })).toMatchObject({ score: 0, notCompleted: 1 });
  expect(await runtime.reviews()).toEqual([]);
});

test("an outage is no score, and the same job goes on after it", async () => {
  let down = true;
  const model = scriptedModel((request) =>
    down && lastText(request) === "b" ? new TreadleError("no_quota", "Pay.") : "x",
  );
  const agent = reactAgent({ model });
  const run = () => evaluate(agent, ["a", "b"], { job: "j", concurrency: 1, metric: () => true });
  await expect(run()).rejects.toMatchObject({ code: "no_quota" });
  down = false;
  expect([(await run()).score, model.requests.map(lastText)]).toEqual([1, ["a", "b", "b"]]);
});

test("a tool that writes is refused before any request, behind a hub or another agent too", async () => {
  const refund = spy("refund");
  const model = caller("refund");
  const inner = reactAgent({ name: "inner", model, tools: [refund] });
  for (const tools of [[refund], [toolHub({ tools: [refund] })], [inner.asTool()]]) {
    await expect(evaluate(reactAgent({ model, tools }), task)).rejects.toThrow(/these write: refund\./);
  }
  expect([model.requests, refund.runs]).toEqual([[], []]);
});

test("it runs if it is allowed, and its stand-in runs in its place", async () => {
  const [refund, fake] = [spy("refund"), spy("refund")];
  const agent = reactAgent({ model: caller("refund"), tools: [refund] });
  await evaluate(agent, task, { tools: [fake] });
  expect([refund.runs.length, fake.runs.length]).toEqual([0, 1]);
  await evaluate(agent, task, { allow: ["refund"] });
  expect(refund.runs).toHaveLength(1);
  await expect(evaluate(agent, task, { tools: [spy("refnud")] })).rejects.toThrow('"refnud" has the name of none');
});

test("a write that a source offers only later is blocked, each time", async () => {
  const refund = spy("refund");
  const tools = [refund];
  const agent = reactAgent({
    model: caller("refund"),
    tools: [{ kind: "toolSource", name: "shop", tools: () => tools }],
  });
  for (const _ of [1, 2])
    await expect(evaluate(agent, task, { job: "j" })).rejects.toMatchObject({ code: "write_not_allowed" });
  expect(refund.runs).toEqual([]);
});

test("an agent of actions is scored too", async () => {
  const agent = actionAgent({
    name: "echo",
    actions: { echo: on(events.input, (input, ctx) => ctx.send(events.output, input)) },
  });
  expect((await evaluate(agent, [{ input: "a", expected: ["a"] }])).score).toBe(1);
});

test("stored runs are reused only under a name, and only while nothing has changed", async () => {
  const runtime = testRuntime();
  const asks = async (options, changes = {}, wrongFrom = 4) => {
    const { agent, model } = adder(wrongFrom, changes);
    await evaluate(agent, sums, { runtime, ...options });
    return model.requests.length;
  };
  expect([await asks({}), await asks({}), await asks({ job: "j" }), await asks({ job: "j" })]).toEqual([4, 4, 4, 0]);
  expect(await asks({ job: "j" }, {}, 3)).toBe(4);
  for (const change of [
    { demos: [{ input: "1", output: { sum: 2 } }] },
    { llmEvaluation: false },
    { guards: [{ before() {} }] },
  ])
    expect(await asks({ job: "j" }, change)).toBe(4);
  for (const option of [{ version: "2" }, { context: { user: "a" } }, { sampling: { seed: 1 } }, { fresh: true }])
    expect(await asks({ job: "j", ...option })).toBe(4);
});

test("a comparison is row by row, with an evaluation, its job, or a job that was run with its labels", async () => {
  const runtime = testRuntime();
  const earlier = await evaluate(adder(2).agent, sums, { runtime });
  for await (const _ of runtime.runAll(adder(2, { prompt: "{question}" }).agent, sums.slice(1), { job: "plain" }));
  const gainOver = async (against) => (await evaluate(adder(4).agent, sums, { runtime, against })).gain;
  expect(await gainOver(earlier)).toMatchObject({ score: 0.5, compared: 4, better: 2, worse: 0 });
  expect(await gainOver(earlier.job)).toEqual(await gainOver(earlier));
  expect(await gainOver("plain")).toMatchObject({ compared: 3, better: 2 });
  await expect(gainOver("nothing")).rejects.toThrow('The job "nothing" has no runs');
});

test("a record of one input column gives that text to an agent without fields", async () => {
  const model = scriptedModel(["Done."]);
  await evaluate(reactAgent({ model }), task);
  expect(textIn(model.requests[0]!.messages[0])).toBe("Go.");
});

test("a stand-in or an agent of the same name does not license another agent's write", async () => {
  const refund = spy("refund");
  const child = (name: string) => reactAgent({ name, model: caller("refund"), tools: [refund] }).asTool();
  const both = reactAgent({ model: caller("child"), tools: [refund, child("child")] });
  await expect(evaluate(both, task, { tools: [spy("refund")] })).rejects.toThrow("these write: refund");
  await expect(evaluate(reactAgent({ model: caller("refund"), tools: [child("refund")] }), task)).rejects.toThrow(
    "these write: refund",
  );
  expect(refund.runs).toEqual([]);
});

test("a change behind a hub, in a tool's policy or in the input's schema is a change", async () => {
  const runtime = testRuntime();
  const look = (options = {}) => tool({ name: "look", effect: "read", run: () => 1, ...options });
  const changes = [
    { tools: [toolHub({ tools: [look()] })] },
    { tools: [toolHub({ tools: [look({ run: () => 2 })] })] },
    { tools: [look()] },
    { tools: [look({ maxResultLength: 5 })] },
    { input: z.object({ question: z.string().default("1") }) },
    { input: z.object({ question: z.string().default("2") }) },
  ];
  const jobs = new Set();
  for (const change of changes) jobs.add((await evaluate(adder(4, change).agent, sums, { runtime, job: "j" })).job);
  expect(jobs.size).toBe(changes.length);
});

test("what would give a false score is refused: a label in sight, a score below 0, one row's outage", async () => {
  const { agent } = adder();
  await expect(evaluate(agent, sums, { label: ({ expected }) => expected })).rejects.toThrow('give "input" too');
  await expect(evaluate(agent, sums, { metric: () => -2 })).rejects.toMatchObject({ code: "bad_metric" });
  const outage = new TreadleError("unavailable", "Down.", { detail: { status: 503 } });
  const model = scriptedModel((request) => (lastText(request) === "b" ? outage : "x"));
  const flaky = reactAgent({ model, retry: { attempts: 1 } });
  await expect(evaluate(flaky, ["a", "b", "c"], { metric: () => true })).rejects.toMatchObject({ code: "unavailable" });
});

const answering = (output, schema, options = {}) =>
  reactAgent({ model: scriptedModel(() => ({ output })), output: schema, prompt: "{text}", ...options });
const labelled = (expected) => [{ text: "Hi.", expected }];

test("a null label matches only a field that is absent", async () => {
  const schema = z.object({ order: z.string().optional(), note: z.string().optional() });
  const scoreOf = async (output) =>
    (await evaluate(answering(output, schema), labelled(null), { field: "order" })).score;
  expect([await scoreOf({ order: "A-1" }), await scoreOf({})]).toEqual([0, 1]);
});

test("a label for an output that is transformed is what the model writes", async () => {
  const agent = answering({ ok: "yes" }, z.object({ ok: z.enum(["yes", "no"]).transform((word) => word === "yes") }));
  const { rows } = await evaluate(agent, [...labelled("yes"), ...labelled("no")]);
  expect(rows.map(({ score }) => score)).toEqual([1, 0]);
});

test("a field may be named although its column is, and not for an answer in text", async () => {
  const agent = answering({ intent: "lost", case: 1 }, z.object({ intent: z.string(), case: z.number() }));
  expect((await evaluate(agent, [{ text: "Hi.", intent: "lost" }], { field: "intent" })).score).toBe(1);
  await expect(evaluate(reactAgent({ model: caller("x") }), task, { field: "intent" })).rejects.toThrow("in text");
});

test("records of which every column is a label are refused", async () => {
  const agent = answering({ text: "Hello" }, z.object({ text: z.string() }), { prompt: undefined });
  await expect(evaluate(agent, labelled("Hello"))).rejects.toThrow("leaves no input");
});

test("with a metric that goes above 1, the worst rows are those under the best", async () => {
  const { worst } = await evaluate(adder(9).agent, sums, { metric: ({ output }) => output.sum });
  expect(worst.map(({ score }) => score)).toEqual([2, 4, 6]);
});

test("equal inputs are compared in their order, and a job's own name stands for its last evaluation", async () => {
  const model = scriptedModel(({ system }) => system);
  const agent = reactAgent({ model, instructions: ({ word }) => word });
  const records = ["a", "b", "c"].map((expected) => ({ input: "Say it.", expected }));
  const options = { job: "v1", context: ({ expected }) => ({ word: expected }) };
  await evaluate(agent, records, options);
  const { gain } = await evaluate(agent, records, { ...options, against: "v1" });
  expect(gain).toMatchObject({ score: 0, compared: 3, better: 0 });
});

test("a change to the code that a tool wraps, or to a guard that holds state, makes a new job", async () => {
  const runtime = testRuntime();
  const jobOf = async (options) =>
    (
      await evaluate(reactAgent({ model: scriptedModel(() => "Done."), ...options }), task, {
        runtime,
        job: "j",
        allow: ["t"],
      })
    ).job;
  const theirs = (execute) => ({ tools: { t: { inputSchema: z.object({}), execute } } });
  const searching = (retriever) => ({ tools: [searchTool({ retriever })] });
  class Lax {
    self = this;
    before() {}
  }
  class Strict extends Lax {
    before() {
      return { deny: "No." };
    }
  }
  const variants = [
    theirs(() => 1),
    theirs(() => 2),
    searching(() => []),
    searching(() => [{ text: "A" }]),
    { guards: [new Lax()] },
    { guards: [new Strict()] },
  ];
  expect(new Set(await Promise.all(variants.map(jobOf))).size).toBe(variants.length);
});

test("a blocked write is never scored, also when the evaluation that blocked it failed first", async () => {
  const late = { kind: "toolSource", name: "late", tools: async () => [spy("pay")] };
  const paid = gate();
  const model = scriptedModel(async (request) => {
    if (lastText(request) === "Pay.") return call("pay");
    if (request.messages.length > 1) paid.open();
    await paid.opened;
    return "Done.";
  });
  const agent = reactAgent({ model, tools: [late] });
  const records = [...task, { input: "Pay.", expected: "Done." }];
  await expect(evaluate(agent, records, { job: "j", metric: () => Number.NaN })).rejects.toThrow();
  await expect(evaluate(agent, records, { job: "j" })).rejects.toMatchObject({ code: "write_not_allowed" });
});

test("a job is compared by the last try of each record", async () => {
  const runtime = testRuntime();
  let refuses = true;
  const model = scriptedModel(() => (refuses ? { text: "No.", finish: "refusal" } : "Done."));
  const agent = reactAgent({ name: "tries", model });
  for await (const _ of runtime.runAll(agent, ["Go."], { job: "j" })) refuses = false;
  for await (const { success } of runtime.runAll(agent, ["Go."], { job: "j", retryFailed: true }))
    expect(success).toBe(true);
  expect((await evaluate(agent, task, { runtime, against: "j" })).gain).toMatchObject({ score: 0, compared: 1 });
});

test("a guard's setting is part of the agent", async () => {
  const runtime = testRuntime();
  const jobOf = async (most) => {
    const guards = [{ most, before: () => undefined }];
    const agent = reactAgent({ name: "guarded", model: scriptedModel(() => "Done."), guards });
    return (await evaluate(agent, task, { runtime, job: "j" })).job;
  };
  expect(new Set([await jobOf(1), await jobOf(1), await jobOf(100)]).size).toBe(2);
});

test.each([
  [z.string().transform((text) => new Date(text)), "2024-01-05", "2024-01-05", 1],
  [z.string().toLowerCase(), "Billing", "billing", 1],
  [z.number().transform((n) => n * 100), 1, 100, 0],
])("a label is matched with what the model wrote: %#", async (value, written, expected, score) => {
  const agent = reactAgent({ model: scriptedModel([{ output: { value: written } }]), output: z.object({ value }) });
  expect((await evaluate(agent, [{ input: "Go.", expected }])).score).toBe(score);
});

test("an evaluation whose runtime closes gives no score of the rows so far", async () => {
  const runtime = testRuntime();
  const many = Array.from({ length: 40 }, (_, n) => ({ question: `${n}`, expected: 2 * n }));
  const options = { runtime, job: "j", concurrency: 1 };
  const { agent } = adder();
  await evaluate(agent, many, options);
  await expect(evaluate(agent, many, { ...options, onRow: () => void runtime.close() })).rejects.toMatchObject({
    code: "runtime_closed",
  });
});

test("stored runs are reused whatever state the stronger model's object is in", async () => {
  const strong = scriptedModel(() => ({ output: { sum: 2 } }));
  const weak = scriptedModel(() => ({ output: { no_answer: "Too hard." } }), { name: "weak" });
  const { agent } = adder(4, { model: weak, escalateTo: strong });
  const options = { runtime: testRuntime(), job: "j" };
  for (const _ of [1, 2]) expect((await evaluate(agent, sums, options)).score).toBe(0.25);
  expect(strong.requests).toHaveLength(4);
});
