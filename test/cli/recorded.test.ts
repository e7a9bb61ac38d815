import { readdirSync, readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { folderWith } from "../support/folders.ts";
import { cli } from "../support/processes.ts";

const agent = (name: string, order: number) => `
  import { reactAgent, tool } from "treadle";
  import { scriptedModel } from "treadle/testing";
  const tools = [tool({ name: "${name}", input: { order: "integer" }, requiresReview: ({ order }) => order === 9, run: () => "Paid." })];
  const model = scriptedModel(({ messages }) =>
    messages.length > 1 ? "Done." : { calls: [{ name: "${name}", args: { order: Number(messages[0].content[0].text) || ${order} } }] });
  export default reactAgent({ name: "shop", model, tools });`;

test("a job is replayed, checked, forked and exported, with exit codes for CI", async () => {
  const cwd = folderWith({
    "old.mjs": agent("pay", 1),
    "new.mjs": agent("pay", 2),
    "renamed.mjs": agent("refund", 1),
    "in.txt": "x\n5\n9\n",
  });
  const [first] = (await cli(["run", "old.mjs", "in.txt", "--job", "j"], { cwd })).rows;
  const [changed, check, fork, exported] = await Promise.all(
    [
      ["replay", "new.mjs", "--job", "j"],
      ["check", "renamed.mjs"],
      ["fork", "new.mjs", first.id],
      ["export", first.id, "--out", "run.json"],
    ].map((args) => cli(args, { cwd })),
  );
  expect(changed).toMatchObject({
    code: 1,
    stdout: expect.stringMatching(/diverges at turn 1.*\n.*now calls pay with \{"order":2\}/),
  });
  expect(changed!.stderr).toMatch(/2 runs replayed: 1 changed.*tokens recorded.*unfinished or cancelled: 1 run/s);
  expect(check).toMatchObject({ code: 1, stdout: expect.stringContaining("cannot_run") });
  expect(fork!.rows).toMatchObject([{ status: "completed", toolCalls: [{ args: { order: 2 } }] }]);
  expect([exported!.stderr, JSON.parse(readFileSync(`${cwd}/run.json`, "utf8")).format]).toEqual([
    expect.stringContaining("Read it before"),
    1,
  ]);
});

test("a check of a store that is not there fails, and creates none", async () => {
  const cwd = folderWith({ "new.mjs": agent("pay", 1) });
  const { code, stderr } = await cli(["check", "new.mjs", "--store", "prod.db"], { cwd });
  expect([code, stderr, readdirSync(cwd)]).toEqual([2, expect.stringContaining("no store at prod.db"), ["new.mjs"]]);
});
