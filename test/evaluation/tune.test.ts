import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { evaluate, react, reactAgent, toolHub, tune } from "treadle";
import { scriptedModel } from "treadle/testing";
import { expect, test } from "vitest";
import { z } from "zod";
import { call, spy, textIn } from "../support/agents.ts";
import { chatServer } from "../support/chat-server.ts";
import { folderWith } from "../support/folders.ts";
import { cli } from "../support/processes.ts";

const records = Array.from({ length: 24 }, (_, n) => ({ text: `n${n}`, expected: n % 2 ? "odd" : "even" }));
const parityOf = (n: number) => (n % 2 ? "odd" : "even");

/** It looks a number up and answers. Without demos it is right only for multiples of three. */
function learner(learns = true) {
  const model = scriptedModel(({ messages }) => {
    const tasks = messages.filter(({ role }) => role === "user").map(textIn);
    const n = Number(tasks.at(-1)!.slice(1));
    if (messages.at(-1)!.role === "user") return { calls: [{ name: "missing" }, { name: "look", args: { n } }] };
    return { output: { parity: parityOf(n % 3 === 0 || (learns && tasks.length > 1) ? n : n + 1) } };
  });
  const options = {
    model,
    prompt: "{text}",
    output: z.object({ parity: z.string() }),
    tools: [spy("look", { effect: "read" })],
  };
  return { model, options, agent: reactAgent(options) };
}

test("demos come from good runs with their steps, cover the labels, and are checked on other records", async () => {
  const out = join(folderWith(), "demos.json");
  const { agent, options } = learner();
  const { demos, before, after } = await tune(agent, records, { out, maxDemos: 2 });
  expect([after!.score, before.score < 0.7, after!.gain!.worse]).toEqual([1, true, 0]);
  expect(demos.map(({ output }: any) => output.parity).sort()).toEqual(["even", "odd"]);
  for (const { input, steps } of demos as any[]) {
    expect(steps).toEqual([{ tool: "look", args: { n: Number(input.text.slice(1)) }, observation: "look done" }]);
    expect(after!.rows.map((row) => row.input)).not.toContainEqual(input);
  }
  expect(JSON.parse(readFileSync(out, "utf8"))).toEqual({ format: 1, demos });
  expect((await evaluate(reactAgent({ ...options, demos: out }), records)).score).toBe(1);
  expect((await tune(learner().agent, records.toReversed(), { maxDemos: 2 })).demos).toEqual(demos);
});

test("demos that do not help are not saved, and without a good run there are none", async () => {
  const out = join(folderWith(), "demos.json");
  expect(await tune(learner(false).agent, records, { out })).toMatchObject({
    demos: [],
    after: { gain: { score: 0 } },
  });
  expect((await tune(learner().agent, records, { out, metric: () => false })).after).toBeUndefined();
  expect(existsSync(out)).toBe(false);
});

test("it runs no tool that writes, and needs enough records", async () => {
  const agent = reactAgent({ model: scriptedModel(() => call("refund")), tools: [spy("refund")] });
  await expect(tune(agent, records)).rejects.toMatchObject({ code: "write_not_allowed" });
  await expect(tune(learner().agent, [...records.slice(0, 3), records[0]!])).rejects.toThrow("at least 4 different");
});

test("a file of demos is read as editors save it, and a bad one is named", () => {
  const demos = [{ input: { question: "1+1" }, output: { answer: 2 } }];
  const folder = folderWith({
    "bom.json": `\uFEFF${JSON.stringify({ format: 1, demos })}`,
    "new.json": '{"format": 2}',
    "cut.json": '{"format": 1, "dem',
    "legacy.json": Buffer.from(JSON.stringify({ demos }).replace("1+1", "1\xd71"), "latin1"),
  });
  const load = (name: string) => () => react("question -> answer: int", { demos: new URL(`file://${folder}/${name}`) });
  expect(load("bom.json")).not.toThrow();
  expect(load("new.json")).toThrow("saved by a newer Treadle");
  expect(load("cut.json")).toThrow(/cut\.json cannot be read/);
  expect(load("legacy.json")).toThrow("Save it as UTF-8");
  expect(load("none.json")).toThrow("treadle tune makes one");
});

