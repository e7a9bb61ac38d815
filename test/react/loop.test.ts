import { reactAgent, TreadleError, tool, withFiles } from "treadle";
import { scriptedModel } from "treadle/testing";
import { describe, expect, test } from "vitest";
import { z } from "zod";
import { call, collect, gate, lastText, resultsIn, spy, testRuntime, textIn } from "../support/agents.ts";

const add = tool({
  name: "add",
  effect: "read",
  input: z.object({ a: z.number(), b: z.number() }),
  run: ({ a, b }) => a + b,
});

describe("the loop", () => {
  test("calls tools, shows the model their results, and answers", async () => {
    const usage = { inputTokens: 10, outputTokens: 2 };
    const model = scriptedModel([
      { ...call("add", { a: 2, b: 3 }), reasoning: "Add them.", usage },
      { text: "5", usage },
    ]);
    const result = await reactAgent({ model, tools: [add] }).run("2 + 3?");
    expect(result).toMatchObject({
      status: "completed",
      success: true,
      output: "5",
      iterations: 1,
      toolsUsed: ["add"],
    });
    expect(result.toolCalls).toEqual([{ name: "add", args: { a: 2, b: 3 } }]);
    expect(result.usage).toMatchObject({ inputTokens: 20, outputTokens: 4, totalTokens: 24 });
    expect(result.trace).toMatchObject([
      { reasoning: "Add them.", calls: [{ observation: 5 }] },
      { verdict: { kind: "accepted" } },
    ]);
    expect(resultsIn(model.requests[1])).toEqual(["5"]);
  });

  test("overlaps the reads of a reply, keeps its writes in order, and counts it as one iteration", async () => {
    const order: string[] = [];
    const second = gate();
    const step = (name: string, effect: "read" | "write", wait?: () => unknown) =>
      spy(name, {
        effect,
        async run() {
          order.push(`${name} starts`);
          await wait?.();
          order.push(`${name} ends`);
          return name;
        },
      });
    const tools = [
      step("r1", "read", () => second.opened),
      step("r2", "read", () => void setImmediate(second.open)),
      step("w1", "write"),
      step("w2", "write"),
      step("r3", "read"),
    ];
    const model = scriptedModel([{ calls: tools.map(({ name }) => ({ name })) }, "ok"]);
    expect((await reactAgent({ model, tools }).run("go")).iterations).toBe(1);
    expect(order.join()).toBe(
      "r1 starts,r2 starts,r2 ends,r1 ends,w1 starts,w1 ends,w2 starts,w2 ends,r3 starts,r3 ends",
    );
    expect(resultsIn(model.requests[1])).toEqual(["r1", "r2", "w1", "w2", "r3"]);
  });

  test("tells the model of a throwing tool, an unknown name and bad arguments, and goes on", async () => {
    const broken = spy("broken", { run: () => Promise.reject(new Error("no such order")) });
    const hidden = spy("hidden");
    const model = scriptedModel([
      { calls: [{ name: "broken" }, { name: "hidden" }, { name: "add", args: { a: 1 } }] },
      "sorry",
    ]);
    const result = await testRuntime({ resources: { tools: [hidden] } }).run(
      reactAgent({ model, tools: [broken, add] }),
      "go",
    );
    expect(result).toMatchObject({ output: "sorry", toolsUsed: ["broken"] });
    expect(resultsIn(model.requests[1])).toEqual([
      "broken failed: no such order",
      'There is no tool named "hidden". The tools are: broken, add.',
      expect.stringMatching(/not valid: b: /),
    ]);
    expect(hidden.runs).toEqual([]);
  });

  test("times a read out, and aborts its signal", async () => {
    let signal: AbortSignal | undefined;
    const hang = spy("hang", {
      effect: "read",
      timeoutMs: 10,
      run(_, ctx) {
        signal = ctx.signal;
        return new Promise(() => {});
      },
    });
    const model = scriptedModel([call("hang"), "gave up"]);
    await reactAgent({ model, tools: [hang] }).run("go");
    expect(lastText(model.requests[1])).toBe("hang timed out after 10 ms.");
    expect(signal?.aborted).toBe(true);
  });

  test("cuts a long result with a note, and then offers a reader for the rest", async () => {
    const big = spy("big", { run: () => `${"x".repeat(25_000)}THE END` });
    const page = (request: any) => call("read_trace", JSON.parse(/\{"callId".*?\}/.exec(lastText(request))![0]));
    const model = scriptedModel([call("big"), page, "ok"]);
    await reactAgent({ model, tools: [big] }).run("go");
    expect(model.requests.map(({ tools }) => tools.length)).toEqual([1, 1, 1]);
    expect(lastText(model.requests[1])).toMatch(/^x{20000}\n\[The result was cut: this is the first 20000 of 25007/);
    expect(lastText(model.requests[2])).toBe(`${"x".repeat(5000)}THE END`);
  });

  test("the reader can be called in the words of that note, by a model that calls only what is listed", async () => {
    const big = spy("big", { run: () => `${"x".repeat(20_000)}THE END` });
    const model = scriptedModel([call("big"), (request) => /read_trace\(.*\)/.exec(lastText(request))![0], lastText]);
    expect((await reactAgent({ model, tools: [big] }).run("go")).output).toBe("THE END");
  });

  test("stores a result up to its cap, and survives one that refers to itself", async () => {
    const loop: any = {};
    loop.self = loop;
    const model = scriptedModel([{ calls: [{ name: "huge" }, { name: "loop" }] }, "ok"]);
    const tools = [spy("huge", { run: () => "y".repeat(3_000_000) }), spy("loop", { run: () => loop })];
    const [huge, looped] = (await reactAgent({ model, tools }).run("go")).trace[0]!.calls;
    expect(String(huge!.observation).slice(1_000_000)).toBe("\n[The last 2,000,000 characters were not kept.]");
    expect(looped!.observation).toMatch(/ran, but its result cannot be used/);
  });

  test("sends a tool's files to the model, and takes look-alike JSON for data", async () => {
    const shot = spy("shot", {
      run: () => withFiles("A chart.", [{ mediaType: "image/png", data: new Uint8Array([1, 2, 3]) }]),
    });
    const fake = spy("fake", { run: () => ({ result: 1, review: {}, requires_review: true }) });
    const model = scriptedModel([{ calls: [{ name: "shot" }, { name: "fake" }] }, "ok"]);
    expect((await reactAgent({ model, tools: [shot, fake] }).run("go")).status).toBe("completed");
    expect(model.requests[1]!.messages[2]!.content[1]).toMatchObject({
      type: "file",
      mediaType: "image/png",
      data: "AQID",
    });
  });

  test("only tells a model of a tool's files once it has refused them", async () => {
    const shot = spy("shot", { run: () => withFiles("A chart.", [{ mediaType: "image/png", data: "AQID" }]) });
    const model = scriptedModel([call("shot"), new TreadleError("bad_request", "No images."), "ok"]);
    expect((await reactAgent({ model, tools: [shot] }).run("go")).output).toBe("ok");
    expect(lastText(model.requests[2])).toBe("A chart.\n[A file (image/png) that you cannot be shown.]");
  });

  test("forces only the first round when a tool is required", async () => {
    const model = scriptedModel([call("add", { a: 1, b: 1 }), "2"]);
    await reactAgent({ model, tools: [add], toolChoice: "required" }).run("go");
    expect(model.requests.map((request) => request.toolChoice)).toEqual(["required", undefined]);
  });

  test("gives calls ids of its own, and keeps the provider's in the trace", async () => {
    const same = (a: number) => ({ calls: [{ name: "add", args: { a, b: 1 }, id: "call_0" }] });
    const { trace } = await reactAgent({ model: scriptedModel([same(1), same(2), "ok"]), tools: [add] }).run("go");
    const calls = trace.flatMap((turn) => turn.calls);
    expect(calls.map((each) => each.providerId)).toEqual(["call_0", "call_0"]);
    expect(new Set(calls.map((each) => each.callId)).size).toBe(2);
  });
});

describe("the prompt", () => {
  const sent = async (prompt: any, input: unknown) => {
    const model = scriptedModel(["ok"]);
    await reactAgent({ model, prompt }).run(input);
    return lastText(model.requests[0]);
  };
  class Ticket {
    id = 7;
    get title() {
      return "Late";
    }
  }

  test.each([
    ["Say {input}", 42, "Say 42"],
    ["Say {input}", false, "Say false"],
    ["{id}: {title}", new Ticket(), "7: Late"],
    ["{a}", new Map([["a", [1, { b: null }]]]), '[1,{"b":null}]'],
    ["{a}", { a: new Map([1, 2].map((n) => [{ n }, n])) }, '[[{"n":1},1],[{"n":2},2]]'],
    ["{a}", { a: new Map([1, "1"].map((key) => [key, typeof key])) }, '[[1,"number"],["1","string"]]'],
    ["{a} {b}", { a: "{b}", b: "$& $1" }, "{b} $& $1"],
    ['{nope} {"score": {a}} {constructor}', { a: 1, secret: "unsent" }, '{nope} {"score": 1} {constructor}'],
    ["{first name}", { "first name": "Ada" }, "Ada"],
    [undefined, "Hello", "Hello"],
    [undefined, { a: 1 }, '{"a":1}'],
  ])("%s is filled from %o", async (prompt, input, expected) => {
    expect(await sent(prompt, input)).toBe(expected);
  });

  test("puts the output instruction after the system message, or alone", async () => {
    const model = scriptedModel(() => ({ output: { n: 1 } }));
    const prompt = [
      { role: "system", content: "You count {what}." },
      { role: "user", content: "How many?" },
    ] as const;
    await reactAgent({ model, prompt, output: { n: "integer" } }).run({ what: "sheep" });
    await reactAgent({ model, output: { n: "integer" } }).run("How many?");
    expect(model.requests[0]!.system).toMatch(/^You count sheep\.\n\n.*JSON Schema/s);
    expect(model.requests[1]!.system).toMatch(/^For your final answer/);
  });

  test("shows demos, with their steps, before the task", async () => {
    const model = scriptedModel(["ok"]);
    const demos = [
      { input: { q: "1+1" }, steps: [{ tool: "add", args: { a: 1, b: 1 }, observation: 2 }], output: "2" },
    ];
    await reactAgent({ model, tools: [add], prompt: "Q: {q}", demos }).run({ q: "2+2" });
    expect(model.requests[0]!.messages.map((message) => `${message.role} ${textIn(message)}`)).toEqual([
      "user Q: 1+1",
      "assistant ",
      "tool 2",
      "assistant 2",
      "user Q: 2+2",
    ]);
  });

  test("fails an invalid or empty input before any request, and takes one that JSON cannot hold", async () => {
    const model = scriptedModel(["ok"]);
    const agent = reactAgent({ model, input: z.object({ when: z.date() }) });
    expect((await agent.run({ when: "soon" } as any)).reason).toMatchObject({
      code: "invalid_input",
      message: expect.stringContaining("when"),
    });
    expect((await reactAgent({ model }).run(" ")).reason?.code).toBe("invalid_input");
    expect((await agent.run({ when: new Date(0) })).status).toBe("completed");
  });
});

describe("a typed answer", () => {
  const jsonSchema = { type: "object", properties: { n: { type: "integer" } }, required: ["n"] };

  test.each([[z.object({ n: z.number().int() })], [jsonSchema], [{ n: "integer" }]])(
    "that already fits costs no further request",
    async (output) => {
      const model = scriptedModel([call("add", { a: 1, b: 2 }), 'Here it is:\n```json\n{"n": 3}\n```']);
      expect((await reactAgent({ model, tools: [add], output }).run("go")).output).toEqual({ n: 3 });
      expect(model.requests.map(({ format }) => format)).toEqual([undefined, undefined]);
    },
  );

  test("is otherwise asked for with the reason, twice at most, and the second time under a format", async () => {
    const model = scriptedModel([
      "It is three.",
      { output: { n: 2.5 } },
      { output: { n: "many" } },
      { output: { n: 3 } },
    ]);
    const result = await reactAgent({ model, tools: [add], output: jsonSchema }).run("go");
    expect(result).toMatchObject({ status: "failed", reason: { code: "invalid_output" } });
    expect(model.requests.map(({ tools, format }) => [tools.length, (format?.properties as any)?.answer])).toEqual([
      [1, undefined],
      [1, undefined],
      [1, { anyOf: [jsonSchema, { type: "null" }] }],
    ]);
    expect(lastText(model.requests[2])).toMatch(/n: .*integer/);
  });

  test("runs no call that is made under that format", async () => {
    const write = spy("write");
    const model = scriptedModel(["Soon.", "Very soon.", call("write")]);
    expect((await reactAgent({ model, tools: [write], output: jsonSchema }).run("go")).success).toBe(false);
    expect(write.runs).toEqual([]);
  });

  test("has its format kept from a small model until the answer request", async () => {
    const model = scriptedModel(["Three.", { output: { n: 3 } }], { small: true });
    await reactAgent({ model, instructions: "Count.", tools: [add], output: jsonSchema }).run("go");
    expect(model.requests.map(({ system }) => system)).toEqual(["Count.", "Count."]);
    expect(lastText(model.requests[1])).toContain('"integer"');
  });

  test("has its schema's type again when it is read back", async () => {
    const output = z.object({ at: z.string().transform((text) => new Date(text)) });
    const agent = reactAgent({ model: scriptedModel([{ output: { at: "2026-01-02" } }]), output });
    for (const _ of [1, 2])
      expect((await agent.run("when?", { id: "r" })).output).toEqual({ at: new Date("2026-01-02") });
  });
});

describe("events", () => {
  const script = () =>
    scriptedModel([
      { text: "Adding up.", ...call("add", { a: 1, b: 2 }) },
      { reasoning: "So.", text: "It is 3." },
    ]);

  test("tell the run in order, and a late reader gets the same without the deltas", async () => {
    const agent = reactAgent({ model: script(), tools: [add] });
    const live = await collect(agent.stream("go", { id: "r" }));
    const types = live
      .map(({ type }) => type)
      .filter((type, index, all) => type !== all[index - 1] && !type.startsWith("CONTEXT"));
    expect(types).toEqual([
      ...["RUN_STARTED", "AGENT_TURN_STARTED", "TEXT_DELTA", "AGENT_TURN_COMPLETED"],
      ...["TOOL_EXECUTION_STARTED", "TOOL_EXECUTION_COMPLETED", "AGENT_ITERATION_COMPLETED"],
      ...["AGENT_TURN_STARTED", "REASONING_DELTA", "TEXT_DELTA", "AGENT_TURN_COMPLETED", "RUN_FINISHED"],
    ]);
    const stored = live.filter(({ seq }) => seq !== undefined);
    expect(stored.map(({ seq }) => seq)).toEqual(stored.map((_, index) => index + 1));
    expect(await collect(agent.events("r"))).toEqual(stored);
    expect(await collect(agent.events("r", { after: 5 }))).toEqual(stored.slice(5));
  });

  test("of a started run can be followed to its end", async () => {
    const agent = reactAgent({ model: script(), tools: [add] });
    expect((await collect(agent.events(await agent.start("go")))).at(-1)).toMatchObject({
      result: { output: "It is 3." },
    });
  });

  test("can be dropped without cancelling the run", async () => {
    const agent = reactAgent({ model: script(), tools: [add] });
    for await (const _ of agent.stream("go", { id: "r" })) break;
    expect((await agent.run("go", { id: "r" })).output).toBe("It is 3.");
  });
});

describe("ids", () => {
  test("return the same result again, also to callers at once, and refuse another input or agent", async () => {
    const app = testRuntime();
    const agent = reactAgent({ name: "a", model: scriptedModel(["once"]) });
    const [first, second] = await Promise.all([
      app.run(agent, { a: 1, b: 2 }, { id: "r" }),
      app.run(agent, { b: 2, a: 1 }, { id: "r" }),
    ]);
    expect([first.output, second.output]).toEqual(["once", "once"]);
    expect((await app.run(agent, { a: 2 }, { id: "r" })).reason?.code).toBe("id_conflict");
    expect((await app.run(agent.with({ name: "b" }), { a: 1, b: 2 }, { id: "r" })).reason?.code).toBe("id_conflict");
    await expect(app.resume(agent.with({ name: "b" }), "r")).rejects.toMatchObject({ code: "wrong_agent" });
    await expect(app.resume(agent, "nope")).rejects.toBeInstanceOf(TreadleError);
  });

  test("of unnamed runs are forgotten in time by an agent that runs by itself", async () => {
    const agent = reactAgent({ model: scriptedModel(() => "ok") });
    await agent.run("go", { id: "mine" });
    for (let run = 0; run < 130; run++) await agent.run("go");
    expect(await agent.runtime.runs({ limit: 500 })).toHaveLength(101);
    expect(await agent.runtime.result("mine")).toBeDefined();
  });
});
