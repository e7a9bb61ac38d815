import { afterAll, beforeAll, expect, test } from "vitest";
import { z } from "zod";
import { type Message, textOf, textParts } from "../../src/core/messages.ts";
import type { Delta, Model, ModelRequest } from "../../src/core/model.ts";
import { localModel } from "../../src/models/local/index.ts";

const model = localModel("HuggingFaceTB/SmolLM2-135M-Instruct", { contextWindow: 1024 }) as Required<Model>;
const signal = new AbortController().signal;
const user = (text: string): Message => ({ role: "user", content: textParts(text) });
const request = (more: Partial<ModelRequest>): ModelRequest => {
  return { system: "You help a hotel's guests.", messages: [], tools: [], sampling: {}, signal, ...more };
};

beforeAll(async () => void (await model.prepare({ signal, notify: () => {} })));
afterAll(() => model.close());

test("converted weights know what the model knew", async () => {
  const deltas: Delta[] = [];
  const question = request({ system: undefined, messages: [user("What is the capital of France?")] });
  const reply = await model.stream({ ...question, sampling: { maxTokens: 20 } }, (delta) => void deltas.push(delta));
  expect(textOf(reply.content)).toContain("Paris");
  expect(textOf(deltas)).toBe(textOf(reply.content));
});

test("it calls a tool, and its typed answer holds a value that only the tool knew", async () => {
  const input = z.object({ guest: z.enum(["Ada", "Bo"]) });
  const output = z.object({ room: z.int() });
  const tools = [{ name: "find_room", description: "Finds a guest's room.", parameters: z.toJSONSchema(input) }];
  const question = user("Which room is Ada in?");
  const { calls = [] } = await model.generate(request({ messages: [question], tools, toolChoice: "required" }));
  const args = input.parse(JSON.parse(String(calls[0]?.arguments)));
  expect([calls[0]?.name, args]).toEqual(["find_room", { guest: "Ada" }]);

  const room = 647;
  const messages: Message[] = [
    question,
    { role: "assistant", content: [], calls: [{ id: "abcdefghi", name: "find_room", args }] },
    { role: "tool", content: textParts(`Ada is in room ${room}.`), callId: "abcdefghi", name: "find_room" },
    user("Give the room number as JSON."),
  ];
  const answer = await model.generate(request({ messages, format: z.toJSONSchema(output) }));
  expect(output.parse(JSON.parse(textOf(answer.content)))).toEqual({ room });
});

test("a prefix that was evaluated for one record serves the next", async () => {
  const system = `${"Answer briefly and truthfully. ".repeat(20)}The password is walnut.`;
  const ask = (text: string) =>
    model.generate(request({ system, messages: [user(text)], sampling: { maxTokens: 20 } }));
  await ask("Good morning to you, and how are you today?");
  const { usage, content } = await ask("What is the password?");
  expect(usage!.inputTokens - usage!.cacheReadTokens!).toBeLessThan(20);
  expect(textOf(content)).toContain("walnut");
});

test("sampling varies with the seed", async () => {
  const story = (seed: number) =>
    request({
      messages: [user("Tell me a story.")],
      sampling: { temperature: 1.5, presencePenalty: 0.5, seed, maxTokens: 16 },
    });
  const texts = [];
  for (const seed of [1, 1, 1, 2]) texts.push(textOf((await model.generate(story(seed))).content));
  expect(texts[2]).toBe(texts[1]);
  expect(texts[3]).not.toBe(texts[1]);
});
