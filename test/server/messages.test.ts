import { askUser, memoryTools, reactAgent, waitForSignal } from "treadle";
import { scriptedModel } from "treadle/testing";
import { expect, test } from "vitest";
import { z } from "zod";
import { calling } from "../engine/waits.ts";
import { call, spy } from "../support/agents.ts";
import { until } from "../support/processes.ts";
import { clerk, served } from "./support.ts";

const authorize = ({ headers }: Request) =>
  headers.has("x-user") ? { scope: "shop", memoryKey: headers.get("x-user")! } : { operator: true };

test("a served run goes on after its answer and its signal, which only an operator may send", async () => {
  const tools = [
    spy("ask", { run: () => askUser({ message: "How many?", schema: z.int() }) }),
    spy("pay", { run: () => waitForSignal("paid") }),
  ];
  const { ask } = await served({
    agents: [reactAgent({ name: "shop", model: calling("ask", "pay"), tools })],
    authorize,
  });
  const ada = { "x-user": "ada" };
  const run = async () => (await ask("/api/runs/r", undefined, ada)).body;
  await ask("/api/runs", { agent: "shop", input: "go", id: "r" }, ada);
  const [{ id }] = await until(async () => (await run()).reviews);
  const refused = await ask(`/api/reviews/${id}/decision`, { decision: "answer", value: "two" }, ada);
  expect([refused.status, refused.body.error.message]).toEqual([422, expect.stringContaining("schema")]);
  await ask(`/api/reviews/${id}/decision`, { decision: "answer", value: 2 }, ada);
  await until(async () => (await run()).reason?.code === "awaiting_signal");

  expect((await ask("/api/runs/r/signal", { name: "paid" }, ada)).status).toBe(403);
  expect((await ask("/api/runs/r/steer", { message: "Hi" })).status).toBe(404);
  expect((await ask("/api/runs/r/signal?scope=shop", { name: "paid", value: "card" })).body).toEqual({
    outcome: "applied",
  });
  expect(await until(async () => (await run()).output)).toBe("2 | card");
  expect((await ask("/api/runs/r/steer", { message: "Hi" }, ada)).status).toBe(410);
});

test("a caller reaches only its own memory", async () => {
  const model = scriptedModel([call("remember", { fact: "Likes tea." }), "Noted."]);
  const { ask } = await served({ agents: [reactAgent({ name: "shop", model, tools: [memoryTools()] })], authorize });
  const [ada, ben] = [{ "x-user": "ada" }, { "x-user": "ben" }];
  await ask("/api/runs", { agent: "shop", input: "go" }, ada);
  await until(async () => (await ask("/api/memories", undefined, ada)).body.memories.length);
  expect((await ask("/api/memories", undefined, ben)).body).toEqual({ memories: [] });
  expect((await ask("/api/memories?memoryKey=ada", undefined, ben)).status).toBe(403);
  expect((await ask("/api/memories/forget", { all: true }, ada)).body).toEqual({ forgotten: 1 });
});

test("only an operator may fork, replay or export a run", async () => {
  const { ask } = await served({
    agents: [reactAgent({ name: "shop", model: scriptedModel(["One.", "Two.", "Three."]) })],
    authorize,
  });
  const ada = { "x-user": "ada" };
  await ask("/api/runs", { input: "go", id: "r", respond: "wait" }, ada);
  const paths = [["fork", {}], ["replay", {}], ["export"], ["differences"]] as const;
  for (const [path, body] of paths) expect((await ask(`/api/runs/r/${path}`, body, ada)).status).toBe(403);
  expect((await ask("/api/runs/r/fork?scope=shop", { respond: "wait" })).body.output).toBe("Two.");
  expect((await ask("/api/runs/r/fork?scope=shop", { turn: 5 })).status).toBe(400);
  const { body } = await ask("/api/runs/r/replay?scope=shop", { id: "again" });
  expect(body.differences).toMatchObject([{ kind: "answer", recorded: "One.", replayed: "Three." }]);
  expect((await ask("/api/runs/again/differences?scope=shop")).body).toEqual(body);
  expect((await ask("/api/runs/r/export?scope=shop")).body).toMatchObject({ format: 1, runId: "r" });
});

test("a fork has the server's budget, as any run that is started there", async () => {
  const agent = reactAgent({ model: calling("pay"), tools: [spy("pay", { effect: "read" })] });
  const { app, ask } = await served({ agents: [agent], budget: { toolCalls: 0 } });
  await app.run(agent, "go", { id: "r" });
  expect((await ask("/api/runs/r/fork", {})).body.reason?.code).toBe("budget_exceeded");
});

test("a signal that is too large is the client's mistake, and it is told so", async () => {
  const { ask } = await served({ agents: [clerk().agent] });
  await ask("/api/runs", { input: "refund it", id: "r" });
  const { status, body } = await ask("/api/runs/r/signal", { name: "paid", value: "x".repeat(1_000_001) });
  expect([status, body.error.message]).toEqual([400, expect.stringContaining("1000000 characters")]);
});
