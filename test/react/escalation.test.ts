import { reactAgent, waitForSignal } from "treadle";
import { playback, scriptedModel } from "treadle/testing";
import { expect, test } from "vitest";
import { z } from "zod";
import { call, collect, expectValidHistory, resultsIn, spy, testRuntime } from "../support/agents.ts";
import { folderWith } from "../support/folders.ts";
import { cli } from "../support/processes.ts";

const output = z.object({ n: z.number() });
const book = call("book", { seat: 1 });

test.each([
  ["no_answer", () => ({ output: { no_answer: "I cannot." } })],
  ["unreadable_replies", () => ""],
  ["invalid_output", () => ({ output: { n: "many" } })],
  ["answer_rejected", () => ({ output: { n: -1 } })],
  ["no_progress", () => call("look")],
  ["max_iterations", (length: number) => call("look", { length })],
])("a run that would end as %s goes on with the stronger model, which repeats no write", async (code, failing) => {
  const tools = [spy("book"), spy("look", { effect: "read" })];
  const weak = scriptedModel(({ messages: { length } }) => (length === 1 ? book : failing(length)), { name: "weak" });
  const strong = scriptedModel([book, call("book", { seat: 2 }), { output: { n: 2 } }], { name: "strong" });
  const agent = reactAgent({
    model: weak,
    escalateTo: strong,
    tools,
    output,
    check: ({ n }) => n > 0,
    maxIterations: 6,
  });
  const app = testRuntime();
  const result = await app.run(agent, "go");
  expect(result).toMatchObject({ output: { n: 2 }, escalated: { reason: { code }, turn: weak.requests.length + 1 } });
  expect([tools[0]!.runs, resultsIn(strong.requests[0])[0]]).toEqual([[{ seat: 1 }, { seat: 2 }], "book done"]);
  strong.requests.forEach(expectValidHistory);
  expect((await playback(agent, await app.exportRun(result.id))).escalated).toEqual(result.escalated);
});

test("the stronger model is not asked needlessly, stays after a resume, is not taken for small, and can fail too", async () => {
  const app = testRuntime();
  const strong = scriptedModel([call("pay"), { output: { no_answer: "Nor can I." } }], { name: "strong" });
  const weak = scriptedModel(["Fine.", ...Array(9).fill("")]);
  const options = {
    model: weak,
    escalateTo: strong,
    tools: [spy("pay", { requiresReview: true })],
    protocol: "text",
  } as const;
  expect(await app.run(reactAgent({ ...options, protocol: undefined }), "go")).not.toHaveProperty("escalated");
  const agent = reactAgent({ ...options, output });
  const { id, reviews = [] } = await app.run(agent, "go");
  await app.decide(reviews[0]!.id, { decision: "approve" });
  const { reason, trace } = await app.resume(agent.with({}), id);
  expect([reason?.message, trace.at(-1)?.protocol]).toEqual(["The model gave up: Nor can I.", "native"]);
});

test("a job's summary says how many went up, and what the others saved", async () => {
  const agent = `
    import { reactAgent } from "treadle";
    import { scriptedModel } from "treadle/testing";
    const usage = { inputTokens: 999, outputTokens: 1 };
    export default reactAgent({
      model: scriptedModel(({ messages }) => ({ text: messages[0].content[0].text === "hard" ? "" : "Easy.", usage }), { name: "weak" }),
      escalateTo: scriptedModel(() => ({ text: "Hard.", usage }), { name: "strong" }),
      prices: { weak: { input: 100, output: 100 }, strong: { input: 1000, output: 1000 } },
    });`;
  const { stderr } = await cli(["run", "agent.mjs", "in.txt"], {
    cwd: folderWith({ "agent.mjs": agent, "in.txt": "a\nhard\nb\n" }),
  });
  expect(stderr).toContain(
    "1 of 3 runs went up to strong. The others took 2,000 tokens without it. At its price for as many, that saved about 1.5.",
  );
});

