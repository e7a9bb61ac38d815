import { readFileSync } from "node:fs";
import { actionAgent, event, events, memory, on, reactAgent, sqlite, TreadleError } from "treadle";
import { scriptedModel } from "treadle/testing";
import { describe, expect, test } from "vitest";
import { z } from "zod";
import tally from "../../examples/product-tally/agent.ts";
import { call, collect, gate, lastText, spy, testRuntime } from "../support/agents.ts";
import { folderWith } from "../support/folders.ts";
import { cli, startCli, until } from "../support/processes.ts";

const Tick = event("tick", z.object({ n: z.number() }));
const passOn = (type: any) => on(type, (data, ctx) => ctx.send(events.output, data));

describe("events and actions", () => {
  test("each listener gets each event in order, and two equal events are two", async () => {
    const agent = actionAgent({
      actions: {
        start: on(events.input, (_, ctx) => [1, 1, 2].map((n) => ctx.send(Tick, { n }))),
        a: on(Tick, ({ n }, ctx) => ctx.send(events.output, `a${n}`)),
        b: on([Tick], ({ n }, ctx) => ctx.send(events.output, `b${n}`)),
      },
    });
    expect(await agent.run("go")).toMatchObject({ status: "completed", output: ["a1", "b1", "a1", "b1", "a2", "b2"] });
  });

  test("may be declared as a class", async () => {
    class Greeter {
      name = "greeter";
      greeting = "Hello";
      shout = spy("shout", { run: ({ text }) => text.toUpperCase() });
      greet = on(events.input, (name, ctx) =>
        ctx.send(events.toolRequest, { calls: [{ name: "shout", args: { text: `${this.greeting} ${name}` } }] }),
      );
      reply = passOn(events.toolResponse);
    }
    expect((await actionAgent(Greeter).run("Ada")).output).toMatchObject([{ results: [{ result: "HELLO ADA" }] }]);
  });

  test("an endless exchange hits its limit", async () => {
    const again = on([events.input, Tick], (_, ctx) => ctx.send(Tick, { n: 0 }));
    expect((await actionAgent({ maxEvents: 50, actions: { again } }).run("go")).reason?.code).toBe("max_events");
  });

  test("an action that fails sends and remembers nothing", async () => {
    const count = on(events.input, async (n, ctx) => {
      const seen = ((await ctx.memory.get<number>("seen")) ?? 0) + 1;
      ctx.memory.set("seen", seen);
      ctx.send(events.output, [seen, await ctx.runMemory.get("own")]);
      ctx.runMemory.set("own", true);
      ctx.send(Tick, { n } as any);
    });
    const rows = await collect(
      testRuntime().runAll(actionAgent({ actions: { count } }), [1, "not a number", 3], { key: () => "k" }),
    );
    expect(rows.map((row) => row.output ?? row.reason?.code)).toEqual([[[1, null]], "action_failed", [[2, null]]]);
  });

  test("an invalid input, and an agent that cannot hear one, are refused", async () => {
    const Input = event("input", { n: "number" });
    const agent = actionAgent({ input: Input, actions: { echo: passOn(Input) } });
    expect([(await agent.run({ n: 1, other: 2 } as any)).output, (await agent.run({} as any)).reason?.code]).toEqual([
      [{ n: 1 }],
      "invalid_input",
    ]);
    expect(() => actionAgent({ actions: { tick: passOn(Tick) } })).toThrow("listens to the input");
  });

  test("an action that hangs can be cancelled", async () => {
    const started = gate();
    const agent = actionAgent({ actions: { hang: on(events.input, () => new Promise(() => started.open())) } });
    const id = await agent.start("go");
    await started.opened;
    expect((await agent.runtime.cancel(id)).status).toBe("cancelled");
  });
});

