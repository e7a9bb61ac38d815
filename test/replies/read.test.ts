import { describe, expect, test } from "vitest";
import type { RawCall } from "../../src/core/model.ts";
import { textProtocol } from "../../src/prompts/text-protocol.ts";
import { MAX_REPLY_LENGTH } from "../../src/replies/problems.ts";
import { actions, attempts, leaked, unreadable, verbatim } from "./examples.ts";
import { native, read, text, tools } from "./support.ts";

const callsOf = (reading: any): unknown => reading.calls?.map(({ name, args }: any) => [name, args]) ?? reading;
const sent = (...calls: RawCall[]): any => read("", native, { calls });

describe("calls in the text", () => {
  test.each(Object.entries(leaked))("reads %s under either protocol", (_, [content, ...calls]) => {
    expect(callsOf(read(content, native))).toEqual(calls);
    expect(callsOf(read(content, text))).toEqual(calls);
  });

  test.each(Object.entries(actions))("reads %s", (_, [content, ...calls]) => {
    expect(callsOf(read(content, text))).toEqual(calls);
  });

  test.each(Object.entries(verbatim))("leaves %s as the answer", (_, content) => {
    expect(read(content, native)).toEqual({ kind: "answer", text: content, reasoning: "" });
    expect(read(content, text)).toEqual({ kind: "answer", text: content, reasoning: "" });
  });

  test.each(Object.entries(unreadable))("sends back %s", (_, content) => {
    expect(read(content, text)).toMatchObject({ kind: "unreadable", problem: expect.stringContaining("Action Input") });
  });

  test.each(Object.entries(attempts))("asks again after %s", (_, content) => {
    expect(read(content, native)).toMatchObject({
      kind: "unreadable",
      problem: expect.stringContaining("looks like a call"),
    });
    expect(read(content, { ...native, tools: [] }).kind).toBe("answer");
  });

  test("a reply that ends in a call after a comma, or within a call's arguments, is no answer", () => {
    const start = '<tool_call>{"name": "search", "arguments": {"query": ';
    expect(callsOf(read(`Sure, ${start}"tea"}}</tool_call>`, native))).toEqual([["search", { query: "tea" }]]);
    expect(read(`Sure ${start}`, native).kind).toBe("unreadable");
  });

  test("null in a tag is null, unless text is required", () => {
    const properties = { a: { type: ["string", "null"] }, b: { type: "string" }, c: { type: "string" } };
    const tools = [{ name: "set", description: "", parameters: { type: "object", properties, required: ["a", "b"] } }];
    const content = `<function=set>${["a", "b", "c"].map((key) => `<parameter=${key}>\nnull\n</parameter>`).join("")}</function>`;
    expect(callsOf(read(content, { ...native, tools }))).toEqual([["set", { a: null, b: "null" }]]);
  });

  test("a string with backslashes both doubled and not is refused", () => {
    expect(sent({ name: "search", arguments: String.raw`{"query": "\\host\share"}` }).problem).toContain("backslash");
  });

  test("a call is not the answer because that has a name", () => {
    const output = { type: "object", properties: { name: {}, email: {} }, required: ["name"] };
    expect(read('{"name": "search", "arguments": {"query": "owls"}}', { ...native, output }).kind).toBe("calls");
  });

  test("a reply that makes too many calls runs none", () => {
    expect(read("Action: now\n".repeat(1000), text).kind).toBe("calls");
    expect(read("Action: now\n".repeat(1001), text)).toMatchObject({ problem: expect.stringContaining("over 1000") });
  });

  test("plain input is the one argument, unless the token limit may have cut it", () => {
    const content = "Action: search\nAction Input: barn\nowls";
    expect(callsOf(read(`${content}\nObserv`, text))).toEqual([["search", { query: "barn\nowls" }]]);
    expect(read(content, text, { finish: "length" }).kind).toBe("unreadable");
  });

  test("JSON that fits the output is an answer, though it looks like a call", () => {
    const output = { type: "object", properties: { name: {}, arguments: {} }, required: ["name"] };
    const content = '{"name": "search", "arguments": {"query": "owls"}}';
    expect(read(content, { ...native, output }).kind).toBe("answer");
    expect(read(content, { ...native, tools: [] }).kind).toBe("answer");
    expect(read(content, { ...native, output: { properties: { name: {}, age: {} }, required: ["age"] } }).kind).toBe(
      "calls",
    );
  });
});

