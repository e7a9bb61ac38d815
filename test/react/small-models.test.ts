// A small model whose back end has no grammar. guided-steps.test.ts has those that do.
import { createServer } from "node:http";
import { json } from "node:stream/consumers";
import { openaiCompatible, reactAgent } from "treadle";
import { scriptedModel } from "treadle/testing";
import { expect, onTestFinished, test } from "vitest";
import { z } from "zod";
import { call, expectValidHistory, spy, textIn } from "../support/agents.ts";
import { finish, step } from "../support/steps.ts";

const output = z.object({ answer: z.number() });
const small = (replies, traits = {}) => scriptedModel(replies, { small: true, ...traits });
const calculator = () => spy("calculator", { input: z.object({ expression: z.string() }), run: () => 24 });
const openCase = () =>
  spy("open_case", { input: z.object({ intent: z.enum(["lost", "found"]) }), run: () => "Case 7." });

test("a large model that is right at once is asked once, and sees the format from the start", async () => {
  const model = scriptedModel([call("calculator", { expression: "2 * 12" }), { output: { answer: 24 } }]);
  const result = await reactAgent({ model, output, tools: [calculator()] }).run("Two dozen?");
  expect([result.output, model.requests.length]).toEqual([{ answer: 24 }, 2]);
  expect(model.requests[0]!.system).toContain('"answer"');
});

test("an answer that a check sends back brings the tools and the whole history back", async () => {
  const model = small([
    call("calculator", { expression: "1+1" }),
    "Two.",
    { output: { answer: 1 } },
    { output: { answer: 2 } },
  ]);
  const result = await reactAgent({ model, output, tools: [calculator()], check: ({ answer }) => answer === 2 }).run(
    "Sum?",
  );
  expect([result.output, model.requests[3]!.tools.length]).toEqual([{ answer: 2 }, 1]);
  expectValidHistory(model.requests[3]!);
});

test.each([
  ["makes the same call again", call("open_case", { intent: "lost" })],
  ["retells the result as a result", "<tool_response>Case 99 is open.</tool_response>"],
  ["writes an empty list of calls", "<tool_call>[]</tool_call>"],
])("a model that %s goes on to its answer, and nothing runs twice", async (_, second) => {
  const tool = openCase();
  const model = small([call("open_case", { intent: "lost" }), second, "Case 7 is open."]);
  const result = await reactAgent({ model, tools: [tool] }).run("My card is gone.");
  expect([result.output, tool.runs.length]).toEqual(["Case 7 is open.", 1]);
});

test("a poll may be repeated, and a large model's repeats are its own affair", async () => {
  for (const [smallModel, repeatable] of [
    [true, true],
    [false, false],
  ]) {
    const tool = spy("poll", { repeatable });
    await reactAgent({ model: small([call("poll"), call("poll"), "Done."]), smallModel, tools: [tool] }).run("Wait.");
    expect(tool.runs).toHaveLength(2);
  }
});

test("without native calls, a required call is held to the tools' grammar", async () => {
  const tool = openCase();
  const model = small([JSON.stringify({ name: "open_case", arguments: { intent: "lost" } }), "Done."], {
    tools: false,
  });
  await reactAgent({ model, tools: [tool], toolChoice: "required" }).run("My card is gone.");
  expect(model.requests.map(({ format }) => (format?.properties as any)?.name.enum)).toEqual([
    ["open_case"],
    undefined,
  ]);
  expect(tool.runs).toEqual([{ intent: "lost" }]);
});

test("a small model behind Ollama's OpenAI route is found out once, and its first invented answer is dropped", async () => {
  const paths: string[] = [];
  const replies = ['{"answer": 1234}', step("open_case", { intent: "lost" }), finish({ answer: 7 })];
  const server = createServer(async (request, response) => {
    const { messages, tools } = (await json(request)) as any;
    paths.push(`${request.url}${tools ? " with tools" : ""}`);
    const card = { details: { parameter_size: "1.7B" }, capabilities: ["tools"], template: "<tool_call>[{{ . }}]" };
    const completion = messages && {
      system_fingerprint: "fp_ollama",
      choices: [{ message: { content: replies.shift() ?? '{"answer": 2}' } }],
    };
    response.end(JSON.stringify(completion ?? card));
  });
  await new Promise<void>((resolve) => server.listen(0, "127.0.0.1", resolve));
  onTestFinished(() => void server.close().closeAllConnections());
  const baseURL = `http://127.0.0.1:${(server.address() as any).port}/v1`;
  const run = () =>
    reactAgent({ model: openaiCompatible({ baseURL, model: "mine" }), output, tools: [openCase()] }).run("Lost.");

  expect((await run()).output).toEqual({ answer: 7 });
  await run();
  const chat = "/v1/chat/completions";
  expect(paths).toEqual([`${chat} with tools`, "/api/show", chat, chat, chat]);
});

test("in tags, a tool's arguments are a list that keeps all that their schema says", async () => {
  const input = z.object({
    size: z.enum(["s", "l"]).describe("The size."),
    stops: z.array(z.object({ city: z.string().min(2), nights: z.number().int().default(1) })),
    note: z.union([z.string(), z.number().min(0)]).optional(),
  });
  const model = small(["Done."], { tools: false });
  await reactAgent({ model, tools: [spy("book", { description: "Books.", input })] }).run("Book.");
  expect(/<tools>\n(.*)\n<\/tools>/s.exec(model.requests[0]!.system!)![1]!.split("\n")).toEqual([
    '{"name": "book", "description": "Books."}',
    '  - size ("s" | "l"): The size.',
    "  - stops (list of object)",
    "    - city (string, minLength 2)",
    "    - nights (integer, optional, default 1)",
    '  - note (any, optional, anyOf [{"type":"string"},{"type":"number","minimum":0}])',
  ]);
});

test("one round of refused arguments is free, and a second in a row is not", async () => {
  const [bad, worse, good] = ["gone", "missing", "lost"].map((intent) => call("open_case", { intent }));
  const statusOf = async (...replies) =>
    (await reactAgent({ model: small([...replies, "Done."]), tools: [openCase()], maxIterations: 1 }).run("Help."))
      .status;
  expect([await statusOf(bad, good), await statusOf(bad, worse, good)]).toEqual(["completed", "waiting_for_review"]);
});

test("refused and unreadable calls in turn still come to the limit", async () => {
  let asked = 0;
  const model = small(() =>
    asked++ % 2 ? '<tool_call>[{"name": "open_case", "argu' : call("open_case", { intent: "gone" }),
  );
  const { reason } = await reactAgent({ model, tools: [openCase()], maxIterations: 2 }).run("Help.");
  expect([reason?.code, asked]).toEqual(["max_iterations", 7]);
});

test("going round a few calls to one tool ends as a repeat does", async () => {
  const tool = openCase();
  const model = small([...["lost", "found", "lost"].map((intent) => call("open_case", { intent })), "Done."]);
  expect([(await reactAgent({ model, tools: [tool] }).run("Help.")).output, tool.runs.length]).toEqual(["Done.", 2]);
});

test("a call that ran on to the token limit is not shown again whole", async () => {
  const runaway = {
    text: `<tool_call>[{"name": "calculator", "arguments": {"expression": "${"1 + ".repeat(90)}`,
    finish: "length" as const,
  };
  const model = small([runaway, call("calculator", { expression: "1" }), "One."]);
  await reactAgent({ model, tools: [calculator()] }).run("What is 1?");
  expect(textIn(model.requests[1]!.messages[1])).toHaveLength(40);
});
