import type { Browser, Page } from "playwright-core";
import { askUser, forReview, reactAgent, type Store } from "treadle";
import { scriptedModel } from "treadle/testing";
import { expect, onTestFinished, test, vi } from "vitest";
import { z } from "zod";
import { call, collect, lastText, spy, testRuntime } from "../../support/agents.ts";
import { button, loseNextAnswer, open, PHONE, sees, serve } from "../support/browser.ts";

const HOUR = 3_600_000;

/** An agent with a request for each of these customers. Each run has its customer's name as its id. */
async function refunds(customers: string[], options: Parameters<typeof spy>[1] = {}, store?: Store) {
  const refund = spy("refund", {
    description: "Sends the money back.",
    input: z.object({ customer: z.string(), amount: z.number().max(500) }),
    requiresReview: true,
    reviewDeadlineMs: HOUR,
    run: ({ customer }: any) => `Paid to ${customer}.`,
    ...options,
  });
  const model = scriptedModel((request) => {
    const args = { customer: lastText(request).split(" ")[0], amount: 60 };
    return request.messages.length === 1 ? { reasoning: "It is within the policy.", ...call("refund", args) } : "Done.";
  });
  const [app, agent] = [testRuntime({ store }), reactAgent({ name: "refunds", model, tools: [refund] })];
  for (const id of customers) await app.run(agent, `${id} has a broken lamp.`, { id });
  return { app, agent, paid: () => refund.runs.map(({ customer }) => customer), refund };
}

const cardOf = (page: Page, customer: string) => page.getByRole("article").filter({ hasText: `${customer} has a` });

/** Moves the server's clock past every deadline. */
function passDeadlines(): void {
  const { now } = Date;
  const clock = vi.spyOn(Date, "now").mockImplementation(() => now() + 2 * HOUR);
  onTestFinished(() => clock.mockRestore());
}

export function decidingOnEveryStore(browser: () => Browser, store: () => Promise<Store>): void {
  test("two browsers on one inbox tell the truth through a race, lost messages and a deadline", async () => {
    const { app, agent, paid } = await refunds(["Ada", "Ben", "Cy", "Di"], {}, await store());
    const url = await serve(app, [agent], { authorize: ({ headers }) => ({ by: headers.get("x-name")! }) });
    const [maya, omar] = (await Promise.all(
      ["Maya", "Omar"].map((name) => open(browser(), `${url}#/reviews`, { extraHTTPHeaders: { "x-name": name } })),
    )) as [Page, Page];
    const bothSee = (customer: string, ...texts: string[]) =>
      Promise.all([maya, omar].flatMap((page) => texts.map((text) => sees(cardOf(page, customer), text))));
    await bothSee("Ada", "It is within the policy.", "Sends the money back.");

    // Omar's denial is on its way when Maya approves.
    const denial = new Promise<() => unknown>((held) =>
      omar.route("**/decision", (route) => held(() => route.continue()), { times: 1 }),
    );
    await button(cardOf(omar, "Ada"), "Deny").click();
    await button(omar, "Deny the call").click();
    const deliver = await denial;
    await button(cardOf(maya, "Ada"), "Approve").click();
    await sees(cardOf(maya, "Ada"), "Approved by Maya");
    await deliver();
    await bothSee("Ada", "Approved by Maya", "Paid to Ada.");
    await sees(cardOf(omar, "Ada"), "no longer open when your decision arrived");

    await loseNextAnswer(omar, "**/decision");
    await button(cardOf(omar, "Ben"), "Approve").click();
    await bothSee("Ben", "Approved by Omar", "Paid to Ben.");

    await maya.route("**/decision", (route) => route.abort(), { times: 1 });
    await button(cardOf(maya, "Cy"), "Approve").click();
    await sees(cardOf(maya, "Cy"), "Your decision has not reached the server");
    await button(cardOf(maya, "Cy"), "Approve").click();
    await bothSee("Cy", "Paid to Cy.");

    passDeadlines();
    await bothSee("Di", "Denied at its deadline", "The tool did not run.");
    await bothSee("Ada", "Approved by Maya");
    expect(await omar.getByText(/denied/i).count()).toBe(1);
    expect(paid()).toEqual(["Ada", "Ben", "Cy"]);
  });
}