describe("answers", () => {
  test.each([
    ["Thought: Easy.\nAction: Finish[4]", "Easy."],
    ["Thought: Easy.\nAction: Final Answer\nAction Input: 4", "Easy."],
    ["Thought: Easy. Final Answer: 4", "Easy."],
    ["Thought: Easy.\nAnswer: 4", "Easy."],
    ["Easy.\n**Final Answer: 4**", "Easy."],
    ["```\nThought: Easy.\nFinal Answer: 4\n```", "Easy."],
    ["```\nThought: Easy.\n```\nFinal Answer: 4", "Easy."],
    ["Observation: 4\nThought: Easy.\nFinal Answer: Final Answer: 4", "4\nEasy."],
    ["<think>Hm.</think>Thought: Easy.\nFinal Answer: 4<|im_end|>", "Hm.\nEasy."],
    ["[THINK]Easy.[/THINK]4", "Easy."],
    ["Easy.</think>4", "Easy."],
    ["Easy. </think>\n4", "Easy."],
  ])("%j parts the answer from its reasoning", (content, reasoning) => {
    expect(read(content, text)).toEqual({ kind: "answer", text: "4", reasoning });
  });

  test("a native reply keeps a label that is part of its prose", () => {
    expect(read("2 + 2.\nFinal Answer: 4", native).text).toBe("2 + 2.\nFinal Answer: 4");
  });

  test.each(["length", "refusal"] as const)("a reply ended by %s is no answer", (finish) => {
    expect(read("It is", native, { finish })).toMatchObject({ kind: "unreadable", text: "It is" });
  });

  test("a reply over the size limit is refused", () => {
    expect(read("a".repeat(MAX_REPLY_LENGTH + 1), native)).toMatchObject({
      problem: expect.stringContaining("shorter"),
    });
  });
});

describe("native calls", () => {
  test("keep their id, their metadata and the prose beside them", () => {
    const meta = { google: { signature: "s" } };
    expect(
      read("<think>Hm.</think>Checking.", native, { calls: [{ id: "c", name: "now", arguments: {}, meta }] }),
    ).toEqual({
      kind: "calls",
      calls: [{ name: "now", args: {}, providerId: "c", meta }],
      reasoning: "Hm.",
      text: "Checking.",
    });
  });

  test.each([
    '{"query": "owls"}}',
    '{}{"query": "owls"}',
    '{"query": "owls"}{"query": "owls"}',
    '{"arguments": {"query": "owls"}}',
    '```json\n{"query": "owls"}\n```',
  ])("are read from %j", (input) => {
    expect(callsOf(sent({ name: "search", arguments: input }))).toEqual([["search", { query: "owls" }]]);
  });

  test.each(['{"query": "a"}{"query": "b"}', '{"query": "a"}, "b": 1}', '"{\\"query\\": \\"ow"', '{"query": }'])(
    "are refused for %j",
    (input) => expect(sent({ name: "search", arguments: input }).kind).toBe("unreadable"),
  );

  test("run when a sibling is cut off, and the model is told of it", () => {
    const reading = sent({ name: "now", arguments: "{}" }, { name: "add", arguments: '{"a": 1' });
    expect(callsOf(reading)).toEqual([["now", {}]]);
    expect(reading.problem).toMatch(/call to add was not run, because it is cut off/);
  });

  test("do not run at the token limit unless their text is seen to end", () => {
    const kind = (input: RawCall["arguments"]): string =>
      read("", native, { finish: "length", calls: [{ name: "search", arguments: input }] }).kind;
    expect([kind({ query: "ow" }), kind(""), kind('{"query": "owls"}')]).toEqual(["unreadable", "unreadable", "calls"]);
  });

  test("keep every digit of a long number", () => {
    const digits = "12345678901234567890";
    expect(sent({ name: "add", arguments: `{"a": ${digits}, "b": 1.0}` }).calls[0].args).toEqual({ a: digits, b: 1 });
  });

  test("are not given to either of two tools that their name could mean", () => {
    const twins = ["get_user", "getUser"].map((name) => ({ name, description: "", parameters: {} }));
    const calls = ["GetUser", "getUser"].map((name) => ({ name, arguments: "{}" }));
    expect(callsOf(read("", { ...native, tools: twins }, { calls }))).toEqual([
      ["GetUser", {}],
      ["getUser", {}],
    ]);
  });
});

describe("the text protocol's prompt", () => {
  test("shows each tool with its schema, and no action when there are no tools", () => {
    for (const tool of tools) expect(textProtocol.instructions(tools)).toContain(JSON.stringify(tool.parameters));
    expect(textProtocol.instructions([])).not.toContain("Action");
  });

  test("writes turns that are read back the same", () => {
    const calls = [
      { name: "search", args: { query: "a\nFinal Answer: b" } },
      { name: "now", args: {} },
    ];
    const turn = textProtocol.turn(
      "Look.",
      calls.map((call) => ({ ...call, id: "a" })),
    );
    expect(read(turn, text)).toEqual({ kind: "calls", calls, reasoning: "Look.", text: "" });
    expect(read(textProtocol.answer(turn), text).text).toBe(turn);
  });

  test("tells several results apart", () => {
    const result = { name: "now", text: "noon" };
    expect(textProtocol.results([result])).toBe("Observation: noon");
    expect(textProtocol.results([result, result])).toBe("Observation 1: (now) noon\n\nObservation 2: (now) noon");
  });
});
