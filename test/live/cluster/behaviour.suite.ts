import { existsSync, writeFileSync } from "node:fs";
import { connect } from "node:http2";
import { postgres, reactAgent, runtime, sqlite, tool, workflow } from "treadle";
import { scriptedModel } from "treadle/testing";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { hostOf } from "../../../src/api/runtime.ts";
import { Slices } from "../../../src/cluster/slices.ts";
import { launch } from "../../../src/runtime/runs.ts";
import { cli, startCli } from "../../support/processes.ts";
import { clerk, greeting, scripter, tally } from "./agents.ts";
import { all, calls, ended, eventually, useCluster } from "./support.ts";

const rig = useCluster(["--slice", "0.2s"]);

/** Without what differs from one run to the next. */
const essence = (value: unknown) =>
  JSON.parse(JSON.stringify(value), (name, inner) => (/(^(id|at|seq)|Id|At|Ms)$/.test(name) ? undefined : inner));

const factsOf = async (app: ReturnType<typeof runtime>, id: string) => {
  const host = hostOf(app);
  return (await host.storage.read((await host.mustFind(id)).no)).map(({ type }) => type);
};

describe("the same agents", () => {
  const slow: [string, object][] = [300, 301, 302].map((ms) => ["work", { ms }]);

  test.each([
    ["a ReAct agent", clerk, calls(["work"])],
    ["one that takes several slices", clerk, calls(...slow)],
    ["one whose child takes several slices", clerk, calls(["helper", calls(...slow)])],
    ["an action agent", tally, 5],
    ["a workflow", workflow(greeting), { who: "you" }],
  ] as const)("give the same events and result as in one process: %s", async (_, agent, input) => {
    const [there, here] = await Promise.all(
      [rig.app(), runtime()].map((app) => all(app.stream(agent as never, input as never))),
    );
    expect(here!.at(-1)).toMatchObject({ result: { status: "completed" } });
    expect(essence(there)).toEqual(essence(here));
  });

  test("keep a key's order and its memory", async () => {
    const rows = await all(rig.app().runAll(tally, [1, 2, 3, 4, 5, 6], { key: (n) => n % 2 }));
    expect(rows.map(({ output }) => output)).toEqual([[1], [2], [4], [6], [9], [12]]);
  });

  test("keep to a job's budget, and go on when a run's is raised", async () => {
    const app = rig.app();
    const records = [1, 2, 3].map((n) => ({ n, ...calls(["work"]) }));
    const rows = await all(app.runAll(clerk, records, { concurrency: 1, jobBudget: { tokens: 30 } }));
    expect(rows.map(({ reason }) => reason?.code)).toEqual([undefined, "budget_exceeded"]);
    const { id, reason } = await app.run(clerk, calls(["work"]), { budget: { tokens: 1 } });
    const raised = await app.resume(clerk, id, { budget: { tokens: 99 } });
    expect([reason?.code, raised.status]).toEqual(["budget_exceeded", "completed"]);
  });

  test("can be cancelled in mid-call", async () => {
    const app = rig.app();
    const id = await app.start(clerk, calls(["wait"]));
    await eventually(() => rig.ledger("wait").some(({ runId }) => runId === id));
    expect((await app.cancel(id)).status).toBe("cancelled");
  });
});

describe("slices", () => {
  test("leave no pause in the log, and nothing of the conversation in Restate", async () => {
    const app = rig.app();
    const { id } = await app.run(clerk, calls(["work", { ms: 250 }], ["work", { ms: 251 }]));
    const facts = await factsOf(app, id);
    expect([facts.filter((type) => type === "claimed").length >= 3, facts.includes("paused")]).toEqual([true, false]);
    const journal = await rig.query("SELECT entry_json FROM sys_journal");
    const decoded = journal.map(({ entry_json }) =>
      entry_json.replace(/\[[\d,]+\]/g, (bytes: string) => Buffer.from(JSON.parse(bytes)).toString()),
    );
    expect(decoded.join()).toContain('{"run":');
    expect(decoded.join()).not.toMatch(/confidential|"calls"/);
  });

  test("read each fact of a long run at most once", async () => {
    const host = hostOf(rig.app());
    const step = tool({
      name: "step",
      input: { type: "object" },
      run: () => new Promise((done) => setTimeout(done, 5)),
    });
    const model = scriptedModel(({ messages: { length } }) =>
      length > 60 ? "done" : { calls: [{ name: "step", args: { length } }] },
    );
    const { row, advanceOptions } = await launch(
      host,
      reactAgent({ name: "long", model, tools: [step], maxIterations: 99 }),
      "go",
      {},
    );
    await host.cluster!.submit(row, advanceOptions);
    const options = {
      concurrency: 1,
      sliceMs: 0,
      frozenAfterMs: 9000,
      bind: async () => advanceOptions.binding!,
      notify() {},
    };
    const slices = new Slices(host.engine, options, async () => {});
    const read = vi.spyOn(host.storage, "read");
    let steps = 1;
    while ((await slices.step("long", { no: row.no }, new AbortController().signal)).more) steps++;
    expect(read.mock.settledResults.flatMap(({ value }) => value)).toHaveLength(1);
    expect([steps >= 30, (await host.storage.find(row.no))?.status]).toEqual([true, "completed"]);
  });
});