export function decidingTests(browser: () => Browser): void {
  test("repeated taps on a phone decide one request, and its outcome is in view", async () => {
    const { app, agent, paid } = await refunds(["Ada", "Ben", "Cy"]);
    const page = await open(browser(), `${await serve(app, [agent])}#/reviews`, PHONE);
    const approve = button(cardOf(page, "Ada"), "Approve");
    await approve.scrollIntoViewIfNeeded();
    const { x, y } = (await approve.boundingBox())!;
    const tap = () => page.touchscreen.tap(x + 20, y + 20);
    for (const text of [undefined, undefined, "Approved", "Paid to Ada."]) {
      if (text) await sees(page, text);
      await tap();
    }
    expect((await page.getByText("Approved").boundingBox())!.y).toBeLessThan(PHONE.viewport.height);
    expect([paid(), (await app.reviews()).length]).toEqual([["Ada"], 2]);
  });

  test("a card that was seen on its run's page waits for those above it, so that none slides into its place", async () => {
    const { app, agent } = await refunds(["Ada", "Ben"]);
    const page = await open(browser(), `${await serve(app, [agent])}#/runs/Ben`);
    await button(page, "Approve").waitFor();
    const held = new Promise<() => unknown>((hold) =>
      page.route("**/contexts?*", (route) => hold(() => route.continue()), { times: 1 }),
    );
    await page.getByRole("link", { name: "Reviews" }).click();
    const deliver = await held;
    expect(await page.getByRole("article").count()).toBe(0);
    await deliver();
    await cardOf(page, "Ada").waitFor();
    expect(await page.getByRole("article").count()).toBe(2);
  });

  test("the keyboard gets through a queue, and an edit is checked before it counts", async () => {
    const { app, agent, refund } = await refunds(["Ada", "Ben", "Cy"]);
    const page = await open(browser(), `${await serve(app, [agent])}#/reviews`);
    await page.getByLabel("Your name").fill("Maya");
    await cardOf(page, "Cy").waitFor();
    const press = async (...keys: string[]) => {
      for (const key of keys) await page.keyboard.press(key);
    };
    await press("Tab", "j", "a");
    await sees(cardOf(page, "Ada"), "Paid to Ada.");

    await press("j", "e");
    for (const [text, problem] of [
      ["sixty", "must be a number"],
      ["900", "500"],
    ] as const) {
      await page.getByLabel("amount").fill(text);
      await press("Enter");
      await sees(cardOf(page, "Ben").getByRole("alert"), problem);
      expect(await page.getByLabel("amount").inputValue()).toBe(text);
    }
    await button(page, "Write JSON").click();
    await page.getByLabel("Arguments").fill('{ "customer": "Ben", "amount": 30, "ammount": 20 }');
    await press("Control+Enter");
    await sees(page.getByRole("alert"), "ammount");
    expect(await app.reviews()).toHaveLength(2);
    await page.getByLabel("Arguments").fill('{ "customer": "Ben", "amount": 30 }');
    await press("Control+Enter");
    await sees(cardOf(page, "Ben"), "Paid to Ben.");

    await press("j", "d");
    await page.locator("textarea:focus").fill("Too late.");
    await press("Control+Enter");
    await sees(cardOf(page, "Cy"), "Denied by Maya");
    expect(refund.runs.map(({ amount }) => amount)).toEqual([60, 30]);
    expect(await collect(app.events("Cy"))).toContainEqual(
      expect.objectContaining({ decision: { decision: "deny", reason: "Too late.", by: "Maya" } }),
    );

    await cardOf(page, "Ben").getByRole("link").click();
    await sees(page.locator(".call"), "Edited by Maya");
    expect(await page.locator(".call").innerText()).toMatch(/Model gave.*60.*Edited to.*30/s);
  });

  test("several requests are decided together after a summary, and Back returns to the same place", async () => {
    const { app, agent, paid } = await refunds(["Ada", "Ben", "Cy", "Di", "Eve", "Flo"]);
    const page = await open(browser(), `${await serve(app, [agent])}#/reviews`);
    await page.getByLabel("Select all").check();
    for (const customer of ["Ada", "Flo"]) await cardOf(page, customer).getByLabel("Select").uncheck();
    await button(page, "Approve…").click();
    await sees(page.getByRole("dialog"), "4 × refund");
    expect(paid()).toEqual([]);
    await button(page, "Approve 4 requests").click();
    await sees(cardOf(page, "Eve"), "Paid to Eve.");
    await button(page, "Done").click();
    expect(paid().sort()).toEqual(["Ben", "Cy", "Di", "Eve"]);

    const link = cardOf(page, "Flo").getByRole("link");
    await link.scrollIntoViewIfNeeded();
    const place = async () => Math.round((await link.boundingBox())!.y);
    const before = await place();
    await link.click();
    await page.getByRole("region", { name: "Steps" }).waitFor();
    await page.goBack();
    await expect.poll(place, { timeout: 60_000 }).toBe(before);
    await sees(cardOf(page, "Ben"), "Paid to Ben.");
  });

  test("a question, a held result and an interrupted write each say what they are, and a missing agent is a warning", async () => {
    const outcomes: Record<string, () => unknown> = {
      Ada: () => askUser({ message: "Which colour?", schema: z.enum(["red", "blue"]) }),
      Ben: () => forReview("A private page."),
      Cy: () => Promise.reject(Object.assign(new Error("Cut off."), { code: "ECONNRESET" })),
    };
    const run = ({ customer }: any) => outcomes[customer]!();
    const { app, agent } = await refunds(Object.keys(outcomes), { requiresReview: false, run });
    const page = await open(browser(), `${await serve(app, [])}#/reviews`);
    await page.getByRole("article", { name: "Release the result of refund?" }).getByText("A private page.").waitFor();
    await button(page.getByRole("article", { name: "Which colour?" }), "Answer").click();
    await page.getByLabel("Your answer").selectOption("blue");
    await button(page, "Send the answer").click();
    await sees(cardOf(page, "Ada"), /Nothing has come of it yet.*does not have the agent/);
    expect((await app.resume(agent, "Ada")).trace[0]!.calls[0]!.observation).toBe("blue");
    passDeadlines();
    await sees(cardOf(page, "Cy"), "Abandoned at its deadline; it may have taken effect");
  });

  test("a request for a role has buttons only for those who have it", async () => {
    const { app, agent, paid } = await refunds(["Ada"], { reviewRole: "finance" });
    const url = await serve(app, [agent], { authorize: ({ headers }) => ({ roles: [headers.get("x-role")!] }) });
    const pageOf = (role: string) => open(browser(), `${url}#/reviews`, { extraHTTPHeaders: { "x-role": role } });
    const [support, finance] = await Promise.all([pageOf("support"), pageOf("finance")]);
    await sees(support, 'Only someone with the role "finance" may decide this.');
    expect(await button(support, "Approve").count()).toBe(0);
    await button(finance, "Approve").click();
    await sees(support, "Paid to Ada.");
    expect(paid()).toEqual(["Ada"]);
  });

  test("the header says who is signed in, a revoked token loses nothing, and there is a way out", async () => {
    const { app, agent } = await refunds([]);
    await app.run(agent, "Ada has a broken lamp.", { scope: "acme" });
    let valid = "first";
    const authorize = ({ headers }: Request) => {
      if (headers.get("authorization") === "Bearer banned") return new Response(null, { status: 403 });
      return headers.get("authorization") === `Bearer ${valid}` && { scope: "acme", by: "Maya" };
    };
    const page = await open(browser(), `${await serve(app, [agent], { authorize })}#/reviews`);
    const signIn = async (token: string) => {
      await page.getByLabel("Token").fill(token);
      await page.keyboard.press("Enter");
    };
    await signIn("wrong");
    await sees(page, "did not accept this token");
    await signIn("banned");
    await sees(page, "403");
    await page.reload();
    await signIn("first");
    await sees(page.getByRole("banner"), "Maya · acme");

    await button(page, "Deny").click();
    await page.getByLabel("Reason").fill("Out of warranty.");
    valid = "second";
    await signIn("second");
    await button(page, "Deny the call").click();
    await sees(page.getByRole("article").getByRole("status"), "Out of warranty.");
    await button(page, "Sign out").click();
    await sees(page, "This server needs a token");
  });
}
