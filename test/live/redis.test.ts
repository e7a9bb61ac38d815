import { spawn } from "node:child_process";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { inspect } from "node:util";
import { createClient } from "redis";
import { actionAgent, events, type JobOptions, on, type Row, react, redisSink, redisSource, sqlite } from "treadle";
import { scriptedModel } from "treadle/testing";
import { describe, expect, onTestFinished, test } from "vitest";
import { collect, gate, spy, testRuntime } from "../support/agents.ts";
import { folderWith } from "../support/folders.ts";
import { cli, startCli, until } from "../support/processes.ts";
import { freePort, program } from "../support/programs.ts";

const PASSWORD = "hunter2/secret";

interface Item {
  n: number;
  key: string;
  pay?: boolean;
}

/** A server of the test's own, which keeps its data when it is killed. */
async function startRedis() {
  const [port, dir] = [await freePort(), folderWith()];
  const settings = { port, dir, bind: "127.0.0.1", requirepass: PASSWORD, appendonly: "yes", save: "" };
  const args = Object.entries(settings).flatMap(([name, value]) => [`--${name}`, String(value)]);
  const server = `redis://:${encodeURIComponent(PASSWORD)}@127.0.0.1:${port}`;
  async function start() {
    const child = spawn(program("redis-server"), args);
    const exited = once(child, "exit");
    const kill = () => child.kill("SIGKILL") && exited;
    onTestFinished(async () => void (await kill()));
    let said = "";
    child.stdout.on("data", (text) => {
      said += text;
    });
    await until(() => said.includes("Ready to accept") || child.exitCode !== null);
    if (child.exitCode !== null) throw new Error(`redis-server exited:\n${said}`);
    const client = createClient({ url: server, RESP: 2, socket: { reconnectStrategy: false } }).on("error", () => {});
    return { kill, client: await client.connect() };
  }
  let running = await start();
  const send = (...command: (string | Buffer)[]): Promise<any> => running.client.sendCommand(command);
  return {
    port,
    send,
    url: (stream: string) => `${server}/${stream}`,
    add: (...records: object[]) =>
      Promise.all(records.map((each) => send("XADD", "in", "*", "json", JSON.stringify(each)))),
    pending: async (): Promise<number> => (await send("XPENDING", "in", "treadle"))[0],
    results: async (): Promise<any[]> =>
      (await send("XRANGE", "out", "-", "+")).map(([, fields]: any) => JSON.parse(fields[5])),
    kill: () => running.kill(),
    async restart() {
      running = await start();
    },
  };
}

const items = (count: number, keys = 1): Item[] =>
  Array.from({ length: count }, (_, n) => ({ n, key: `k${n % keys}` }));
const numbers = (rows: Row<any>[]) => rows.map(({ input }) => input.n);
const completed = (rows: Row<any>[]) => rows.filter(({ status }) => status === "completed");

/** Notes each record that it runs, and has those with `pay` wait for review. */
function recorder(work?: (item: Item) => unknown) {
  const ran: number[] = [];
  const agent = actionAgent({
    tools: [spy("pay", { requiresReview: true })],
    actions: {
      take: on(events.input, async (item: any, ctx) => {
        ran.push(item.n);
        await work?.(item);
        if (item.pay) ctx.send(events.toolRequest, { calls: [{ name: "pay" }] });
        else ctx.send(events.output, item.n);
      }),
    },
  });
  return { agent, ran };
}

/** Follows a stream in the background. */
function follow(app: ReturnType<typeof testRuntime>, agent: any, url: string, options: JobOptions<Item> = {}) {
  const [rows, stopping] = [[] as Row<Item>[], new AbortController()];
  const done = (async () => {
    const source = redisSource<Item>(url, { follow: true });
    for await (const row of app.runAll(agent, source, { key: ({ key }) => key, signal: stopping.signal, ...options }))
      rows.push(row);
  })();
  const stop = () => {
    stopping.abort();
    return done;
  };
  onTestFinished(stop);
  return { rows, stop };
}

