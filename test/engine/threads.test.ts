import { readFileSync } from "node:fs";
import { memory, reactAgent, sqlite, TreadleError } from "treadle";
import { scriptedModel } from "treadle/testing";
import { describe, expect, test } from "vitest";
import {
  call,
  collect,
  expectValidHistory,
  gate,
  lastText,
  resultsIn,
  spy,
  testRuntime,
  textIn,
} from "../support/agents.ts";
import { folderWith } from "../support/folders.ts";

const echo = () =>
  scriptedModel((request) => (lastText(request) === "pay" ? call("pay") : `re: ${lastText(request).slice(0, 20)}`));

describe("a thread", () => {
  test("shares its history, in the order of the calls, and can be seeded and read", async () => {
    const [model, app] = [echo(), testRuntime()];
    const agent = reactAgent({ model });
    const messages = [
      { role: "user", content: "earlier" },
      { role: "assistant", content: "yes" },
    ] as const;
    await Promise.all([
      app.run(agent, "one", { thread: "t", messages }),
      app.run(agent, "two", { thread: "t" }),
      app.run(agent, "apart", { thread: "u" }),
    ]);
    expect((await app.readThread("t")).map(textIn)).toEqual(["earlier", "yes", "one", "re: one", "two", "re: two"]);
    expect(model.requests.map((request) => request.messages.length).sort()).toEqual([1, 3, 5]);
  });

  test("stores each message once, and leaves nothing of them when it is deleted", async () => {
    const path = `${folderWith()}/runs.db`;
    const agent = reactAgent({ model: scriptedModel(["MARK-REPLY", "b", "c"]) });
    const count = (text: string) => readFileSync(path, "latin1").split(text).length - 1;
    const app = testRuntime({ store: sqlite(path) });
    for (const text of ["MARK-QUESTION", "b", "c"]) await app.run(agent, text, { thread: "t" });
    await app.close();
    expect([count("MARK-QUESTION"), count("MARK-REPLY")]).toEqual([1, 1]);
    const later = testRuntime({ store: sqlite(path) });
    expect(await later.deleteThread("t")).toBe(3);
    await later.close();
    expect(count("MARK-")).toBe(0);
  });

  test("queues a message behind a review, and goes on with it afterwards", async () => {
    const app = testRuntime();
    const agent = reactAgent({ model: echo(), tools: [spy("pay", { requiresReview: true })] });
    const first = await app.run(agent, "pay", { thread: "t" });
    const second = await app.run(agent, "thanks", { thread: "t" });
    expect(second.status).toBe("queued");
    await app.decide(first.reviews![0]!.id, { decision: "approve" });
    await app.resume(agent, first.id);
    expect((await app.result(second.id))?.output).toBe("re: thanks");
  });

  test("lets a message supersede the open requests, with a valid history", async () => {
    const [model, pay, app] = [echo(), spy("pay", { requiresReview: true }), testRuntime()];
    const agent = reactAgent({ model, tools: [pay] });
    const first = await app.run(agent, "pay", { thread: "t" });
    expect((await app.run(agent, "never mind", { thread: "t", supersede: true })).output).toBe("re: never mind");
    expectValidHistory(model.requests[1]!);
    expect([resultsIn(model.requests[1]), pay.runs]).toEqual([["The call was not run."], []]);
    expect(await app.decide(first.reviews![0]!.id, { decision: "approve" })).toBe("expired");
  });

  test("is compacted once, and later runs start from the summary", async () => {
    const model = scriptedModel((request) => (request.system ? "They like tea." : "Noted."), { contextWindow: 2000 });
    const [agent, app] = [reactAgent({ model }), testRuntime()];
    for (let turn = 0; turn < 30; turn++)
      await app.run(agent, `Fact ${turn}. ${"More words. ".repeat(40)}`, { thread: "t" });
    expect(textIn(model.requests.at(-1)!.messages[0])).toContain("They like tea.");
    expect(lastText(model.requests.at(-1))).toMatch(/^Fact 29/);
    expect(model.requests.length).toBeLessThan(40);
    expect(await app.readThread("t")).toHaveLength(60);
  });

  test("keeps a seeded system message, and outlives a message that the provider refuses", async () => {
    const model = scriptedModel(({ messages }) =>
      JSON.stringify(messages).includes("BAD") ? new TreadleError("bad_request", "Filtered.") : "ok",
    );
    const [agent, app] = [reactAgent({ model }), testRuntime()];
    await app.run(agent, "BAD", { thread: "t", messages: [{ role: "system", content: "Be brief." }] });
    expect([(await app.run(agent, "hello", { thread: "t" })).output, model.requests[1]!.system]).toEqual([
      "ok",
      "Be brief.",
    ]);
    expect((await app.readThread("t")).map(textIn)).toEqual(["Be brief.", "hello", "ok"]);
  });

  test("refuses a seed that is not a valid history", async () => {
    const messages = [{ role: "tool", tool_call_id: "x", content: "orphan" }] as const;
    await expect(reactAgent({ model: echo() }).run("go", { messages })).rejects.toThrow(
      /Message 1 .* result of a call/,
    );
  });
});

