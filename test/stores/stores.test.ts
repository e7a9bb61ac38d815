import { spawnSync } from "node:child_process";
import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import { createServer } from "node:net";
import { memory, postgres, reactAgent, sqlite } from "treadle";
import { scriptedModel } from "treadle/testing";
import { describe, expect, test } from "vitest";
import { openDatabase, type Param } from "../../src/stores/sqlite/driver.ts";
import { openStoreFile } from "../../src/stores/sqlite/format.ts";
import { list } from "../../src/stores/sqlite/statements.ts";
import { testRuntime } from "../support/agents.ts";
import { folderWith } from "../support/folders.ts";
import { BUILT, BUILT_TESTING } from "../support/processes.ts";
import { portOf } from "../support/sockets.ts";
import { sharedStoreContract, storeContract } from "./contract.ts";
import { searchContract } from "./search.ts";

const agent = reactAgent({ model: scriptedModel(() => "ok") });

describe("memory", () => {
  storeContract(() => ({ open: memory }));
  searchContract(memory);
});

describe("SQLite", () => {
  const make = () => {
    const path = `${folderWith()}/runs.db`;
    return { open: () => sqlite(path), source: `treadle.sqlite(${JSON.stringify(path)})` };
  };
  storeContract(make);
  sharedStoreContract(make);
  searchContract(() => make().open());

  const contents = (folder: string) =>
    readdirSync(folder).map((name) => [name, readFileSync(`${folder}/${name}`).toString("base64")]);
  async function newer(path: string) {
    const first = `${folderWith()}/first.db`;
    const app = testRuntime({ store: sqlite(first) });
    await app.run(agent, "go");
    await app.close();
    const bytes = readFileSync(first);
    bytes.writeUInt32BE(99, 60);
    writeFileSync(path, bytes);
  }
  function foreign(path: string) {
    const db = openDatabase(path);
    db.exec("CREATE TABLE runs (miles)");
    db.close();
  }

  test.each([
    ["a text file", (path: string) => writeFileSync(path, "id,text\n1,hello\n"), "not_a_store"],
    ["another program's database", foreign, "not_a_store"],
    ["a file of a newer format", newer, "store_too_new"],
  ])("refuses %s untouched", async (_what, create, code) => {
    const folder = folderWith();
    await create(`${folder}/runs.db`);
    const before = contents(folder);
    await expect(testRuntime({ store: sqlite(`${folder}/runs.db`) }).run(agent, "go")).rejects.toMatchObject({ code });
    expect(contents(folder)).toEqual(before);
  });

  test.each([
    [{}, "runs_by_scope"],
    [{ agent: "a", parent: null, before: 9, newestFirst: true }, "runs_by_scope"],
    [{ search: { id: "x", terms: [" x"] }, parent: null, newestFirst: true }, "runs_by_scope"],
    [{ job: "j" }, "runs_by_job"],
    [{ key: "k" }, "runs_by_key"],
    [{ ended: false }, "unended_runs"],
  ])("lists a tenant's runs with %j by the index %s", (query, index) => {
    const { db } = openStoreFile(`${folderWith()}/runs.db`);
    let plan = "";
    const all = (sql: string, ...params: Param[]) => {
      plan = JSON.stringify(db.all(`EXPLAIN QUERY PLAN ${sql}`, ...params));
      return [];
    };
    list({ ...db, all }, { scope: "ada", limit: 10, ...query });
    db.close();
    expect(plan).toContain(`INDEX ${index}`);
    expect(plan).not.toContain("TEMP B-TREE");
  });

  test("says that the file is locked, and goes on once it is not", async () => {
    const path = `${folderWith()}/runs.db`;
    const app = testRuntime({ store: sqlite(path, { lockTimeoutMs: 50 }) });
    await app.run(agent, "go", { id: "before" });
    const stranger = openDatabase(path);
    stranger.exec("BEGIN IMMEDIATE");
    await expect(app.run(agent, "go", { id: "during" })).rejects.toMatchObject({ code: "store_locked" });
    stranger.exec("ROLLBACK");
    await app.run(agent, "go", { id: "after" });
    expect((await app.runs()).map(({ id, status }) => `${id} ${status}`)).toEqual([
      "after completed",
      "before completed",
    ]);
  });

  test.runIf(process.platform !== "win32")(
    "says when it can write no more, and has lost nothing that was acknowledged",
    async () => {
      const cwd = folderWith({
        "fill.mjs": `
        import { reactAgent, runtime, sqlite } from "${BUILT}";
        import { scriptedModel } from "${BUILT_TESTING}";
        process.on("SIGXFSZ", () => {});
        const [app, agent] = [runtime({ store: sqlite("runs.db") }), reactAgent({ model: scriptedModel(() => "x".repeat(5000)) })];
        let done = 0;
        try { for (; done < 1000; done++) await app.run(agent, "go", { id: "r" + done }); }
        catch ({ code, message }) { console.log(JSON.stringify({ done, code, message })); }`,
      });
      // A limit on the size of files stands in for a full disk.
      const { done, code, message } = JSON.parse(
        spawnSync("sh", ["-c", 'ulimit -f 2000; exec "$0" fill.mjs', process.execPath], { cwd, encoding: "utf8" })
          .stdout,
      );
      expect([code, message]).toEqual([
        expect.stringMatching(/^store_(full|failed)$/),
        expect.stringContaining("space"),
      ]);
      const app = testRuntime({ store: sqlite(`${cwd}/runs.db`) });
      expect(done).toBeGreaterThan(0);
      expect(await app.runs({ status: "completed", limit: 1000 })).toHaveLength(done);
      expect((await app.run(agent, "go", { id: `r${done}` })).status).toBe("completed");
    },
  );
});

test("PostgreSQL says what to check when TLS fails", async () => {
  const withoutTls = createServer((socket) => socket.on("error", () => {}).once("data", () => socket.end("N")));
  const store = postgres(`postgres://127.0.0.1:${await portOf(withoutTls)}/x?sslmode=verify-full`);
  await expect(testRuntime({ store }).runs()).rejects.toThrow("Check sslmode");
});
