import { cpSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { expect, test } from "vitest";
import { folderWith } from "../support/folders.ts";
import { cli, ROOT } from "../support/processes.ts";
import { flow, text } from "./support.ts";

test("a workflow that create-workflow saved is run by treadle run, and a faulty draft is never saved", async () => {
  const nodes = {
    text: "input",
    count: { is: "tool", name: "count_words" },
    line: text("{n} words"),
    summary: "output",
  };
  const edges = ["count.result > line.n", "line.text > summary.value"];
  const calls = [
    ["list_node_types", {}],
    ["check_draft", flow(nodes, "text.value > count.text", ...edges)],
    ["save_workflow", { name: "faulty" }],
    ["check_draft", flow(nodes, "text.value > count.args.text", ...edges)],
    ["save_workflow", { name: "count" }],
    ["save_workflow", { name: "count" }],
  ].map(([name, args]) => ({ calls: [{ name, args }] }));
  const cwd = folderWith({
    "texts.csv": "id,text\n1,one two three\n2,four\n",
    "scripted.ts": `
      import { scriptedModel } from "treadle/testing";
      import agent from "./create-workflow/agent.ts";
      const results = ({ messages }) => messages.filter(({ role }) => role === "tool").map(({ content }) => content[0].text);
      const report = (request) => JSON.stringify(results(request).slice(-6)).replaceAll("workflows/", "");
      export default agent.with({ model: scriptedModel([...${JSON.stringify(calls)}, "Saved workflows/other.json.", report]) });`,
  });
  await cli(["init", "create-workflow"], { cwd });
  const built = await cli(["run", "scripted.ts", "--input", "Count the words of a text."], { cwd });
  expect(JSON.parse(built.rows[0].output)).toEqual([
    expect.stringMatching(/agent\(task, tools\).*count_words/s),
    expect.stringContaining('node "count", port "text"'),
    expect.stringContaining("Nothing was saved"),
    "It is valid. Call save_workflow.",
    "Saved count.json.",
    expect.stringContaining("is taken"),
  ]);
  expect(readdirSync(`${cwd}/create-workflow/workflows`)).toEqual(["count.json"]);

  const { code, rows } = await cli(["run", "create-workflow/workflows/count.json", "texts.csv"], { cwd });
  expect([code, rows.map(({ output }) => output.summary)]).toEqual([0, ["3 words", "1 words"]]);
});

test("the example takes its inputs from columns, waits for review, and is resumed after its file is edited", async () => {
  const cwd = folderWith();
  cpSync(`${ROOT}examples/workflow`, cwd, { recursive: true });
  const scripted = `
    import { scriptedModel } from "treadle/testing";
    const reply = ({ tools, messages }) =>
      tools.some(({ name }) => name === "find_order") ? "On Friday." : { output: { refund: JSON.stringify(messages).includes("money") } };
    export const runtimeOptions = { resources: { models: { local: scriptedModel(reply) } } };`;
  writeFileSync(`${cwd}/shop.ts`, scripted, { flag: "a" });
  const run = await cli(["run", "support.json", "tickets.csv"], { cwd });
  const [request] = run.rows[0].reviews;
  expect([run.code, request.message, run.rows[1].output]).toEqual([
    3,
    "Refund €35 for order 101?",
    { reply: "On Friday." },
  ]);

  writeFileSync(`${cwd}/support.json`, readFileSync(`${cwd}/support.json`, "utf8").replaceAll("agree", "consent"));
  await cli(["approve", request.id], { cwd });
  const { rows } = await cli(["resume", "support.json"], { cwd });
  expect(rows[0].output).toEqual({ reply: "We have refunded your kettle." });
});

test("a file as Windows saves it is read, and its faults are listed", async () => {
  const json = `\ufeff// Mine\r\n${JSON.stringify(flow({ q: "inptu", out: "output" }), null, 1)}`;
  const cwd = folderWith({ "flow.json": Buffer.from(json, "utf16le") });
  const { code, stderr } = await cli(["run", "flow.json", "--input", "x"], { cwd });
  expect([code, stderr]).toEqual([
    2,
    expect.stringMatching(/flow.json: .*2 faults.*node "q".*node "out", port "value"/s),
  ]);
});
