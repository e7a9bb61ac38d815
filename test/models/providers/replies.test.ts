// How a provider's reply ends, what it is charged, the tools that it runs itself, and the files that it is sent.
import { createAnthropic } from "@ai-sdk/anthropic";
import { ollama, openaiCompatible, reactAgent } from "treadle";
import { describe, expect, test } from "vitest";
import { z } from "zod";
import { failureOf } from "../../../src/models/connection/failures.ts";
import { spy } from "../../support/agents.ts";
import { chatServer } from "../../support/chat-server.ts";
import { json, serve } from "../support.ts";

const once = { attempts: 1 };
const LONG = "7312456789012345677";

const message = (content: object[], stop_reason = "end_turn") =>
  JSON.stringify({ type: "message", content, stop_reason, usage: { input_tokens: 10, output_tokens: 5 } });
const claude = (baseURL: string) => ({ model: "anthropic:claude-opus-5-5", baseURL, apiKey: "stand-in-key" });

test.each([
  ["eos_token", undefined],
  ["STOP", undefined],
  ["sensitive", "refused"],
  ["model_length", "output_cut_off"],
  ["timeout", "unavailable"],
  ["a_reason_of_next_year", "unavailable"],
])("the finish reason %s ends a run with the failure %s", async (finish, code) => {
  const { url } = await chatServer(() => ({ text: "The answer is that the", finish }));
  expect(
    (await reactAgent({ model: openaiCompatible({ baseURL: url, model: "m" }), retry: once }).run("Go.")).reason?.code,
  ).toBe(code);
});

test.each([
  ["OTHER", "unavailable"],
  ["model_context_window_exceeded", "output_cut_off"],
  ["malformed_tool_use", "unreadable_replies"],
])("an AI SDK model's reason %s, which its package does not know, gives %s", async (raw, code) => {
  const doGenerate = async () => ({
    content: [{ type: "text", text: "Half" }],
    finishReason: { unified: "other", raw },
  });
  const model = { specificationVersion: "v3", provider: "p", modelId: "m", doGenerate, doStream: doGenerate };
  expect((await reactAgent({ model, retry: once }).run("Go.")).reason?.code).toBe(code);
});

describe("a reply that cannot be used", () => {
  const retry = { attempts: 2, baseDelayMs: 1 };

  test("counts its tokens and their cost at each attempt, and so stops at a budget", async () => {
    const { url, requests } = await chatServer(() => ({ text: "Half", finish: "timeout" }));
    const model = openaiCompatible({ baseURL: url, model: "m" });
    const prices = { m: { input: 1e6, output: 2e6 } };
    const agent = reactAgent({ model, retry, prices, budget: { tokens: 30 } });
    expect(await agent.run("Go.", { id: "r" })).toMatchObject({
      reason: { code: "unavailable" },
      usage: { inputTokens: 20, outputTokens: 10, cost: 40 },
    });
    expect([(await agent.run("Go.", { id: "r" })).reason?.code, requests.length]).toEqual(["budget_exceeded", 2]);
  });

  test("counts with Ollama, beside the reply that follows it", async () => {
    const ending = (done_reason: string) =>
      json({ message: { content: "Hi." }, done: true, done_reason, prompt_eval_count: 10, eval_count: 5 });
    const { url } = await serve(json({}), ending("unload"), ending("stop"));
    const { output, usage, trace } = await reactAgent({ model: ollama({ model: "m", baseURL: url }), retry }).run(
      "Go.",
    );
    expect([output, usage.totalTokens, trace[0]?.usage.totalTokens]).toEqual(["Hi.", 30, 15]);
  });

  test("counts with an AI SDK model, together with what came before a pause", async () => {
    const text = [{ type: "text", text: "Half" }];
    const { url } = await serve(json(message(text, "pause_turn")), json(message(text, "a_reason_of_next_year")));
    const agent = reactAgent({ model: claude(url), retry: once, sampling: { maxTokens: 500 } });
    expect(await agent.run("Go.")).toMatchObject({ reason: { code: "unavailable" }, usage: { totalTokens: 30 } });
  });
});

