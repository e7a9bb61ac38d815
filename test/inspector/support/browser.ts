import { existsSync } from "node:fs";
import { delimiter, join } from "node:path";
import { type Browser, type BrowserContextOptions, chromium, type Page } from "playwright-core";
import { expect, onTestFinished } from "vitest";

export function launch(): Promise<Browser> {
  const places = (process.env.PATH ?? "").split(delimiter).map((folder) => join(folder, "chromium"));
  const executablePath = places.find(existsSync);
  if (!executablePath) throw new Error("These tests need chromium on PATH. On Debian: apt-get install chromium");
  return chromium.launch({ executablePath });
}

/** A tab that fails its test if the page throws, breaks its content policy, or asks another server for anything. */
export async function open(browser: Browser, url: string, options?: BrowserContextOptions): Promise<Page> {
  const page = await browser.newPage(options);
  const faults: string[] = [];
  page.setDefaultTimeout(60_000);
  page.on("pageerror", (error) => faults.push(String(error)));
  page.on(
    "console",
    (message) => /Content.Security.Policy|Trusted/i.test(message.text()) && faults.push(message.text()),
  );
  page.on("request", (request) => new URL(request.url()).origin !== new URL(url).origin && faults.push(request.url()));
  onTestFinished(async () => {
    await page.close();
    expect(faults).toEqual([]);
  });
  await page.goto(url);
  return page;
}

export const button = (page: Page, name: string) => page.getByRole("button", { name, exact: true });
export const sees = (page: Page, text: string | RegExp) => page.getByText(text).first().waitFor();
export const hasStatus = (page: Page, status: string) =>
  page.getByRole("status", { name: "Status" }).getByText(status).waitFor();
