import { symlinkSync } from "node:fs";
import { join } from "node:path";
import { type ModelRequest, memoryTools, reactAgent, skills } from "treadle";
import { scriptedModel } from "treadle/testing";
import { describe, expect, test } from "vitest";
import { call, expectValidHistory, resultsIn, spy, testRuntime } from "../../support/agents.ts";
import { folderWith } from "../../support/folders.ts";

const skillFile = (name: string, body = "Refund within 30 days.", more = "description: Use it for refunds.") =>
  `---\nname: ${name}\n${more}\n---\n\n${body}\n`;

async function reading(folder: string, ...calls: Record<string, string>[]) {
  const model = scriptedModel([...calls.map((args) => call("read_skill", args)), "Done."]);
  await reactAgent({ model, instructions: "Be brief.", tools: [skills(folder)] }).run("Go.");
  return { first: model.requests[0]!, results: resultsIn(model.requests.at(-1)) };
}

test("names and descriptions are in the prompt, and the rest is read on demand", async () => {
  const folder = folderWith({
    "refunds/SKILL.md": skillFile(
      "refunds",
      undefined,
      "description: >\n  Use it\n  for refunds.\ncompatibility: Git\nother: 1",
    ),
    "refunds/references/rates.md": "Ten percent.",
    "refunds/scripts/run.sh": "exit 1",
    "tax/2024/SKILL.md": skillFile("2024", "", "description: Tax rules.\nmetadata:\n  version: 1.0"),
    "notes/readme.md": "No skill.",
  });
  const { first, results } = await reading(
    folder,
    { name: "refunds" },
    { name: "refunds", path: "./references/rates.md" },
  );
  expect(first.system).toMatch(/^Be brief\.\n\n.*\n- refunds: Use it for refunds\.\n- 2024: Tax rules\.$/);
  expect(JSON.stringify(first)).not.toContain("30 days");
  expect(results).toEqual([
    "Refund within 30 days.\n\n[It needs: Git]\n\n[Its files, which read_skill can read but not run: references/rates.md, scripts/run.sh]",
    "Ten percent.",
  ]);
});

test("a skill's files are confined to its folder", async () => {
  const folder = folderWith({
    "a/SKILL.md": skillFile("a"),
    "a/.env": "KEY=private",
    "a/big.txt": "x".repeat(1_000_001),
    "b/SKILL.md": skillFile("b", "private"),
  });
  symlinkSync(join(folder, "b"), join(folder, "a/link"));
  const paths = ["../b/SKILL.md", join(folder, "b/SKILL.md"), "link/SKILL.md", ".env", "big.txt", "none.md"];
  const { results } = await reading(folder, ...paths.map((path) => ({ name: "a", path })), { name: "../b" });
  const causes = [
    "outside",
    "outside",
    "outside",
    "protected",
    "limit is 1,000,000",
    "has no file",
    "The skills are: a, b",
  ];
  expect(results).toEqual(causes.map((cause) => expect.stringContaining(cause)));
});

const saved = skillFile("a", "Zoë’s rule.\nSecond line.");
test.each([
  ["CRLF and a byte-order mark", `\ufeff${saved.replaceAll("\n", "\r\n")}`],
  ["UTF-16", Buffer.from(`\ufeff${saved}`, "utf16le")],
  ["Windows-1252", Buffer.from(saved.replace("’", "\x92"), "latin1")],
  ["blank lines first and spaces after the dashes", `\n\n${saved.replaceAll("---", "--- ")}`],
])("a file with %s reads the same", async (_, content) => {
  const { results } = await reading(join(folderWith({ "a/SKILL.md": content }), "a"), { name: "a" });
  expect(results).toEqual(["Zoë’s rule.\nSecond line."]);
});

