import { codeMode, reactAgent, type Tool } from "treadle";
import { scriptedModel } from "treadle/testing";
import { expect, test } from "vitest";
import { call, gate, lastText, resultsIn, spy, testRuntime } from "../../support/agents.ts";
import { scriptCall, scripting } from "./support.ts";

const ID = { id: "r" };

test("a replay gives the results in the order in which they first came, and runs nothing again", async () => {
  const second = gate();
  const read = spy("read", { effect: "read", run: ({ n }) => (n === 1 ? second.opened : undefined) });
  const go = spy("go", { effect: "read", run: () => second.open() });
  const code = `const order = [];
    await Promise.all([1, 2].map((n) => tools.read({ n }).then(() => { order.push(n); return tools.go({ n }); })));
    console.log("once");
    await tools.pay({ order });`;
  const pay = spy("pay", { requiresReview: true });
  const agent = scripting(code, [codeMode([read, go, pay])]);
  const app = testRuntime();
  const { reviews } = await app.run(agent, "Go.", ID);
  expect(reviews).toMatchObject([{ runId: "r", tool: "pay", args: { order: [2, 1] } }]);
  await app.decide(reviews![0]!.id, { decision: "approve" });
  expect((await app.run(agent, "Go.", ID)).output).toMatch(/It logged:\nonce$/);
  expect([read.runs.length, pay.runs]).toEqual([2, [{ order: [2, 1] }]]);
});

test("a script that no longer makes its recorded calls is stopped before even an approved write", async () => {
  const [open, pay] = [spy("open"), spy("pay", { requiresReview: true })];
  const code = "await tools.open(); await tools.pay({ n: Object.keys(tools).length })";
  const app = testRuntime();
  const { reviews } = await app.run(scripting(code, [codeMode([open, pay])]), "Go.", ID);
  await app.decide(reviews![0]!.id, { decision: "approve" });
  const result = await app.run(scripting(code, [codeMode([open, pay, spy("more")])]), "Go.", ID);
  expect(result.output).toMatch(/call 2 was pay\({"n":2}\), and now is pay\({"n":3}\)[\s\S]+taken effect.*\n- open/);
  expect([(await app.result(scriptCall(result).childRunId!))!.reason!.code, pay.runs]).toEqual(["script_diverged", []]);
});

test("the requests of calls made together are decided together, and an edit and a denial are told", async () => {
  const pay = spy("pay", { requiresReview: true });
  const code =
    "return (await Promise.allSettled([1, 2].map((n) => tools.pay({ n })))).map(({ reason }) => reason?.code)";
  const agent = scripting(code, [codeMode([pay])]);
  const app = testRuntime();
  const [first, second] = (await app.run(agent, "Go.", ID)).reviews!;
  await app.decide(first!.id, { decision: "edit", args: { n: 9 } });
  await app.decide(second!.id, { decision: "deny", reason: "Too much." });
  const { output } = await app.run(agent, "Go.", ID);
  expect(output).toMatch(/Too much[\s\S]+pay\({"n":1}\) ran as pay\({"n":9}\)[\s\S]+\[null,"denied"\]/);
  expect(pay.runs).toEqual([{ n: 9 }]);
});

test("a budget stops a script between its calls, and a larger one lets it go on", async () => {
  const pay = spy("pay");
  const agent = scripting("for (const n of [1, 2, 3]) await tools.pay({ n }); return 1", [codeMode([pay])]);
  const app = testRuntime();
  const stopped = await app.run(agent, "Go.", { ...ID, budget: { toolCalls: 3 } });
  expect([stopped.reason?.code, pay.runs.length]).toEqual(["budget_exceeded", 2]);
  expect([(await app.resume(agent, "r", { budget: { toolCalls: 9 } })).output, pay.runs.length]).toEqual(["1", 3]);
});

test("steering holds back the writes that a script has not begun", async () => {
  const app = testRuntime();
  const pay = spy("pay", { run: (_, { runId }) => app.steer(runId, "Stop paying.") });
  const agent = scripting("for (const n of [1, 2, 3]) await tools.pay({ n })", [codeMode([pay])]);
  const { output } = await app.run(agent, "Go.", ID);
  expect([pay.runs, lastText(agent.requests[1])]).toEqual([[{ n: 1 }], "Stop paying."]);
  expect(output).toContain("since a new message came first");
});

test("steering withdraws the request that a script has parked on", async () => {
  const pay = spy("pay", { requiresReview: true });
  const agent = scripting("await tools.pay()", [codeMode([pay])]);
  const app = testRuntime();
  const { reviews } = await app.run(agent, "Go.", ID);
  await app.steer("r", "Never mind.");
  expect((await app.run(agent, "Go.", ID)).output).toContain("since a new message came first");
  expect([await app.decide(reviews![0]!.id, { decision: "approve" }), pay.runs]).toEqual(["expired", []]);
});

