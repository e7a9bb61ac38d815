import { reactAgent } from "treadle";
import { scriptedModel } from "treadle/testing";
import { describe, expect, test } from "vitest";
import { call, collect, gate, lastText, spy, testRuntime } from "../support/agents.ts";

const usage = { inputTokens: 90, outputTokens: 10 };

/** Makes so many calls, one to a reply, and then answers. */
const working = (tool: string, calls: number, name = "m") =>
  scriptedModel(
    ({ messages }) =>
      messages.length > calls * 2
        ? { text: `${name} is done`, usage }
        : { ...call(tool, { input: `task ${messages.length}` }), usage },
    { name },
  );

describe("a run's budget", () => {
  test.each([
    [{ tokens: 200 }, 2, 2],
    [{ cost: 0.3 }, 3, 3],
    [{ toolCalls: 1 }, 2, 1],
  ])(
    "of %o stops it before the next call, holds across resumes, and can be raised",
    async (budget, requests, calls) => {
      const [model, step, app] = [
        working("step", 5),
        spy("step"),
        testRuntime({ prices: { m: { input: 1000, output: 1500 } } }),
      ];
      const agent = reactAgent({ model, tools: [step] });
      expect(await app.run(agent, "go", { id: "r", budget })).toMatchObject({
        status: "failed",
        resumable: true,
        reason: { code: "budget_exceeded" },
      });
      expect((await app.resume(agent, "r")).reason?.code).toBe("budget_exceeded");
      expect([model.requests.length, step.runs.length]).toEqual([requests, calls]);
      const done = await app.resume(agent, "r", { budget: {} });
      expect([done.status, model.requests.length, step.runs.length, done.usage.cost]).toEqual([
        "completed",
        6,
        5,
        expect.closeTo(0.63),
      ]);
    },
  );

  test("of tool calls is not overshot by parallel reads", async () => {
    const find = spy("find", { effect: "read" });
    const model = scriptedModel([{ calls: [1, 2, 3, 4].map((n) => ({ name: "find", args: { n } })) }]);
    await reactAgent({ model, tools: [find], budget: { toolCalls: 2 } }).run("go");
    expect(find.runs).toHaveLength(2);
  });

  test("of time counts work", async () => {
    const slow = spy("step", { run: () => new Promise((resolve) => setTimeout(resolve, 30)) });
    const result = await reactAgent({ model: working("step", 5), tools: [slow], budget: { activeMs: 20 } }).run("go");
    expect(result.reason?.detail).toMatchObject({ budget: "activeMs" });
  });

  test("keeps an answer that was already paid for", async () => {
    expect((await reactAgent({ model: working("step", 0), budget: { tokens: 1 } }).run("go")).status).toBe("completed");
  });

  test("of money needs a price for every model, a child's too", async () => {
    const child = reactAgent({ name: "child", model: working("step", 0, "unpriced") });
    const agent = reactAgent({
      model: working("child", 1),
      tools: [child.asTool()],
      prices: { m: { input: 1, output: 1 } },
    });
    await expect(agent.run("go", { budget: { cost: 1 } })).rejects.toMatchObject({
      code: "missing_price",
      message: expect.stringContaining("unpriced"),
    });
  });
});

test("a job's budget holds across passes, and the job goes on when it is raised", async () => {
  const [model, app] = [working("step", 0), testRuntime()];
  const pass = async (tokens: number) =>
    (
      await collect(
        app.runAll(reactAgent({ model }), ["a", "b", "c", "d", "e"], {
          job: "j",
          concurrency: 1,
          jobBudget: { tokens },
        }),
      )
    ).map((row) => row.reason?.code ?? "ok");
  expect(await pass(200)).toEqual(["ok", "ok", "budget_exceeded"]);
  expect(await pass(200)).toEqual(["ok", "ok", "budget_exceeded"]);
  const [stopped] = await app.runs({ job: "j", status: "failed" });
  expect((await app.resume(reactAgent({ model }), stopped!.id)).reason?.detail).toMatchObject({ of: "job" });
  expect(await pass(1000)).toEqual(["ok", "ok", "ok", "ok", "ok"]);
  expect(model.requests).toHaveLength(5);
});