test("a write that ran is not repeated, whatever became of its result, however it is spelt, and in a child too", async () => {
  const input = z.object({ currency: z.string().default("EUR") });
  const [pay, late, hidden] = [
    spy("pay", { input }),
    spy("late", { run: () => waitForSignal("x", { deadlineMs: 1 }) }),
    spy("hidden"),
  ];
  const flaky = spy("flaky", { run: () => Promise.reject(new Error("503")) });
  const inner = spy("inner");
  const child = reactAgent({
    name: "child",
    model: scriptedModel((request) => resultsIn(request)[0] ?? call("inner")),
    tools: [inner],
  });
  const round = (args: object, task: string) => ({
    calls: [
      { name: "pay", args },
      { name: "hidden" },
      { name: "flaky" },
      { name: "child", args: { input: task } },
      { name: "late" },
    ] as any,
  });
  const agent = reactAgent({
    model: scriptedModel([round({}, "Do it."), { output: { no_answer: "No." } }]),
    escalateTo: scriptedModel([round({ currency: "EUR" }, "Reworded."), { output: { n: 1 } }], { name: "strong" }),
    tools: [pay, late, hidden, flaky, child.asTool()],
    guards: [{ after: ({ tool }) => (tool === "hidden" ? { deny: "Secret." } : undefined) }],
    output,
  });
  let result = await agent.run("go", { id: "r" });
  while (result.status === "queued") result = await agent.run("go", { id: "r" });
  expect([result.status, [pay, late, hidden, inner, flaky].map(({ runs }) => runs.length)]).toEqual([
    "completed",
    [1, 1, 1, 1, 2],
  ]);
});

test("a fork goes on with the stronger model unless it is given another, and asks before it repeats a copied write", async () => {
  const app = testRuntime();
  const tools = [spy("book"), spy("look", { effect: "read" })];
  const weak = scriptedModel([book, { output: { no_answer: "I cannot." } }], { name: "weak" });
  const answering = (name: string) =>
    scriptedModel((request) => (resultsIn(request).length < 2 ? call("look") : { output: { n: 1 } }), { name });
  const agent = reactAgent({ model: weak, escalateTo: answering("strong"), tools, output });
  await app.run(agent, "go", { id: "r", thread: "t" });
  expect(JSON.stringify(await app.readThread("t"))).not.toContain("I cannot.");

  const lastModel = async (forked: typeof agent) => (await app.fork(forked, "r", { turn: 4 })).trace.at(-1)?.model;
  expect([await lastModel(agent), await lastModel(agent.with({ model: answering("other") }))]).toEqual([
    "strong",
    "other",
  ]);
  const repeating = agent.with({ model: scriptedModel([book], { name: "repeating" }) });
  expect((await app.fork(repeating, "r", { turn: 2 })).status).toBe("waiting_for_review");
  expect(tools[0]?.runs).toHaveLength(1);
});

test("the stronger model sees the calls that had an outcome, and neither the first one's words nor its slips", async () => {
  const tools = [spy("book"), spy("look", { effect: "read" })];
  const weak = scriptedModel([
    {
      text: "Hopeless.",
      calls: [
        { name: "nonsense", args: {} },
        { name: "book", args: { seat: 1 } },
      ],
    },
    ...Array(4).fill({ output: { n: -1 } }),
    { output: { n: 3 } },
  ]);
  const strong = scriptedModel([call("look"), { output: { n: 2 } }]);
  const agent = reactAgent({ model: weak, escalateTo: strong, tools, output, check: ({ n }) => n > 0 || "Too low." });
  const app = testRuntime();
  const { trace } = await app.run(agent, "go", { thread: "t" });
  const [first, second] = strong.requests.map(({ messages }) => messages);
  expect(first).toMatchObject([
    { role: "user" },
    { role: "assistant", content: [], calls: [{ name: "book" }] },
    { role: "tool", name: "book" },
    { role: "user", content: [{ text: expect.stringMatching(/have been made.*\n.*not accepted: Too low\./) }] },
  ]);
  expect(trace[0]!.calls.map(({ name }) => name)).toEqual(["nonsense", "book"]);

  await app.run(agent, "again", { thread: "t" });
  expect(second!.slice(0, 4)).toEqual(first);
  expect(weak.requests.at(-1)!.messages.slice(0, second!.length)).toEqual(second);
});

test("if the first model did nothing, its reply is withdrawn, and the stronger one gets the task alone", async () => {
  const strong = scriptedModel([{ output: { n: 2 } }]);
  const weak = scriptedModel([{ output: { no_answer: "I cannot." } }]);
  const agent = reactAgent({ model: weak, escalateTo: strong, tools: [spy("book")], output });
  const types = (await collect(testRuntime().stream(agent, "go"))).map(({ type }) => type);
  expect(types[types.indexOf("AGENT_ESCALATED") - 1]).toBe("AGENT_TURN_WITHDRAWN");
  expect(strong.requests[0]!.messages).toEqual([{ role: "user", content: [{ type: "text", text: "go" }] }]);
});