test.each([
  ["# No front matter", "must start with"],
  ["---\nname: a\n", "no closing line"],
  ["---\n---\n", 'no "name"'],
  ["---\n- a\n---\n", "field: value"],
  [skillFile("a", "", "description:"), 'no "description"'],
  [skillFile("a", "", "description: Use when: asked"), /line 3.*in quotes/],
  [skillFile("a", "", "description: Handles ticket #12"), "cut the description short"],
  [skillFile("a", "", "description:\u00a0x"), "no-break space"],
  [skillFile("a", "", "description: [a, b]"), "must be text"],
  [skillFile("a", "", "description: x\ndescription: y"), /unique at line 4/],
  [skillFile("a", "", `description: ${"x".repeat(1025)}`), "may have 1024"],
  [skillFile("a", "", `description: x\ncompatibility: ${"x".repeat(501)}`), "may have 500"],
  [skillFile("a", "", "description: x\nmetadata: text"), "must be a map"],
  [skillFile("a", "", `description: x\nlicense: ${"x".repeat(20_000)}`), "limit of 20,000"],
  [skillFile("a".repeat(65)), "may have 64"],
  [skillFile("A"), "lower-case"],
  [skillFile("a--b"), "single hyphens"],
  [skillFile("b"), 'that of its folder, "a"'],
  ["\0", "not text"],
])("malformed skill %# is an error that names the file", (content, cause) => {
  const folder = folderWith({ "a/SKILL.md": content });
  const message = expect.stringContaining(join(folder, "a", "SKILL.md"));
  expect(() => skills(folder)).toThrow(expect.objectContaining({ code: "invalid_skill", message }));
  expect(() => skills(folder)).toThrow(cause);
});

test("no skill is missed in silence", () => {
  expect(() => skills(folderWith({ "a/SKILL.md.txt": skillFile("a") }))).toThrow("must be named SKILL.md");
  expect(() => skills(folderWith())).toThrow("holds no skill");
  expect(() => skills(join(folderWith(), "none"))).toThrow("there is no folder");
  expect(() => skills([1, 2].map(() => folderWith({ "a/SKILL.md": skillFile("a") })))).toThrow("also that of");
});

describe("compaction", () => {
  const times = (request: ModelRequest, text: string) => JSON.stringify(request.messages).split(text).length - 1;

  /** Reads a skill and its file, and then fills the window many times over, in each of a thread's two runs. */
  async function requestsAfterReading(file: string) {
    const body = `Always sign as Zed. ${"Be kind. ".repeat(30)}`;
    const folder = folderWith({ "a/SKILL.md": skillFile("a", body), "a/more.md": file });
    const turns: ModelRequest[] = [];
    const model = scriptedModel(
      (request) => {
        if (!request.tools?.length) return "Notes.";
        const turn = turns.push(request);
        if (turn <= 2) return call("read_skill", { name: "a", ...(turn === 2 && { path: "more.md" }) });
        return turn % 25 === 0 ? "Done." : { text: "Going on. ".repeat(40), ...call("page", { turn }) };
      },
      { contextWindow: 3000 },
    );
    const page = spy("page", { effect: "read", run: ({ turn }) => `${turn} ${"word ".repeat(200)}` });
    const agent = reactAgent({ model, tools: [skills(folder), page], maxIterations: 50 });
    const app = testRuntime();
    for (const task of ["Go.", "Go on."]) expect((await app.run(agent, task, { thread: "t" })).output).toBe("Done.");
    turns.forEach(expectValidHistory);
    expect(times(turns.at(-1)!, "Earlier steps were removed")).toBe(1);
    return turns.slice(2);
  }

  test("keeps a skill and its file in every request, once, along a thread too", async () => {
    const requests = await requestsAfterReading(`The rate is 17. ${"And so on. ".repeat(20)}`);
    for (const text of ["Always sign as Zed.", "The rate is 17."])
      expect(requests.map((request) => times(request, text))).toEqual(requests.map(() => 1));
  });

  test("keeps the instructions first, and names what there is no room for", async () => {
    const last = (await requestsAfterReading("word ".repeat(1500))).at(-1)!;
    expect([times(last, "Always sign as Zed."), times(last, "no room to keep it")]).toEqual([1, 1]);
  });
});

test("the source of Treadle's own tools is no part of a job's fingerprint", () => {
  const folder = folderWith({ "a/SKILL.md": "---\nname: a\ndescription: A.\n---" });
  const tools = [skills(folder), ...memoryTools()];
  expect(tools.map(({ run }) => String(run))).toEqual(tools.map(({ name }) => name));
});