test("a check finds a parked script that would go on, be asked about again, or diverge", async () => {
  const pay = (version: string) => spy("pay", { requiresReview: true, version });
  const agent = (...tools: Tool[]) => scripting("await tools.pay({ n: Object.keys(tools).length })", [codeMode(tools)]);
  const app = testRuntime();
  await app.run(agent(pay("1")), "Go.", ID);
  const codes = async (...tools: Tool[]) => (await app.check(agent(...tools))).map(({ code }) => code);
  expect(await codes(pay("1"))).toEqual([]);
  expect(await codes(pay("2"))).toEqual(["asks_again"]);
  expect(await codes(pay("1"), spy("more"))).toEqual(["cannot_resume"]);
});

test("a replay of the run answers its scripts' calls from the record, and a fork asks before it repeats their writes", async () => {
  let balance = 10;
  const tools = [
    codeMode([spy("balance", { effect: "read", run: () => balance }), spy("pay", { run: () => --balance })]),
  ];
  const agent = scripting(["await tools.balance(); await tools.pay()", "return tools.balance()"], tools);
  const app = testRuntime();
  await app.run(agent, "Go.", ID);
  expect(await app.replay(agent, "r")).toMatchObject({ differences: [], result: { output: "9" } });
  const other = scripting(["await tools.pay({ twice: true })", "return 9"], tools);
  expect((await app.replay(other, "r")).differences).toContainEqual(
    expect.objectContaining({ kind: "extra_call", tool: "pay" }),
  );
  expect((await app.fork(agent, "r", { turn: 1 })).reviews).toMatchObject([{ tool: "pay" }]);
  expect(balance).toBe(9);
});

test("cancelling ends a script that is computing", async () => {
  const app = testRuntime();
  const begun = gate();
  const tools = [codeMode([spy("pay", { run: () => begun.open() })], { timeoutMs: 3_600_000 })];
  const running = app.run(scripting("await tools.pay(); for (;;);", tools), "Go.", ID);
  await begun.opened;
  await app.cancel("r");
  const result = await running;
  expect([result.status, result.toolsUsed]).toEqual(["cancelled", ["run_code", "pay"]]);
});

test("a check finds the tools that a parked script names, and that are gone or require more", async () => {
  const note = (input: Record<string, "string">) => spy("note", { input });
  const code = 'await tools.pay(); await tools.note({ text: "a" }); await tools["sign-off"](); // tools.never';
  const agent = (...tools: Tool[]) => scripting(code, [codeMode([spy("pay", { requiresReview: true }), ...tools])]);
  const app = testRuntime();
  await app.run(agent(note({ text: "string" }), spy("sign-off")), "Go.", ID);
  expect(await app.check(agent(spy("note"), spy("sign-off")))).toEqual([]);
  expect(await app.check(agent(note({ text: "string", who: "string" })))).toMatchObject([
    { code: "cannot_run", message: expect.stringContaining('note, which now requires the argument "who"') },
    { code: "cannot_run", message: expect.stringContaining("sign-off, which is gone") },
  ]);
});

const helper = (pay: Tool, name: string) =>
  reactAgent({ name, tools: [pay], model: scriptedModel((request) => resultsIn(request)[0] ?? call("pay")) }).asTool({
    name: "help",
  });

test.each<[string, string, (pay: Tool, isChanged: boolean) => ReturnType<typeof codeMode>]>([
  ["run_code is renamed", "pay()", (pay, isChanged) => codeMode([pay], isChanged ? { name: "exec" } : {})],
  [
    "a child agent is removed",
    'help({ input: "Pay." })',
    (pay, isChanged) => codeMode(isChanged ? [] : [helper(pay, "a")]),
  ],
  [
    "a child agent is renamed",
    'help({ input: "Pay." })',
    (pay, isChanged) => codeMode([helper(pay, isChanged ? "b" : "a")]),
  ],
])("when %s, the run halts as a check says, and its approved call is kept", async (_, made, toolOf) => {
  const pay = spy("pay", { requiresReview: true });
  const agent = (isChanged: boolean) => scripting(`return tools.${made}`, [toolOf(pay, isChanged)]);
  const app = testRuntime();
  await app.decide((await app.run(agent(false), "Go.", ID)).reviews![0]!.id, { decision: "approve" });
  expect((await app.check(agent(true)))[0]?.code).toBe("cannot_resume");
  const halted = await app.resume(agent(true), "r");
  expect(halted).toMatchObject({ status: "failed", resumable: true, reason: { code: "cannot_resume" } });
  expect([await app.reviews(), pay.runs]).toEqual([[], []]);
  expect([(await app.resume(agent(false), "r")).output, pay.runs]).toEqual(["pay done", [{}]]);
});

test("the thread's next run is told what a parked script had done when it was cancelled", async () => {
  const tools = [codeMode([spy("note"), spy("pay", { requiresReview: true })])];
  const agent = scripting("await tools.note({ n: 1 }); await tools.pay()", tools);
  const app = testRuntime();
  await app.run(agent, "Go.", { ...ID, thread: "t" });
  await app.cancel("r");
  const { output } = await app.run(agent, "And now?", { thread: "t" });
  expect(output).toMatch(
    /^The script was cancelled[\s\S]+taken effect.*\n- note\({"n":1}\)[\s\S]+did not run.*\n- pay/,
  );
  expect(await app.result("r")).toMatchObject({ status: "cancelled", toolsUsed: ["run_code", "note"] });
});
