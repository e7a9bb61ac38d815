import { createServer } from "node:http";
import { json } from "node:stream/consumers";
import { openaiCompatible, reactAgent } from "treadle";
import { scriptedModel } from "treadle/testing";
import { describe, expect, onTestFinished, test } from "vitest";
import { z } from "zod";
import { call, expectValidHistory, lastText, spy, textIn } from "../support/agents.ts";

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

test("after a guessed argument it works the task through, with the results as notes and no tools", async () => {
  const model = small([
    call("calculator", { expression: "2 * 12" }),
    "It is 24.",
    "14 days at 12 make 168.",
    { output: { answer: 168 } },
  ]);
  const result = await reactAgent({ model, output, tools: [calculator()] }).run("Two weeks at 12 a day?");
  const [, , working, answer] = model.requests;
  expect(result.output).toEqual({ answer: 168 });
  expect([working!.tools, working!.format]).toEqual([[], undefined]);
  expect(working!.messages.map(textIn)).toEqual([
    'Earlier, calculator was called with {"expression":"2 * 12"} and gave: 24\n\nTwo weeks at 12 a day?',
  ]);
  expect(answer!.messages.slice(1, 2).map(textIn)).toEqual(["14 days at 12 make 168."]);
  expect(lastText(answer)).toMatch(/^You concluded: 14 days at 12 make 168.\n/);
  expect([answer!.system, answer!.format?.required]).toEqual([working!.system, ["answer"]]);
});

test.each([
  ["chosen from a list", call("open_case", { intent: "lost" })],
  ["copied from the task", call("calculator", { expression: "3 + 4" })],
  ["reasoned about", { text: "Adding them will do.", ...call("calculator", { expression: "4+3" }) }],
])("an argument that was %s needs no working", async (_, first) => {
  const model = small([first, "It is 7.", { output: { answer: 7 } }]);
  const result = await reactAgent({ model, output, tools: [openCase(), calculator()] }).run("What of 3 + 4?");
  expect([result.output, model.requests.length]).toEqual([{ answer: 7 }, 3]);
  expect(lastText(model.requests[2])).toMatch(/^Now reply with only JSON/);
});

