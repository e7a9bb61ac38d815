import { spawnSync } from "node:child_process";
import { closeSync, existsSync, openSync, readFileSync, writeFileSync } from "node:fs";
import { describe, expect, test } from "vitest";
import { gate } from "../support/agents.ts";
import { type ChatReply, chatServer } from "../support/chat-server.ts";
import { folderWith } from "../support/folders.ts";
import { CLI, cli, ROOT, startCli, until } from "../support/processes.ts";

const AGENT = `
  import { appendFileSync, existsSync } from "node:fs";
  import { reactAgent, tool } from "treadle";
  const save = tool({
    name: "save",
    input: { text: "string" },
    requiresReview: ({ text }) => text.startsWith("risky"),
    async run({ text }) {
      appendFileSync("saved.log", text + "\\n");
      while (text === "slow" && !existsSync("release")) await new Promise((done) => setTimeout(done, 5));
      return "saved " + text;
    },
  });
  export default reactAgent({ name: "saver", input: { text: "string" }, prompt: "{text}", tools: [save], output: { said: "string" } });`;

async function project(
  files: Record<string, string> = {},
  intercept?: (last: any) => ChatReply | Promise<ChatReply> | undefined,
) {
  const cwd = folderWith({ "agent.ts": AGENT, "saved.log": "", ...files });
  const server = await chatServer(({ messages }) => {
    const last = messages.at(-1);
    return (
      intercept?.(last) ??
      (last.role === "tool"
        ? { text: JSON.stringify({ said: last.content }) }
        : { text: "Saving.", calls: [{ name: "save", args: { text: last.content } }] })
    );
  });
  const model = ["--base-url", server.url, "--model", "m"];
  const saved = () => readFileSync(`${cwd}/saved.log`, "utf8").split("\n").filter(Boolean);
  return {
    cwd,
    server,
    model,
    saved,
    run: (args: string[], stdin = "") => cli(["run", "agent.ts", ...args, ...model], { cwd, stdin }),
  };
}

