import { once } from "node:events";
import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { join } from "node:path";
import type { Browser, Page } from "playwright-core";
import { type Agent, forReview, type Runtime, reactAgent, TreadleError, workflow } from "treadle";
import { fetchHandler, type HandlerOptions, nodeListener } from "treadle/server";
import { scriptedModel } from "treadle/testing";
import { afterAll, beforeAll, expect, onTestFinished, test } from "vitest";
import { button, hasStatus, launch, open, sees } from "../inspector/support/browser.ts";
import { call, collect, gate, lastText, spy, testRuntime } from "../support/agents.ts";
import { folderWith } from "../support/folders.ts";
import { ROOT, startCli, until } from "../support/processes.ts";
import { flow } from "../workflows/support.ts";

let browser: Browser;
beforeAll(async () => {
  browser = await launch();
});
afterAll(() => browser?.close());

/** Mounted under a path, as in a user's own app. */
async function serve(app: Runtime, agents: Agent[], options: Partial<HandlerOptions> = {}): Promise<string> {
  const handler = fetchHandler(app, { agents, basePath: "/agents", authorize: () => ({ operator: true }), ...options });
  const server = createServer(nodeListener(handler)).listen(0, "127.0.0.1");
  onTestFinished(() => server.close().closeAllConnections());
  await once(server, "listening");
  return `http://127.0.0.1:${(server.address() as AddressInfo).port}/agents/`;
}

/** Makes one call, and answers with what came of it. */
function caller(tool: ReturnType<typeof spy>, args: Record<string, unknown> = {}) {
  const model = scriptedModel((request) => (request.messages.length === 1 ? call(tool.name, args) : lastText(request)));
  return reactAgent({ name: `uses-${tool.name}`, model, tools: [tool] });
}

async function tabTo(page: Page, name: string): Promise<void> {
  for (let presses = 0; presses < 30; presses++) {
    await page.keyboard.press("Tab");
    if ((await page.evaluate("document.activeElement.innerText")) === name) return;
  }
  expect.fail(`The Tab key never reached "${name}".`);
}

test("a run is watched live, pauses, outlasts a killed server, is approved from the page, and completes", async () => {
  const cwd = folderWith();
  const start = async (port: string) => {
    const server = startCli(["serve", `${ROOT}test/inspector/support/refunds.mjs`, "--port", port], { cwd });
    return { ...server, url: await until(() => /http:\S+/.exec(server.seen.stderr)?.[0]) };
  };
  const first = await start("0");
  const page = await open(browser, first.url);
  await sees(page, "Nothing has run yet");
  await page.getByRole("link", { name: "Try an agent" }).click();
  await page.getByLabel("ticket").fill("My lamp arrived broken.");
  await button(page, "Start the run").click();

  await sees(page, "Turn 1");
  writeFileSync(join(cwd, "begin"), "");
  await sees(page, /^The lamp is broken,$/);
  await hasStatus(page, "Running");
  writeFileSync(join(cwd, "go"), "");
  await hasStatus(page, "Needs review");
  await page.getByRole("article", { name: "Run refund?" }).getByText("A-1042").waitFor();

  first.child.kill("SIGKILL");
  await first.done;
  await sees(page, "Reconnecting");
  await start(new URL(first.url).port);
  await page.getByText("Reconnecting").waitFor({ state: "detached" });
  expect(existsSync(join(cwd, "refunds.txt"))).toBe(false);

  await button(page, "Approve").click();
  await hasStatus(page, "Completed");
  await sees(page, "Your order has been refunded.");
  expect(readFileSync(join(cwd, "refunds.txt"), "utf8")).toBe("A-1042\n");
  const steps = ["Input", "Turn 1", "Paused for review", "Turn 2", "Answer"];
  expect(await page.getByRole("region", { name: "Steps" }).locator("h3").allInnerTexts()).toEqual(steps);

  await button(page, "Request of Turn 2").click();
  await page.getByRole("dialog").getByText("The money is on its way.").waitFor();
  await page.getByRole("dialog").getByText("Settle the ticket.").waitFor();
  await page.keyboard.press("Escape");
  await page.getByRole("dialog").waitFor({ state: "detached" });
});

test("the inbox edits one call and denies another, by keyboard alone", async () => {
  const [app, pay] = [testRuntime(), spy("pay", { requiresReview: true })];
  const agent = caller(pay, { amount: 900 });
  for (const id of ["first", "second"]) await app.run(agent, "Pay.", { id });
  const page = await open(browser, `${await serve(app, [agent])}#/reviews`);
  await page.getByRole("article").first().waitFor();
  const enter = async (name: string, text?: string) => {
    await tabTo(page, name);
    await page.keyboard.press("Enter");
    if (text !== undefined) await page.locator("textarea:focus").fill(text);
  };

  await page.getByLabel("Your name").fill("Maya");
  await enter("Edit", "{ amount");
  await enter("Run with these arguments");
  await sees(page, "The arguments must be JSON");
  await page.getByLabel("Arguments, as JSON").fill('{ "amount": 90 }');
  await enter("Run with these arguments");
  await sees(page, "Edited and approved: pay in first");
  await enter("Deny", "Too much.");
  await enter("Deny the call");
  await sees(page, "Nothing waits for review");

  const events = await collect(app.events("second"));
  expect(events.find(({ type }) => type === "REVIEW_DECIDED")).toMatchObject({
    decision: { decision: "deny", reason: "Too much.", by: "Maya" },
  });
  await collect(app.events("first"));
  expect(pay.runs).toEqual([{ amount: 90 }]);
});

