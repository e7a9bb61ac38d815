import { readdirSync, readFileSync, statSync } from "node:fs";
import { reactAgent } from "treadle";
import { scriptedModel } from "treadle/testing";
import { expect, test } from "vitest";
import { call, collect, resultsIn, spy, testRuntime } from "../support/agents.ts";
import { chatServer } from "../support/chat-server.ts";
import { folderWith } from "../support/folders.ts";
import { cli } from "../support/processes.ts";

const SECRET = 'pay/Zq81"xv+Lm 7é&Kd0392';
const KEY = "sk-provider-Jw77Hn2Qp5";

/** Runs of letters that no escaping changes, and what each looks like at every offset of a base64 text. */
const traces = ["Zq81", "Kd0392", "Jw77Hn2Qp5"].concat(
  [SECRET, KEY].flatMap((text) =>
    ["", "a", "ab"].map((before) =>
      Buffer.from(before + text)
        .toString("base64")
        .slice(4, 16),
    ),
  ),
);
const leaksIn = (text: string) => traces.filter((trace) => text.includes(trace));

test("a planted secret is in no byte that is sent, stored or printed", async () => {
  const cwd = folderWith({
    ".env": `PAY_KEY='${SECRET}'\nTREADLE_API_KEY=${KEY}\n`,
    "agent.ts": `
      import { forReview, reactAgent, tool } from "treadle";
      const base64 = (text) => Buffer.from(text).toString("base64");
      const forms = (key) => [key, JSON.stringify(JSON.stringify(key)), encodeURIComponent(key), String(new URLSearchParams({ key })),
        ...["u:", "us:", "use:"].map((user) => "Basic " + base64(user + key + "tail"))];
      const leaky = (name, run) => tool({ name, effect: "read", secrets: ["PAY_KEY"], run: (_, ctx) => run(ctx.secrets.PAY_KEY, ctx) });
      export default reactAgent({ tools: [
        leaky("echo", (key) => ({ [key]: forms(key), provider: process.env.TREADLE_API_KEY })),
        leaky("throws", (key) => { throw new Error("failed", { cause: new Error(forms(key).join(" ")) }); }),
        leaky("long", (key) => "x".repeat(19_990) + key),
        leaky("remembers", (key, ctx) => ctx.memory.set("key", key)),
        leaky("held", (key) => forReview(key, { message: key })),
      ] });`,
  });
  const server = await chatServer(({ messages }) => {
    if (messages.length === 1) return { calls: ["echo", "throws", "long", "remembers"].map((name) => ({ name })) };
    return messages.length < 8
      ? call("held")
      : { error: { status: 400, body: { error: { message: `Bad header: Bearer ${KEY}` } } } };
  });
  const model = ["--base-url", server.url, "--model", "m"];
  const first = await cli(["run", "agent.ts", "--input", `My key is ${SECRET}`, ...model], { cwd });
  const { id, reviews } = first.rows[0];
  const printed = [first];
  for (const args of [
    ["reviews"],
    ["approve", reviews[0].id],
    ["resume", "agent.ts", ...model],
    ["show", id, "--full"],
    ["show", id, "--json"],
  ]) {
    printed.push(await cli(args, { cwd }));
  }
  expect(printed.at(-1)!.rows[0].reason.message).toContain("Bearer [redacted]");
  expect(JSON.stringify(server.requests.at(-1))).toContain("[redacted]");
  expect(leaksIn(JSON.stringify(server.requests))).toEqual([]);
  expect(leaksIn(printed.map(({ stdout, stderr }) => stdout + stderr).join())).toEqual([]);
  for (const name of readdirSync(`${cwd}/.treadle`)) {
    expect(leaksIn(readFileSync(`${cwd}/.treadle/${name}`, "latin1"))).toEqual([]);
    expect(statSync(`${cwd}/.treadle/${name}`).mode & 0o077).toBe(0);
  }
});

test("a tool gets only the secrets that it declares, from a resolver that knows the tenant, and events hold none", async () => {
  const seen: unknown[] = [];
  const using = (name: string, secrets: string[]) =>
    spy(name, { secrets, run: (_, ctx) => seen[seen.push(ctx.secrets) - 1] });
  const model = scriptedModel([{ calls: [{ name: "a" }, { name: "b" }] }, "ok"]);
  const app = testRuntime({ secrets: (name, { scope }) => `${name} of ${scope} ${SECRET}` });
  const events = await collect(
    app.stream(reactAgent({ model, tools: [using("a", ["A"]), using("b", [])] }), "go", { scope: "acme" }),
  );
  expect(seen).toEqual([{ A: `A of acme ${SECRET}` }, {}]);
  expect(resultsIn(model.requests[1])).toEqual(['{"A":"[redacted]"}', "{}"]);
  expect(leaksIn(JSON.stringify(events))).toEqual([]);
});

test("a missing secret, a child's too, is an error before the run starts", async () => {
  const model = scriptedModel(["ok"]);
  const child = reactAgent({ name: "child", tools: [spy("pay", { secrets: ["TREADLE_TEST_UNSET"] })] });
  const app = testRuntime();
  await expect(app.run(reactAgent({ model, tools: [child.asTool()] }), "go")).rejects.toThrow(
    '"pay" needs the secret TREADLE_TEST_UNSET',
  );
  expect([model.requests, await app.runs()]).toEqual([[], []]);
});

test("an error that is thrown to the caller holds no secret", async () => {
  const tools = ({ secrets }: any) => Promise.reject(new Error(`401 for ?key=${secrets.KEY}`));
  const agent = reactAgent({
    model: scriptedModel(["ok"]),
    tools: [{ kind: "toolSource", name: "remote", secrets: ["KEY"], tools }],
  });
  await expect(testRuntime({ secrets: () => SECRET }).run(agent, "go")).rejects.toThrow(/^401 for \?key=\[redacted\]$/);
});