test("tools share a key's memory across runs, which may expire", async () => {
  const count = spy("count", {
    async run(_, { memory: held }) {
      const n = ((await held.get<number>("n")) ?? 0) + 1;
      const flash = await held.get("flash");
      held.set("n", n);
      held.set("flash", "stale", { ttlMs: 0.001 });
      await new Promise((resolve) => setTimeout(resolve, 3));
      return `${n} ${flash}`;
    },
  });
  const model = scriptedModel((request) => (request.messages.length === 1 ? call("count") : lastText(request)));
  const [agent, app] = [reactAgent({ model, tools: [count] }), testRuntime()];
  const results = await Promise.all(
    [{ key: 1 }, { key: "1" }, { key: 1 }, { key: 1, scope: "other" }, {}].map((options) =>
      app.run(agent, "go", options),
    ),
  );
  expect(results.map(({ output }) => output)).toEqual([1, 1, 2, 1, 1].map((n) => `${n} undefined`));
});

test("prune removes ended runs by age or job, with their children, and a thread only whole", async () => {
  const app = testRuntime();
  const child = reactAgent({ name: "child", model: echo() });
  const agent = reactAgent({ model: echo(), tools: [spy("pay", { requiresReview: true })] });
  const { trace } = await app.run(
    reactAgent({ model: scriptedModel([call("child", { input: "x" }), "ok"]), tools: [child.asTool()] }),
    "go",
  );
  await collect(app.runAll(agent, ["a", "b"], { job: "j" }));
  for (const text of ["hello", "pay"]) await app.run(agent, text, { thread: "open" });
  await app.run(agent, "hello", { thread: "closed" });
  expect([
    await app.prune({ olderThanMs: 60_000 }),
    await app.prune({ job: "j" }),
    await app.prune({ olderThanMs: 0 }),
  ]).toEqual([0, 2, 2]);
  expect((await app.runs()).map(({ thread }) => thread)).toEqual(["open", "open"]);
  expect(await app.result(trace[0]!.calls[0]!.childRunId!)).toBeUndefined();
});

test("closing lets a running tool settle, and leaves the run to be resumed", async () => {
  const [store, started, release] = [memory(), gate(), gate()];
  const pay = spy("pay", { run: () => release.opened.then(() => "paid", started.open() as undefined) });
  const agent = reactAgent({ model: echo(), tools: [pay] });
  const app = testRuntime({ store });
  const running = app.run(agent, "pay", { id: "r" });
  await started.opened;
  const closing = app.close();
  release.open();
  await closing;
  expect(await running).toMatchObject({ status: "failed", resumable: true, reason: { code: "interrupted" } });
  expect([(await testRuntime({ store }).resume(agent, "r")).output, pay.runs.length]).toEqual(["re: paid", 1]);
});

test("a result that the provider refuses does not block the thread, and is still kept", async () => {
  const model = scriptedModel(({ messages }) => {
    if (JSON.stringify(messages).includes("foul")) return new TreadleError("bad_request", "The content was filtered.");
    return messages.length === 1 ? call("fetch") : "Hello.";
  });
  const agent = reactAgent({ model, tools: [spy("fetch", { run: () => "A foul page." })] });
  const app = testRuntime();
  expect((await app.run(agent, "Fetch it.", { thread: "t" })).reason?.code).toBe("bad_request");
  expect((await app.run(agent, "Say hello.", { thread: "t" })).output).toBe("Hello.");
  expect(textIn(model.requests.at(-1).messages[2])).toMatch(/^\[The result is left out/);
  expect(JSON.stringify(await app.readThread("t"))).toContain("A foul page.");
});