describe("a Redis source", () => {
  test("converts an entry's fields by their types, and fails a bad entry alone", async () => {
    const redis = await startRedis();
    const entries = [
      ["n", "007", "code", "007"],
      ["json", "{broken"],
      ["n", Buffer.from([0xff, 0xfe])],
      ["n", "1", "n", "2"],
      ["n", "x".repeat(9 << 20)],
      ["n", "many", "code", "a"],
      ["n", "3"],
      ["json", '{"n":2,"code":"b"}'],
    ];
    for (const fields of entries) await redis.send("XADD", "in", "*", ...fields);
    const agent = react("n: int -> answer", { model: scriptedModel(() => ({ output: { answer: "ok" } })) });
    const source = redisSource<{ n: number; code: string }>(redis.url("in"));
    const rows = await collect(testRuntime().runAll(agent, source, { key: ({ code }) => code }));
    expect(completed(rows).map(({ input }) => input)).toEqual([
      { n: 7, code: "007" },
      { n: 2, code: "b" },
    ]);
    expect(rows.slice(1, -1).map(({ reason }) => reason?.message)).toEqual(
      [/not valid JSON/, /UTF-8/, /twice/, /8 MB/, /\bn\b/, /no key/].map((said) => expect.stringMatching(said)),
    );
    expect(await redis.pending()).toBe(0);
  });

  test("acknowledges an entry once its result is taken, and runs no redelivery twice, even if it was trimmed", async () => {
    const [redis, app, { agent, ran }] = [await startRedis(), testRuntime(), recorder()];
    await redis.add(...items(4));
    const source = redisSource<Item>(redis.url("in"));
    for await (const row of app.runAll(agent, source)) {
      await until(async () => (await app.runs({ status: "completed" })).length === 4);
      if (row.input.n === 1) break;
    }
    expect(await redis.pending()).toBe(3);
    await redis.send("XTRIM", "in", "MAXLEN", "1");
    expect(numbers(completed(await collect(app.runAll(agent, source))))).toEqual([1, 2, 3]);
    expect([ran.toSorted(), await redis.pending(), await collect(app.runAll(agent, source))]).toEqual([
      [0, 1, 2, 3],
      0,
      [],
    ]);
  });

  test("takes first what a dead consumer left pending, and reports an entry deleted before it was stored", async () => {
    const [redis, { agent, ran }] = [await startRedis(), recorder()];
    const ids = await redis.add(...items(5));
    await redis.send("XGROUP", "CREATE", "in", "treadle", "0");
    await redis.send("XREADGROUP", "GROUP", "treadle", "dead", "COUNT", "3", "STREAMS", "in", ">");
    await redis.send("XDEL", "in", ids[1]);
    const rows = await collect(
      testRuntime().runAll(agent, redisSource<Item>(redis.url("in")), { key: ({ key }) => key }),
    );
    expect([ran, rows[1]!.reason?.message, await redis.pending()]).toEqual([
      [0, 2, 3, 4],
      expect.stringContaining("deleted"),
      0,
    ]);
  });

  test("reads no further ahead than its results are taken, and stops where the stream ended", async () => {
    const [redis, app, { agent }] = [await startRedis(), testRuntime(), recorder()];
    await redis.add(...items(640));
    let [taken, most] = [0, 0];
    for await (const _ of app.runAll(agent, redisSource(redis.url("in")))) {
      most = Math.max(most, await redis.pending());
      await redis.add({ n: ++taken });
    }
    expect(taken).toBe(640);
    expect(most).toBeLessThan(128);
  });

  test("leaves a parked key pending, holds up no other, and goes on at the next start after a decision", async () => {
    const [redis, app, { agent, ran }] = [await startRedis(), testRuntime(), recorder()];
    await redis.add({ n: 0, key: "a", pay: true }, { n: 1, key: "a" }, { n: 2, key: "b" });
    const pass = () => collect(app.runAll(agent, redisSource<Item>(redis.url("in")), { key: ({ key }) => key }));
    const rows = await pass();
    expect([rows.map(({ status }) => status), await redis.pending()]).toEqual([
      ["waiting_for_review", "queued", "completed"],
      2,
    ]);
    await app.decide(rows[0]!.reviews![0]!.id, { decision: "approve" });
    expect([numbers(completed(await pass())), ran, await redis.pending()]).toEqual([[0, 1], [0, 2, 1], 0]);
  });

  test.each(["decided", "resumed elsewhere"])(
    "that is followed gives a key's results in order once it is %s",
    async (how) => {
      const [redis, app, { agent, ran }] = [await startRedis(), testRuntime(), recorder()];
      const { rows } = follow(app, agent, redis.url("in"));
      await redis.add({ n: 0, key: "k0", pay: true }, ...items(100).slice(1));
      await until(() => rows.length === 100);
      await app.decide(rows[0]!.reviews![0]!.id, { decision: "approve" });
      await Promise.all([redis.add({ n: 100, key: "k0" }), how === "decided" || app.resume(agent, rows[0]!.id)]);
      await until(async () => completed(rows).length >= 101 && (await redis.pending()) === 0);
      const all = items(101).map(({ n }) => n);
      expect([numbers(completed(rows)), ran]).toEqual([all, all]);
    },
  );

  test("has one reader at a time, and another takes over", async () => {
    const [redis, { agent, ran }, notices] = [await startRedis(), recorder(), [] as string[]];
    const path = `${folderWith()}/runs.db`;
    const reader = () =>
      follow(testRuntime({ store: sqlite(path), onNotice: ({ text }) => notices.push(text) }), agent, redis.url("in"));
    const first = reader();
    await redis.add(...items(1));
    await until(() => first.rows.length === 1);
    const second = reader();
    await until(() => notices.some((text) => text.includes("takes over")));
    await redis.add(...items(3).slice(1));
    await until(() => first.rows.length === 3);
    await first.stop();
    await redis.add({ n: 3, key: "k0" });
    await until(() => second.rows.length === 1);
    expect([numbers(second.rows), ran]).toEqual([[3], [0, 1, 2, 3]]);
  });

  test("rides out a restart of Redis, with each result written once and in its key's order", async () => {
    const [redis, held, notices] = [await startRedis(), gate(), [] as string[]];
    const { agent, ran } = recorder(({ n }) => n >= 20 && held.opened);
    const app = testRuntime({ onNotice: ({ text }) => notices.push(text) });
    await redis.add(...items(100, 2));
    const job = (async () => {
      await using sink = redisSink(redis.url("out"));
      const source = redisSource<Item>(redis.url("in"));
      for await (const row of app.runAll(agent, source, { key: ({ key }) => key })) await sink.write(row);
    })();
    await until(() => ran.length > 20);
    await redis.kill();
    await until(() => notices.length > 0);
    held.open();
    await redis.restart();
    await job;
    const written = numbers(await redis.results());
    expect(written.toSorted((a, b) => (a % 2) - (b % 2))).toEqual(
      [0, 1].flatMap((odd) => items(50).map(({ n }) => n * 2 + odd)),
    );
    expect([ran.length, await redis.pending()]).toEqual([100, 0]);
  });

  test("gives up on a server that stays away", async () => {
    const [redis, { agent }] = [await startRedis(), recorder()];
    await redis.add(...items(1));
    const source = redisSource(redis.url("in"), { follow: true, outageTimeoutMs: 100 });
    const job = async () => {
      for await (const _ of testRuntime().runAll(agent, source)) await redis.kill();
    };
    await expect(job()).rejects.toMatchObject({ code: "redis_unavailable" });
    expect(inspect(source, { depth: null, showHidden: true })).not.toContain("hunter2");
  });
});