test("working that the token limit cuts short still leads to an answer", async () => {
  const cut = { text: "First, 14 days. Then", finish: "length" as const };
  const model = small([call("calculator", { expression: "1+1" }), "Two.", cut, { output: { answer: 168 } }]);
  const result = await reactAgent({ model, output, tools: [calculator()] }).run("Two weeks?");
  expect([result.output, model.requests[3]!.messages.map(textIn)[1]]).toEqual([{ answer: 168 }, cut.text]);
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
])("a model that %s is asked for its answer, and nothing runs twice", async (_, second) => {
  const tool = openCase();
  const model = small([call("open_case", { intent: "lost" }), second, "Case 7 is open."]);
  const result = await reactAgent({ model, tools: [tool] }).run("My card is gone.");
  expect([result.output, tool.runs.length, model.requests[2]!.tools]).toEqual(["Case 7 is open.", 1, []]);
  expect(JSON.stringify(model.requests[2]!.messages)).not.toContain("99");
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

test("a call that was refused for its arguments is written again under that tool's grammar", async () => {
  const tool = openCase();
  const tagged = (intent: string) => JSON.stringify({ name: "open_case", arguments: { intent } });
  const model = small([`<tool_call>[${tagged("gone")}]</tool_call>`, tagged("lost"), "Done."], { tools: false });
  await reactAgent({ model, tools: [tool, calculator()] }).run("My card is gone.", {});
  expect(model.requests.map(({ format }) => (format?.properties as any)?.name.enum)).toEqual([
    undefined,
    ["open_case"],
    undefined,
  ]);
  expect(tool.runs).toEqual([{ intent: "lost" }]);
});

test("a small model behind Ollama's OpenAI route is found out once, and its first invented answer is dropped", async () => {
  const paths: string[] = [];
  const replies = [
    '{"answer": 1234}',
    '<tool_call>[{"name": "open_case", "arguments": {"intent": "lost"}}]</tool_call>',
    "Case 7.",
    '{"answer": 7}',
  ];
  const server = createServer(async (request, response) => {
    const { messages, tools } = (await json(request)) as any;
    paths.push(`${request.url}${tools ? " with tools" : ""}`);
    const card = { details: { parameter_size: "1.7B" }, capabilities: ["tools"], template: "<tool_call>[{{ . }}]" };
    const completion = messages && {
      system_fingerprint: "fp_ollama",
      choices: [{ message: { content: replies.shift() ?? '{"answer": 0}' } }],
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
  expect(paths).toEqual([`${chat} with tools`, "/api/show", chat, chat, chat, chat]);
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

test("an optional argument that nobody gave is doubted once, and the second reply stands", async () => {
  const input = z.object({
    name: z.string(),
    team: z.string().optional(),
    limit: z.number().default(5),
    year: z.number().optional(),
  });
  const invented = { name: "Ada", team: "Lakers", limit: 5, year: 2020 };
  for (const second of [{ name: "Ada", limit: 5 }, invented]) {
    const tool = spy("find", { input });
    const model = small([call("find", invented), call("find", second), "Found."]);
    await reactAgent({ model, tools: [tool], maxIterations: 1 }).run("Find Ada, as of 2020.");
    expect(model.requests[1]!.messages.map(textIn)).toEqual([
      "Find Ada, as of 2020.",
      'Leave out "team", unless I have given a value for that.',
    ]);
    expect([tool.runs, model.requests[1]!.toolChoice]).toEqual([[second], undefined]);
  }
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

test("an argument from earlier in the thread is no guess", async () => {
  const model = small([
    { output: { answer: 0 } },
    call("calculator", { expression: "6*7" }),
    { output: { answer: 42 } },
  ]);
  const agent = reactAgent({ model, output, tools: [calculator()] });
  await agent.run("Remember 6*7.", { thread: "t" });
  expect((await agent.run("What is it?", { thread: "t" })).output).toEqual({ answer: 42 });
});

test("a call that ran on to the token limit is not shown again whole", async () => {
  const runaway = {
    text: `<tool_call>[{"name": "calculator", "arguments": {"expression": "${"1 + ".repeat(90)}`,
    finish: "length" as const,
  };
  const model = small([runaway, call("calculator", { expression: "1" }), "One."]);
  await reactAgent({ model, tools: [calculator()] }).run("What is 1?");
  expect([textIn(model.requests[1]!.messages[1]).length, model.requests[1]!.toolChoice]).toEqual([40, "required"]);
});

test.each([
  ["dividends of $200,000", 200000],
  ["a rate of 5%", 0.05],
  ["2.5 million", 2500000],
  ["the top ten", 10],
  ["by public transport", "public_transit"],
  ["the day before May 5, 2023", "2023-05-04"],
])("an optional argument that %j gives in another form is not doubted", async (task, value) => {
  const tool = spy("find", { input: z.object({ value: z.union([z.string(), z.number()]).optional() }) });
  const model = small([call("find", { value }), "Found."]);
  await reactAgent({ model, tools: [tool] }).run(task);
  expect(tool.runs).toEqual([{ value }]);
});

test("an argument's value that is called as a tool leads to the tool that takes it, and another name to none", async () => {
  const forcedAfter = async (name) => {
    const model = small([`<tool_call>[{"name": "${name}", "arguments": {}}]</tool_call>`, "Done."], { tools: false });
    await reactAgent({ model, tools: [calculator(), openCase()] }).run("My card is gone.");
    return model.requests[1].format?.properties.name.enum;
  };
  expect([await forcedAfter("lost"), await forcedAfter("block_card")]).toEqual([["open_case"], undefined]);
});

test("several refused calls to one tool are written again as a list", async () => {
  const tool = openCase();
  const listOf = (...intents) =>
    JSON.stringify(intents.map((intent) => ({ name: "open_case", arguments: { intent } })));
  const model = small([`<tool_call>${listOf("gone", "back")}</tool_call>`, listOf("lost", "found"), "Done."], {
    tools: false,
  });
  await reactAgent({ model, tools: [tool] }).run("One card is gone, and one is back.");
  expect([model.requests[1].format.type, tool.runs]).toEqual(["array", [{ intent: "lost" }, { intent: "found" }]]);
});

test("a choice in the answer that the model has acted on is called to mind", async () => {
  const choice = z.object({ intent: z.enum(["lost", "found"]) });
  const reminderAfter = async (effect, ...intents) => {
    const calls = intents.map((intent) => call("open_case", { intent }));
    const model = small([...calls, "Open.", { output: { intent: "lost" } }]);
    await reactAgent({ model, tools: [spy("open_case", { input: choice, effect })], output: choice }).run("Help.");
    return lastText(model.requests.at(-1)).split("\n")[2];
  };
  expect(await reminderAfter("write", "found")).toBe('You gave "intent": "found".');
  expect(await reminderAfter("write", "found", "lost")).toBeUndefined();
  expect(await reminderAfter("read", "found")).toBeUndefined();
});

describe("a first call whose required argument nobody gave", () => {
  const invented = call("refund", { order: "12345" });
  async function runWith(replies, options = {}) {
    const tool = spy("refund", { input: z.object({ order: z.string() }) });
    const model = small(replies);
    const { output } = await reactAgent({ model, tools: [tool], ...options }).run("When do you open?");
    const offered = model.requests.map(({ tools }) => tools.map(({ name }) => name).join());
    return { output, runs: tool.runs.length, offered, requests: model.requests };
  }

  test("is not run if the model, asked afresh, takes the way out", async () => {
    const { requests, ...seen } = await runWith([invented, call("other_request", { request: "hours" }), "At nine."]);
    expect(seen).toEqual({ output: "At nine.", runs: 0, offered: ["refund", "refund,other_request", ""] });
    expect(requests[1].messages.map(textIn)).toEqual(["When do you open?"]);
  });

  test("runs if the model makes it again", async () => {
    const offered = ["refund", "refund,other_request", "refund"];
    expect(await runWith([invented, invented, "Done."])).toMatchObject({ runs: 1, offered });
  });

  test("runs at once if a call is required", async () => {
    expect(await runWith([invented, "Done."], { toolChoice: "required" })).toMatchObject({ runs: 1, output: "Done." });
  });
});

describe("a tool with a choice and an optional note", () => {
  const team = z.enum(["billing", "tech"]);
  const router = () => spy("route", { input: z.object({ team, note: z.string().optional() }), run: () => "Routed." });

  test("a call that it was made to write stands, and the slip before it uses no round up", async () => {
    const model = small([call("billing"), call("route", { team: "billing", note: "urgent" }), "Done."]);
    const result = await reactAgent({ model, tools: [router()], maxIterations: 1 }).run("My bill.");
    expect([result.status, result.trace[1]!.calls[0]!.status]).toEqual(["completed", "completed"]);
    expect(model.requests[1]!.messages.map(textIn)).toEqual(["My bill.", "Use the tool route."]);
  });

  test("it is not reminded of a choice that the check has rejected", async () => {
    const answers = ["Routed.", { output: { team: "billing" } }, "Then it is tech.", { output: { team: "tech" } }];
    const model = small([call("route", { team: "billing" }), ...answers]);
    const check = (answer) => answer.team === "tech" || "It is not billing.";
    await reactAgent({ model, tools: [router()], output: z.object({ team }), check }).run("No wifi.");
    expect([2, 4].map((nth) => lastText(model.requests[nth]).includes("You gave"))).toEqual([true, false]);
  });

  test("a plan's later step is offered no way out", async () => {
    const model = small([call("send", { text: "Greetings" })]);
    const send = spy("send", { input: z.object({ text: z.string() }) });
    const steps = [{ tool: "route", args: { team: "tech" }, observation: "Routed." }];
    await reactAgent({ model, tools: [send, router()] }).plan(steps, "Route it, then say hi.");
    expect(model.requests).toHaveLength(1);
  });
});
