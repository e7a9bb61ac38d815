import fc from "fast-check";
import { type Middleware, reactAgent } from "treadle";
import { scriptedModel } from "treadle/testing";
import { expect, test } from "vitest";
import { z } from "zod";
import { parsePartial } from "../../src/replies/partial.ts";
import { call, collect, gate, lastText, resultsIn, spy, testRuntime } from "../support/agents.ts";

test("prepareStep chooses each turn's tools, model, instructions and sampling, and a tool that is not on offer does not run", async () => {
  const [find, refund] = [spy("find"), spy("refund")];
  const first = scriptedModel([call("refund"), call("find")], { name: "first" });
  const second = scriptedModel([call("refund"), "Done."], { name: "second" });
  const agent = reactAgent({
    model: first,
    instructions: "Find it.",
    tools: [find, refund],
    prepareStep: ({ iteration, context }) =>
      iteration < 2
        ? { tools: ["find"] }
        : { model: second, instructions: `Refund ${context.user}.`, sampling: { temperature: 0 } },
  });
  const { trace } = await agent.run("go", { context: { user: "Ada" } });
  expect(trace.map(({ model, calls }) => [model, calls[0]?.status])).toEqual([
    ["first", "failed"],
    ["first", "completed"],
    ["second", "completed"],
    ["second", undefined],
  ]);
  expect(refund.runs).toHaveLength(1);
  expect(first.requests[0]).toMatchObject({ system: "Find it.", tools: [{ name: "find" }] });
  expect(second.requests[0]).toMatchObject({ system: "Refund Ada.", sampling: { temperature: 0 } });
});

test("the choice of a turn holds for its calls after a resume, whatever prepareStep would say by then", async () => {
  const app = testRuntime();
  const [pay, wipe] = [spy("pay", { requiresReview: true }), spy("wipe")];
  let tools = ["pay"];
  const model = scriptedModel([{ calls: [{ name: "pay" }, { name: "wipe" }] }, "Done."]);
  const agent = reactAgent({ model, tools: [pay, wipe], prepareStep: () => ({ tools }) });
  const { id, reviews = [] } = await app.run(agent, "go");
  tools = ["wipe"];
  await app.decide(reviews[0]!.id, { decision: "approve" });
  await app.resume(agent.with({}), id);
  expect([pay.runs.length, wipe.runs.length]).toEqual([1, 0]);
});

test("prepareStep can force a tool, and a name that the agent lacks is an error", async () => {
  const model = scriptedModel([call("b"), "Done."]);
  const agent = reactAgent({
    model,
    tools: [spy("a"), spy("b")],
    prepareStep: ({ iteration }) => (iteration === 0 ? { toolChoice: "b" } : undefined),
  });
  await agent.run("go");
  expect(model.requests.map(({ toolChoice, tools }) => [toolChoice, tools.length])).toEqual([
    ["required", 1],
    [undefined, 2],
  ]);
  await expect(agent.with({ prepareStep: () => ({ tools: ["c"] }) }).run("go")).rejects.toThrow('names the tool "c"');
});

test("stopWhen ends the rounds and asks for the answer, and a model that has none is not forced to give one", async () => {
  const find = spy("find");
  const options = {
    tools: [find],
    output: z.object({ n: z.number() }),
    stopWhen: ({ trace }: any) => trace.length > 0,
  };
  const model = scriptedModel([call("find"), call("find", { again: true }), { output: { n: 1 } }]);
  expect(await reactAgent({ model, ...options }).run("go")).toMatchObject({ status: "completed", output: { n: 1 } });
  expect([find.runs.length, model.requests[1]!.toolChoice]).toEqual([1, "none"]);
  const stubborn = scriptedModel(({ messages: { length } }) => call("find", { length }));
  expect((await reactAgent({ model: stubborn, ...options }).run("go")).status).toBe("failed");
});

test("middleware wraps each request, the runtime's outermost, and only requests that were sent are counted", async () => {
  const seen: string[] = [];
  const noting =
    (name: string): Middleware =>
    (request, next, { context, model }) => {
      seen.push(`${name} ${context.user} ${model}`);
      return next({ ...request, system: `${request.system ?? ""}${name}` });
    };
  const model = scriptedModel(({ system }) => ({ text: system, usage: { inputTokens: 5, outputTokens: 1 } }));
  const app = testRuntime({ middleware: [noting("outer")] });
  const result = await app.run(reactAgent({ model, middleware: [noting("inner")] }), "go", {
    context: { user: "Ada" },
  });
  expect([result.output, result.usage.totalTokens, seen]).toEqual([
    "outerinner",
    6,
    ["outer Ada scripted", "inner Ada scripted"],
  ]);
  const cached = await reactAgent({ model, middleware: [() => ({ content: [{ type: "text", text: "Kept." }] })] }).run(
    "go",
  );
  expect([cached.output, cached.usage.totalTokens]).toEqual(["Kept.", 0]);
});

test("children that write run side by side if they are allowed to, and a plain write waits for them", async () => {
  const both = gate();
  const order: string[] = [];
  const meet = spy("meet", {
    async run() {
      if (meet.runs.length === 2) both.open();
      await both.opened;
      order.push("child");
    },
  });
  const child = reactAgent({
    name: "child",
    model: scriptedModel((request) => resultsIn(request)[0] ?? call("meet")),
    tools: [meet],
  });
  const calls = [{ name: "child", args: { input: "a" } }, { name: "child", args: { input: "b" } }, { name: "last" }];
  const tools = [child.asTool({ parallel: true }), spy("last", { run: () => order.push("last") })];
  await reactAgent({ model: scriptedModel([{ calls }, "Done."]), tools }).run("go");
  expect(order).toEqual(["child", "child", "last"]);
});

