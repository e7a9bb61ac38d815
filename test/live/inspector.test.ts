import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import type { Browser } from "playwright-core";
import { postgres, reactAgent, sqlite, TreadleError, waitForSignal, workflow } from "treadle";
import { scriptedModel } from "treadle/testing";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { z } from "zod";
import { decidingOnEveryStore, decidingTests } from "../inspector/pages/deciding.ts";
import { findingOnEveryStore } from "../inspector/pages/finding.ts";
import { button, hasStatus, launch, loseNextAnswer, open, PHONE, sees, serve } from "../inspector/support/browser.ts";
import { call, collect, gate, lastText, spy, testRuntime } from "../support/agents.ts";
import { folderWith } from "../support/folders.ts";
import { postgresForFile } from "../support/postgres.ts";
import { ROOT, startCli, until } from "../support/processes.ts";
import { flow } from "../workflows/support.ts";

const local = await postgresForFile();

let browser: Browser;
beforeAll(async () => {
  browser = await launch();
});
afterAll(() => browser?.close());

describe.each([
  { name: "SQLite", store: sqlite, place: async () => join(folderWith(), "runs.db") },
  { name: "PostgreSQL", store: postgres, place: local.emptied },
])("on $name", ({ store, place }) => {
  decidingOnEveryStore(
    () => browser,
    async () => store(await place()),
  );
  findingOnEveryStore(() => browser, place, store);
});

decidingTests(() => browser);

/** Makes one call, and answers with what came of it. */
function caller(tool: ReturnType<typeof spy>, args: Record<string, unknown> = {}) {
  const model = scriptedModel((request) => (request.messages.length === 1 ? call(tool.name, args) : lastText(request)));
  return reactAgent({ name: `uses-${tool.name}`, model, tools: [tool] });
}

