// The web-chat template as a stranger gets it: from the tarball, built by Next.js, and used in a browser.
import { existsSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import type { Page } from "playwright-core";
import { afterAll, beforeAll, expect, test } from "vitest";
import { button, launch, open, sees } from "../inspector/support/browser.ts";
import { gate } from "../support/agents.ts";
import { type ChatReply, chatServer } from "../support/chat-server.ts";
import { folderForFile, installTarball, must, run } from "../support/package.ts";
import { CLI, ROOT, startNode, until } from "../support/processes.ts";
import { freePort } from "../support/programs.ts";
import { CORE, NATIVE, WITHOUT_OPTIONAL } from "./bundles/expected.ts";

const NEXT = "node_modules/next/dist/bin/next";
const PIXEL = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8BQDwAEhQGAhKmMIQAAAABJRU5ErkJggg==";

/** Routes that the template lacks: a handler that takes up runs by itself, and all that is loaded late. */
const EXTRA_ROUTES = {
  "app/plain/route.js": `import { runtime, sqlite } from "treadle";
    import { fetchHandler } from "treadle/server";
    import support from "../../agent";
    if (process.env.PLAIN_HANDLER) {
      fetchHandler(runtime({ store: sqlite(".treadle/runs.db") }), { agents: [support], authorize: () => ({}) });
      await new Promise((resolve) => setTimeout(resolve, 1500));
      console.log("The plain handler was loaded.");
    }
    export const POST = () => new Response();`,
  "app/uses/uses.mjs": readFileSync(`${ROOT}test/live/bundles/uses.mjs`, "utf8"),
  "app/uses/route.js": `import { reportOn } from "./uses.mjs";
    export const POST = async () => Response.json(await reportOn([]));`,
};

const cwd = folderForFile();
const browser = await launch();
afterAll(() => browser.close());

beforeAll(async () => {
  await must(cwd, [process.execPath, CLI, "init", "web-chat", "."]);
  await installTarball(cwd);
  for (const [path, text] of Object.entries(EXTRA_ROUTES)) {
    mkdirSync(dirname(join(cwd, path)), { recursive: true });
    writeFileSync(join(cwd, path), text);
  }
});

function refunded(): string[] {
  const path = join(cwd, ".treadle/refunds.jsonl");
  const lines = existsSync(path) ? readFileSync(path, "utf8").split("\n") : [];
  return lines.flatMap((line) => (line ? JSON.parse(line).order : [])).sort();
}

async function say(page: Page, text: string, send = "Send"): Promise<void> {
  await page.getByLabel("Message").fill(text);
  await button(page, send).click();
}

async function expectMessages(page: Page, texts: string[]): Promise<void> {
  const shown = () => page.locator("article > p").allInnerTexts();
  await expect.poll(shown, { timeout: 60_000 }).toEqual(texts);
}

test("the template builds without running anything, and a customer and staff use it across a restart", async () => {
  const restOfAnswer = gate<string>();
  const afterRestart = gate<string>();
  const model = await chatServer(({ messages }): ChatReply => {
    const { role, content } = messages.at(-1);
    const text = typeof content === "string" ? content : JSON.stringify(content);
    const order = /Refund (\w-\d)/.exec(text)?.[1];
    if (text.includes("Refunded 49")) return { text: `Result: ${text}`, calls: [{ name: "time_zone" }] };
    if (role === "tool") return { text: `Result: ${text}` };
    if (order) return { calls: [{ name: "refund", args: { order, reason: "Broken." } }] };
    if (text.includes(PIXEL)) return { text: "I see a lamp,", more: restOfAnswer.opened };
    if (text === "Fail.") return { error: { status: 400, body: { error: { message: "Out of order." } } } };
    if (text === "Go on.") return { text: "One,", more: afterRestart.opened };
    if (text.includes("When")) return { calls: [{ name: "time_zone" }] };
    return { text: text === "Hi." ? "Hello." : `You said: ${text}` };
  });
  const env = { MODEL: "m", MODEL_URL: model.url, OPENAI_BASE_URL: model.url, NEXT_TELEMETRY_DISABLED: "1" };
  const treadle = (...args: string[]) =>
    run(cwd, [process.execPath, "node_modules/.bin/treadle", ...args, "--store", ".treadle/runs.db"], env);

  for (const [scope, order] of Object.entries({ ada: "A-2", ben: "B-1" })) {
    const { out, said } = await treadle("run", "agent.ts", "--input", `Refund ${order}`, "--scope", scope);
    expect(said).toContain("waiting_for_review");
    expect((await treadle("approve", JSON.parse(out).reviews[0].id, "--scope", scope)).code).toBe(0);
  }
  const built = await run(cwd, [process.execPath, NEXT, "build"], { ...env, PLAIN_HANDLER: "1" });
  expect(built.code, built.said).toBe(0);
  expect(built.said).toContain("The plain handler was loaded.");
  expect(built.said).not.toMatch(/warning|not found/i);
  expect([refunded(), model.requests.length]).toEqual([[], 2]);

  const port = await freePort();
  const url = `http://127.0.0.1:${port}`;
  const start = async () => {
    const more = {
      NODE_ENV: "production",
      OPENAI_API_KEY: "none",
      POSTGRES_URL: `postgres://127.0.0.1:${port}/none`,
      NODE: "node",
      MCP_SERVER: "none",
    };
    const server = startNode([NEXT, "start", "-H", "127.0.0.1", "-p", String(port)], { cwd, env: { ...env, ...more } });
    await until(() => server.seen.stdout.includes("Ready"));
    return server;
  };
  // They go on with no request made.
  const first = await start();
  await until(() => refunded().length === 2);

  const ada = await open(browser, url, { timezoneId: "Asia/Tokyo" });
  await button(ada, "Sign in as Ada (customer)").click();
  await ada
    .getByLabel("Files")
    .setInputFiles({ name: "lamp.png", mimeType: "image/png", buffer: Buffer.from(PIXEL, "base64") });
  await say(ada, "What is this?");
  await sees(ada, "I see a lamp,");
  await ada.reload();
  await expectMessages(ada, ["What is this?", "I see a lamp,"]);
  restOfAnswer.open(" and it is broken.");
  const opening = ["What is this?", "I see a lamp, and it is broken."];
  await expectMessages(ada, opening);
  const file = url + (await ada.getByRole("link", { name: "lamp.png" }).getAttribute("href"));
  expect((await (await ada.request.get(file)).body()).toString("base64")).toBe(PIXEL);

  await say(ada, "When do my bulbs come?");
  await expectMessages(ada, [...opening, "When do my bulbs come?", "Result: Asia/Tokyo"]);

  await button(ada, "Edit").last().click();
  await say(ada, "Refund A-1", "Send the edit");
  const asked = [...opening, "Refund A-1"];
  const waiting = "Our staff are looking at this. You can go on writing.";
  await expectMessages(ada, [...asked, waiting]);
  expect(JSON.stringify(model.requests.at(-1).messages)).not.toContain("bulbs");
  await say(ada, "Any news?");
  const meanwhile = ["Any news?", "You said: Any news?"];
  await expectMessages(ada, [...asked, waiting, ...meanwhile]);

  const { reviews } = await (await ada.request.get(`${url}/agents/api/reviews`)).json();
  const decision = `${url}/agents/api/reviews/${reviews[0].id}/decision`;
  expect((await ada.request.post(decision, { data: { decision: "approve" } })).status()).toBe(403);

  const tab = await open(browser, url);
  await button(tab, "Sign in as Ben (customer)").click();
  await say(tab, "Go on.");
  await sees(tab, "One,");

  first.child.kill("SIGKILL");
  await first.done;
  await say(ada, "Still there?");
  await sees(ada, "The connection was lost.");
  await sees(tab, "The connection was lost.");
  await start();

  await sees(ada, "Your message was not sent.");
  expect(await ada.getByLabel("Message").inputValue()).toBe("Still there?");
  // The answer that was cut off is streamed again, with no reload.
  await tab.getByText("The connection was lost.").waitFor({ state: "detached" });
  await expectMessages(tab, ["Go on.", "One,"]);
  afterRestart.open(" two.");
  await expectMessages(tab, ["Go on.", "One, two."]);
  await say(tab, "Fail.");
  await sees(tab.locator("article"), "Out of order.");
  expect(await tab.locator("main").getByRole("alert").count()).toBe(1);

  const other = await open(browser, url);
  await button(other, "Sign in as Ben (customer)").click();
  await other.getByLabel("Message").waitFor();
  expect((await other.request.get(file)).status()).toBe(404);
  await other.goto(url);
  await button(other, "Sign in as Sam (staff)").click();
  await other.getByRole("link", { name: "Decide on refunds" }).click();
  await sees(other, "A-1");
  expect(refunded()).toEqual(["A-2", "B-1"]);
  await button(other, "Approve").click();

  const whole = [
    ...asked,
    "Our staff approved this.",
    ...meanwhile,
    "Result: Refunded 49 euros.",
    "Result: Asia/Tokyo",
  ];
  await expectMessages(ada, whole);
  expect(refunded()).toEqual(["A-1", "A-2", "B-1"]);
  await button(ada, "New chat").click();
  await expectMessages(ada, []);
  await ada.getByRole("navigation").getByRole("link", { name: "What is this?" }).click();
  await expectMessages(ada, whole);

  const uses = await (await fetch(`${url}/uses`, { method: "POST" })).json();
  expect(uses).toEqual({ ...CORE, ...NATIVE, ...WITHOUT_OPTIONAL, sqlite: "Stored." });
});