test("a Redis sink adds a result once, and again if its stream was deleted", async () => {
  const [redis, { agent }] = [await startRedis(), recorder()];
  const [done, waiting] = await collect(testRuntime().runAll(agent, [{ n: 0 }, { n: 1, pay: true }]));
  await using sink = redisSink(redis.url("out"));
  expect([await sink.write(done!), await sink.write(done!), await sink.write(waiting!)]).toEqual([true, false, false]);
  await redis.send("DEL", "out");
  await sink.write(done!);
  const { trace: _, ...expected } = done!;
  expect(await redis.results()).toEqual([expected]);
});

describe("treadle run", () => {
  const COUNTING = `
    import { appendFileSync } from "node:fs";
    import { actionAgent, events, on } from "treadle";
    export default actionAgent({ actions: { count: on(events.input, async ({ n }, ctx) => {
      const nonce = await ctx.step("draw", () => Math.random());
      appendFileSync("steps.log", n + " " + nonce + "\\n");
      const seen = [...((await ctx.memory.get("seen")) ?? []), n];
      ctx.memory.set("seen", seen);
      await new Promise((done) => setTimeout(done, 10));
      ctx.send(events.output, seen);
    }) } });`;

  test("keeps order and memory exact for each key across SIGKILLs, and writes each result once", async () => {
    const [redis, cwd] = [await startRedis(), folderWith({ "agent.ts": COUNTING, "steps.log": "" })];
    await redis.add(...items(200, 4));
    const args = ["run", "agent.ts", redis.url("in"), "--key", "key", "--out", redis.url("out")];
    const steps = () => readFileSync(`${cwd}/steps.log`, "utf8").split("\n").filter(Boolean);
    for (const after of [10, 60, 110]) {
      const { child, done } = startCli([...args, "--follow"], { cwd });
      await until(() => steps().length >= after);
      child.kill("SIGKILL");
      await done;
    }
    expect((await cli(args, { cwd })).code).toBe(0);
    const results = await redis.results();
    for (const key of [0, 1, 2, 3]) {
      const all = items(50).map(({ n }) => key + n * 4);
      const outputs = results.filter(({ input }) => input.key === `k${key}`).map(({ output }) => output);
      expect(outputs).toEqual(all.map((_, nth) => [all.slice(0, nth + 1)]));
    }
    const runs = await testRuntime({ store: sqlite(`${cwd}/.treadle/runs.db`) }).runs({ limit: 500 });
    expect([new Set(steps()).size, runs.length, await redis.pending()]).toEqual([200, 200, 0]);
    expect(JSON.stringify([runs, results])).not.toContain("hunter2");
  });

  test("adds to its output file, and ends a followed stream at Ctrl-C", async () => {
    const [redis, cwd] = [await startRedis(), folderWith({ "agent.ts": COUNTING })];
    await redis.add(...items(3));
    const args = ["run", "agent.ts", redis.url("in"), "--out", "out.jsonl"];
    const written = () =>
      readFileSync(`${cwd}/out.jsonl`, "utf8")
        .split("\n")
        .filter(Boolean)
        .map((line) => JSON.parse(line));
    await cli([...args, "--limit", "2"], { cwd });
    expect(numbers(written())).toEqual([0, 1]);
    const { child, done } = startCli([...args, "--follow"], { cwd });
    await until(() => written().length === 3);
    child.kill("SIGINT");
    expect([(await done).code, numbers(written()), await redis.pending()]).toEqual([130, [0, 1, 2], 0]);
  });

  test("writes a file's results to a stream once, and shows a prompt without touching the group", async () => {
    const asking = `import { reactAgent } from "treadle"; import { scriptedModel } from "treadle/testing";
      export default reactAgent({ model: scriptedModel(() => "ok"), prompt: "Number {n}?" });`;
    const [redis, cwd] = [await startRedis(), folderWith({ "agent.ts": asking, "in.csv": "n,key\n1,a\n2,b\n" })];
    for (const _ of [1, 2]) await cli(["run", "agent.ts", "in.csv", "--out", redis.url("out")], { cwd });
    expect(numbers(await redis.results())).toEqual(["1", "2"]);
    await redis.add({ n: 41 });
    expect((await cli(["run", "agent.ts", redis.url("in"), "--dry-run"], { cwd })).stdout).toContain("Number 41?");
    expect(await redis.send("XINFO", "GROUPS", "in")).toEqual([]);
  });

  test("says what is wrong, and never the password", async () => {
    const [redis, cwd] = [await startRedis(), folderWith({ "agent.ts": COUNTING })];
    await Promise.all([redis.add(...items(1)), redis.send("SET", "text", "")]);
    const place = `127.0.0.1:${redis.port}`;
    const refuses = async (said: string, code: number, ...args: string[]) => {
      const { stderr, code: exit } = await cli(["run", "agent.ts", ...args], { cwd });
      expect([stderr, exit]).toEqual([expect.stringContaining(said), code]);
      expect(stderr).not.toContain("hunter2");
    };
    await Promise.all([
      refuses("percent-encode", 2, `redis://:${PASSWORD}@${place}/in`),
      refuses("names no stream", 2, redis.url("0")),
      refuses("no stream redis://", 2, redis.url("typo")),
      refuses("right password", 1, `redis://:hunter2@${place}/in`),
      refuses("not a stream", 1, redis.url("in"), "--out", redis.url("text")),
      refuses("come back as records", 2, redis.url("in"), "--out", redis.url("in")),
      refuses("JSON Lines", 2, redis.url("in"), "--out", "out.csv"),
    ]);
    await redis.kill();
    await refuses("cannot be reached", 1, redis.url("in"));
  });
});