test("a run is watched live, outlasts a killed server, pauses, is approved from the page, and completes", async () => {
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

  first.child.kill("SIGKILL");
  await first.done;
  await sees(page, "Reconnecting");
  writeFileSync(join(cwd, "go"), "");
  await start(new URL(first.url).port);
  await hasStatus(page, "Needs review");
  await page.getByRole("article", { name: "Run refund?" }).getByText("A-1042").waitFor();
  await page.getByText("Reconnecting").waitFor({ state: "detached" });
  expect(existsSync(join(cwd, "refunds.txt"))).toBe(false);

  await button(page, "Approve").click();
  await hasStatus(page, "Completed");
  await sees(page, "Your order has been refunded.");
  expect(readFileSync(join(cwd, "refunds.txt"), "utf8")).toBe("A-1042\n");
  const steps = [
    "Input",
    "1 attempt at turn 1 got no reply",
    "Downtime",
    "Turn 1",
    "Paused for review",
    "Turn 2",
    "Completed",
  ];
  expect(await page.getByRole("region", { name: "Steps" }).locator("h3").allInnerTexts()).toEqual(steps);

  await button(page, "Request of Turn 2").click();
  await page.getByRole("dialog").getByText("The money is on its way.").waitFor();
  await page.getByRole("dialog").getByText("Settle the ticket.").waitFor();
  await page.keyboard.press("Escape");
  await page.getByRole("dialog").waitFor({ state: "detached" });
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

  for (const place of ["runs", `runs/${encodeURIComponent(done!.id)}`, "reviews", `jobs/${"long".repeat(30)}`]) {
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
    if (lastText(request) === "last" && down)
      return new TreadleError("no_quota", "The quota is used up.", { detail: { retryAfterMs: 7_000_000 } });
    return lastText(request).startsWith("bad") ? new TreadleError("bad_request", "It is too large.") : "Fine.";
  });
  const [app, agent] = [testRuntime(), reactAgent({ model })];
  await collect(app.runAll(agent, ["good", "bad 1", "bad 2", "last"], { job: "march", concurrency: 1 }));
  const page = await open(browser, await serve(app, [agent]));

  await page.getByRole("link", { name: /march.*1 of 4 completed, 3 did not \(1 halted\).*≈/s }).click();
  await page.getByRole("slider", { name: "Runs ended over time" }).press("End");
  await sees(page, /\d completed, \d did not, 1 halted/);
  await page.getByRole("row", { name: /#4 last .*Will retry in 1 h/ }).waitFor();
  await page.getByRole("link", { name: /bad_request.*2 records/s }).click();
  await expect.poll(() => page.getByRole("table").getByRole("link").count(), { timeout: 60_000 }).toBe(2);
  await page.getByRole("link", { name: "See every run" }).click();
  await page.getByLabel("Reason code").fill("no_quota");
  await page.keyboard.press("Enter");
  await page.getByRole("link", { name: /last/ }).click();
  await sees(page, "The quota is used up.");
  await hasStatus(page, "Will retry");
  await sees(page, "The next attempt is in 1 h.");
  down = false;
  await button(page, "Resume now").click();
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
  expect(await graph.locator(".graph path").count()).toBe(4);
  await button(page, "Approve").click();
  await shows("ok: completed", "pay: running").finally(paying.open);
  await shows("pay: completed", "refused: skipped");
  await page
    .getByRole("region", { name: "Steps" })
    .getByRole("listitem")
    .filter({ hasText: "refused" })
    .getByText("skipped")
    .waitFor();
  await graph.getByRole("button", { name: /^amount/ }).click();
  await graph.getByRole("definition").getByText("5").waitFor();

  await page.setViewportSize(PHONE.viewport);
  const overflow = () => graph.locator(".graph").evaluate((box) => box.scrollWidth - box.clientWidth);
  await expect.poll(overflow, { timeout: 60_000 }).toBe(0);
  await button(page, "Zoom in").click();
  await expect.poll(overflow, { timeout: 60_000 }).toBeGreaterThan(0);
});

test("Try refuses a value beside its field, and starts one run although the answer is lost", async () => {
  const input = z.object({
    email: z.email(),
    tags: z.array(z.string()),
    note: z.string().nullable(),
    copies: z.int().max(5).default(2),
  });
  const [app, model] = [testRuntime(), scriptedModel(() => "Noted.")];
  const page = await open(browser, `${await serve(app, [reactAgent({ model, input })])}#/try`);
  await sees(page, "at most 5, 2 by default");
  await page.getByLabel("email").fill("nina");
  await button(page, "Add to tags").click();
  await page.getByRole("textbox", { name: "tags 1" }).fill("gift");
  await button(page, "Start the run").click();
  await page
    .locator(".field", { has: page.getByLabel("email") })
    .getByRole("alert")
    .waitFor();
  expect(await app.runs()).toEqual([]);

  await page.getByLabel("email").fill("nina@example.com");
  await loseNextAnswer(page, "**/api/runs");
  await button(page, "Start the run").click();
  await sees(page, "The run may have started");
  await button(page, "Start the run").click();
  await hasStatus(page, "Completed");
  expect(await app.runs()).toHaveLength(1);
  expect(JSON.parse(lastText(model.requests[0]))).toEqual({
    email: "nina@example.com",
    tags: ["gift"],
    note: null,
    copies: 2,
  });
});

test("Try holds a conversation, with a file", async () => {
  const model = scriptedModel(({ messages }) => `That makes ${messages.length}.`);
  const page = await open(browser, `${await serve(testRuntime(), [reactAgent({ model })])}#/try`);
  await button(page, "Conversation").click();
  await button(page, "Send").waitFor();
  await page.getByLabel("Message").fill("Hello.");
  await button(page, "Send").click();
  await sees(page, "That makes 1.");
  await page.getByLabel("Message").fill("See this.");
  await page
    .getByLabel("Attach files")
    .setInputFiles({ name: "lamp.png", mimeType: "image/png", buffer: Buffer.from("lamp") });
  await button(page, "Send").click();
  await sees(page, "That makes 3.");
  expect(model.requests[1]!.messages[2]!.content[1]).toMatchObject({ name: "lamp.png", data: btoa("lamp") });
});

test("a waiting run is steered and sent its signal, and two taps do not cancel it", async () => {
  const model = scriptedModel((request) => (request.messages.length === 1 ? call("await") : lastText(request)));
  const [app, agent] = [
    testRuntime(),
    reactAgent({ model, tools: [spy("await", { run: () => waitForSignal("paid") })] }),
  ];
  await app.run(agent, "Go.", { id: "r" });
  const page = await open(browser, `${await serve(app, [agent])}#/runs/r`, PHONE);
  await sees(page, 'Waiting for the signal "paid".');
  const { x, y } = (await button(page, "Cancel run").boundingBox())!;
  await page.touchscreen.tap(x + 20, y + 20);
  await page.getByRole("dialog").waitFor();
  await page.touchscreen.tap(x + 20, y + 20);
  await button(page, "Keep it").tap();

  await button(page, "Steer").tap();
  await page.getByLabel("Message").fill("Be brief.");
  await button(page, "Send the message").tap();
  await button(page, "Done").tap();
  await button(page, 'Send "paid"').tap();
  await page.getByLabel("value").fill('{ "cents": 500 }');
  await button(page, "Send the signal").tap();
  await button(page, "Done").tap();
  await sees(page.getByRole("region", { name: "Answer" }), "Be brief.");
  expect((await app.result("r"))!.trace[0]!.calls[0]!.observation).toEqual({ cents: 500 });
});

test("a long run stays put while it works, and has its answer at the top", async () => {
  const [app, paused] = [testRuntime(), gate()];
  const model = scriptedModel(async ({ messages }) => {
    if (messages.length === 141) await paused.opened;
    return messages.length < 321 ? call("look", { at: messages.length }) : "All were looked at.";
  });
  const agent = reactAgent({ model, tools: [spy("look")], maxIterations: 200 });
  await app.start(agent, "Look.", { id: "r" });
  const page = await open(browser, `${await serve(app, [agent])}#/runs/r`);
  await sees(page, "Turn 71: the model is writing.");
  const goTo = async (turn: number) => {
    await page.getByLabel("Go to turn").fill(String(turn));
    await page.keyboard.press("Enter");
    const top = async () => (await page.locator(`#turn-${turn}`).boundingBox())!.y;
    await expect.poll(top, { timeout: 60_000 }).toBeLessThan(700);
    return top;
  };
  const top = await goTo(5);
  const before = await top();
  paused.open();
  await hasStatus(page, "Completed");
  expect(Math.abs((await top()) - before)).toBeLessThan(40);
  await goTo(158);
  await button(page, "Top").click();
  const answer = page.getByRole("region", { name: "Answer" }).getByText("All were looked at.");
  await expect.poll(async () => (await answer.boundingBox())!.y, { timeout: 60_000 }).toBeGreaterThan(0);
});
