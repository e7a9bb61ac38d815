import { reactAgent, sqlite } from "treadle";
import { scriptedModel } from "treadle/testing";
import { expect, onTestFinished, test } from "vitest";
import { batchProvider } from "../jobs/batch/provider.ts";
import { call, collect, spy, testRuntime } from "../support/agents.ts";
import { folderWith } from "../support/folders.ts";
import { cli, until } from "../support/processes.ts";

test("the summary says that another version had begun a run", async () => {
  const agent = (instructions: string) => `
    import { reactAgent, tool } from "treadle";
    import { scriptedModel } from "treadle/testing";
    const model = scriptedModel(({ messages }) => (messages.length > 1 ? "Done." : { calls: [{ name: "look" }] }));
    export default reactAgent({ name: "a", instructions: "${instructions}", model, tools: [tool({ name: "look", run: () => 7 })] });`;
  const cwd = folderWith({ "old.mjs": agent("Help."), "new.mjs": agent("Be brief."), "in.csv": "text\nfirst\n" });
  const pass = (file: string, budget: string) =>
    cli(["run", file, "in.csv", "--job", "j", "--budget", budget], { cwd });
  await pass("old.mjs", "tokens=1");
  expect((await pass("new.mjs", "tokens=9999")).stderr).toContain("Another version of the agent had begun 1 run");
});

test("show has each model, the handover between them, and steering", async () => {
  const cwd = folderWith();
  const app = testRuntime({ store: sqlite(`${cwd}/runs.db`) });
  const agent = reactAgent({
    model: scriptedModel([call("look"), { output: { no_answer: "Too hard." } }], { name: "cheap" }),
    escalateTo: scriptedModel([{ output: { n: 7 } }], { name: "strong" }),
    tools: [spy("look", { run: () => app.steer("r", "Be brief.") })],
    output: { n: "integer" },
  });
  await app.run(agent, "Count.", { id: "r" });
  expect((await cli(["show", "r", "--store", "runs.db"], { cwd })).stdout).toMatch(
    /^Model +cheap$.*^Steered +Be brief\.$.*^Escalated no_answer.*^Model +strong$/ms,
  );
});

test("a call that never ran is shown with its tool and arguments, live and later", async () => {
  const cwd = folderWith({
    "agent.mjs": `
      import { reactAgent, tool } from "treadle";
      import { scriptedModel } from "treadle/testing";
      const model = scriptedModel([{ calls: [{ name: "refund", args: { order_id: "O-1" } }] }, "Which?"], { small: true });
      export default reactAgent({ name: "a", model, tools: [tool({ name: "refund", input: { order_id: "string" }, run: () => 1 })] });`,
  });
  const { stderr, rows } = await cli(["run", "agent.mjs", "--input", "Pay me."], { cwd });
  expect(stderr).toContain('✗ refund {"order_id":"O-1"}: Not run');
  expect((await cli(["show", rows[0].id], { cwd })).stdout).toMatch(/^Not run +refund \{"order_id":"O-1"\}\nFailed /m);
});

test("the summary counts the answers that may tell of a change that was not made", async () => {
  const cwd = folderWith({
    "in.csv": "text\nPay me.\n",
    "agent.mjs": `
      import { reactAgent, tool } from "treadle";
      import { scriptedModel } from "treadle/testing";
      const model = scriptedModel(() => "It is refunded.", { small: true });
      export default reactAgent({ name: "a", model, tools: [tool({ name: "refund", run: () => 1 })] });`,
  });
  const { stderr } = await cli(["run", "agent.mjs", "in.csv"], { cwd });
  expect(stderr).toContain("Warning: 1 answer may tell of a change that was not made.");
  expect(stderr).not.toContain("failed call");
});

test("show says why a call that a crash interrupted is there twice", async () => {
  const agent = `
    import { reactAgent, tool } from "treadle";
    import { scriptedModel } from "treadle/testing";
    const model = scriptedModel(({ messages }) => (messages.length > 1 ? "Done." : { calls: [{ name: "look" }] }));
    const run = () => (process.argv.includes("--no-ask") ? process.kill(process.pid, "SIGKILL") : 7);
    export default reactAgent({ model, tools: [tool({ name: "look", effect: "read", run })] });`;
  const cwd = folderWith({ "a.mjs": agent, "in.csv": "id\nx\n" });
  for (const more of [["--no-ask"], []])
    await cli(["run", "a.mjs", "in.csv", "--job", "j", "--id", "id", ...more], { cwd });
  expect((await cli(["show", "j/x"], { cwd })).stdout).toMatch(/^Call +look {}\nNote +.*made again\.\nCall +look {}$/m);
});

test("steering a batched run does not suggest resuming it", async () => {
  const cwd = folderWith();
  const provider = await batchProvider("openai");
  onTestFinished(() => void provider.close());
  provider.isSlow = true;
  const app = testRuntime({ store: sqlite(`${cwd}/runs.db`), onNotice() {} });
  const rows = collect(app.runAll(reactAgent({ model: provider.model }), ["a"], { job: "j", id: String, batch: true }));
  await until(() => provider.batches.length);
  await app.close();
  await rows;
  const { stderr } = await cli(["steer", "j/a", "Stop.", "--store", "runs.db"], { cwd });
  expect([stderr.includes("a pass over that job"), stderr.includes("resume")]).toEqual([true, false]);
});
