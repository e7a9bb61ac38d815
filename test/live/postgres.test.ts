import { readFileSync } from "node:fs";
import { type AddressInfo, connect, createServer } from "node:net";
import { inspect } from "node:util";
import { postgres, reactAgent, runtime, tool } from "treadle";
import { scriptedModel } from "treadle/testing";
import { describe, expect, onTestFinished, test } from "vitest";
import { freePorts } from "../../src/cluster/local/programs.ts";
import type { Fact } from "../../src/core/facts.ts";
import { type NewRun, type Storage, storageOf } from "../../src/core/store.ts";
import { FORMAT_VERSION } from "../../src/stores/postgres/format.ts";
import { waitContract } from "../engine/waits.ts";
import { sharedStoreContract, storeContract } from "../stores/contract.ts";
import { everyFormatOpens } from "../stores/formats.ts";
import { searchContract } from "../stores/search.ts";
import { folderWith } from "../support/folders.ts";
import { postgresForFile, sql } from "../support/postgres.ts";
import { BUILT, cli, startNode, until } from "../support/processes.ts";

const local = await postgresForFile();
const { emptied } = local;
let databases = 0;

async function newDatabase(how = ""): Promise<string> {
  const name = `test${++databases}`;
  await sql(local.url, `CREATE DATABASE ${name} ${how}`);
  return local.url.replace(/\w+$/, name);
}

function opened(url: string, options: Parameters<typeof postgres>[1] = {}): Storage {
  const storage = storageOf(postgres(url, { onNotice: () => {}, ...options }));
  onTestFinished(() => storage.close());
  return storage;
}

const started = [{ type: "started", at: 1 }];
const run = (id: string, more = {}): NewRun => ({
  scope: "",
  id,
  agent: "a",
  job: null,
  key: null,
  parent: null,
  ...more,
});

describe("the contract of every store", () => {
  const make = async () => {
    const url = await emptied();
    return { open: () => postgres(url), source: `treadle.postgres(${JSON.stringify(url)})` };
  };
  storeContract(make);
  sharedStoreContract(make);
  searchContract(async () => (await make()).open());
  waitContract(async () => (await make()).open);
});

test("a cluster's sweep finds a run that goes ahead of a waiting one, and none that waits its turn", async () => {
  const storage = opened(await emptied());
  const key = "t:chat";
  const { row: waiting } = await storage.admit(run("waiting", { key }), started);
  const { row: ahead } = await storage.admit(run("ahead", { key }), [
    { ...started[0]!, overtakes: [waiting.no] } as Fact,
  ]);
  const { row: behind } = await storage.admit(run("behind", { key }), started);
  for (const { no } of [ahead, behind])
    await storage.post([{ no, id: "submitted", fact: { type: "submitted", at: 2 } }]);
  expect((await storage.network!.unattended(["a"], 10)).map(({ id }) => id)).toEqual(["ahead"]);
});

describe("opening", () => {
  everyFormatOpens(FORMAT_VERSION, "sql", async (dump) => {
    const url = await newDatabase();
    await sql(url, dump.toString());
    return postgres(url);
  });

  test("migrates once when many start together", async () => {
    const url = await emptied();
    const admitted = await Promise.all(Array.from({ length: 8 }, () => opened(url).admit(run("x"), started)));
    expect(admitted.filter(({ created }) => created)).toHaveLength(1);
    expect(await sql(url, "SELECT format FROM treadle.store")).toEqual([{ format: FORMAT_VERSION }]);
  });

  test("refuses a newer format, another program's schema and another encoding", async () => {
    const [newer, foreign] = [await emptied(), await newDatabase()];
    await opened(newer).find(1);
    await sql(newer, "UPDATE treadle.store SET format = 99");
    await sql(foreign, "CREATE SCHEMA treadle; CREATE TABLE treadle.looms (id int)");
    const latin = await newDatabase("ENCODING 'LATIN1' TEMPLATE template0");
    await expect(opened(newer).find(1)).rejects.toMatchObject({ code: "store_too_new" });
    await expect(opened(foreign).find(1)).rejects.toMatchObject({ code: "not_a_store" });
    await expect(opened(latin).find(1)).rejects.toThrow("its encoding is LATIN1");
    expect(await sql(foreign, "SELECT tablename FROM pg_tables WHERE schemaname = 'treadle'")).toHaveLength(1);
  });

  test("says what is wrong with an address, and never shows its password", async () => {
    const [closed] = await freePorts(1);
    const withLogin = (login: string) => local.url.replace("treadle@", `${login}@`);
    const cases = [
      [withLogin("stranger:s3cret"), "Check the user name and the password"],
      [`${withLogin("treadle:s3cret")}_missing`, "Create the database first"],
      [`postgres://treadle@127.0.0.1:${closed}/x?password=s3cret`, "does not answer"],
      [withLogin("treadle:12/s3cret"), "percent-encode"],
      [withLogin("treadle:12?s3cret"), "percent-encode"],
      [withLogin("treadle:x#s3cret"), "percent-encode"],
    ] as const;
    const cwd = folderWith();
    const check = async ([url, advice]: (typeof cases)[number]) => {
      const { code, stderr } = await cli(["runs", "--store", url], { cwd, env: { TREADLE_DEBUG: "1" } });
      expect([code !== 0, stderr]).toEqual([true, expect.stringContaining(advice)]);
      expect(stderr).not.toContain("s3cret");
    };
    await Promise.all(cases.map(check));
    expect(inspect(postgres(withLogin("treadle:s3cret")), { depth: 9, showHidden: true })).not.toContain("s3cret");
  });

  test("lets a process exit that never closed it", async () => {
    const script = `import { postgres, reactAgent, runtime } from "${BUILT}";
      const model = { name: "m", generate: async () => ({ content: [{ type: "text", text: "hi" }] }) };
      console.log((await runtime({ store: postgres("${await emptied()}") }).run(reactAgent({ model }), "go")).output);`;
    const { stdout, code } = await startNode(["open.mjs"], { cwd: folderWith({ "open.mjs": script }) }).done;
    expect([stdout, code]).toEqual(["hi\n", 0]);
  });
});