describe("an agent as a tool", () => {
  function family(options: Parameters<typeof spy>[1] = {}) {
    const step = spy("step", options);
    const child = reactAgent({ name: "child", model: working("step", 2, "child"), tools: [step] });
    const model = working("child", 1);
    return { step, model, parent: reactAgent({ name: "parent", model, tools: [child.asTool()] }), app: testRuntime() };
  }

  test("passes its answer, events, usage and context through its parent", async () => {
    const { parent, app, model } = family({ run: (_, ctx) => ctx.context.user });
    const events = await collect(app.stream(parent, "go", { id: "r", context: { user: "u7" } }));
    expect(lastText(model.requests[1])).toBe("child is done");
    expect(events.at(-1)).toMatchObject({ result: { usage: { totalTokens: 500 }, toolsUsed: ["child"] } });
    expect(events).toContainEqual(
      expect.objectContaining({ type: "TOOL_EXECUTION_COMPLETED", tool: "step", result: "u7", parentRunId: "r" }),
    );
    expect(events).toContainEqual(expect.objectContaining({ type: "TEXT_DELTA", text: "child", parentRunId: "r" }));
    expect(events.filter(({ type }) => type === "RUN_FINISHED")).toHaveLength(1);
    expect(await collect(app.events("r"))).toEqual(events.filter(({ seq }) => seq));
  });

  test("has its reviews decided on the parent", async () => {
    const { parent, app, step } = family({ requiresReview: true });
    let result = await app.run(parent, "go", { id: "r" });
    for (const _ of [1, 2]) {
      expect(await app.reviews()).toMatchObject([
        { runId: "r", agent: "parent", tool: "step", childRunId: expect.any(String) },
      ]);
      expect((await app.resume(parent, "r")).reviews).toEqual(result.reviews);
      await app.decide(result.reviews![0]!.id, { decision: "approve" });
      expect(await app.reviews()).toEqual([]);
      result = await app.resume(parent, "r");
    }
    expect([result.status, step.runs.length, result.usage.totalTokens]).toEqual(["completed", 2, 500]);
  });

  test("spends its parent's budget", async () => {
    const { parent, app, step } = family();
    expect(await app.run(parent, "go", { id: "r", budget: { tokens: 200 } })).toMatchObject({
      reason: { code: "budget_exceeded" },
      usage: { totalTokens: 200 },
    });
    expect([(await app.resume(parent, "r", { budget: { tokens: 900 } })).status, step.runs.length]).toEqual([
      "completed",
      2,
    ]);
  });

  test("is cancelled with its parent, down to the running tool", async () => {
    const started = gate<AbortSignal>();
    const { parent, app } = family({
      run: (_, { signal }) =>
        new Promise((_resolve, reject) => {
          started.open(signal);
          signal.onabort = reject;
        }),
    });
    const id = await app.start(parent, "go");
    const signal = await started.opened;
    const { status, trace } = await app.cancel(id);
    expect([status, signal.aborted, (await app.result(trace[0]!.calls[0]!.childRunId!))?.status]).toEqual([
      "cancelled",
      true,
      "cancelled",
    ]);
  });

  test("is cancelled with its parent while it waits", async () => {
    const { parent, app } = family({ requiresReview: true });
    const { id, reviews } = await app.run(parent, "go");
    await app.cancel(id);
    expect((await app.result(reviews![0]!.childRunId!))?.status).toBe("cancelled");
  });
});

test("a signal cancels the run, and reaches the model's request", async () => {
  const controller = new AbortController();
  const model = scriptedModel(() => new Promise(() => controller.abort()));
  expect((await reactAgent({ model }).run("go", { signal: controller.signal })).status).toBe("cancelled");
  expect(model.requests[0]!.signal.aborted).toBe(true);
});