describe("a parked run", () => {
  const busy = () => rig.query("SELECT id FROM sys_invocation WHERE status NOT IN ('completed', 'scheduled')");

  test("holds no invocation, and its key goes on once it is decided, also from within a child", async () => {
    const app = rig.app();
    const first = await app.run(clerk, calls(["helper", calls(["pay"])]), { key: "parked" });
    const second = await app.run(clerk, calls(["work"]), { key: "parked" });
    expect([first.status, second.status]).toEqual(["waiting_for_review", "queued"]);
    await eventually(async () => (await busy()).length === 0);
    const before = await factsOf(app, first.id);
    expect([(await app.resume(clerk, first.id)).status, await factsOf(app, first.id)]).toEqual([first.status, before]);
    await app.decide(first.reviews![0]!.id, { decision: "approve" });
    await ended(app, second.id);
    expect((await app.result(first.id))?.output).toContain("paid");
  });

  test("is woken by a decision that Restate was never told of", async () => {
    const { id, reviews } = await rig.app().run(clerk, calls(["pay"]));
    const mute = rig.app({ cluster: undefined });
    await mute.decide(reviews![0]!.id, { decision: "approve" });
    expect((await ended(mute, id)).output).toBe("It came to paid");
    expect(rig.ledger("pay").filter(({ runId }) => runId === id)).toEqual([
      { runId: id, port: expect.toBeOneOf([7005, 7006, 7007]) },
    ]);
  });

  test("goes on after an answer, a child's sleep and a signal to that child, with its caller gone", async () => {
    const app = rig.app();
    const { id, reviews } = await app.run(clerk, calls(["ask"], ["helper", calls(["nap"], ["paid"])]));
    await app.decide(reviews![0]!.id, { decision: "answer", value: "Blue." });
    await eventually(async () => (await app.result(id))?.reason?.code === "awaiting_signal");
    await app.signal(id, "paid", "by card");
    expect((await ended(app, id)).output).toBe("It came to It came to by card");
  });

  test("can be steered, forked and replayed", async () => {
    const app = rig.app();
    const { id } = await app.run(clerk, calls(["work"], ["pay"]));
    await app.steer(id, "Never mind.");
    expect((await ended(app, id)).output).toBe("It came to Never mind.");
    expect((await app.replay(clerk, id)).differences).toEqual([]);
    expect((await app.fork(clerk, id, { turn: 2 })).reviews).toMatchObject([{ tool: "pay" }]);
    expect(rig.ledger("work").filter(({ runId }) => runId === id)).toHaveLength(1);
  });

  test("is woken by its deadline, after its caller has gone", async () => {
    const caller = rig.app();
    const { id } = await caller.run(clerk, calls(["hurry"]));
    await caller.close();
    expect((await ended(rig.app(), id)).output).toContain("Nobody decided before the deadline");
  });
});

describe("a worker", () => {
  test("goes on after a review with a script that another worker began, and makes no call twice", async () => {
    const app = rig.app();
    const code = `const ticket = Math.random();
      await tools.work({ ms: 250 });
      return [await tools.pay({ ticket }), ticket].join(" ");`;
    const { id, reviews } = await app.run(scripter, calls(["run_code", { code }]));
    const ports = (ledger: string) =>
      rig.ledger(ledger).flatMap(({ runId, port }) => (runId.startsWith(id) ? port : []));
    const first = rig.worker(ports("work")[0]);
    await first.stop();
    onTestFinished(() => first.start());
    await app.decide(reviews![0]!.id, { decision: "approve" });
    const { output, toolCalls } = await ended(app, id);
    expect(output).toBe(`It came to paid ${reviews![0]!.args!.ticket}`);
    expect(toolCalls.map(({ name }) => name)).toEqual(["run_code", "work", "pay"]);
    expect([ports("work").length, ports("pay").length, ports("pay")[0] === ports("work")[0]]).toEqual([1, 1, false]);
  });

  test("refuses a call that Restate has not signed", async () => {
    const session = connect("http://127.0.0.1:7005");
    onTestFinished(() => session.destroy());
    const headers: any = await new Promise((answer) =>
      session.request({ ":path": "/discover" }).on("response", answer),
    );
    expect(headers[":status"]).toBe(401);
  });

  test("fails a run, resumably, that was meant for another model server", async () => {
    const app = rig.app();
    const model = { baseURL: "http://127.0.0.1:1/v1", model: "m", apiKey: "a-long-private-key" };
    const result = await app.run(clerk, calls(["work"]), { model });
    expect(result).toMatchObject({ status: "failed", resumable: true, reason: { code: "worker_mismatch" } });
    const { storage } = hostOf(app);
    expect(JSON.stringify(await storage.inbox((await hostOf(app).mustFind(result.id)).no))).not.toContain(
      "private-key",
    );
    expect((await app.resume(clerk, result.id)).status).toBe("completed");
  });

  test("lets its call settle on SIGTERM, and hands the run on", async () => {
    const app = rig.app();
    const gate = `${rig.folder}/gate`;
    const id = await app.start(clerk, calls(["work", { until: gate }], ["work"]));
    const { port } = await eventually(() => rig.ledger("work").find(({ runId }) => runId === id));
    const stopped = rig.worker(port).stop();
    await eventually(() => rig.worker(port).output.includes("Stopping"));
    writeFileSync(gate, "");
    expect(await stopped).toBe(0);
    const { toolCalls } = await ended(app, id);
    const ports = rig.ledger("work").flatMap((entry) => (entry.runId === id ? [entry.port === port] : []));
    expect([toolCalls.length, ports, (await factsOf(app, id)).includes("paused")]).toEqual([2, [true, false], false]);
  });
});