describe("writing", () => {
  test("puts concurrent writes in one transaction, and fails a bad one alone", async () => {
    const url = await emptied();
    const storage = opened(url);
    await Promise.all(Array.from({ length: 100 }, (_, n) => storage.admit(run(`r${n}`), started)));
    expect(await sql(url, "SELECT count(DISTINCT xmin::text)::int AS n FROM treadle.runs")).toEqual([{ n: 1 }]);
    const mixed = await Promise.allSettled(["a", "nul\0", "b"].map((id) => storage.admit(run(id), started)));
    expect(mixed.map(({ status }) => status)).toEqual(["fulfilled", "rejected", "fulfilled"]);
  });

  test("keeps names that are longer than an index entry", async () => {
    const storage = opened(await emptied());
    const long = String.fromCharCode(...Array.from({ length: 1000 }, (_, n) => 0x4e00 + ((n * 7919) % 20_000)));
    const names = { scope: long, job: long, key: long };
    await storage.admit(run(long, names), started);
    await storage.commit({ set: [[long + long, 1]] });
    expect([await storage.list({ ...names, limit: 5 }), await storage.value(long + long)]).toMatchObject([
      [{ id: long }],
      1,
    ]);
  });

  test("applies a write once when its answer is lost", async () => {
    const url = await emptied();
    let answersToLose = 0;
    const proxy = createServer((near) => {
      const far = connect(Number(new URL(url).port), "127.0.0.1");
      near.on("error", () => {}).pipe(far);
      far.on("error", () => {}).on("close", () => near.destroy());
      // Only this side is cut, so the server goes on thinking that the connection is there.
      far.on("data", (data) =>
        data.includes("answers") && answersToLose-- > 0 ? near.unpipe().destroy() : near.write(data),
      );
    });
    await new Promise<void>((done) => proxy.listen(0, "127.0.0.1", done));
    onTestFinished(() => void proxy.close());
    const storage = opened(url.replace(/:\d+/, `:${(proxy.address() as AddressInfo).port}`));
    const losing = <T>(write: () => Promise<T>) => {
      answersToLose = 1;
      return write().finally(() => expect(answersToLose).toBe(-1));
    };
    const { row, created } = await losing(() => storage.admit(run("x"), started));
    const posted = await losing(() => storage.post([{ no: row.no, id: "m", fact: started[0]! }]));
    await losing(() => storage.commit({ add: [["sum", { n: 1 }]] }));
    expect([created, posted, await storage.value("sum")]).toEqual([true, true, { n: 1 }]);
  });

  test("takes over from a frozen owner only when asked to, and then refuses it", async () => {
    const url = await emptied();
    const script = `import { postgres, reactAgent, runtime, tool } from "${BUILT}";
      const model = { name: "m", generate: async () => ({ content: [], calls: [{ name: "work", arguments: {} }] }) };
      const work = tool({ name: "work", run: () => new Promise((done) => { process.on("SIGCONT", done); console.log("working"); }) });
      await runtime({ store: postgres("${url}") }).run(reactAgent({ model, tools: [work] }), "go").catch((e) => console.log(e.code));`;
    const { child, seen, done } = startNode(["hang.mjs"], { cwd: folderWith({ "hang.mjs": script }) });
    await until(() => seen.stdout.includes("working"));
    const storage = opened(url);
    expect((await storage.claim(1, { silentMs: 60_000 })).kind).toBe("owned");
    child.kill("SIGSTOP");
    expect((await storage.claim(1)).kind).toBe("owned");
    await until(async () => (await storage.claim(1, { silentMs: 1000 })).kind === "claimed");
    child.kill("SIGCONT");
    expect([(await done).stdout, (await storage.read(1)).at(-1)?.type]).toEqual([
      "working\nclaim_lost\n",
      "tool_started",
    ]);
  });
});

