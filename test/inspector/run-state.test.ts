import { type RunEvent, reactAgent, TreadleError, waitForSignal } from "treadle";
import { scriptedModel } from "treadle/testing";
import { expect, test } from "vitest";
import { currentStep } from "../../inspector/src/run/current-step.ts";
import { axisOf, sharesOf, spansOf, timeTaken } from "../../inspector/src/run/spans.ts";
import { isOver, type RunState, RunStateBuilder, type Turn } from "../../inspector/src/run/state.ts";
import { call, collect, spy, testRuntime } from "../support/agents.ts";

function stateOf(events: RunEvent[]): RunState {
  const builder = new RunStateBuilder();
  for (const event of events) builder.add(event);
  return builder.state!;
}

test("a run reads the same when watched live, read later, or sent twice", async () => {
  const model = scriptedModel([{ reasoning: "Look first.", ...call("look") }, "All is well."]);
  const app = testRuntime();
  const live = await collect(app.stream(reactAgent({ model, tools: [spy("look")] }), "Check.", { id: "r" }));
  const stored = await collect(app.events("r"));
  expect(live.length).toBeGreaterThan(stored.length);
  expect(stateOf(live)).toEqual(stateOf(stored));
  expect(stateOf([...stored, ...stored])).toEqual(stateOf(stored));
  expect(stateOf(stored).steps).toMatchObject([
    { reasoning: "Look first.", calls: [{ tool: "look", result: "look done" }] },
    { text: "All is well." },
  ]);
});

test("a child run sits under its call, and its two requests make one wait", async () => {
  const calls = [1, 2].map((n) => ({ name: "pay", args: { n } }));
  const tools = [spy("pay", { requiresReview: true, effect: "read" })];
  const clerk = reactAgent({ name: "clerk", model: scriptedModel([{ calls }, "Paid."]), tools });
  const boss = reactAgent({
    model: scriptedModel([call("clerk", { input: "Pay." }), "Done."]),
    tools: [clerk.asTool()],
  });
  const app = testRuntime();
  const { id, reviews } = await app.run(boss, "Go.");
  for (const review of reviews!) {
    await app.decide(review.id, { decision: "approve", by: "Maya" });
    await app.resume(boss, id);
  }
  const events = await collect(app.events(id));
  expect(isOver(stateOf(events.slice(0, events.findIndex(({ type }) => type === "RUN_FINISHED") + 1)))).toBe(false);

  const state = stateOf(events);
  expect(state.steps).toMatchObject([
    { kind: "turn" },
    { kind: "review", reviews, decisions: { size: 2 } },
    { kind: "turn" },
  ]);
  expect((state.steps[0] as Turn).calls[0]!.child).toMatchObject({ agent: "clerk", result: { output: "Paid." } });
  expect(spansOf(state, state.lastAt).filter(({ depth }) => depth === 1)).toHaveLength(4);
});

test("each moment of a run goes to one kind of work", () => {
  const span = (kind: "tool" | "model" | "person", from: number, to: number) => ({
    kind,
    from,
    to,
    label: "",
    depth: 0,
  });
  const spans = [span("tool", 10, 90), span("tool", 10, 15), span("model", 20, 40), span("person", 40, 80)];
  expect(sharesOf(spans, 0, 100)).toMatchObject({ other: 20, tool: 20, model: 20, person: 40 });
  const down = { ...span("tool", 0, 100), kind: "down" as const };
  expect(sharesOf([...spans, down], 0, 100).down).toBe(100);
  expect(timeTaken({ startedAt: 10, endedAt: 90 }, 100, [{ from: 30, to: 95 }])).toBe(20);
});

test("a day's wait leaves the work room on the timeline", () => {
  const day = 86_400_000;
  const wait = { kind: "person" as const, from: 400, to: 400 + day, label: "", depth: 0 };
  const axis = axisOf([wait], 0, 800 + day);
  expect([0, 400, 400 + day, 800 + day].map((time) => axis.at(time).toFixed(2))).toEqual([
    "0.00",
    "0.40",
    "0.60",
    "1.00",
  ]);
});

test("a small model's turns before its answer are no failures on the timeline", async () => {
  const model = scriptedModel([call("look"), "All is well.", { output: { ok: true } }]);
  const agent = reactAgent({ model, smallModel: true, tools: [spy("look")], output: { ok: "boolean" } });
  const state = stateOf(await collect(testRuntime().stream(agent, "Check.")));
  expect(state.steps).toMatchObject([{}, { text: "All is well.", withdrawn: {} }, { text: '{"ok":true}' }]);
  expect(spansOf(state, state.lastAt).filter(({ failed }) => failed)).toEqual([]);
});

test("an outage is one step, however often the run is resumed, and its attempts are no turns", async () => {
  const down = new TreadleError("unavailable", "It is down.");
  const app = testRuntime();
  const model = scriptedModel([call("look"), down, down, down, down, "All is well."]);
  const agent = reactAgent({ model, tools: [spy("look")], retry: { attempts: 2, baseDelayMs: 1 } });
  for (let times = 0; times < 3; times++) await app.run(agent, "Check.", { id: "r" });
  expect(stateOf(await collect(app.events("r"))).steps).toMatchObject([
    { kind: "turn", number: 1 },
    { kind: "retries", number: 2, failures: { length: 4 } },
    { kind: "turn", number: 2, text: "All is well." },
  ]);
});

test("the wait for a retry says when it ends, and is not the model's time", async () => {
  const app = testRuntime();
  const model = scriptedModel([new TreadleError("rate_limited", "Slow down.", { detail: { retryAfterMs: 90_000 } })]);
  const events: RunEvent[] = [];
  for await (const event of app.events(await app.start(reactAgent({ model }), "Check.")))
    if (events.push(event) > 2 && event.type === "AGENT_TURN_STARTED") break;
  const state = stateOf(events);
  const now = state.lastAt + 1000;
  expect(currentStep(state, now)).toBe("Waiting to retry turn 1. The next attempt is in 1 min.");
  expect(sharesOf(spansOf(state, now), state.lastAt, now)).toMatchObject({ retry: 1000, model: 0 });
});

test("a run that waits for a signal is not over, and its wait is not the tool's time", async () => {
  const app = testRuntime();
  const tools = [spy("await", { run: () => waitForSignal("paid") })];
  const state = stateOf(await collect(app.stream(reactAgent({ model: scriptedModel([call("await")]), tools }), "Go.")));
  const now = state.lastAt + 5000;
  expect([isOver(state), currentStep(state, now)]).toEqual([false, 'Waiting for the signal "paid".']);
  expect(sharesOf(spansOf(state, now), state.lastAt, now)).toMatchObject({ wait: 5000, tool: 0 });
});
