import { expect, test } from "vitest";
import { folderWith } from "../support/folders.ts";
import { cli } from "../support/processes.ts";

const AGENT = `
  import { askUser, reactAgent, tool, waitForSignal } from "treadle";
  import { scriptedModel } from "treadle/testing";
  const tools = [
    tool({ name: "ask", run: () => askUser({ message: "How many?", schema: { type: "integer" } }) }),
    tool({ name: "pay", run: () => waitForSignal("paid") }),
  ];
  const model = scriptedModel(({ messages }) =>
    messages.length === 1
      ? { calls: [{ name: "ask" }, { name: "pay" }].slice(0, messages[0].content[0].text === "ask" ? 1 : 2) }
      : messages.slice(2).map(({ content }) => content[0].text).join("|"));
  export default reactAgent({ model, tools });`;

test("a run is answered, signalled and steered by other commands", async () => {
  const cwd = folderWith({ "agent.mjs": AGENT });
  const [{ id, reviews }] = (await cli(["run", "agent.mjs", "--input", "go"], { cwd })).rows;
  expect(await cli(["answer", reviews[0].id, "two"], { cwd })).toMatchObject({
    code: 2,
    stderr: expect.stringContaining("schema"),
  });
  await cli(["answer", reviews[0].id, "2"], { cwd });
  expect(await cli(["resume", "agent.mjs"], { cwd })).toMatchObject({
    code: 3,
    stderr: expect.stringContaining('the signal "paid"'),
  });
  await Promise.all([cli(["signal", id, "paid", "card"], { cwd }), cli(["steer", id, "Be brief."], { cwd })]);
  expect((await cli(["resume", "agent.mjs"], { cwd })).rows).toMatchObject([{ output: "2|card|Be brief." }]);
});

test("a chat asks in place, and again if the answer does not fit", async () => {
  const { stdout, stderr } = await cli(["chat", "agent.mjs"], {
    cwd: folderWith({ "agent.mjs": AGENT }),
    stdin: "ask\ntwo\n27\n",
  });
  expect(stderr).toMatch(/How many\?.*does not fit/s);
  expect(stdout + stderr).toContain("27");
});

test("a whole number that is too long to hold is never rounded", async () => {
  const cwd = folderWith({ "agent.mjs": AGENT });
  const long = "12345678901234567891";
  const [{ input, reviews }] = (await cli(["run", "agent.mjs", "--input", `{"order": ${long}}`], { cwd })).rows;
  expect(input).toEqual({ order: long });
  expect(await cli(["answer", reviews[0].id, long], { cwd })).toMatchObject({
    code: 2,
    stderr: expect.stringContaining("schema"),
  });
});
