// What runs is what was meant, and an answer is what was given.
import { tool as aiTool, jsonSchema } from "ai";
import { askUser, forReview, reactAgent, tool, withFiles } from "treadle";
import { scriptedModel } from "treadle/testing";
import { describe, expect, test } from "vitest";
import { z } from "zod";
import { call, lastText, spy, testRuntime } from "../support/agents.ts";

/** What a tool with this input runs with, and what the model is told. */
async function given(input, args) {
  const act = spy("act", { input });
  const model = scriptedModel([call("act", args), "Done."]);
  await reactAgent({ model, tools: [act] }).run("Go.");
  return { runs: act.runs, told: lastText(model.requests[1]), shown: model.requests[0]!.tools[0]!.parameters };
}

describe("an argument that the schema lacks", () => {
  const purge = z.object({
    dryRun: z.boolean().default(false),
    files: z.array(z.object({ filePath: z.string().optional() })).default([]),
  });

  test("is read if it differs only in case or separators, at any depth", async () => {
    const { runs } = await given(purge, { dry_run: "true", Files: [{ "file-path": "a" }] });
    expect(runs).toEqual([{ dryRun: true, files: [{ filePath: "a" }] }]);
  });

  test.each([
    [purge, { simulate: true }, 'there is no "simulate". The tool takes: dryRun, files'],
    [purge, { files: [{ path: "a" }] }, 'there is no "files.0.path". "files.0" takes: filePath'],
    [purge, { dryRun: false, dry_run: true }, 'there is no "dry_run"'],
    [
      z.object({ u: z.union([z.object({ a: z.string() }), z.object({ a: z.string(), b: z.string() })]) }),
      { u: { a: "1", b: "2" } },
      '"u.b" cannot be used',
    ],
    [
      z.object({ n: z.coerce.number() }),
      { n: "9007199254740993" },
      'n: "9007199254740993" is not a number that can be held',
    ],
    [z.object({ on: z.array(z.coerce.date()) }), { on: ["2031-02-30"] }, 'on.0: "2031-02-30" is not a date'],
    [z.object({}), { all: true }, 'there is no "all"'],
    [{ type: "object", properties: { a: { type: "string" } } }, { b: "x" }, 'there is no "b"'],
  ])("is otherwise told to the model (%#)", async (input, args, words) => {
    expect(await given(input, args)).toMatchObject({ runs: [], told: expect.stringContaining(words) });
  });

  test.each([
    z.looseObject({ dryRun: z.boolean().optional() }),
    z.record(z.string(), z.boolean()),
    { type: "object", properties: { dryRun: {} }, additionalProperties: true },
    { type: "object" },
  ])("is kept by a schema that takes extra keys (%#)", async (input) => {
    expect((await given(input, { dry_run: true })).runs).toEqual([{ dry_run: true }]);
  });
});

describe("Zod's types that JSON lacks", () => {
  const input = z.object({
    at: z.date(),
    id: z.bigint(),
    days: z.set(z.date()),
    end: z.date().nullable(),
    due: z.coerce.date().optional(),
  });
  const args = {
    at: "2031-03-04T10:00:00+01:00",
    id: "7312456789012345677",
    days: ["2031-03-05"],
    end: null,
    due: null,
  };

  test("are shown in a JSON form, and reach the tool as themselves", async () => {
    const { runs, shown } = await given(input, args);
    expect(runs).toEqual([
      {
        at: new Date("2031-03-04T09:00Z"),
        id: 7312456789012345677n,
        days: new Set([new Date("2031-03-05")]),
        end: null,
      },
    ]);
    expect((shown.properties as any).days).toEqual({
      type: "array",
      items: { type: "string", format: "date-time" },
      uniqueItems: true,
    });
  });

  test.each(["2031-02-30", "2031-03-04T10:00:00", "04/03/2031", null])("refuse the date %j", async (at) => {
    expect((await given(input, { ...args, at })).runs).toEqual([]);
  });

  test("never coerce a null", async () => {
    for (const type of [z.coerce.date(), z.coerce.number(), z.coerce.string()])
      expect((await given(z.object({ a: type }), { a: null })).runs).toEqual([]);
  });

  test("work in an answer, and are refused at once if no model could write them", async () => {
    const model = scriptedModel([{ output: { on: "2031-03-04" } }]);
    expect((await reactAgent({ model, output: z.object({ on: z.date() }) }).run("When?")).output).toEqual({
      on: new Date("2031-03-04"),
    });
    expect(() => spy("act", { input: z.object({ a: z.map(z.string(), z.string()) }) })).toThrow("no form for z.map()");
  });
});