test("a request that is decided elsewhere keeps its place in the inbox, and a held result is shown", async () => {
  const app = testRuntime();
  const agent = caller(spy("fetch", { run: () => forReview("A private page.") }));
  const { reviews } = await app.run(agent, "Fetch.");
  const page = await open(browser, `${await serve(app, [agent])}#/reviews`);
  await page.getByRole("article", { name: "Release the result of fetch?" }).getByText("A private page.").waitFor();
  await app.decide(reviews![0]!.id, { decision: "deny" });
  await page.getByRole("article").getByText("no longer open").waitFor();
});

test("markup and control characters are shown as text, and nothing overflows a phone", async () => {
  const written = `<img src="x"><b>bold</b> \x1b[31m \u202e ${"long".repeat(80)}`;
  const app = testRuntime();
  const agent = caller(spy("echo", { requiresReview: true, run: () => written }), { [written]: written });
  const [done] = await collect(app.runAll(agent, [written, `${written}.`], { job: "long".repeat(30) }));
  await app.decide(done!.reviews![0]!.id, { decision: "approve" });
  await app.resume(agent, done!.id);
  const url = await serve(app, [agent]);
  const page = await open(browser, url, { viewport: { width: 340, height: 700 }, colorScheme: "dark" });

  for (const place of ["runs", `runs/${encodeURIComponent(done!.id)}`, "reviews"]) {
    await page.goto("about:blank");
    await page.goto(`${url}#/${place}`);
    await sees(page, '<img src="x"><b>bold</b> \\u001b[31m \\u202e long');
    expect(await page.locator("main img").count()).toBe(0);
    expect(await page.evaluate("document.documentElement.scrollWidth")).toBe(340);
  }
});

test("a job's failures lead to its runs, and a run that an outage halted is resumed", async () => {
  let down = true;
  const model = scriptedModel((request) => {
    if (lastText(request) === "last" && down) return new TreadleError("no_quota", "The quota is used up.");
    return lastText(request).startsWith("bad") ? new TreadleError("bad_request", "It is too large.") : "Fine.";
  });
  const [app, agent] = [testRuntime(), reactAgent({ model })];
  await collect(app.runAll(agent, ["good", "bad 1", "bad 2", "last"], { job: "march", concurrency: 1 }));
  const page = await open(browser, await serve(app, [agent]));

  await page.getByRole("link", { name: /march.*4 of 4 done, 3 did not complete/s }).click();
  await page.getByRole("slider", { name: "Runs ended over time" }).press("End");
  await sees(page, /\d completed, \d did not/);
  await page.getByRole("link", { name: /bad_request.*2 runs/s }).click();
  await sees(page, "bad 2");
  expect(await page.getByRole("list", { name: "Runs" }).getByRole("link").count()).toBe(2);
  await page.getByLabel("Reason code").fill("no_quota");
  await page.keyboard.press("Enter");
  await page.getByRole("link", { name: /last/ }).click();
  await sees(page, "The quota is used up.");
  down = false;
  await button(page, "Resume").click();
  await hasStatus(page, "Completed");
  await sees(page, "Fine.");
});

test("a workflow's graph shows each node's state as it changes", async () => {
  const nodes = {
    amount: "input",
    ok: "approver",
    pay: { is: "tool", name: "pay" },
    paid: "output",
    refused: "output",
  };
  const edges = ["amount > ok", "ok.approved > pay.args.amount", "pay > paid", "ok.reason > refused"];
  const [app, paying] = [testRuntime(), gate()];
  const agent = workflow(flow(nodes, ...edges), { tools: [spy("pay", { run: () => paying.opened })] });
  await app.run(agent, { amount: "5" }, { id: "w" });
  const page = await open(browser, `${await serve(app, [agent])}#/runs/w`);
  const graph = page.getByRole("region", { name: "Workflow" });
  const shows = (...states: string[]) =>
    Promise.all(states.map((name) => graph.getByRole("listitem", { name }).waitFor()));

  await shows("amount: completed", "ok: waiting", "pay: pending");
  expect(await graph.locator("path").count()).toBe(4);
  await button(page, "Approve").click();
  await shows("ok: completed", "pay: running").finally(paying.open);
  await shows("pay: completed", "refused: skipped");
});

test("a token is asked for, and a wrong one is refused", async () => {
  const app = testRuntime();
  const agent = reactAgent({ model: scriptedModel(["For Acme only."]) });
  await app.run(agent, "Hello.", { id: "theirs", scope: "acme" });
  const authorize = ({ headers }: Request) => headers.get("authorization") === "Bearer right" && { scope: "acme" };
  const page = await open(browser, `${await serve(app, [agent], { authorize })}#/runs/theirs`);
  await page.getByLabel("Token").fill("wrong");
  await page.keyboard.press("Enter");
  await sees(page, "did not accept this token");
  await page.getByLabel("Token").fill("right");
  await page.keyboard.press("Enter");
  await sees(page, "For Acme only.");
});