describe("an outage", () => {
  test("delays a run, which keeps its claim and its watchers and repeats nothing", async () => {
    const url = await emptied();
    const notices: string[] = [];
    const app = runtime({ store: postgres(url, { onNotice: ({ text }) => notices.push(text) }) });
    const observer = runtime({ store: postgres(url, { onNotice: () => {} }) });
    onTestFinished(() => Promise.all([app.close(), observer.close()]).then(() => {}));
    const events: string[] = [];
    let writes = 0;
    const work = tool({
      name: "work",
      async run() {
        writes++;
        await until(() => events.includes("TOOL_EXECUTION_STARTED"));
        await local.server.stop("SIGQUIT");
      },
    });
    const agent = reactAgent({ model: scriptedModel([{ calls: [{ name: "work" }] }, "done"]), tools: [work] });
    const id = await app.start(agent, "go");
    const following = (async () => {
      for await (const { type } of observer.events(id)) events.push(type);
    })();
    await until(() => notices.length > 0);
    await local.server.start();
    await following;
    expect([writes, events.at(-1), (await observer.result(id))?.output]).toEqual([1, "RUN_FINISHED", "done"]);
    expect(notices).toEqual([expect.stringContaining("does not answer"), expect.stringContaining("answers again")]);
  });

  test("is an error once it has lasted longer than outageTimeoutMs", async () => {
    const storage = opened(await emptied(), { outageTimeoutMs: 100 });
    await storage.admit(run("x"), started);
    await local.server.stop();
    const during = await storage.admit(run("y"), started).catch((error) => error.code);
    await local.server.start();
    expect([during, (await storage.admit(run("y"), started)).created]).toEqual(["store_unavailable", true]);
  });
});

test("a script that is parked on a review goes on in another process, and makes no call twice", async () => {
  const store = ["--store", await emptied()];
  const code = `const ticket = [Math.random(), Date.now(), await tools.price()].join();
    await tools.open({ ticket });
    await tools.pay({ ticket });
    await tools.close({ ticket });
    return ticket;`;
  const cwd = folderWith({
    "records.jsonl": '{"n":1}\n',
    "agent.mjs": `import { appendFileSync } from "node:fs";
      import { codeMode, reactAgent, tool } from "treadle";
      import { scriptedModel } from "treadle/testing";
      const noted = (name, options) =>
        tool({ name, input: { type: "object" }, ...options, run: ({ ticket = "" }) => (appendFileSync("calls", name + ticket + "\\n"), "\\0€") });
      const tools = [noted("price", { effect: "read" }), noted("open"), noted("pay", { requiresReview: true }), noted("close")];
      const script = { calls: [{ name: "run_code", args: { code: ${JSON.stringify(code)} } }] };
      const model = scriptedModel(({ messages }) => (messages.length === 1 ? script : messages.at(-1).content[0].text));
      export default reactAgent({ model, tools: [codeMode(tools)] });`,
  });
  const run = async () => (await cli(["run", "agent.mjs", "records.jsonl", ...store], { cwd })).rows[0];
  const [request] = (await run()).reviews;
  const { ticket } = request.args;
  expect(readFileSync(`${cwd}/calls`, "utf8")).toBe(`price\nopen${ticket}\n`);
  await cli(["approve", request.id, ...store], { cwd });
  expect(await run()).toMatchObject({ status: "completed", output: ticket });
  expect(readFileSync(`${cwd}/calls`, "utf8")).toBe(`price\nopen${ticket}\npay${ticket}\nclose${ticket}\n`);
});

test("the command line runs, lists and decides on it, and suggests commands without the password", async () => {
  const store = ["--store", (await emptied()).replace("treadle@", "treadle:s3cret@")];
  const cwd = folderWith({
    "records.jsonl": '{"n":1}\n',
    "agent.ts": `import { appendFileSync } from "node:fs";
      import { reactAgent, tool } from "treadle";
      import { scriptedModel } from "treadle/testing";
      const pay = tool({ name: "pay", requiresReview: true, run: () => appendFileSync("paid", "x") });
      const model = scriptedModel(({ messages }) => (messages.length > 1 ? "done" : { calls: [{ name: "pay" }] }));
      export default reactAgent({ model, tools: [pay] });`,
  });
  const first = await cli(["run", "agent.ts", "records.jsonl", ...store], { cwd });
  const approved = await cli(["approve", first.rows[0].reviews[0].id, ...store], { cwd });
  const second = await cli(["run", "agent.ts", "records.jsonl", ...store], { cwd });
  expect([first.code, second.code, readFileSync(`${cwd}/paid`, "utf8")]).toEqual([3, 0, "x"]);
  expect(first.stderr).toContain("postgres://treadle@127.0.0.1");
  expect(first.stderr + approved.stderr + second.stderr + second.stdout).not.toContain("s3cret");
});
