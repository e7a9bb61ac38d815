import { actionAgent, askUser, events, on, reactAgent, TreadleError, tool } from "treadle";
import { scriptedModel } from "treadle/testing";
import { expect, test } from "vitest";
import { z } from "zod";
import { call, collect, lastText, resultsIn, spy, testRuntime, textIn } from "../support/agents.ts";

/** Makes one of these calls in each turn, and answers with their results. */
const stepping = (...calls: ReturnType<typeof call>[]) =>
  scriptedModel((request) => calls[resultsIn(request).length] ?? resultsIn(request).join("|"));
const kinds = ({ differences }: { differences: { kind: string; turn: number }[] }) =>
  differences.map(({ kind, turn }) => `${turn} ${kind}`);

test("calls are answered as they were, with their edits, denials, answers and errors, and nobody is asked", async () => {
  const app = testRuntime();
  let polls = 0;
  const tools = [
    spy("pay", { requiresReview: true, run: ({ euros }) => `Paid ${euros}.` }),
    spy("ask", { run: () => askUser({ message: "Which?" }) }),
    spy("poll", { effect: "read", repeatable: true, run: () => ++polls }),
    spy("broken", { run: () => Promise.reject(new Error("No.")) }),
  ];
  const agent = reactAgent({
    tools,
    model: stepping(
      call("pay", { euros: 9 }),
      call("pay", { euros: 9 }),
      call("ask"),
      call("poll"),
      call("poll"),
      call("broken"),
    ),
    maxIterations: 4,
  });
  const decisions: any[] = [
    { decision: "edit", args: { euros: 5 } },
    { decision: "deny" },
    { decision: "answer", value: "Blue." },
    { decision: "approve" },
  ];
  let result = await app.run(agent, "go", { id: "r" });
  for (; result.reviews; result = await app.resume(agent, "r"))
    await app.decide(result.reviews[0]!.id, decisions.shift());
  const ran = tools.map(({ runs }) => runs.length);

  const report = await app.replay(agent, "r");
  expect(report).toMatchObject({
    runId: "r",
    differences: [],
    result: { output: result.output },
    recordedUsage: result.usage,
  });
  expect([tools.map(({ runs }) => runs.length), await app.reviews()]).toEqual([ran, []]);
});

test("a call that was not recorded is a difference: a read runs only if that is asked for, and a write never", async () => {
  const app = testRuntime();
  const [find, refund] = [spy("find", { effect: "read" }), spy("refund")];
  const agentWith = (order: number) =>
    reactAgent({ model: stepping(call("find", { order }), call("refund", { order })), tools: [find, refund] });
  await app.run(agentWith(1), "go", { id: "r" });
  const report = await app.replay(agentWith(2), "r");
  expect(kinds(report)).toEqual(["1 extra_call", "1 missing_call", "2 extra_call", "2 missing_call", "3 answer"]);
  expect(report.differences[0]).toMatchObject({ tool: "find", args: { order: 2 } });
  expect(find.runs).toHaveLength(1);
  expect(kinds(await app.replay(agentWith(2), "r", { liveReads: true }))).toEqual(kinds(report));
  expect([find.runs.length, refund.runs.length]).toEqual([2, 1]);
});

test("reads may change their order and spelling, but a write may neither move nor happen twice", async () => {
  const app = testRuntime();
  const find = tool({
    name: "find",
    effect: "read",
    input: z.object({ id: z.number(), all: z.boolean().default(false) }),
    run: () => "found",
  });
  const tools = [find, spy("a"), spy("b")];
  const agentOf = (...calls: ReturnType<typeof call>[]) =>
    reactAgent({ tools, model: scriptedModel((request) => calls[resultsIn(request).length] ?? "Done.") });
  const [one, two] = [call("find", { id: 1 }), call("find", { id: 2 })];
  await app.run(agentOf(one, two, call("a"), call("b")), "go", { id: "r" });
  const replayed = async (...calls: ReturnType<typeof call>[]) => kinds(await app.replay(agentOf(...calls), "r"));
  expect(await replayed(two, call("find", { id: 1, all: false }), call("a"), call("b"))).toEqual([]);
  expect(await replayed(one, two, call("b"), call("a"))).toEqual(["4 order"]);
  expect(await replayed(one, two, call("a"), call("b"), call("b"))).toEqual(["5 extra_call"]);
});

test("a child agent is replayed too, and an action agent, which is code, is not run", async () => {
  const app = testRuntime();
  const refund = spy("refund");
  let acted = 0;
  const acting = actionAgent({
    name: "acting",
    actions: { go: on(events.input, (_, { send }) => send(events.output, ++acted)) },
  });
  const agentWith = (task: string, order: number) => {
    const child = reactAgent({ name: "child", model: stepping(call("refund", { order })), tools: [refund] });
    return reactAgent({
      model: stepping(call("child", { input: task }), call("acting", { input: "x" })),
      tools: [child.asTool(), acting.asTool()],
    });
  };
  await app.run(agentWith("Refund it.", 1), "go", { id: "r" });
  expect(kinds(await app.replay(agentWith("Pay it back.", 1), "r"))).toEqual([]);
  expect(kinds(await app.replay(agentWith("Refund it.", 2), "r"))).toEqual([
    "1 extra_call",
    "1 missing_call",
    "3 answer",
  ]);
  expect([refund.runs.length, acted]).toEqual([1, 1]);
});

