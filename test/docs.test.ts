import { existsSync, readdirSync, readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { expect, test } from "vitest";
import { chatServer } from "./support/chat-server.ts";
import { folderWith } from "./support/folders.ts";
import { cli, ROOT } from "./support/processes.ts";

const read = (path: string) => readFileSync(path, "utf8");
const pages = [
  `${ROOT}README.md`,
  ...readdirSync(`${ROOT}docs`).flatMap((name) => (name.endsWith(".md") ? [`${ROOT}docs/${name}`] : [])),
];

test("every link in the docs leads to a file, and to a heading in it", () => {
  const anchorsOf = (path: string) =>
    Array.from(read(path).matchAll(/^#+ (.+)$/gm), ([, title]) =>
      title!
        .toLowerCase()
        .replace(/[^\w -]/g, "")
        .replaceAll(" ", "-"),
    );
  const broken = pages.flatMap((page) =>
    Array.from(
      read(page)
        .replace(/```.*?```|`.*?`/gs, "")
        .matchAll(/\]\((?!http)([^)#]*)#?([^)]*)\)/g),
    ).flatMap(([link, file, anchor]) => {
      const target = file ? join(dirname(page), file) : page;
      return existsSync(target) && (!anchor || anchorsOf(target).includes(anchor))
        ? []
        : [`${page.slice(ROOT.length)} ${link}`];
    }),
  );
  expect(broken).toEqual([]);
});

test("the README links every page", () => {
  expect(pages.slice(1).filter((page) => !read(pages[0]!).includes(page.slice(ROOT.length)))).toEqual([]);
});

test("the README's agent runs, and waits for review", async () => {
  const cwd = folderWith({
    "agent.ts": /```ts\n(.*?)```/s.exec(read(pages[0]!))![1]!,
    "tickets.csv": "customer,text\nAda,Refund order 7.\n",
  });
  const { url } = await chatServer(() => ({ calls: [{ name: "refund", args: { order: "7" } }] }));
  const { code, rows } = await cli(["run", "agent.ts", "tickets.csv", "--base-url", url, "--model", "m"], { cwd });
  expect([code, rows]).toMatchObject([3, [{ reviews: [{ tool: "refund", args: { order: "7" } }] }]]);
});
