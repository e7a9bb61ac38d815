import { readFileSync } from "node:fs";
import type { Browser, Page } from "playwright-core";
import { reactAgent, type Store } from "treadle";
import { playback, scriptedModel } from "treadle/testing";
import { expect, test } from "vitest";
import { call, lastText, spy, testRuntime } from "../../support/agents.ts";
import { folderWith } from "../../support/folders.ts";
import { BUILT, BUILT_TESTING, cli } from "../../support/processes.ts";
import { button, open, sees, serve } from "../support/browser.ts";

const SORTER = `
import { reactAgent, TreadleError } from "${BUILT}";
import { scriptedModel } from "${BUILT_TESTING}";
const model = scriptedModel(({ messages }) => {
  const { text } = messages[0].content[0];
  if (text === "huge" || text === "odd") return new TreadleError("bad_request", \`The ticket is too \${text}.\`);
  return { output: { team: "billing" } };
});
export default reactAgent({ name: "sorter", model, prompt: "{text}", output: { team: "string" } });`;

async function download(page: Page, name: string): Promise<string> {
  const [file] = await Promise.all([page.waitForEvent("download"), button(page, name).click()]);
  return readFileSync(await file.path(), "utf8");
}

export function findingOnEveryStore(
  browser: () => Browser,
  newPlace: () => Promise<string>,
  store: (place: string) => Store,
): void {
  test("a job with unreadable rows, opened before it starts, agrees with the command line", async () => {
    const texts = ["An invoice", "a,b", "huge", "Charged twice", "a,b,c", "huge", "odd", "x,y", "huge", "Thanks"];
    const tickets = ["id,text", ...texts.map((text, index) => `T-${index},${text}`)].join("\n");
    const [place, cwd] = [await newPlace(), folderWith({ "agent.mjs": SORTER, "tickets.csv": tickets })];
    const page = await open(browser(), `${await serve(testRuntime({ store: store(place) }), [])}#/jobs/march`);
    await sees(page, "This job has not started");
    const flags = ["--store", place, "--job", "march"];
    const { stderr } = await cli(["run", "agent.mjs", "tickets.csv", "--id", "id", "--out", "out.csv", ...flags], {
      cwd,
    });

    for (const total of ["10 records:", "3 completed", "7 failed"]) expect(stderr).toContain(total);
    await sees(page, "Finished: all 10 records are done.");
    await page.getByRole("img", { name: "Completed: 3, Failed: 7" }).waitFor();
    const printed = [...stderr.matchAll(/(\d+) × (\w+): (.*)/g)].map(([, count, code, message]) => [
      message,
      code,
      count,
    ]);
    const shown = await page.getByRole("region", { name: "Failures by cause" }).getByRole("link").allInnerTexts();
    const causes = shown
      .map((text) => text.split("\n"))
      .map((lines) => [lines[0], lines[1], lines.at(-1)!.split(" ")[0]]);
    expect(printed).toHaveLength(3);
    expect(causes.sort()).toEqual(printed.sort());

    await page.getByRole("row", { name: /T-3 .*Charged twice billing Completed/ }).waitFor();
    const lastCells = (csv: string) => csv.match(/,(completed|failed),/g)!.sort();
    expect(lastCells(await download(page, "Download CSV"))).toEqual(lastCells(readFileSync(`${cwd}/out.csv`, "utf8")));
    await page.getByRole("link", { name: /invalid_input/ }).click();
    await expect.poll(() => page.getByRole("rowheader").count(), { timeout: 60_000 }).toBe(3);
    expect((await cli(["runs", "charged", "billing", "--json", ...flags], { cwd })).rows).toMatchObject([
      { id: "march/T-3" },
    ]);
  });

  test("a run is found by its words, forked, compared, replayed and exported", async () => {
    let usual = "It comes on Monday.";
    const model = scriptedModel((request) => {
      if (request.messages.length === 1) return call("track");
      return lastText(request) === "Apologise." ? "Sorry, it is late." : usual;
    });
    const agent = reactAgent({ model, tools: [spy("track", { effect: "read" })] });
    const app = testRuntime({ store: store(await newPlace()) });
    for (const item of ["kettle", "blanket", "lamp"]) await app.run(agent, `Where is my ${item}?`);
    const page = await open(browser(), `${await serve(app, [agent])}#/runs`);
    await page.getByRole("searchbox").fill("BLANK monday");
    await button(page, "Search").click();
    const found = page.getByRole("list", { name: "Runs" }).getByRole("link");
    await expect.poll(() => found.count(), { timeout: 60_000 }).toBe(1);
    await found.click();

    await button(page, "Fork from Turn 2").click();
    await page.getByLabel("Message for the model").fill("Apologise.");
    await button(page, "Start the fork").click();
    await sees(page.getByRole("list", { name: "Original, turn 2" }), "It comes on Monday.");
    await sees(page.getByRole("list", { name: "Fork, turn 2" }), "Sorry, it is late.");
    await sees(page, "they part at turn 2");

    await page.goBack();
    await button(page, "Export as a test").click();
    expect((await playback(agent, JSON.parse(await download(page, "Download run.json")))).output).toBe(usual);
    await button(page, "Close").click();
    usual = "It comes on Friday.";
    await button(page, "Replay").click();
    await button(page, "Start the replay").click();
    await sees(page.getByRole("region", { name: "Differences" }), /Friday.*Monday/);
  });
}
