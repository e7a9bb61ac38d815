import { memory, reactAgent, runtime } from "treadle";
import { scriptedModel } from "treadle/testing";
import { describe, expect, type onTestFinished, test } from "vitest";
import { asStore, storageOf } from "../../../src/core/store.ts";
import { intoBatches } from "../../../src/jobs/batch/waves.ts";
import { call, collect, lastText, resultsIn, spy, testRuntime } from "../../support/agents.ts";
import { dying } from "../../support/dying.ts";
import { until } from "../../support/processes.ts";
import { batchProvider, KEY } from "./provider.ts";

const records = (count: number) => Array.from({ length: count }, (_, n) => `r${n}`);
const eachTurnOnce = (count: number) =>
  records(count)
    .flatMap((record) => [0, 1, 2].map((turn) => `${record} ${turn}`))
    .sort();
const prices = { "a-model": { input: 1000, output: 0, batch: { input: 500, output: 0 } } };

describe.concurrent.each(["openai", "anthropic"] as const)("%s", (kind) => {
  async function setUp(finished: typeof onTestFinished, options: object = {}) {
    const provider = await batchProvider(kind);
    const store = memory();
    const notices: string[] = [];
    const open = (on = store) => {
      const app = runtime({ store: on, onNotice: ({ text }) => notices.push(text) });
      finished(() => app.close().catch(() => {}));
      return app;
    };
    finished(() => {
      provider.close();
      expect(provider.refusals).toEqual([]);
    });
    const book = spy("book", { onInterrupted: "retry" });
    const agent = reactAgent({
      model: provider.model,
      tools: [spy("look", { effect: "read" }), book],
      prices,
      ...options,
    });
    const pass = (count: number, more: object = {}, app = open()) =>
      collect(app.runAll(agent, records(count), { job: "j", id: (record) => record, batch: { pollMs: 5 }, ...more }));
    return { provider, agent, book, pass, open, store, notices };
  }

  test("each turn of a job is one wave at the batch price, and the tools run here", async ({ onTestFinished }) => {
    const { provider, pass, book, open, notices, store } = await setUp(onTestFinished);
    const rows = await pass(30);
    expect(rows.map(({ output }) => output)).toEqual(records(30).map((record) => `Booked ${record}.`));
    expect([provider.batches.map(({ items }) => items.length), provider.direct, book.runs.length]).toEqual([
      [30, 30, 30],
      0,
      30,
    ]);
    expect(rows[0]!.usage.cost).toBeCloseTo(0.15);
    expect(notices.filter((text) => text.startsWith("Wave"))).toHaveLength(3);
    expect([(await open().runs()).length, (await storageOf(store).list({ limit: 99 })).length]).toEqual([30, 30]);
  });

  test("expired, missing and failed requests are tried again or reported, one by one", async ({ onTestFinished }) => {
    const { provider, pass } = await setUp(onTestFinished);
    const once = new Map<string, any>([
      ["r0", "expired"],
      ["r1", "missing"],
      ["r2", "server_error"],
    ]);
    provider.fate = (record) => {
      const fate = { r3: "invalid", r4: "expired" }[record] ?? once.get(record) ?? "answered";
      once.delete(record);
      return fate;
    };
    const rows = await pass(6);
    expect(rows.map(({ reason }) => reason?.code)).toEqual([
      undefined,
      undefined,
      undefined,
      "bad_request",
      "batch_failed",
      undefined,
    ]);
    expect(JSON.stringify(rows)).not.toContain(KEY);
    provider.fate = () => "answered";
    expect((await pass(6))[4]!.status).toBe("completed");
    expect(provider.paid.sort()).toEqual(eachTurnOnce(6).filter((paid) => !paid.startsWith("r3")));
  });

  test("the process may stop and come back under changed instructions, with or without batches, and pays once", async ({
    onTestFinished,
  }) => {
    let day = 0;
    const { provider, pass, open } = await setUp(onTestFinished, { instructions: () => `It is day ${day}.` });
    provider.isSlow = true;
    const app = open();
    const first = pass(5, {}, app);
    await until(() => provider.batches.length);
    await expect(pass(5)).rejects.toMatchObject({ code: "run_in_progress" });
    await app.close();
    expect((await first).map(({ reason }) => reason?.code)).toEqual(Array(5).fill("awaiting_batch"));
    [day, provider.isSlow] = [1, false];
    expect((await pass(5, { batch: false })).every(({ success }) => success)).toBe(true);
    expect([provider.paid.sort(), provider.direct]).toEqual([eachTurnOnce(5), 10]);
  });

  test("a batch whose making was cut off is found if it exists, among other people's, and made again if it does not", async ({
    onTestFinished,
  }) => {
    const { provider, pass } = await setUp(onTestFinished);
    const cuts = ["after", "before"];
    provider.cut = (path, when) => {
      if (!/^POST .*batches$/.test(path) || cuts[0] !== when) return false;
      for (let n = 0; n < 3; n++) provider.addForeign(4);
      return Boolean(cuts.shift());
    };
    expect((await pass(4)).every(({ success }) => success)).toBe(true);
    expect([provider.paid.filter((paid) => !paid.startsWith("other")).sort(), provider.direct]).toEqual([
      eachTurnOnce(4),
      0,
    ]);
  });

  test("a queue with little room gets smaller batches, and the last stragglers go by themselves", async ({
    onTestFinished,
  }) => {
    const { provider, pass } = await setUp(onTestFinished);
    provider.room = 5;
    provider.fate = (record, turn) => (record === "r9" && turn === 2 ? "expired" : "answered");
    expect((await pass(10, { batch: { pollMs: 5, stragglers: 0.1 } })).every(({ success }) => success)).toBe(true);
    expect([provider.paid.sort(), provider.direct]).toEqual([eachTurnOnce(10), 1]);
  });

  test("a reply counts for the version that asked for it, whichever reads it", async ({ onTestFinished }) => {
    const { provider, agent, pass, open } = await setUp(onTestFinished);
    provider.fate = (_, turn) => {
      provider.isSlow = turn === 1;
      return "answered";
    };
    const app = open();
    const first = pass(1, {}, app);
    await until(() => provider.batches.length === 3);
    await app.close();
    await first;
    provider.isSlow = false;
    const changed: boolean[] = [];
    for (const version of [agent.with({ instructions: "Be brief." }), agent]) {
      const onRow = (_: unknown, { agentChanged }: { agentChanged: boolean }) => changed.push(agentChanged);
      await collect(open().runAll(version, records(1), { job: "j", id: (record) => record, onRow }));
    }
    expect([changed, provider.direct]).toEqual([[true, false], 0]);
  });

  test("a budget that is enough sets aside what replies have cost, and adds few waves", async ({ onTestFinished }) => {
    const { provider, pass, notices } = await setUp(onTestFinished);
    const model = { ...provider.model, sampling: {} };
    expect((await pass(40, { model, jobBudget: { tokens: 20_000 } })).every(({ success }) => success)).toBe(true);
    expect(provider.batches.length).toBeLessThanOrEqual(6);
    expect(provider.direct).toBe(0);
    expect(notices).toContainEqual(expect.stringMatching(/budget has room for \d+ of 40 requests.*maxTokens/));
  });

  test.for([6000, 2500])(
    "a budget of %d counts what is out, trickles nothing, and is each row's reason",
    async (tokens, { onTestFinished }) => {
      const { provider, pass } = await setUp(onTestFinished);
      const rows = await pass(40, { sampling: { maxTokens: 1000 }, jobBudget: { tokens } });
      expect(new Set(rows.flatMap(({ reason }) => reason?.code ?? []))).toEqual(new Set(["budget_exceeded"]));
      expect([rows.length, Math.min(...provider.batches.map(({ items }) => items.length)) >= 5]).toEqual([40, true]);
      // Each request is 110 tokens, and four run at once.
      expect(provider.paid.length * 110).toBeLessThan(tokens + 4 * 110);
      const { direct } = provider;
      expect(direct > 0).toBe(tokens === 2500);
      expect((await pass(40, { jobBudget: {} })).every(({ success }) => success)).toBe(true);
      expect([provider.paid.sort(), provider.direct]).toEqual([eachTurnOnce(40), direct]);
    },
  );

  test.for(["its runs", "the job", "a fresh start"])(
    "cancelling reaches the provider: %s",
    async (how, { onTestFinished }) => {
      const { provider, pass, open, agent } = await setUp(onTestFinished);
      provider.isSlow = true;
      const app = open();
      const first = pass(3, {}, app);
      await until(async () => provider.batches.length && (await app.runs()).length === 3);
      if (how === "its runs") for (const record of records(3)) await app.cancel(`j/${record}`);
      else await app.close();
      await first;
      if (how === "the job") expect(await open().cancelJob(agent, "j")).toBe(3);
      if (how === "a fresh start") await pass(0, { fresh: true });
      expect([provider.batches[0]!.cancelled, provider.paid]).toEqual([true, []]);
    },
  );

  test("a child's requests go in batches too, and a key's records keep their order", async ({ onTestFinished }) => {
    const { provider, agent, open, book } = await setUp(onTestFinished, { name: "child" });
    const parent = reactAgent({
      model: scriptedModel((request) => resultsIn(request)[0] ?? call("child", { input: lastText(request) })),
      tools: [agent.asTool()],
    });
    const rows = await collect(open().runAll(parent, records(2), { job: "j", key: () => 1, batch: { pollMs: 5 } }));
    expect([rows.map(({ output }) => output), book.runs, provider.direct]).toEqual([
      ["Booked r0.", "Booked r1."],
      [{ record: "r0" }, { record: "r1" }],
      0,
    ]);
  });

  test("a crash at any write pays nothing twice and strands no batch", async ({ onTestFinished }) => {
    const crashAt = async (at: number, after: boolean) => {
      const { provider, pass, open, store } = await setUp(onTestFinished);
      const mortal = dying(storageOf(store), at, after);
      await pass(1, {}, open(mortal.store)).catch((error) => expect(error.message).toBe("The process died."));
      expect((await pass(1, {}, open(asStore(storageOf(store)))))[0]!.output).toBe("Booked r0.");
      expect([provider.paid, provider.direct, provider.batches.length], `${at} ${after}`).toEqual([
        eachTurnOnce(1),
        0,
        3,
      ]);
      return mortal.life.dead;
    };
    const crashed = await Promise.all(
      Array.from({ length: 45 }, (_, at) => crashAt(at + 1, (at % 2 === 0) === (kind === "openai"))),
    );
    expect([crashed[25], crashed.at(-1)]).toEqual([true, false]);
  });
});

test("batches are refused for a model that has none, and for a job without a name", async () => {
  const agent = reactAgent({ model: scriptedModel([]) });
  await expect(collect(testRuntime().runAll(agent, ["a"], { job: "j", batch: true }))).rejects.toThrow('"openai:NAME"');
  await expect(collect(testRuntime().runAll(agent, ["a"], { batch: true }))).rejects.toThrow('Give "job"');
});

test("a wave is split by model, endpoint, count and size", () => {
  const item = (more: object) => ({
    id: "1-a",
    model: "a",
    endpoint: { path: "/" },
    bytes: 1,
    tokens: 1,
    cost: 0,
    ...more,
  });
  const sizes = (items: ReturnType<typeof item>[]) => intoBatches(items, () => 50_000).map(({ length }) => length);
  expect(sizes([item({}), item({ model: "b" }), item({ endpoint: { path: "/", beta: "x" } }), item({})])).toEqual([
    2, 1, 1,
  ]);
  expect(sizes(Array(50_001).fill(item({})))).toEqual([50_000, 1]);
  expect(sizes(Array(4).fill(item({ bytes: 30 * 2 ** 20 })))).toEqual([3, 1]);
});