describe("a caller", () => {
  test("is told what a cluster cannot take", async () => {
    const { url, store } = rig.cluster;
    expect(() => runtime({ cluster: url, store: sqlite("never.db") })).toThrow("postgres");
    expect(() => runtime({ cluster: "restate:8080", store: postgres(store) })).toThrow("http or https URL");
    await expect(rig.app().run(clerk, "go", { model: scriptedModel([]) })).rejects.toThrow("live model");
  });

  test("is told when no worker serves its agent", async () => {
    const notices: string[] = [];
    const app = rig.app({ onNotice: ({ text }) => notices.push(text) });
    await app.start(reactAgent({ name: "unserved", model: scriptedModel([]) }), "go");
    expect(await eventually(() => notices[0])).toContain('no worker for the agent "unserved"');
  });
});

describe("the command line", () => {
  const on = () => ["--store", rig.cluster.store, "--restate", rig.cluster.url];
  const ranThere = (ledger: string, id: string) =>
    rig.ledger(ledger).filter(({ runId, port }) => runId === id && port > 7000);

  test("runs, approves and resumes on the cluster", async () => {
    const cwd = rig.folder;
    writeFileSync(
      `${cwd}/records.jsonl`,
      [calls(["work"]), calls(["pay"])].map((each) => JSON.stringify(each)).join("\n"),
    );
    const { code, rows } = await cli(["run", "clerk.ts", "records.jsonl", ...on()], { cwd });
    expect([code, rows.map(({ status }) => status)]).toEqual([3, ["completed", "waiting_for_review"]]);
    expect((await cli(["approve", rows[1].reviews[0].id, ...on()], { cwd })).stdout).toBe("applied\n");
    const resumed = await cli(["resume", "clerk.ts", rows[1].id, ...on()], { cwd });
    expect([resumed.code, resumed.rows[0].output, ranThere("pay", rows[1].id).length]).toEqual([
      0,
      "It came to paid",
      1,
    ]);
  });

  test("serves requests from the cluster", async () => {
    const { seen } = startCli(["serve", "clerk.ts", "--port", "6999", ...on()], { cwd: rig.folder });
    await eventually(() => seen.stderr.includes("Serving"));
    const body = JSON.stringify({ input: calls(["work"]) });
    const response = await fetch("http://127.0.0.1:6999/api/runs", {
      method: "POST",
      headers: { "content-type": "application/json" },
      body,
    });
    const { id, status }: any = await response.json();
    expect([status, ranThere("work", id).length]).toEqual(["completed", 1]);
  });

  test("starts a cluster to try, and leaves nothing of it behind", async () => {
    const cwd = rig.folder;
    const { child, seen, done } = startCli(["cluster", "tally.ts", "--workers", "1"], { cwd });
    try {
      await eventually(() => seen.stdout.includes("\n") || child.exitCode !== null);
      const env = Object.fromEntries([...seen.stdout.matchAll(/(\w+)=(\S+)/g)].map(([, name, value]) => [name, value]));
      const { rows, stderr } = await cli(["run", "tally.ts", "--input", "7"], { cwd, env });
      expect(rows, seen.stderr + stderr).toMatchObject([{ output: [7] }]);
      expect(Object.keys(env)).toEqual(["TREADLE_STORE", "TREADLE_RESTATE"]);
    } finally {
      child.kill("SIGINT");
      await done;
    }
    expect([(await done).code, existsSync(/logs in (\S+)\./.exec(seen.stderr)![1]!)]).toEqual([0, false]);
  });
});
