import { execFileSync } from "node:child_process";
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { localModel, type Model, ollama, openaiCompatible, reactAgent, tool } from "treadle";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { z } from "zod";
import { localModelFile } from "../../src/models/local/index.ts";
import { collect, testRuntime } from "../support/agents.ts";
import { ROOT } from "../support/processes.ts";
import { freePort, program, serve } from "../support/programs.ts";

const SOURCE = "HuggingFaceTB/SmolLM2-360M-Instruct";
const threads = Number(process.env.TREADLE_TEST_THREADS) || undefined;
const folder = mkdtempSync(join(tmpdir(), "treadle-models-"));
let file: string;

beforeAll(async () => {
  file = await localModelFile(SOURCE);
});
afterAll(() => rmSync(folder, { recursive: true, force: true }));

/** The room's number is nowhere but in the tool's result. */
async function expectToolUse(model: Model, how: "run" | "stream", protocol: string, options = {}) {
  const room = how === "run" ? 647 : 382;
  const findRoom = tool({
    name: "find_room",
    description: "Finds a guest's room.",
    effect: "read",
    input: z.object({ guest: z.enum(["Ada", "Bo"]) }),
    run: ({ guest }) => `${guest} is in room ${room}.`,
  });
  const agent = reactAgent({
    model,
    instructions: "You help a hotel's guests. Use the tool to find a room.",
    tools: [findRoom],
    toolChoice: "required",
    // Each of these back ends has a grammar, so the other ways of calling have to be asked for.
    protocol: protocol === "guided" ? undefined : "native",
    // Ollama cannot force a call, and llama-server lets a model ramble before it. A model this small needs showing.
    demos: [
      {
        input: "Which room is Bo in?",
        steps: [{ tool: "find_room", args: { guest: "Bo" }, observation: "Bo is in room 101." }],
        output: { room: 101 },
      },
    ],
    output: z.object({ room: z.number().int() }),
    sampling: { temperature: 0, maxTokens: protocol === "guided" ? 300 : 60 },
    onLimit: "finalize",
    maxIterations: 2,
    ...options,
  });
  const app = testRuntime();
  const question = "Which room is Ada in?";
  const events = how === "stream" ? await collect(app.stream(agent, question)) : [];
  const result = how === "run" ? await app.run(agent, question) : (events.at(-1) as any).result;
  expect(result, JSON.stringify([result.reason, result.trace], null, 1)).toMatchObject({
    status: "completed",
    output: { room },
    toolsUsed: ["find_room"],
  });
  expect([result.trace[0].protocol, result.usage.estimated]).toEqual([protocol, undefined]);
  if (how === "stream") expect(events.filter(({ type }) => type.endsWith("_DELTA")).length).toBeGreaterThan(1);
}

const WAYS = ["run", "stream"] as const;

test.each(WAYS)("the embedded model calls a tool, and answers with what only the tool knew: %s", async (how) => {
  await expectToolUse(localModel(SOURCE, { threads, contextWindow: 1024 }), how, "native");
});

test.each(WAYS)("so it does in guided steps: %s", async (how) => {
  await expectToolUse(localModel(SOURCE, { threads, contextWindow: 1024 }), how, "guided");
});

describe.each([
  ["in guided steps", "guided", undefined],
  ["whose template has no place for tools", "tags", undefined],
  ["with a template that has tools", "native", "tools-template.jinja"],
])("behind llama-server, a model %s", (_what, protocol, template) => {
  let baseURL: string;
  beforeAll(async () => {
    const port = await freePort();
    baseURL = `http://127.0.0.1:${port}/v1`;
    const args = [
      "--offline",
      "--host",
      "127.0.0.1",
      "--port",
      `${port}`,
      "-m",
      file,
      "-c",
      "2048",
      "-np",
      "1",
      "--jinja",
    ];
    if (threads) args.push("-t", `${threads}`);
    if (template) args.push("--chat-template-file", `${ROOT}test/fixtures/${template}`);
    return serve("llama-server", args, {}, `http://127.0.0.1:${port}/health`);
  });

  test.each(WAYS)("completes a run with a tool: %s", (how) =>
    expectToolUse(openaiCompatible({ baseURL, model: "SmolLM2-360M" }), how, protocol),
  );
});

describe("behind Ollama", () => {
  let baseURL: string;
  beforeAll(async () => {
    const host = `127.0.0.1:${await freePort()}`;
    baseURL = `http://${host}`;
    const env = { OLLAMA_HOST: host, OLLAMA_NO_CLOUD: "1", OLLAMA_MODELS: folder, HOME: folder };
    const stop = await serve("ollama", ["serve"], env, baseURL);
    const templates = {
      plain: "",
      tooled: readFileSync(`${ROOT}test/fixtures/tools-template.Modelfile`, "utf8"),
    };
    for (const [name, template] of Object.entries(templates)) {
      writeFileSync(
        join(folder, name),
        `FROM ${file}\n${threads ? `PARAMETER num_thread ${threads}\n` : ""}${template}`,
      );
      execFileSync(program("ollama"), ["create", name, "-f", join(folder, name)], {
        env: { ...process.env, ...env },
        stdio: "pipe",
      });
    }
    return stop;
  });

  test.each(WAYS)("a model whose template has no place for tools completes a run with one: %s", (how) =>
    expectToolUse(ollama({ baseURL, model: "plain" }), how, "tags"),
  );
  test.each(WAYS)("a model with a template that has tools completes a run with one: %s", (how) =>
    expectToolUse(ollama({ baseURL, model: "tooled" }), how, "native"),
  );
  test("a small model is guided, through either of Ollama's routes", async () => {
    // Whether a model this small stops calling by itself turns on how the processor rounds.
    const once = { stopWhen: ({ trace }) => trace.length > 0 };
    await expectToolUse(ollama({ baseURL, model: "plain" }), "stream", "guided", once);
    await expectToolUse(openaiCompatible({ baseURL: `${baseURL}/v1`, model: "tooled" }), "run", "guided", once);
  });
});