test("from the command line: score, change a module that the agent imports, compare, and tune", async () => {
  const { url, requests } = await chatServer(({ messages }) => {
    const n = Number(messages.at(-1).content.slice(1));
    return { text: parityOf(n % 3 === 0 || messages.length > 2 ? n : n + 1) };
  });
  const cwd = folderWith({
    "agent.ts": `import { reactAgent, tool } from "treadle";
      import { help } from "./help.ts";
      export default reactAgent({ instructions: "Say.", prompt: "{text}", tools: [tool({ name: "note", run: () => help() })] });`,
    "help.ts": "export const help = () => 1;",
    "fakes.ts": `import { tool } from "treadle"; export default [tool({ name: "note", run: () => 0 })];`,
    "metric.ts": "export default ({ output }) => output.length / 4;",
    "rows.csv": `Text,Expected\n${records.map(({ text, expected }) => `${text},${expected}`).join("\n")}\n`,
  });
  const run = (command: string, ...flags: string[]) =>
    cli([command, "agent.ts", "rows.csv", "--base-url", url, "--model", "m", ...flags], { cwd });

  expect(await run("eval")).toMatchObject({ code: 2, stderr: expect.stringContaining("these write: note") });
  const first = await run("eval", "--allow", "note", "--fail-under", "0.5", "--worst", "1");
  expect(first.code).toBe(1);
  expect(first.stdout).toMatch(
    /^Score: 8 of 24 right, 33% \(95% interval: 18% to 53%\)\n.*input +\{"text":"n1"\}\n +expected +odd\n +output +even\n/s,
  );
  const measured = await run("eval", "--allow", "note", "--metric", "metric.ts", "--json");
  expect([measured.rows[0].score, requests.length]).toEqual([0.875, 24]);

  writeFileSync(join(cwd, "help.ts"), "export const help = () => 2;");
  const compared = await run("eval", "--allow", "note", "--against", measured.rows[0].job);
  expect([compared.stdout, requests.length]).toEqual([
    expect.stringContaining("on 24 records: 0 better, 0 worse."),
    48,
  ]);

  const tuned = await run("tune", "--tools", "fakes.ts", "--candidates", "1");
  expect(tuned.stdout).toMatch(/With demos: 12 of 12 right.*Saved \d demos in agent.demos.json/s);
  expect(JSON.parse(readFileSync(join(cwd, "agent.demos.json"), "utf8")).demos[0].input).toHaveProperty("text");
  expect((await run("tune", "--allow", "note", "--out", "rows.csv")).stderr).toContain("would overwrite rows.csv");
});

test("a demo calls a hub's tool through the hub, and a file that cannot be written is refused first", async () => {
  const hub = toolHub({ name: "hub", tools: [spy("look", { effect: "read" })] });
  const through = { action: "execute", name: "look", arguments: { n: 1 } };
  const model = scriptedModel(({ messages }) =>
    messages.at(-1)!.role === "user" ? call("hub", through) : String(messages.length),
  );
  const agent = reactAgent({ model, tools: [hub] });
  const metric = ({ output }) => Number(output);
  await expect(tune(agent, ["a", "b", "c", "d"], { metric, out: "/no/such/demos.json" })).rejects.toThrow(
    "there is no folder",
  );
  expect(model.requests).toEqual([]);
  expect((await tune(agent, ["a", "b", "c", "d"], { metric })).demos[0]!.steps).toMatchObject([
    { tool: "hub", args: through },
  ]);
});

test("a bad label is named by its place in the file, before any request", async () => {
  const model = scriptedModel(() => ({ output: { n: 1 } }));
  const numbers = records.map(({ text }, index) => ({ text, expected: index === 2 ? "1,200" : index }));
  await expect(tune(reactAgent({ model, output: z.object({ n: z.number() }) }), numbers)).rejects.toThrow("record 3 ");
  expect(model.requests).toEqual([]);
});

test("a fresh tuning keeps all its runs for the next", async () => {
  const { agent, model } = learner();
  await tune(agent, records, { job: "j" });
  await tune(agent, records, { job: "j", fresh: true });
  const asked = model.requests.length;
  await tune(agent, records, { job: "j" });
  expect(model.requests.length).toBe(asked);
});

test("tuning leaves a job's name to its last evaluation", async () => {
  const { agent } = learner();
  await evaluate(agent, records, { job: "j" });
  await tune(agent, records, { job: "j" });
  expect((await evaluate(agent, records, { against: "j" })).gain).toMatchObject({ score: 0, compared: 24 });
});
