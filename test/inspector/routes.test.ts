import { evaluate, type Runtime, reactAgent, TreadleError } from "treadle";
import { type Access, fetchHandler, type HandlerOptions } from "treadle/server";
import { scriptedModel } from "treadle/testing";
import { describe, expect, test } from "vitest";
import { hostOf } from "../../src/api/runtime.ts";
import { Causes } from "../../src/core/causes.ts";
import { RunTotals } from "../../src/server/inspector/run-totals.ts";
import { Series } from "../../src/server/inspector/series.ts";
import { sumOf } from "../../src/server/inspector/tally.ts";
import { call, collect, lastText, spy, testRuntime } from "../support/agents.ts";

const usage = { inputTokens: 10, outputTokens: 2 };

/** Its input says how it goes. */
function sorter() {
  let flaky = 0;
  const model = scriptedModel((request) => {
    const text = lastText(request);
    if (text.startsWith("bad") || (text === "flaky" && flaky++ === 0)) return new TreadleError("bad_request", text);
    if (text === "rude") return { text: "No.", finish: "refusal", usage };
    return text === "ask" ? { ...call("pay"), usage } : { text: "Done.", usage };
  });
  return reactAgent({ name: "sorter", model, instructions: "Sort.", tools: [spy("pay", { requiresReview: true })] });
}

function client(app: Runtime, access: Access | false = { operator: true }, options: Partial<HandlerOptions> = {}) {
  const handler = fetchHandler(app, { agents: [], authorize: () => access, ...options });
  const fetch = (path: string) => handler(new Request(`http://localhost${path}`));
  const get = async (path: string): Promise<any> => (await fetch(`/api/inspector/${path}`)).json();
  /** Figures may lag, so this waits for those that are expected. */
  const sees = (path: string, expected: object) =>
    expect.poll(() => get(path), { timeout: 30_000 }).toMatchObject(expected);
  return { fetch, get, sees };
}