test("a tool's progress is told live, without its secrets, and is not stored", async () => {
  const app = testRuntime({ secrets: () => "a-secret-value" });
  const copy = spy("copy", {
    secrets: ["KEY"],
    run: (_, { progress, secrets }) => progress({ done: 1, with: secrets.KEY }),
  });
  const live = await collect(
    app.stream(reactAgent({ model: scriptedModel([call("copy"), "Done."]), tools: [copy] }), "go", { id: "r" }),
  );
  const told = live.filter(({ type }) => type === "TOOL_PROGRESS");
  expect(told).toMatchObject([{ tool: "copy", data: { done: 1 } }]);
  expect(JSON.stringify(told)).not.toContain("a-secret-value");
  expect((await collect(app.events("r"))).map(({ type }) => type)).not.toContain("TOOL_PROGRESS");
});

test("a run's files reach the model with the input, and stay in its thread", async () => {
  const model = scriptedModel((request) => lastText(request));
  const agent = reactAgent({ model });
  const files = [{ mediaType: "image/png", data: new Uint8Array([1, 2, 3]), name: "a.png" }];
  await agent.run("See.", { thread: "t", files, id: "r" });
  await agent.run("Again.", { thread: "t" });
  const content = [{ text: "See." }, { type: "file", mediaType: "image/png", data: "AQID" }];
  expect(model.requests.map(({ messages }) => messages[0])).toMatchObject([{ content }, { content }]);
  const other = await agent.run("See.", { thread: "t", files: [{ ...files[0]!, data: new Uint8Array([4]) }], id: "r" });
  expect(other.reason?.code).toBe("id_conflict");
});

test("a typed answer streams as growing objects", async () => {
  const model = scriptedModel(['{"title": "A long day", "stars": 4, "tags": ["x", "y"] }']);
  const output = z.object({ title: z.string(), stars: z.number(), tags: z.array(z.string()) });
  const events = await collect(reactAgent({ model, output, tools: [spy("a")] }).stream("go"));
  const partials = events.flatMap((event) => (event.type === "PARTIAL_OUTPUT" ? [event.output] : []));
  expect([partials[0], partials.at(-1)]).toEqual([{ title: "A" }, { title: "A long day", stars: 4, tags: ["x", "y"] }]);
});

const isStartOf = (part: any, whole: any): boolean =>
  typeof part === "object" && part !== null
    ? Object.entries(part).every(([key, value]) => isStartOf(value, whole[key]))
    : typeof part === "string"
      ? whole.startsWith(part)
      : part === whole;

test("every start of a JSON text reads as a start of its value", () => {
  const leaf = fc.oneof(fc.string({ unit: "binary", maxLength: 6 }), fc.integer(), fc.boolean(), fc.constant(null));
  const key = fc.constantFrom("a", "b c", '"', "}");
  const value = fc.dictionary(
    key,
    fc.oneof(leaf, fc.array(leaf), fc.array(fc.dictionary(key, leaf), { maxLength: 2 })),
  );
  fc.assert(
    fc.property(value, (whole) => {
      const text = JSON.stringify(whole);
      for (let end = 1; end < text.length; end++)
        expect(isStartOf(parsePartial(text.slice(0, end)), whole), text.slice(0, end)).toBe(true);
      expect(parsePartial(text)).toEqual(whole);
    }),
    { seed: 1, numRuns: 60 },
  );
});

test.each(["prepareStep", "stopWhen", "middleware"])(
  "%s that throws fails its record alone, and that can be resumed",
  async (hook) => {
    let isBroken = true;
    const guard = (runId: string) => {
      if (isBroken && runId === "j/2") throw new Error("No such tier.");
    };
    const hooks = { middleware: [(request: any, next: any, { runId }: any) => guard(runId) ?? next(request)] };
    const model = scriptedModel((request) => resultsIn(request)[0] ?? call("a"));
    const agent = reactAgent({
      model,
      tools: [spy("a")],
      ...(hook === "middleware" ? hooks : { [hook]: ({ runId }: any) => guard(runId) }),
    });
    const app = testRuntime();
    const pass = async () =>
      (await collect(app.runAll(agent, [1, 2, 3], { job: "j", id: (n) => n, concurrency: 1 }))).map(
        ({ reason }) => reason?.code,
      );
    expect(await pass()).toEqual([undefined, "hook_failed", undefined]);
    isBroken = false;
    expect(await pass()).toEqual([undefined, undefined, undefined]);
  },
);

test("a reply that a middleware throws away by an error still counts", async () => {
  const model = scriptedModel(() => "Hello.");
  const { usage } = await testRuntime().run(reactAgent({ model }), "Hi.");
  const refuse: Middleware = async (request, next) => {
    await next(request);
    throw new Error("Not polite enough.");
  };
  const result = await testRuntime().run(reactAgent({ model, middleware: [refuse] }), "Hi.");
  expect([result.reason?.code, result.usage, usage.totalTokens > 0]).toEqual(["hook_failed", usage, true]);
});