test.each([
  ["openai-compatible", 401, 'No entry. Give the key as "apiKey" or, with --base-url, in TREADLE_API_KEY.'],
  ["openai-compatible", 403, "No entry"],
  ["ollama", 401, 'No entry. Give the key as "apiKey".'],
  ["anthropic", 401, 'No entry. Check the key in "apiKey".'],
] as const)("%s, refused with %i, says: %s", async (provider, status, said) => {
  const refusal = json({ error: { message: "No entry" } }, status);
  const { url } = await serve(refusal, refusal);
  const { reason } = await reactAgent({ model: { provider, model: "m", baseURL: url, apiKey: "a-key" } }).run("Go.");
  expect([reason?.code, reason?.message.split(`${status}: `)[1]]).toEqual(["bad_credentials", said]);
});

test("llama-server's full shared cache is an overload that passes", () => {
  expect(failureOf({ status: 500, body: { error: { message: "Context size has been exceeded." } } }).code).toBe(
    "rate_limited",
  );
});

describe("a long id", () => {
  const remove = () => spy("remove", { input: z.object({ id: z.union([z.string(), z.number()]) }) });

  test("from Ollama reaches the tool whole", async () => {
    const calls = `{"message":{"tool_calls":[{"function":{"name":"remove","arguments":{"id":${LONG}}}}]},"done":true}`;
    const { url } = await serve(json({}), json(calls), json({ message: { content: "Done." }, done: true }));
    const tool = remove();
    await reactAgent({ model: ollama({ model: "m", baseURL: url }), tools: [tool] }).run("Go.");
    expect(tool.runs).toEqual([{ id: LONG }]);
  });

  test("that a provider's package has rounded is asked for again as a string", async () => {
    const calling = (id: string) =>
      json(
        message([{ type: "tool_use", id: "t", name: "remove", input: { id: "ID" } }], "tool_use").replace('"ID"', id),
      );
    const { url } = await serve(calling(LONG), calling(`"${LONG}"`), json(message([{ type: "text", text: "Done." }])));
    const tool = remove();
    await reactAgent({ model: claude(url), tools: [tool] }).run("Go.");
    expect(tool.runs).toEqual([{ id: LONG }]);
  });
});

describe("a tool that its provider runs", () => {
  const tools = { web_search: createAnthropic().tools.webSearch_20250305({ maxUses: 2 }) };
  const page = {
    type: "web_search_result",
    url: "https://example.com/",
    title: "Owls",
    encrypted_content: "sealed",
    page_age: null,
  };
  const search = [
    { type: "server_tool_use", id: "srv_1", name: "web_search", input: { query: "owls" } },
    { type: "web_search_tool_result", tool_use_id: "srv_1", content: [page] },
  ];

  test("is offered as the provider's own, goes on after a pause, and goes back with its results", async () => {
    const { url, requests } = await serve(
      json(message(search, "pause_turn")),
      json(message([{ type: "text", text: "They hoot." }])),
    );
    const agent = reactAgent({ model: claude(url), tools, sampling: { maxTokens: 500 } });
    expect(await agent.run("Owls?", { thread: "t" })).toMatchObject({
      output: "They hoot.",
      usage: { inputTokens: 20 },
    });
    await agent.run("Thanks.", { thread: "t" });
    expect(requests[0]!.body.tools).toEqual([{ type: "web_search_20250305", name: "web_search", max_uses: 2 }]);
    expect(requests[2]!.body.messages[1].content).toMatchObject([...search, { text: "They hoot." }]);
  });

  test("is refused by name for another provider's model", async () => {
    const { url, requests } = await chatServer(() => ({ text: "From memory." }));
    const { reason } = await reactAgent({ model: openaiCompatible({ baseURL: url, model: "m" }), tools }).run("Owls?");
    expect([reason?.message, requests]).toEqual([expect.stringContaining("belongs to another provider"), []]);
  });
});

test.each([
  ["UTF-8", "text/csv", Buffer.from("\ufeffCafé, 5 €"), "Café, 5 €"],
  ["UTF-16", "text/csv", Buffer.from("\ufeffCafé, 5 €", "utf16le"), "Café, 5 €"],
  ["Windows-1252", "text/csv", Buffer.from("Caf\xe9, 5 \x80", "latin1"), "Café, 5 €"],
  ["the charset that it names", "text/csv; charset=windows-1251", Buffer.from([0xe4, 0xe0]), "да"],
])("a text file in %s reaches the model as its text", async (_, mediaType, data, text) => {
  const { url, requests } = await chatServer(() => ({ text: "Read." }));
  const model = openaiCompatible({ baseURL: url, model: "m" });
  await reactAgent({ model }).run("Read.", { files: [{ mediaType, data, name: "a.csv" }] });
  expect(requests[0].messages.at(-1).content).toContain(`a.csv:\n${text}\n`);
});