describe("a job's figures", () => {
  test("count statuses, tokens and failures, and follow a run that ends later", async () => {
    const [app, agent] = [testRuntime(), sorter()];
    const rows = await collect(
      app.runAll(agent, ["a", "bad 1", "rude", "bad 2", "ask"], { job: "march", concurrency: 1 }),
    );
    await app.run(agent, "outside the job");
    const { get, sees } = client(app);
    await sees("jobs/march", {
      runs: 5,
      statuses: { completed: 1, failed: 3, waiting_for_review: 1 },
      usage: { totalTokens: 36 },
      failures: [
        { code: "bad_request", count: 2, message: "bad 2" },
        { code: "refused", count: 1 },
      ],
    });

    await app.decide(rows[4]!.reviews![0]!.id, { decision: "approve" });
    await app.resume(agent, rows[4]!.id);
    await sees("jobs", { jobs: [{ job: "march", runs: 5, statuses: { completed: 2 }, usage: { totalTokens: 48 } }] });
    for (const period of ["hour", "day", "all"]) {
      const { points } = (await get(`figures?period=${period}`)).history;
      const sum = (field: string) => points.reduce((total: number, point: any) => total + point[field], 0);
      expect(["completed", "others", "inputTokens", "outputTokens"].map(sum)).toEqual([3, 3, 50, 10]);
    }
  });

  test("know how many records are still to come", async () => {
    const app = testRuntime();
    const records = Array.from({ length: 200 }, (_, index) => `record ${index}`);
    for await (const _ of app.runAll(sorter(), records, { job: "march", concurrency: 1 })) break;
    const job = await client(app).get("jobs/march");
    expect(job).toMatchObject({ records: 200, state: "stopped", stoppedBy: { code: "interrupted" } });
    expect(job.runs).toBeLessThan(20);
  });

  test("count a record that was tried again once", async () => {
    const app = testRuntime();
    await collect(app.runAll(sorter(), ["flaky", "bad"], { job: "march", onFailure: "retry" }));
    const { get, sees } = client(app);
    expect((await get("runs?job=march&reason=bad_request")).runs).toHaveLength(1);
    expect((await get("jobs/march/records")).records).toHaveLength(2);
    await sees("jobs/march", {
      runs: 2,
      retried: 3,
      statuses: { completed: 1, failed: 1 },
      failures: [{ count: 1 }],
    });
  });

  test("count the records that got no run, and the tool calls that failed", async () => {
    const app = testRuntime();
    const look = spy("look", { effect: "read", run: () => Promise.reject(new Error("It is down.")) });
    const model = scriptedModel(({ messages }) => (messages.length === 1 ? call("look") : "=1+1"));
    const records = [{ id: 1 }, { note: "No id." }] as { id: number }[];
    await collect(app.runAll(reactAgent({ model, tools: [look] }), records, { job: "march", id: ({ id }) => id }));
    const { fetch, get, sees } = client(app);
    await sees("jobs/march", {
      ...{ state: "finished", runs: 2, records: 2, statuses: { completed: 1, failed: 1 } },
      ...{ failures: [{ code: "invalid_input", count: 1 }], failedCalls: [{ name: "look", count: 1 }], warned: 1 },
    });
    expect((await get("runs/march%2F1")).warning).toBe("The answer was given although look had failed.");
    expect((await get("jobs/march/records?status=failed")).records).toMatchObject([
      { hasRun: false, input: records[1] },
    ]);
    expect((await (await fetch("/api/inspector/jobs/march/download?format=csv")).text()).split("\n")).toEqual([
      "id,note,output,status,error,warning,run_id",
      "1,,'=1+1,completed,,The answer was given although look had failed.,march/1",
      ",No id.,,failed,invalid_input: The record has no id.,,march/!unnamed-1",
      "",
    ]);
  });

  test("of an evaluation have its score and its worst rows", async () => {
    const app = testRuntime();
    const records = ["Done.", "Undone."].map((expected, index) => ({ input: `row ${index}`, expected }));
    const { job } = await evaluate(reactAgent({ model: scriptedModel(() => "Done.") }), records, { runtime: app });
    const { scores } = await client(app).get(`jobs/${job}/scores`);
    expect(scores).toMatchObject({ score: 0.5, worst: [{ score: 0, expected: "Undone.", output: "Done." }] });
  });

  test("tell causes apart under one code, but not the values of their records, and stay few", () => {
    const causes = new Causes();
    const add = (message: string) => causes.add({ code: "invalid_input", message });
    for (const [line, cell] of ["ten", "n/a", "tbd"].entries()) add(`Line ${line}, amount: "${cell}" is not a number.`);
    for (const field of ["email", "email", "name"]) add(`The input has no field "${field}".`);
    expect(causes.list().map(({ count }) => count)).toEqual([3, 2, 1]);
    for (let length = 1; length <= 100; length++) add("x".repeat(length));
    expect(causes.list()).toHaveLength(21);
    expect(causes.list().reduce((sum, { count }) => sum + count, 0)).toBe(106);
  });

  test("count a halted run as failed and as halted, and draw it until it ends", async () => {
    const app = testRuntime();
    const agent = reactAgent({
      model: scriptedModel(["Done.", new TreadleError("no_quota", "It is used up."), "Done."]),
    });
    const [, halted] = await collect(app.runAll(agent, ["a", "b"], { job: "march", concurrency: 1 }));
    const { get, sees } = client(app);
    const drawn = async (path: string) => {
      const { points } = (await get(path)).history;
      return ["completed", "others", "halted"].map((field) =>
        points.reduce((sum: number, point: any) => sum + point[field], 0),
      );
    };
    await sees("jobs/march", { statuses: { failed: 1 }, halted: 1, failures: [{ count: 1, halted: 1 }] });
    for (const path of ["jobs/march", "jobs/march", "figures?period=hour", "figures?period=hour"])
      expect(await drawn(path)).toEqual([1, 0, 1]);
    await app.resume(agent, halted!.id);
    await sees("figures", { halted: 0, jobs: [{ halted: 0, statuses: { completed: 2 } }] });
    expect(await drawn("jobs/march")).toEqual([2, 0, 0]);
  });

  test("never hold a run twice, even in the middle of an update", async () => {
    const [app, agent] = [testRuntime(), sorter()];
    const ids = ["a", "b", "c"];
    for (const id of ids) await app.run(agent, "ask", { id });
    const { storage } = hostOf(app);
    const totals = new RunTotals(storage);
    await totals.update(() => false);
    for (const id of ids) await app.cancel(id);
    const seen = new Set<number>();
    const look = () => seen.add(sumOf(totals.scopes.get("")!.ended, totals.scopes.get("")!.unended).runs);
    await totals.update(() => !look());
    expect([...look()]).toEqual([3]);
  });

  test("number the records that have no id, whatever the filter and however often they were tried", async () => {
    const app = testRuntime();
    await collect(app.runAll(sorter(), ["a", "flaky", "bad"], { job: "march", onFailure: "retry", concurrency: 1 }));
    await collect(app.runAll(sorter(), ["a"], { job: "april", id: () => "T-1" }));
    const { get, sees } = client(app);
    await sees("jobs/march/records", { records: [{ number: 1 }, { number: 2, input: "flaky" }, { number: 3 }] });
    await sees("jobs/march/records?q=bad", { records: [{ number: 3 }] });
    expect((await get("jobs/april/records")).records[0]).not.toHaveProperty("number");
  });

  test("go when the job is pruned", async () => {
    const [app, agent] = [testRuntime(), sorter()];
    for (const job of ["march", "april"]) await collect(app.runAll(agent, ["a", "b"], { job }));
    const { sees } = client(app);
    await sees("figures", { runs: 4 });
    await app.prune({ job: "april" });
    await sees("jobs", { jobs: [{ job: "march" }] });
    await sees("jobs/april", { error: { code: "not_found" } });
  });

  test("keep every run in a bounded number of points, over ten years", () => {
    const series = new Series();
    for (let n = 0; n < 680; n++)
      series.add(1.7e12 + n ** 4 * 1.5, { completed: 1, others: 0, halted: 0, inputTokens: 0, outputTokens: 0 });
    const { points } = series.history();
    expect(points.length).toBeLessThanOrEqual(120);
    expect(points.reduce((sum, { completed }) => sum + completed, 0)).toBe(680);
  });
});