test("a run of a thread is replayed with the conversation before it, which stays as it was", async () => {
  const app = testRuntime();
  const agent = reactAgent({ model: scriptedModel(({ messages }) => messages.map(textIn).join()) });
  for (const id of ["a", "b", "c"]) await app.run(agent, id, { id, thread: "t" });
  expect(await app.replay(agent, "b")).toMatchObject({ differences: [], result: { output: "a,a,b" } });
  expect(await app.readThread("t")).toHaveLength(6);
  await expect(app.resume(agent, (await app.runs())[0]!.id)).rejects.toMatchObject({ code: "wrong_agent" });
});

test("1,000 runs of a job are replayed with exactly the planted differences, through an outage", async () => {
  const app = testRuntime();
  const refund = spy("refund");
  let [planted, requests, down] = [false, 0, false];
  const model = scriptedModel((request) => {
    const n = Number(textIn(request.messages[0]));
    if (planted && n === 600 && !down) {
      down = true;
      return new TreadleError("bad_credentials", "Down.");
    }
    requests++;
    if (resultsIn(request).length > 0) return planted && n % 89 === 0 ? "Other." : "Done.";
    return planted && n % 97 === 0 ? "Done." : call("refund", { n: planted && n % 101 === 0 ? -n : n });
  });
  const agent = reactAgent({ model, tools: [refund] });
  const records = Array.from({ length: 1000 }, (_, n) => n + 1);
  await collect(app.runAll(agent, records, { job: "j", id: (n) => n, concurrency: 16 }));
  [planted, requests] = [true, 0];
  await expect(collect(app.replayJob(agent, "j"))).rejects.toThrow("The replay stopped: Down.");
  const reports = await collect(app.replayJob(agent, "j"));

  const expected = (n: number) =>
    n % 97 === 0
      ? ["1 missing_call"]
      : n % 101 === 0
        ? ["1 extra_call", "1 missing_call"]
        : n % 89 === 0
          ? ["2 answer"]
          : [];
  expect(reports.map((report) => [report.runId, kinds(report)])).toEqual(records.map((n) => [`j/${n}`, expected(n)]));
  expect([refund.runs.length, requests]).toEqual([1000, 1990]);
  planted = false;
  expect((await collect(app.replayJob(agent, "j", { limit: 100 }))).flatMap(kinds)).toEqual([]);
});

test("a run that has not ended, and a job that is not there, are refused", async () => {
  const app = testRuntime();
  const agent = reactAgent({
    model: scriptedModel((request) => (lastText(request) === "go" ? call("pay") : "")),
    tools: [spy("pay", { requiresReview: true })],
  });
  await app.run(agent, "go", { id: "r" });
  await expect(app.replay(agent, "r")).rejects.toThrow("has not ended");
  await expect(collect(app.replayJob(agent, "j"))).rejects.toThrow('There is no job "j"');
});

test("a record that was run again is replayed once, by its latest run", async () => {
  const app = testRuntime();
  const agent = reactAgent({ model: scriptedModel([{ finish: "refusal" }, "Done.", "Done."]) });
  await collect(app.runAll(agent, ["a"], { job: "j", id: (record) => record, onFailure: "retry" }));
  expect(await collect(app.replayJob(agent, "j"))).toMatchObject([{ runId: "j/a!2", differences: [] }]);
  expect(await app.runs({ limit: 1 })).toMatchObject([
    { id: expect.stringMatching(/^replay-\w+\/j\/a!2$/), agent: expect.stringContaining("(replay)") },
  ]);
});

test("a read that was made again after a wait is no repeat, and a denied call that would now run unasked is a difference", async () => {
  const app = testRuntime();
  const tools = [
    spy("look", { effect: "read" }),
    spy("ask", { effect: "read", run: () => askUser({ message: "Ready?" }) }),
    spy("pay", { requiresReview: true }),
  ];
  const agent = reactAgent({
    model: stepping(call("look"), call("ask"), call("look"), call("ask"), call("pay")),
    tools,
  });
  for (let result = await app.run(agent, "go", { id: "r" }); result.reviews; result = await app.resume(agent, "r"))
    await app.decide(
      result.reviews[0]!.id,
      result.reviews[0]!.kind === "input" ? { decision: "answer", value: "Yes." } : { decision: "deny" },
    );
  expect(kinds(await app.replay(agent, "r"))).toEqual([]);
  expect(kinds(await app.replay(agent.with({ tools: [spy("pay")] }), "r"))).toContain("5 extra_call");
});