describe("an answer with a key that its schema lacks", () => {
  const output = z.object({ title: z.string().optional(), people: z.array(z.string()).default([]) });
  const answered = async (first: object) => {
    const model = scriptedModel([{ output: first }, { output: { people: ["again"] } }]);
    return (await reactAgent({ model, output }).run("Extract.")).output?.people;
  };

  test.each([
    { result: { people: ["Ann"] } },
    { title: "Cast", persons: ["Ann"] },
    { title: "Cast", people: [], data: { people: ["Ann"] } },
  ])("is sent back if its content may sit there: %j", async (first) =>
    expect(await answered(first)).toEqual(["again"]),
  );

  test.each([
    { title: "Cast", people: ["Ann"], note: "Sure." },
    { People: ["Ann"], confidence: 0.9 },
  ])("stands if that is harmless: %j", async (first) => expect(await answered(first)).toEqual(["Ann"]));
});

test.each([
  'I could not find it. The format would be {"n": 0}, but I have no data.',
  '{"n": 0, "error": "Not found."}',
  '{"n": 1} is wrong. The right one is {"n": 2}',
  '{"n": null, "sum": 42}',
  "I found only {} in the file.",
])("the reply %j is not taken for a typed answer", async (reply) => {
  const model = scriptedModel([reply, '{"n": 7}']);
  expect((await reactAgent({ model, output: z.object({ n: z.number().nullish() }) }).run("Count.")).output).toEqual({
    n: 7,
  });
});

describe("an edit", () => {
  async function edited(change) {
    const input = z.object({ amount: z.number().transform((euros) => euros * 100), note: z.string().default("none") });
    const refund = spy("refund", { input, requiresReview: true });
    const [app, agent] = [
      testRuntime(),
      reactAgent({ model: scriptedModel([call("refund", { amount: 20 }), "Done."]), tools: [refund] }),
    ];
    const { id, reviews } = await app.run(agent, "Go.");
    await app.decide(reviews![0]!.id, { decision: "edit", args: change(reviews![0]) });
    return { request: reviews![0], again: (await app.resume(agent, id)).reviews?.[0], runs: refund.runs };
  }

  test("is in the model's terms, which the request gives beside what the tool will get", async () => {
    const { request, runs } = await edited(({ givenArgs }) => ({ amount: givenArgs.amount / 2 }));
    expect(request).toMatchObject({ args: { amount: 2000, note: "none" }, givenArgs: { amount: 20 } });
    expect(runs).toEqual([{ amount: 1000, note: "none" }]);
  });

  test("of a copy of args does not transform the untouched values again", async () => {
    expect((await edited(({ args }) => ({ ...args, note: "late" }))).runs).toEqual([{ amount: 2000, note: "late" }]);
  });

  test("with an unknown key is refused, and the person is asked again", async () => {
    const { again, runs } = await edited(({ args }) => ({ ...args, amonut: 5 }));
    expect([again?.message, runs]).toEqual([expect.stringContaining('there is no "amonut"'), []]);
  });
});

describe("a value that is not data", () => {
  test.each([
    ["a generator", (function* () {})()],
    ["an async generator", (async function* () {})()],
    ["a promise", Promise.resolve(1)],
    ["a buffer", new ArrayBuffer(4)],
    ["a helper's object", forReview("x")],
  ])("is an error as an input and in a result: %s", async (_, value) => {
    const model = scriptedModel([call("act"), lastText]);
    const agent = reactAgent({ model, tools: [spy("act", { run: () => ({ value }) })] });
    await expect(agent.run({ value })).rejects.toMatchObject({ code: "invalid_value" });
    expect((await agent.run("Go.")).output).toMatch(/cannot be used: .*not data/);
  });

  test("is not taken for a collection that keeps its items to itself", async () => {
    const model = scriptedModel([call("act"), lastText]);
    const tools = [tool({ name: "act", run: () => new URLSearchParams("a=1") })];
    expect((await reactAgent({ model, tools }).run("Go.")).output).toBe('[["a","1"]]');
  });
});