test("runs are found by reason, a page at a time, with the start of their input", async () => {
  const app = testRuntime();
  await collect(app.runAll(sorter(), ["bad 1", "rude", "bad 2", "a", "bad 3"], { job: "march" }));
  const { get } = client(app);
  const first = await get("runs?job=march&reason=bad_request&limit=2");
  const second = await get(`runs?job=march&reason=bad_request&limit=2&after=${first.next}`);
  expect([...first.runs, ...second.runs].map(({ preview }) => preview)).toEqual(["bad 3", "bad 2", "bad 1"]);
  expect(second.next).toBeUndefined();
  expect((await get("runs?after=soon")).error.code).toBe("invalid_request");
});

test("a tenant sees its own scope, and neither instructions nor context", async () => {
  const [app, agent] = [testRuntime(), sorter()];
  await collect(app.runAll(agent, ["a"], { job: "theirs", scope: "other" }));
  await app.run(agent, "a", { id: "theirs", scope: "other" });
  await app.run(agent, "a", { id: "mine", scope: "acme", context: { plan: "gold" } });

  const tenant = client(app, { scope: "acme" });
  await tenant.sees("figures", { runs: 1 });
  await tenant.sees("jobs", { jobs: [] });
  await tenant.sees("runs", { runs: [{ id: "mine" }] });
  await tenant.sees("viewer", { scopes: [], choosesName: false });
  expect(await tenant.get("runs/mine")).not.toHaveProperty("context");
  const statusOf = async (path: string) => (await tenant.fetch(`/api/inspector/${path}`)).status;
  for (const path of ["jobs/theirs", "runs/theirs"]) expect(await statusOf(path)).toBe(404);
  await tenant.sees("jobs/theirs/records", { records: [] });
  await tenant.sees("runs?q=a", { runs: [{ id: "mine" }] });
  for (const path of [
    "figures",
    "jobs",
    "jobs/theirs",
    "jobs/theirs/records",
    "jobs/theirs/scores",
    "runs",
    "runs/theirs",
  ])
    expect(await statusOf(`${path}?scope=other`)).toBe(403);
  expect(await statusOf("runs/mine/requests/t1")).toBe(403);

  const tenantsOperator = client(app, { scope: "acme", operator: true });
  await tenantsOperator.sees("runs/mine/requests/t1", { system: "Sort." });
  await tenantsOperator.sees("runs/mine/requests/t9", { error: { code: "not_found" } });
  await tenantsOperator.sees("runs/theirs/requests/t1?scope=other", { error: { code: "forbidden" } });
  await client(app).sees("viewer", { scopes: ["acme", "other"] });
});

