import { actionAgent, events, on, reactAgent, type ToolContext, tool, toolHub, withFiles } from "treadle";
import { scriptedModel } from "treadle/testing";
import { expect, test } from "vitest";
import { call, resultsIn, spy, testRuntime } from "../support/agents.ts";

const work = tool({ name: "work", run: () => "worked" });

test.each([
  [Promise.resolve({ work }), "Await it first"],
  [new Map([["work", work]]), "Give an array"],
  [[new Set([work])], "Give an array"],
])("tools that would pass for none are refused: %o", (tools, message) => {
  expect(() => reactAgent({ tools: tools as never })).toThrow(message);
  expect(() => toolHub({ tools: tools as never })).toThrow(message);
});

test("a guard whose deny is undefined lets the call and its result pass", async () => {
  const model = scriptedModel([call("work"), "Done."]);
  const guards = [
    { before: () => ({ deny: undefined }) as never, after: () => ({ deny: undefined, result: "masked" }) },
  ];
  await testRuntime().run(reactAgent({ model, tools: [work], guards }), "Go.");
  expect(resultsIn(model.requests[1])).toEqual(["masked"]);
});

test("withFiles adds to the files that a result already has", async () => {
  const image = (name: string) => [{ mediaType: "image/png", data: btoa(name), name }];
  const model = scriptedModel([call("draw"), "Done."]);
  const draw = spy("draw", { run: () => withFiles(withFiles("Drawn.", image("a")), image("b")) });
  await testRuntime().run(reactAgent({ model, tools: [draw] }), "Go.");
  expect(model.requests[1]?.messages.at(-1)?.content.slice(1)).toMatchObject([{ name: "a" }, { name: "b" }]);
  expect(() => withFiles("", image("a")[0] as never)).toThrow("an array of files");
});

test("a copy of a tool's context has a signal that aborts at the timeout", async () => {
  let copy: ToolContext | undefined;
  const run = (_: unknown, ctx: ToolContext) => {
    copy = { ...ctx };
    return new Promise(() => {});
  };
  const model = scriptedModel([call("wait"), "Done."]);
  await testRuntime().run(reactAgent({ model, tools: [spy("wait", { effect: "read", timeoutMs: 5, run })] }), "Go.");
  expect(copy?.signal.reason).toMatchObject({ name: "TimeoutError" });
  expect(copy?.memory).toBeDefined();
});

test.each([
  { model: "m", headers: { authorization: "k" } },
  { model: "m", connection: { apiKey: "k" } },
  '{ "model": "m", "apiKey": "k" }',
])("a chat request cannot store a key: %j", async (model) => {
  const ask = on(events.input, (_, ctx) => ctx.send(events.chatRequest, { input: "Hi.", model: model as never }));
  const { reason } = await testRuntime().run(actionAgent({ actions: { ask } }), "Go.");
  expect(reason).toMatchObject({ code: "action_failed", message: expect.stringContaining("hold a key or headers") });
});