describe("a tool request", () => {
  const requesting = (calls: any[]) => on(events.input, (_, ctx) => ctx.send(events.toolRequest, { calls, tag: 7 }));

  test("runs the agent's and the runtime's tools, and an unknown name fails that call alone", async () => {
    const shared = spy("shared", { secrets: ["TOKEN"], run: (_, ctx) => `used ${ctx.secrets.TOKEN}` });
    const agent = actionAgent({
      tools: [spy("own")],
      actions: {
        ask: requesting(["own", "nope", "shared"].map((name) => ({ name }))),
        tell: passOn(events.toolResponse),
      },
    });
    const { output, toolsUsed } = await testRuntime({
      resources: { tools: [shared] },
      secrets: () => "s3cr3t-value",
    }).run(agent, "go");
    expect(output).toMatchObject([
      {
        tag: 7,
        results: [
          { success: true, result: "own done" },
          { success: false, code: "unknown_tool" },
          { result: "used [redacted]" },
        ],
      },
    ]);
    expect(toolsUsed).toEqual(["own", "shared"]);
  });

  test("waits for review like any call", async () => {
    const pay = spy("pay", { requiresReview: true });
    const [agent, app] = [
      actionAgent({ tools: [pay], actions: { ask: requesting([{ name: "pay" }]), tell: passOn(events.toolResponse) } }),
      testRuntime(),
    ];
    const { id, reviews } = await app.run(agent, "go");
    await app.decide(reviews![0]!.id, { decision: "deny" });
    expect([(await app.resume(agent, id)).output, pay.runs]).toMatchObject([[{ results: [{ code: "denied" }] }], []]);
  });
});

describe("a chat request", () => {
  const finder = () =>
    scriptedModel((request) => (request.messages.at(-1)!.role === "tool" ? lastText(request) : call("find")));
  const asking = (request: object) =>
    on(events.input, (input, ctx) => ctx.send(events.chatRequest, { input, ...request }));

  test("is answered after its tool rounds, which actions can listen to", async () => {
    const [model, find] = [finder(), spy("find")];
    const agent = actionAgent({
      tools: [find],
      resources: { models: { searcher: model }, prompts: { where: "Where is {input}?" } },
      actions: {
        ask: asking({ model: "searcher", prompt: "where", tools: ["find"], instructions: "Be brief." }),
        hear: on([events.toolRequest, events.toolResponse, events.chatResponse], (data, ctx) =>
          ctx.send(events.output, { [ctx.event.type]: data }),
        ),
      },
    });
    expect(await agent.run("Ada")).toMatchObject({
      output: [
        { tool_request: { calls: [{ name: "find" }] } },
        { tool_response: { results: [{ success: true }] } },
        { chat_response: { output: "find done" } },
      ],
      iterations: 1,
    });
    expect([model.requests[0]!.system, lastText(model.requests[0]), find.runs.length]).toEqual([
      "Be brief.",
      "Where is Ada?",
      1,
    ]);
  });

  test("may name an agent, whose reviews pass through", async () => {
    const helper = reactAgent({ name: "helper", model: finder(), tools: [spy("find", { requiresReview: true })] });
    const [agent, app] = [
      actionAgent({
        agents: { helper },
        actions: { ask: asking({ agent: "helper" }), tell: passOn(events.chatResponse) },
      }),
      testRuntime(),
    ];
    const { id, reviews } = await app.run(agent, "go");
    await app.decide(reviews![0]!.id, { decision: "approve" });
    expect((await app.resume(agent, id)).output).toMatchObject([{ output: "find done" }]);
  });

  test("that fails is answered by a failure, or fails the run if nothing listens", async () => {
    const model = scriptedModel(() => new TreadleError("bad_request", "No."));
    const heard = (request: object) =>
      actionAgent({ model, actions: { ask: asking(request), tell: passOn(events.chatFailure) } }).run("go");
    expect((await heard({})).output).toMatchObject([{ reason: { code: "bad_request" } }]);
    expect((await heard({ model: "missing" })).output).toMatchObject([{ reason: { code: "resource_not_found" } }]);
    expect((await actionAgent({ model, actions: { ask: asking({}) } }).run("go")).reason?.code).toBe("bad_request");
  });

  test("that meets an outage leaves the run to be resumed", async () => {
    const model = scriptedModel([new TreadleError("no_quota", "Out of credit."), "back"]);
    const [agent, app] = [
      actionAgent({ model, actions: { ask: asking({}), tell: passOn(events.chatResponse) } }),
      testRuntime({ store: memory() }),
    ];
    expect(await app.run(agent, "go", { id: "r" })).toMatchObject({ resumable: true, reason: { code: "no_quota" } });
    expect((await app.resume(agent, "r")).output).toMatchObject([{ output: "back" }]);
  });
});