describe("treadle run", () => {
  test("killed in mid-file and run again, writes every record once and repeats no recorded call", async () => {
    const texts = Array.from({ length: 12 }, (_, n) => `t${n}`);
    let hanging = true;
    const { cwd, server, model, saved, run } = await project(
      { "in.csv": `id,text\n${texts.map((text, n) => `${n},${text}`).join("\n")}\n` },
      ({ content }) => (hanging && ["saved t5", "t7"].includes(content) ? new Promise(() => {}) : undefined),
    );
    const flags = ["in.csv", "--out", "out.jsonl", "--concurrency", "2"];
    const asked = () => server.requests.map(({ messages }) => messages.at(-1).content);
    const first = startCli(["run", "agent.ts", ...flags, ...model], { cwd });
    await until(() => asked().includes("saved t5") && asked().includes("t7"));
    first.child.kill("SIGKILL");
    await first.done;
    hanging = false;

    const second = await run(flags);
    expect([second.code, second.stderr]).toEqual([
      0,
      expect.stringMatching(/12 completed.*Reused 6 stored results.*has not changed/s),
    ]);
    const rows = readFileSync(`${cwd}/out.jsonl`, "utf8")
      .trim()
      .split("\n")
      .map((line) => JSON.parse(line));
    expect(rows.map(({ input, output, trace }) => [input.text, output.said, trace])).toEqual(
      texts.map((text) => [text, `saved ${text}`, undefined]),
    );
    expect(saved().sort()).toEqual(texts.toSorted());
    // Only the two requests that had no reply were sent again.
    expect(
      asked()
        .filter((text, index, all) => all.indexOf(text) !== index)
        .sort(),
    ).toEqual(["saved t5", "t7"]);
  });

  test("reads standard input, says when the agent has changed, and starts afresh on request", async () => {
    const { cwd, run, saved } = await project();
    const lines = '{"text":"a"}\n{broken\n{"text":"a"}\n';
    const first = await run(["-"], lines);
    expect([first.code, first.rows.map(({ status }) => status)]).toEqual([1, ["completed", "failed", "completed"]]);
    writeFileSync(`${cwd}/agent.ts`, AGENT.replace('"{text}"', '"{text}!"'));
    expect((await run(["-"], lines)).stderr).toMatch(/Reused 2 .* has changed/);
    await run(["-", "--fresh", "--limit", "1"], lines);
    expect(saved()).toEqual(["a", "a", "a!"]);
  });

  test("shows one input's run as it goes, as plain text, and `runs` and `show` print it later", async () => {
    const { cwd, run } = await project();
    const { code, rows, stderr } = await run(["--input", "hi\x1b[2J"]);
    expect([code, rows[0].output]).toEqual([0, { said: "saved hi\x1b[2J" }]);
    expect(stderr).toMatch(/Saving\.\n→ save .*\n← saved hi\\u001b\[2J\n/);
    const [runs, shown] = await Promise.all([cli(["runs"], { cwd }), cli(["show", rows[0].id], { cwd })]);
    expect(runs.stdout).toMatch(new RegExp(`${rows[0].id} +saver +completed`));
    expect(shown.stdout).toMatch(/Call +save.*Result +save: saved hi.*Status +completed/s);
    expect(stderr + shown.stdout).not.toContain("\x1b");
  });

  test("converts typed cells, keeps the others as written, and writes CSV", async () => {
    const agent = `import { reactAgent } from "treadle"; import { z } from "zod";
      export default reactAgent({ input: z.object({ n: z.number(), note: z.string().optional() }), prompt: "{n} {nope}", output: { twice: "number" } });`;
    const { cwd, run } = await project(
      { "agent.ts": agent, "in.csv": "Code;N\n007;21\n008;many\n" },
      ({ content }) => ({ text: `{"twice": ${Number.parseInt(content, 10) * 2}}` }),
    );
    expect((await run(["in.csv", "--dry-run"])).stdout).toContain("[user]\n21 {nope}");
    expect((await run(["in.csv", "--out", "out.csv"])).stderr).toContain("{nope} matches no column");
    expect(readFileSync(`${cwd}/out.csv`, "utf8")).toMatch(
      /Code,n,twice,status,error\r?\n007,21,42,completed,\r?\n008,many,,failed,.*number/,
    );
  });

  test.each([
    [["run", "agent.ts", "missing.csv"], /missing\.csv/],
    [["run", "missing.ts", "in.csv"], /There is no file missing\.ts/],
    [["run", "none.ts", "in.csv"], /none\.ts has no agent/],
    [["run", "broken.ts", "in.csv"], /broken\.ts could not be loaded/],
    [["run", "agent.ts", "other.csv"], /no column "text"\. The columns are: a, b\./],
    [["run", "agent.ts", "in.csv"], /has no model/],
    [["run", "agent.ts", "in.csv", "--out", "in.csv"], /in\.csv/],
    [["run", "agent.ts", "in.csv", "--concurrency", "0"], /whole number/],
    [["runs", "--store", "in.csv"], /not a Treadle store/],
    [["show", "nope"], /There is no run "nope"/],
  ])("%j is refused in one line", async (args, message) => {
    const cwd = folderWith({
      "agent.ts": AGENT,
      "none.ts": "export const x = 1;",
      "broken.ts": "export default (",
      "in.csv": "id,text\n1,a\n",
      "other.csv": "a,b\n1,2\n",
    });
    const { code, stdout, stderr } = await cli(args, { cwd });
    expect([code, stdout, stderr.trim().split("\n")]).toEqual([2, "", [expect.stringMatching(message)]]);
    expect(readFileSync(`${cwd}/in.csv`, "utf8")).toBe("id,text\n1,a\n");
  });

  test("stops early when the server cannot be reached, and says so once", async () => {
    const { server, run } = await project({
      "agent.ts": AGENT.replace('name: "saver",', "retry: { attempts: 1 },"),
      "in.csv": `text\n${"a\n".repeat(100)}`,
    });
    server.close();
    const { code, stderr, rows } = await run(["in.csv"]);
    expect([code, stderr.split(server.url).length - 1, rows.length < 20]).toEqual([1, 1, true]);
    expect(stderr).not.toMatch(/^\s+at /m);
  });

  test("--run-ids ends a table with the id by which a row's run is shown, beside a column of that name", async () => {
    const { cwd, run } = await project({ "in.csv": "run_id,text\nmine,hello\n" });
    await run(["in.csv", "--job", "j", "--id", "run_id", "--out", "out.csv", "--run-ids"]);
    expect(readFileSync(`${cwd}/out.csv`, "utf8").trim().split(/\r?\n/)).toEqual([
      "run_id,text,said,status,error,treadle_run_id",
      "mine,hello,saved hello,completed,,j/mine",
    ]);
    expect((await cli(["show", "j/mine"], { cwd })).stdout).toContain("saved hello");
  });

  test("keeps the earlier output when a pass stops early", async () => {
    const refusal = { error: { status: 401, body: "Invalid API key" } };
    const { cwd, run } = await project(
      { "in.csv": `text\n${"a\n".repeat(30)}`, "out.csv": "an earlier row\n".repeat(500) },
      () => refusal,
    );
    expect((await run(["in.csv", "--out", "out.csv"])).stderr).toContain("kept as out.csv.treadle-old");
    expect(readFileSync(`${cwd}/out.csv.treadle-old`, "utf8")).toBe("an earlier row\n".repeat(500));
  });

  test("lets a running tool settle at the first Ctrl-C, and exits at the second", async () => {
    const { cwd, model, saved, run } = await project({ "in.csv": "text\nslow\n" });
    const interrupt = async (job: string, count: number) => {
      const started = startCli(["run", "agent.ts", "in.csv", "--job", job, ...model], { cwd });
      await until(() => saved().length === count);
      started.child.kill("SIGINT");
      await until(() => started.seen.stderr.includes("Ctrl-C again"));
      return started;
    };
    const impatient = await interrupt("twice", 1);
    await until(() => !impatient.child.kill("SIGINT") || impatient.child.exitCode !== null);
    const patient = await interrupt("once", 2);
    writeFileSync(`${cwd}/release`, "");
    expect([(await impatient.done).code, (await patient.done).code]).toEqual([130, 130]);
    expect(patient.seen.stderr).toContain("1 record: 1 interrupted.");
    const resumed = await run(["in.csv", "--job", "once"]);
    expect(resumed.rows).toMatchObject([{ output: { said: "saved slow" } }]);
    expect(resumed.stderr).toContain("what 1 resumed run had used before");
    expect((await run(["in.csv", "--job", "twice"])).rows).toMatchObject([{ reviews: [{ kind: "interrupted" }] }]);
    expect(saved()).toHaveLength(2);
  });

  test("follows a growing file, and writes results as they complete", async () => {
    const held = gate<ChatReply>();
    const { cwd, model } = await project({ "in.jsonl": '{"text":"a"}\n' }, ({ content }) =>
      content === "a" ? held.opened : undefined,
    );
    const { child, seen, done } = startCli(["run", "agent.ts", "in.jsonl", "--follow", ...model], { cwd });
    await until(() => existsSync(`${cwd}/.treadle`));
    writeFileSync(`${cwd}/in.jsonl`, '{"text":"b"}\n', { flag: "a" });
    await until(() => seen.stdout.includes("saved b"));
    held.open({ text: '{"said": "late"}' });
    await until(() => seen.stdout.includes("late"));
    child.kill("SIGINT");
    expect((await done).rows.map(({ input }) => input.text)).toEqual(["b", "a"]);
  });

  test("runs the examples' own files", async () => {
    const { cwd, model } = await project({}, ({ role }) =>
      role === "user"
        ? { calls: [{ name: "open_case", args: { intent: "change_pin" } }] }
        : { text: '{"intent":"change_pin","caseNumber":1}' },
    );
    const { code, rows } = await cli(
      ["run", `${ROOT}examples/triage/agent.ts`, `${ROOT}examples/triage/tickets.csv`, ...model],
      { cwd },
    );
    expect([code, rows.map(({ toolsUsed }) => toolsUsed.join())]).toEqual([0, Array(4).fill("open_case")]);
    expect(
      (
        await cli(["run", `${ROOT}examples/reviews/agent.ts`, `${ROOT}examples/reviews/reviews.csv`, "--dry-run"], {
          cwd,
        })
      ).stdout,
    ).toContain("notify_shipping_manager");
  });
});

test("reviews are listed, decided, resumed, cancelled and pruned from the command line", async () => {
  const { cwd, model, run, saved } = await project({ "in.csv": "text\nrisky 1\nfine\nrisky 2\nrisky 3\nrisky 4\n" });
  const treadle = (...args: string[]) => cli(args, { cwd });
  expect([(await run(["in.csv", "--concurrency", "1"])).code, saved()]).toEqual([3, ["fine"]]);
  const [a, b, c, d] = (await treadle("reviews", "--json")).rows;
  expect((await treadle("reviews")).stdout.match(/^ {2}Input: .*/gm)).toEqual(
    [1, 2, 3, 4].map((nth) => `  Input: {"text":"risky ${nth}"}`),
  );
  const said = await Promise.all([
    treadle("approve", a.id),
    treadle("deny", b.id, "--reason", "No."),
    treadle("decide", c.id, "edit", "--args", '{"text":"edited"}'),
    treadle("cancel", d.runId),
  ]);
  expect(said.map(({ code }) => code)).toEqual([0, 0, 0, 0]);
  expect(await Promise.all([treadle("deny", a.id), treadle("decide", a.id, "retry")])).toMatchObject([
    { code: 1, stdout: "already_decided\n" },
    { code: 2 },
  ]);
  expect([(await treadle("resume", "agent.ts", ...model)).code, saved()]).toEqual([0, ["fine", "risky 1", "edited"]]);
  expect((await treadle("prune", "--older-than", "0")).stdout).toBe("Deleted 5 runs.\n");
});

test("chat keeps the conversation, and asks about reviews in place", async () => {
  const { cwd, model, server, saved } = await project();
  const { code, stderr } = await cli(["chat", "agent.ts", ...model], {
    cwd,
    stdin: "risky 1\napprove\nrisky 2\nd\nNot now.\n",
  });
  expect([code, saved()]).toEqual([0, ["risky 1"]]);
  expect(stderr).toMatch(/Run save\?\nArguments: \{"text":"risky 1"\}/);
  expect(JSON.stringify(server.requests.at(-1).messages)).toMatch(/saved risky 1.*Not now\./);
});

test("the commands that it suggests reach the store of the agent's module", async () => {
  const own = `${AGENT}\nimport { sqlite } from "treadle";\nexport const runtimeOptions = { store: sqlite("own.db") };`;
  const { cwd, model, run, saved } = await project({ "agent.ts": own });
  const suggested = ({ stderr }: { stderr: string }) => /treadle (.*)/.exec(stderr)![1]!.split(" ");
  const approved = await cli(suggested(await run(["--input", "risky 1"])), { cwd });
  await cli([...suggested(approved), ...model], { cwd });
  expect(saved()).toEqual(["risky 1"]);
  expect((await cli(["runs"], { cwd })).stderr).toContain("give --store their store or their agent's module");
});

test("no command is suggested for a run that was not kept", async () => {
  const { stderr } = await (await project()).run(["--input", "risky 1", "--store", "memory"]);
  expect(stderr).toContain("keeps nothing to go on from");
  expect(stderr).not.toContain("treadle ");
});

test("agents without a name are named after their files, and leave each other's runs alone", async () => {
  const unnamed = AGENT.replace('name: "saver",', "");
  const { cwd, model } = await project({ "a.ts": unnamed, "b.ts": unnamed });
  const [{ id, reviews }] = (await cli(["run", "a.ts", "--input", "risky 1", ...model], { cwd })).rows;
  const resume = (...ids: string[]) => cli(["resume", "b.ts", ...ids, ...model], { cwd });
  expect([reviews[0].agent, ...(await Promise.all([resume(), resume(id)]))]).toMatchObject([
    "a",
    { code: 0, stderr: expect.stringContaining('"b" has no unfinished runs') },
    { code: 2, stderr: expect.stringContaining('give it name: "a"') },
  ]);
});

test("a small model's turns before its answer are told as such, live and later", async () => {
  const cwd = folderWith({
    "agent.ts": `import { reactAgent, tool } from "treadle"; import { scriptedModel } from "treadle/testing";
      const add = tool({ name: "add", input: { sum: "string" }, run: () => 24 });
      const guess = { calls: [{ name: "add", args: { sum: "12 + 12" } }] };
      const model = scriptedModel([guess, "It makes 24.", { output: { n: 24 } }]);
      export default reactAgent({ model, smallModel: true, tools: [add], output: { n: "number" } });`,
  });
  const { rows, stderr } = await cli(["run", "agent.ts", "--input", "Two weeks?"], { cwd });
  for (const told of [stderr, (await cli(["show", rows[0].id], { cwd })).stdout])
    expect(told).toMatch(/makes 24.*Not the final answer.*"n":24/s);
});

test("--steps shows each record's steps, and then the results as a table", async () => {
  const cwd = folderWith({
    "in.csv": "text\nfirst\nsecond\u001b[31m\n",
    "agent.ts": `
      import { reactAgent, tool } from "treadle";
      import { scriptedModel } from "treadle/testing";
      const look = { text: "Looking.", calls: [{ name: "look" }] };
      const model = scriptedModel([look, { output: { n: 7 } }, { output: { no_answer: "Too dark." } }]);
      export default reactAgent({ model, tools: [tool({ name: "look", run: () => 7 })], output: { n: "integer" } });`,
  });
  const { stdout, stderr } = await cli(["run", "agent.ts", "in.csv", "--steps", "--concurrency", "1"], { cwd });
  expect(stderr).toContain('first\nLooking.\n→ look {}\n← 7\n{"n":7}\n');
  expect(stderr).toContain("The model gave up: Too dark.");
  const [, id] = /^text +n +status +run\nfirst +7 +completed +(\S+)\nsecond\S* +no_answer +\S+\n$/.exec(stdout) ?? [];
  expect((await cli(["show", id!], { cwd })).stdout).toContain("Looking.");
  expect(stdout + stderr).not.toContain("\u001b");
});

test("--dry-run shows the attached files, and calls no model, not even one that prepareStep chooses", async () => {
  const cwd = folderWith({
    "scan.pdf": "%PDF-1.4",
    "agent.mjs": `
      import { writeFileSync } from "node:fs";
      import { reactAgent } from "treadle";
      import { scriptedModel } from "treadle/testing";
      const model = scriptedModel(() => writeFileSync("called", "") ?? "Hi.");
      export default reactAgent({ model, prepareStep: () => ({ model }) });`,
  });
  const { stdout } = await cli(["run", "agent.mjs", "--input", "Read it.", "--file", "scan.pdf", "--dry-run"], { cwd });
  expect(existsSync(`${cwd}/called`)).toBe(false);
  expect(stdout).toContain("[user]\nRead it.\n(file scan.pdf, application/pdf)");
});

test("a command fails if what it prints cannot be written", () => {
  const readOnly = openSync(`${folderWith({ out: "" })}/out`, "r");
  const args = [CLI, "init", "tools-user"];
  const { status, stderr } = spawnSync(process.execPath, args, {
    cwd: folderWith(),
    stdio: ["ignore", readOnly, "pipe"],
  });
  closeSync(readOnly);
  expect([status, String(stderr)]).toEqual([1, expect.stringContaining("Standard output")]);
});