test("the page needs no credentials and may load only its own files, and its data needs them", async () => {
  const { fetch } = client(testRuntime(), false);
  const page = await fetch("/");
  const policy = page.headers.get("content-security-policy");
  expect(policy).toContain("default-src 'none'");
  expect(policy).not.toMatch(/unsafe|https?:|\*/);
  const files = [...(await page.text()).matchAll(/(?:src|href)="\.(.*?)"/g)].map(([, path]) => path!);
  expect(await Promise.all(files.map(async (path) => (await fetch(path)).status))).toEqual([200, 200, 200]);
  for (const path of ["viewer", "figures", "jobs", "jobs/a", "runs", "runs/a", "runs/a/requests/t1"])
    expect((await fetch(`/api/inspector/${path}`)).status).toBe(401);
});

test("a child that had failed is shown as cancelled with its parent", async () => {
  const app = testRuntime();
  const clerk = reactAgent({ name: "clerk", model: scriptedModel([new TreadleError("no_quota", "It is used up.")]) });
  const boss = reactAgent({ model: scriptedModel([call("clerk", { input: "Go." })]), tools: [clerk.asTool()] });
  await app.run(boss, "Go.", { id: "r" });
  await app.cancel("r");
  const { children, downtimes } = await client(app).get("runs/r");
  expect([Object.values(children), downtimes]).toEqual([["cancelled"], []]);
});

test("the API searches too, within the caller's scope", async () => {
  const [app, agent] = [testRuntime(), sorter()];
  for (const scope of ["acme", "other"])
    for (const id of ["lamp", "kettle"]) await app.run(agent, `A ${id}.`, { id, scope });
  const { fetch } = client(app, { scope: "acme" });
  expect(await (await fetch("/api/runs?q=LAMP+done&allScopes=true")).json()).toMatchObject({
    runs: [{ id: "lamp", scope: "acme" }],
  });
  expect((await fetch(`/api/runs?q=${"a+".repeat(33)}`)).status).toBe(400);
});

test("a halted run has a time for its next attempt only where this server will make one", async () => {
  const app = testRuntime();
  const limited = new TreadleError("rate_limited", "Slow down.", { detail: { retryAfterMs: 3_600_000 } });
  const agent = reactAgent({ model: scriptedModel(() => limited), retry: { attempts: 1 } });
  await app.run(agent, "Go.", { id: "limited" });
  const spender = reactAgent({
    name: "spender",
    model: scriptedModel(() => ({ ...call("look"), usage })),
    tools: [spy("look")],
  });
  await app.run(spender, "Go.", { id: "spent", budget: { tokens: 1 } });
  const haltOf = async (id: string, options: Partial<HandlerOptions>) =>
    (await client(app, undefined, options).get(`runs/${id}`)).halt;

  const { updatedAt } = await client(app).get("runs/limited");
  expect(await haltOf("limited", { agents: [agent] })).toEqual({ retryAt: updatedAt + 3_600_000 });
  expect(await haltOf("limited", { agents: [] })).toEqual({});
  expect(await haltOf("limited", { agents: [agent], work: false })).toEqual({});
  expect(await haltOf("spent", { agents: [spender] })).toEqual({});
});

test("an edit is reported with the model's arguments, in a child and in a fork, unless the run refused it", async () => {
  const app = testRuntime();
  const tools = [spy("pay", { requiresReview: true, input: { amount: "number" } })];
  const first = (reply: ReturnType<typeof call>) =>
    scriptedModel(({ messages }) => (messages.length === 1 ? reply : "Done."));
  const clerk = reactAgent({ name: "clerk", model: first(call("pay", { amount: 50 })), tools });
  const boss = reactAgent({ model: first(call("clerk", { input: "Pay." })), tools: [clerk.asTool()] });
  const editsOf = async (id: string) => (await client(app).get(`runs/${id}`)).edits;
  const edit = async (agent: typeof clerk, id: string, amount: unknown) => {
    const { reviews } = await app.run(agent, "Go.", { id });
    await app.decide(reviews![0]!.id, { decision: "edit", args: { amount }, by: "Maya" });
    await app.resume(agent, id);
  };
  const edited = { by: "Maya", before: { amount: 50 }, after: { amount: 20 } };

  await edit(clerk, "own", "plenty");
  expect(await editsOf("own")).toEqual([]);
  await edit(clerk, "own", 20);
  await app.fork(clerk, "own", { turn: 2, id: "fork" });
  for (const runId of ["own", "fork"]) expect(await editsOf(runId)).toMatchObject([{ runId, ...edited }]);
  await edit(boss, "top", 20);
  expect(await editsOf("top")).toMatchObject([{ runId: expect.stringMatching(/^top./), ...edited }]);
});
