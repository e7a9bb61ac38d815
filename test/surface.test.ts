import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { folderWith } from "./support/folders.ts";
import { BUILT, ROOT, startNode } from "./support/processes.ts";

test.each(["index", "server/index", "testing/index"])(
  "the names that src/%s.ts exports can never be taken back",
  async (entry) => {
    const lists = readFileSync(`${ROOT}src/${entry}.ts`, "utf8").matchAll(
      /^export (?:type )?\{([^}]*)\}|^export (?:async )?(?:function\*?|const|interface|type|class) (\w+)/gm,
    );
    const names = Array.from(lists).flatMap(
      ([, list, name]) => name ?? list!.split(",").flatMap((item) => /\w+\s*$/.exec(item)?.[0].trim() ?? []),
    );
    expect(names).toEqual(expect.arrayContaining(Object.keys(await import(`${ROOT}src/${entry}.ts`))));
    await expect(`${names.sort().join("\n")}\n`).toMatchFileSnapshot(`fixtures/exports/${entry.replace("/", "-")}.txt`);
  },
);

test("importing the package loads no provider, MCP client, database driver or server", async () => {
  const cwd = folderWith({
    "hooks.mjs": `import { writeSync } from "node:fs";
      export function load(url, context, next) { writeSync(1, url + "\\n"); return next(url, context); }`,
    "main.mjs": `import { createRequire, register } from "node:module";
      register("./hooks.mjs", import.meta.url);
      await import("${BUILT}");
      console.log(Object.keys(createRequire(import.meta.url).cache).join("\\n"));`,
  });
  const { stdout } = await startNode(["main.mjs"], { cwd }).done;
  const packages = Array.from(stdout.matchAll(/node_modules\/((?:@[^/]+\/)?[^/]+)/g), ([, name]) => name);
  expect([...new Set(packages)]).toEqual([]);
  const loaded = Array.from(stdout.matchAll(/^file:.*\/dist\/.*/gm), ([url]) =>
    readFileSync(new URL(url), "utf8"),
  ).join();
  const holds = (name: string) => loaded.includes(`function ${name}(`);
  expect(["reactAgent", "fetchHandler", "registerRun"].map(holds)).toEqual([true, false, false]);
});
