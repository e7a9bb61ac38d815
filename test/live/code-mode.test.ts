import { readFileSync } from "node:fs";
import { codeMode, memory, type Runtime, runtime } from "treadle";
import { expect, test } from "vitest";
import { asStore, storageOf } from "../../src/core/store.ts";
import { expectValidHistory, gate, spy, testRuntime } from "../support/agents.ts";
import { dying } from "../support/dying.ts";
import { folderWith } from "../support/folders.ts";
import { BUILT, BUILT_TESTING, cli, startNode } from "../support/processes.ts";
import { scripting, told } from "../tools/code/support.ts";

const ID = { id: "r" };

/** Runs a script to its end, with a crash at one write of its first process. Resolves to whether it crashed. */
async function survive(at: number, after: boolean): Promise<boolean> {
  const storage = storageOf(memory());
  const { store, life } = dying(storage, at, after);
  let alive = () => !life.dead;
  const effects: string[] = [];
  const write = (name: string, options = {}) =>
    spy(name, { ...options, run: (args) => alive() && effects.push(`${name} ${JSON.stringify(args)}`) });
  const price = spy("price", { effect: "read", run: ({ n }) => n * 10 });
  const code = `const prices = await Promise.all([1, 2].map((n) => tools.price({ n })));
    const ticket = [Math.random(), Date.now()].join();
    await tools.open({ ticket });
    await tools.refund({ euros: prices[0] + prices[1] });
    await tools.close({ ticket });
    return ticket;`;
  const agent = scripting(code, [
    codeMode([price, write("open"), write("refund", { requiresReview: true }), write("close")]),
  ]);

  async function drive(app: Runtime) {
    for (;;) {
      const result = await app.run(agent, "Go.", ID);
      if (result.status !== "waiting_for_review") return result;
      for (const { id, kind, tool } of result.reviews) {
        const happened = effects.some((effect) => effect.startsWith(tool!));
        if (kind === "call") await app.decide(id, { decision: "approve" });
        else await app.decide(id, happened ? { decision: "happened", result: 1 } : { decision: "retry" });
      }
    }
  }
  await drive(runtime({ store })).catch((error) => expect(error.message).toBe("The process died."));
  alive = () => true;
  const result = await drive(runtime({ store: asStore(storage) }));

  const ticket = JSON.stringify({ ticket: result.output });
  expect(effects).toEqual([`open ${ticket}`, 'refund {"euros":30}', `close ${ticket}`]);
  expect(result.toolCalls.map(({ name }) => name).join()).toBe("run_code,price,price,open,refund,close");
  agent.requests.forEach(expectValidHistory);
  return life.dead;
}

test.each(["before", "after"])(
  "a crash just %s each write of a script with reads, writes and a review repeats no write and loses nothing",
  async (when) => {
    let at = 1;
    while (await survive(at, when === "after")) at++;
    expect(at).toBeGreaterThan(25);
  },
);

test("a script that is killed in a write goes on in processes of other time zones, and the CLI shows its calls beneath it", async () => {
  const code =
    "const day = new Date(2031, 0, 1).toJSON();\nfor (const n of [1, 2, 3]) await tools.pay({ n, day });\nreturn day;";
  const cwd = folderWith({
    "agent.mjs": `import { appendFileSync } from "node:fs";
      import { codeMode, reactAgent, tool } from "${BUILT}";
      import { scriptedModel } from "${BUILT_TESTING}";
      const pay = tool({
        name: "pay",
        input: { n: "integer", day: "string" },
        requiresReview: ({ n }) => n === 3,
        onInterrupted: () => ({ happened: true, result: "Paid." }),
        run({ n }) {
          appendFileSync("paid", String(n));
          if (n === 2) process.kill(process.pid, "SIGKILL");
        },
      });
      const script = { calls: [{ name: "run_code", args: { code: ${JSON.stringify(code)} } }] };
      const model = scriptedModel(({ messages }) => (messages.length === 1 ? script : messages.at(-1).content[0].text));
      export default reactAgent({ name: "payer", model, tools: [codeMode([pay])] });`,
    "main.mjs": `import { runtime, sqlite } from "${BUILT}";
      import agent from "./agent.mjs";
      const app = runtime({ store: sqlite("runs.db") });
      const { output, status, reviews = [] } = await app.run(agent, "Go.", { id: "r" });
      for (const { id } of reviews) await app.decide(id, { decision: "approve" });
      console.log(output ?? status);
      await app.close();`,
  });
  const said: string[] = [];
  for (const TZ of ["Asia/Tokyo", "America/Lima", "Europe/Oslo"])
    said.push((await startNode(["main.mjs"], { cwd, env: { TZ } }).done).stdout.trim());
  expect(said).toEqual(["", "waiting_for_review", "2031-01-01T00:00:00.000Z"]);
  expect(readFileSync(`${cwd}/paid`, "utf8")).toBe("123");
  const { stdout } = await cli(["show", "r", "--store", "runs.db"], { cwd });
  expect(stdout).toMatch(/\nCall +run_code .*\n {4}Input +const day.*\n +for .*\n.*\n {4}Call +pay {"n":1/);
});

test("a loop of promises ends at the time limit", async () => {
  expect(await told("for (;;) await 0", [codeMode([], { timeoutMs: 500 })])).toContain("time limit");
});

test("with more scripts than threads, one that waits gives up its thread and is replayed", async () => {
  const app = testRuntime();
  const all = gate();
  const meet = spy("meet", { run: () => (meet.runs.length === 9 ? all.open() : all.opened) });
  const agent = scripting("const n = Math.random(); await tools.meet({ n }); return n", [codeMode([meet])]);
  const results = await Promise.all(Array.from({ length: 9 }, () => app.run(agent, "Go.")));
  expect(new Set(results.map(({ output }) => Number(output)))).toEqual(new Set(meet.runs.map(({ n }) => n)));
  expect(new Set(meet.runs.map(({ n }) => n)).size).toBe(9);
});