test("the example keeps a tally for each product, and asks for suggestions at every tenth review", async () => {
  const model = scriptedModel((request) => ({
    output: lastText(request).startsWith("Score") ? { reason: "Loud.", score: 2 } : { suggestions: ["Hush."] },
  }));
  const reviews = Array.from({ length: 21 }, (_, n) => ({ product: n % 2 ? "lamp" : "kettle", review: "Loud." }));
  const rows = await collect(testRuntime().runAll(tally, reviews, { key: ({ product }) => product, model }));
  expect(rows.flatMap(({ output }, n) => (output!.length > 1 ? [n] : []))).toEqual([18, 19]);
  expect(rows[20]!.output).toEqual([{ score: 2, reviews: 11, average: 2 }]);
});

test("order and memory stay exact for each key across SIGKILLs, and a finished step is not redone", async () => {
  const cwd = folderWith({
    "in.jsonl": Array.from({ length: 120 }, (_, n) => JSON.stringify({ n, key: n % 4 })).join("\n"),
    "steps.log": "",
    "agent.ts": `
      import { appendFileSync } from "node:fs";
      import { actionAgent, events, on } from "treadle";
      export default actionAgent({ actions: { count: on(events.input, async ({ n }, ctx) => {
        const nonce = await ctx.step("draw", () => Math.random());
        appendFileSync("steps.log", n + " " + nonce + "\\n");
        const seen = [...((await ctx.memory.get("seen")) ?? []), n];
        ctx.memory.set("seen", seen);
        await new Promise((done) => setTimeout(done, 10));
        ctx.send(events.output, seen);
      }) } });`,
  });
  const args = ["run", "agent.ts", "in.jsonl", "--key", "key"];
  const steps = () => readFileSync(`${cwd}/steps.log`, "utf8").split("\n").filter(Boolean);
  for (const after of [10, 35, 60]) {
    const { child, done } = startCli(args, { cwd });
    await until(() => steps().length >= after);
    child.kill("SIGKILL");
    await done;
  }
  const { rows } = await cli(args, { cwd });
  const upTo = (n: number) => Array.from({ length: Math.floor(n / 4) + 1 }, (_, nth) => (n % 4) + nth * 4);
  expect(rows.map(({ output }) => output)).toEqual(Array.from({ length: 120 }, (_, n) => [upTo(n)]));
  expect(new Set(steps()).size).toBe(120);
  expect(await testRuntime({ store: sqlite(`${cwd}/.treadle/runs.db`) }).runs({ limit: 500 })).toHaveLength(120);
});

describe("a model set-up's tools", () => {
  const chatting = (request) => ({
    ask: on(events.input, (input, ctx) => ctx.send(events.chatRequest, { input, ...request })),
    tell: on(events.chatResponse, ({ output }, ctx) => ctx.send(events.output, output)),
  });

  test.each([{}, { tools: ["notify"] }])("may be the agent's own, from a list in its class: %j", async (request) => {
    const notify = spy("notify");
    class Notifier {
      mine = [notify];
      resources = { models: { m: { model: scriptedModel([call("notify"), "Done."]), tools: ["notify"] } } };
      actions = chatting({ model: "m", ...request });
    }
    expect([(await actionAgent(Notifier).run("Go.")).output, notify.runs.length]).toEqual([["Done."], 1]);
  });

  test("are looked for before the run is stored", async () => {
    const agent = actionAgent({ model: { model: scriptedModel([]), tools: ["nope"] }, actions: chatting({}) });
    await expect(agent.run("Go.")).rejects.toThrow('There is no tool named "nope"');
  });

  test("a chat may have the todo list", async () => {
    const model = scriptedModel(["Done."]);
    await actionAgent({ model, actions: chatting({ todos: true }) }).run("Go.");
    expect(model.requests[0]!.tools).toHaveLength(1);
  });
});