test("half of a surrogate pair is never sent", async () => {
  const half = "😀".slice(0, 1);
  const model = scriptedModel([call("act", { [half]: half }), "Done."]);
  await reactAgent({ model, instructions: half, tools: [spy("act", { description: half, run: () => half })] }).run(
    `Go ${half}`,
  );
  expect(JSON.stringify(model.requests[1]).match(/\\ud83d|\ufffd/g)).toEqual(Array(6).fill("\ufffd"));
});

test("an AI SDK tool's computed description and toModelOutput decide what the model sees", async () => {
  const image = { type: "image-data", data: "aGk=", mediaType: "image/png" };
  const look = aiTool({
    description: (() => "Looks up an order.") as never,
    inputSchema: jsonSchema({ type: "object" }),
    execute: async () => ({ summary: "Shipped.", margin: 0.4 }),
    toModelOutput: ({ output }: any): any => ({
      type: "content",
      value: [{ type: "text", text: output.summary }, image],
    }),
  });
  const model = scriptedModel([call("look"), "Done."]);
  const { trace } = await reactAgent({ model, tools: { look } }).run("Go.");
  expect(trace[0]!.calls[0]!.observation).toEqual({ summary: "Shipped.", margin: 0.4 });
  const { tools, messages } = model.requests[1]!;
  expect([tools[0]!.description, messages.at(-1)!.content]).toMatchObject([
    "Looks up an order.",
    [{ text: "Shipped." }, { type: "file", data: "aGk=" }],
  ]);
});

test("an AI SDK tool with toModelOutput can hold its result for a review, and can wait", async () => {
  const toolThatReturns = (returned: unknown) =>
    aiTool({
      inputSchema: jsonSchema({ type: "object" }),
      execute: async () => returned,
      toModelOutput: ({ output }: any) => ({ type: "text", value: output.summary.trim() }),
    });
  const tools = {
    look: toolThatReturns(forReview({ summary: "Shipped." })),
    ask: toolThatReturns(askUser({ message: "Which?" })),
  };
  const model = scriptedModel([call("look"), call("ask")]);
  const [app, agent] = [testRuntime(), reactAgent({ model, tools })];
  const { id, reviews } = await app.run(agent, "Go.");
  expect(reviews).toMatchObject([{ kind: "result", result: { summary: "Shipped." } }]);
  await app.decide(reviews![0]!.id, { decision: "approve" });
  expect((await app.resume(agent, id)).reviews).toMatchObject([{ kind: "input", message: "Which?" }]);
  expect(lastText(model.requests[1])).toBe("Shipped.");
});

test("a file's data that is not base64 is refused, and not decoded to noise", () => {
  const attach = (data: string) => () => withFiles("ok", [{ mediaType: "text/plain", data }]);
  expect(attach("Dear Ada, hello.")).toThrow("bytes or base64");
  expect(attach("data:text/plain;base64,aGk=")).toThrow("bytes or base64");
  expect(attach("aGVs\r\nbG8=")).not.toThrow();
});

test("a reference with percent signs is followed, so its arguments are coerced", async () => {
  const input = {
    type: "object",
    properties: { page: { $ref: "#/$defs/Page%3CInt%3E" } },
    $defs: { "Page<Int>": { type: "integer" } },
  };
  expect((await given(input, { page: "2" })).runs).toEqual([{ page: 2 }]);
});

test("a long id in an earlier message's call is shown whole", async () => {
  const tool_calls = [{ id: "a", function: { name: "find", arguments: '{"id":7312456789012345677}' } }];
  const model = scriptedModel(["Done."]);
  await reactAgent({ model }).run("Go.", { messages: [{ role: "assistant", tool_calls }] });
  expect(JSON.stringify(model.requests[0]!.messages)).toContain("7312456789012345677");
});
