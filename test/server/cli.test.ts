import { expect, it } from "vitest";
import { folderWith } from "../support/folders.ts";
import { cli, startCli, until } from "../support/processes.ts";
import { clientOf } from "./support.ts";

const moduleOf = (name: string, runtimeOptions = "{}"): string => `
import { reactAgent, tool } from "treadle";
import { scriptedModel } from "treadle/testing";
const refund = tool({ name: "refund", input: { type: "object" }, requiresReview: true, run: () => "paid" });
const model = scriptedModel(({ messages }) => {
  const said = messages.at(-1).content[0].text;
  if (said === "think" && process.env.HANG) return new Promise(() => {});
  return said === "refund" ? { calls: [{ name: "refund" }] } : said;
});
export default reactAgent({ name: "${name}", model, tools: [refund] });
export const runtimeOptions = ${runtimeOptions};
`;

async function serve(cwd: string, args: string[], env: Record<string, string> = {}) {
  const started = startCli(["serve", ...args, "--port", "0"], { cwd, env: { TREADLE_TOKEN: "", ...env } });
  const url = await until(() => /http:\S+/.exec(started.seen.stderr)?.[0] || started.child.exitCode);
  expect(url, started.seen.stderr).toMatch(/^http:\/\/127\.0\.0\.1:/);
  return { ...started, ...clientOf(url as string) };
}

it("takes up, after being killed, what was running, queued and decided on the command line", async () => {
  const cwd = folderWith({ "agent.mjs": moduleOf("clerk") });
  const first = await serve(cwd, ["agent.mjs", "--concurrency", "1"], { HANG: "1" });
  const { body } = await first.ask("/api/runs", { id: "parked", input: "refund" });
  for (const id of ["running", "queued"]) await first.ask("/api/runs", { id, input: "think", respond: "detach" });
  await until(async () => (await first.statusOf("running")) === "running");
  first.child.kill("SIGKILL");
  await first.done;

  const second = await serve(cwd, ["agent.mjs"]);
  const following = await second.send("/api/runs/parked/events");
  await cli(["approve", body.reviews[0].id], { cwd });
  expect(await following.text()).toMatch(/"output":"paid"/);
  for (const id of ["running", "queued"]) await until(async () => (await second.statusOf(id)) === "completed");
  second.child.kill("SIGTERM");
  expect((await second.done).code).toBe(0);
});

it("serves several agents to those who have its token", async () => {
  const resources = (name: string): string => `{ resources: { models: { ${name}: model } } }`;
  const cwd = folderWith({ "a.mjs": moduleOf("a", resources("a")), "b.mjs": moduleOf("b", resources("b")) });
  const { ask } = await serve(cwd, ["a.mjs", "b.mjs", "--store", "memory"], { TREADLE_TOKEN: "a-long-enough-token" });
  expect((await ask("/api/agents", undefined, { authorization: "Bearer wrong" })).status).toBe(401);
  const { body } = await ask("/api/agents", undefined, { authorization: "Bearer a-long-enough-token" });
  expect(body.agents).toMatchObject([{ name: "a" }, { name: "b" }]);
});

it("does not start beyond loopback without a token", async () => {
  // The module is missing too, so that nothing could listen even if the check were gone.
  const args = ["serve", "missing.mjs", "--host", "0.0.0.0"];
  const { code, stderr } = await cli(args, { cwd: folderWith(), env: { TREADLE_TOKEN: "" } });
  expect([code, stderr]).toEqual([2, expect.stringContaining("TREADLE_TOKEN")]);
});
