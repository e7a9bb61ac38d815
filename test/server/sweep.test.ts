import { join } from "node:path";
import { evaluate, memory, type RunInfo, reactAgent, sqlite, TreadleError } from "treadle";
import { scriptedModel } from "treadle/testing";
import { afterEach, beforeEach, describe, expect, it, vi } from "vitest";
import { call, collect, gate, lastText, spy, testRuntime } from "../support/agents.ts";
import { folderWith } from "../support/folders.ts";
import { clerk, served } from "./support.ts";

beforeEach(() => void vi.useFakeTimers({ toFake: ["setInterval", "clearInterval", "Date"] }));
afterEach(() => void vi.useRealTimers());

/** Moves the clock on, half a second at a time, and lets the work of each step be done. */
async function pass(seconds: number, done: () => unknown = () => false): Promise<void> {
  for (let left = seconds * 2; left > 0 && !(await done()); left--) {
    vi.advanceTimersByTime(500);
    for (let turns = 0; turns < 30; turns++) await new Promise(setImmediate);
  }
}

const fileStores = () => {
  const path = join(folderWith(), "runs.db");
  return () => sqlite(path);
};
const oneStore = () => {
  const store = memory();
  return () => store;
};

describe.each([
  ["memory", oneStore],
  ["SQLite", fileStores],
])("on %s, the server takes up", (_, stores) => {
  it("runs that were decided elsewhere, so many at once, and leaves the others parked", async () => {
    const store = stores();
    let [now, most] = [0, 0];
    const run = async () => {
      most = Math.max(most, ++now);
      await new Promise(setImmediate);
      now--;
    };
    const { agent, refund } = clerk({ requiresReview: true, run });
    const elsewhere = testRuntime({ store: store() });
    await Promise.all(
      Array.from({ length: 130 }, (_, index) => elsewhere.run(agent, "refund", { scope: `s${index % 2}` })),
    );
    const { app } = await served({ agents: [agent], concurrency: 3 }, { store: store() });
    const requests = await elsewhere.reviews({ allScopes: true, limit: 120 });
    await Promise.all(requests.map(({ id }) => elsewhere.decide(id, { decision: "approve" })));
    await pass(200, async () => (await app.runs({ allScopes: true, status: "completed", limit: 200 })).length === 120);
    expect([refund.runs.length, (await app.reviews({ allScopes: true })).length]).toEqual([120, 10]);
    expect(most).toBeLessThanOrEqual(3);
  });

  it("a run that is past its deadline, and then the one queued behind it", async () => {
    const store = stores();
    const { agent } = clerk({ requiresReview: true, reviewDeadlineMs: 10_000 });
    const { app } = await served({ agents: [agent] }, { store: store() });
    const elsewhere = testRuntime({ store: store() });
    await elsewhere.run(agent, "refund", { id: "first", key: "k" });
    await elsewhere.run(agent, "hello", { id: "second", key: "k" });
    await elsewhere.close();
    await pass(9);
    expect((await app.runs()).map(({ status }) => status)).toEqual(["queued", "waiting_for_review"]);
    await pass(10);
    expect((await app.result("first"))?.output).toMatch(/deadline/);
    expect((await app.result("second"))?.status).toBe("completed");
  });
});

it("retries an outage at ever longer intervals, and never a spent budget", async () => {
  let down = true;
  const asked: Record<string, number[]> = { outage: [], refund: [] };
  const model = scriptedModel((request) => {
    asked[lastText(request)]?.push(Date.now());
    if (lastText(request) === "refund") return call("refund");
    return down ? new TreadleError("no_quota", "Out of credit.") : "Back.";
  });
  const { ask, app } = await served({ agents: [clerk({}).agent], model });
  await ask("/api/runs", { id: "outage", input: "outage" });
  await ask("/api/runs", { id: "spent", input: "refund", budget: { toolCalls: 0 } });
  const spent = await collect(app.events("spent"));
  await pass(70);
  expect(asked.outage!.length).toBeOneOf([6, 7]);
  down = false;
  await pass(200, async () => (await app.result("outage"))?.success);
  expect((await app.result("outage"))?.output).toBe("Back.");
  expect(await collect(app.events("spent"))).toEqual(spent);
});

it.each([
  ["another process", fileStores],
  ["this process", oneStore],
])("leaves a job alone while %s works through it, and finishes it afterwards", async (_, stores) => {
  const store = stores();
  const theirs = scriptedModel(() => gate<string>().opened);
  const elsewhere = testRuntime({ store: store() });
  const job = collect(elsewhere.runAll(reactAgent({ model: theirs }), ["a", "b"], { job: "j", concurrency: 1 }));
  const ours = scriptedModel(() => "Done.");
  const { app } = await served({ agents: [reactAgent({ model: ours })] }, { store: store() });
  await pass(30);
  expect((await app.runs()).map(({ status }) => status)).toEqual(["queued", "running"]);
  expect(ours.requests).toEqual([]);
  await elsewhere.close();
  await job;
  await pass(30);
  expect((await app.runs()).map(({ status }) => status)).toEqual(["completed", "completed"]);
});

it("leaves an evaluation's runs alone, since they would go on with the real tools", async () => {
  const { agent, refund } = clerk({});
  const down = scriptedModel(() => {
    throw new TreadleError("no_quota", "Out of credit.");
  });
  const { app, ask, statusOf } = await served({ agents: [agent] });
  const scoring = evaluate(agent, [{ input: "refund it", expected: "x" }], {
    runtime: app,
    model: down,
    tools: [spy("refund")],
  });
  await expect(scoring).rejects.toThrow(/Out of credit/);
  const [{ id }] = (await app.runs()) as [RunInfo];
  expect((await ask(`/api/runs/${encodeURIComponent(id)}/resume`, {})).body.error.code).toBe("not_resumable");

  await collect(app.runAll(agent, ["hello"], { job: "plain", id: () => "1", model: down }));
  await pass(15);
  expect([await statusOf("plain/1"), await statusOf(id), refund.runs]).toEqual(["completed", "failed", []]);
});
