import {
  AbstractChat,
  DefaultChatTransport,
  lastAssistantMessageIsCompleteWithApprovalResponses,
  readUIMessageStream,
  type UIMessage,
} from "ai";
import { react, reactAgent } from "treadle";
import { toUIMessageStream } from "treadle/server";
import { scriptedModel } from "treadle/testing";
import { expect, it } from "vitest";
import { call, collect, gate, spy, testRuntime, textIn } from "../support/agents.ts";
import { until } from "../support/processes.ts";
import { clerk, served } from "./support.ts";

/** The client behind `useChat`, with plain state in place of React's. */
class Chat extends AbstractChat<UIMessage> {
  constructor(url: string, agent = "clerk") {
    const messages: UIMessage[] = [];
    super({
      id: "chat-1",
      transport: new DefaultChatTransport({ api: `${url}/api/agents/${agent}/chat` }),
      sendAutomaticallyWhen: lastAssistantMessageIsCompleteWithApprovalResponses,
      state: {
        status: "ready",
        error: undefined,
        messages,
        pushMessage(message) {
          this.messages = [...this.messages, structuredClone(message)];
        },
        popMessage() {
          this.messages = this.messages.slice(0, -1);
        },
        replaceMessage(index, message) {
          this.messages = this.messages.with(index, structuredClone(message));
        },
        snapshot: (thing) => structuredClone(thing),
      },
    });
  }

  get shown(): string[] {
    return shownIn(this.lastMessage);
  }

  /** Answers each open approval, and waits for what follows. */
  async answer(approved: boolean, reason?: string): Promise<void> {
    for (const part of this.lastMessage!.parts as any[]) {
      if (part.state === "approval-requested")
        await this.addToolApprovalResponse({ id: part.approval.id, approved, reason });
    }
    await until(() => this.error || (this.status === "ready" && !this.shown.join().includes("approval-responded")));
    expect(this.error).toBeUndefined();
  }
}

const shownIn = (message: UIMessage | undefined): string[] =>
  (message?.parts ?? []).flatMap((part: any) =>
    part.type === "step-start" ? [] : [part.text ?? [part.type, part.state].join(" ").trim()],
  );

it("holds a conversation with an approval in it", async () => {
  const { agent, refund, model } = clerk();
  const { url, app } = await served({ agents: [agent], authorize: () => ({ by: "ann" }) });
  const chat = new Chat(url);
  await chat.sendMessage({ text: "hello" });
  expect(chat.shown).toEqual(["Noted: hello"]);

  await chat.sendMessage({ text: "refund it" });
  expect([chat.shown, refund.runs]).toEqual([["tool-refund approval-requested"], []]);
  await chat.answer(true);
  expect(chat.shown).toEqual(["tool-refund output-available", "Noted: refund done"]);
  expect(chat.lastMessage?.parts[1]).toMatchObject({ input: { order: "o-1" }, output: "refund done" });
  expect(await collect(app.events(chat.lastMessage!.id))).toContainEqual(
    expect.objectContaining({ decision: { decision: "approve", by: "ann" } }),
  );

  await chat.sendMessage({ text: "refund another" });
  await chat.answer(false, "Too late.");
  expect(chat.shown).toEqual(["tool-refund output-denied", expect.stringContaining("Too late.")]);
  expect([chat.messages.length, refund.runs.length]).toEqual([6, 1]);
  expect(model.requests.at(-1)?.messages.slice(0, 3).map(textIn)).toEqual(["hello", "Noted: hello", "refund it"]);
});

it("takes a new message in place of an answer to an approval", async () => {
  const { agent, refund } = clerk();
  const chat = new Chat((await served({ agents: [agent] })).url);
  await chat.sendMessage({ text: "refund it" });
  await chat.sendMessage({ text: "never mind" });
  expect([chat.shown, refund.runs]).toEqual([["Noted: never mind"], []]);
});

it("asks about a call that has another waiting behind it", async () => {
  const model = scriptedModel([{ reasoning: "Both.", calls: [{ name: "refund" }, { name: "mail" }] }, "Done."]);
  const agent = reactAgent({ name: "clerk", model, tools: [spy("refund", { requiresReview: true }), spy("mail")] });
  const chat = new Chat((await served({ agents: [agent] })).url);
  await chat.sendMessage({ text: "Go." });
  await chat.answer(true);
  expect(chat.shown).toEqual(["Both.", "tool-refund output-available", "tool-mail output-available", "Done."]);
});

it("asks about the call of a child run", async () => {
  const child = clerk();
  const model = scriptedModel([call("clerk", { input: "refund it" }), "Done."]);
  const agent = reactAgent({ name: "boss", model, tools: [child.agent.asTool()] });
  const chat = new Chat((await served({ agents: [agent] })).url, "boss");
  await chat.sendMessage({ text: "Go." });
  expect(chat.shown).toEqual(["tool-clerk input-available", "tool-refund approval-requested"]);
  await chat.answer(true);
  expect(chat.shown).toEqual(["tool-clerk output-available", "tool-refund output-available", "Done."]);
});

it("asks whether to try again a write whose outcome is unknown", async () => {
  const { agent, refund } = clerk({ timeoutMs: 5, run: () => (refund.runs.length > 1 ? "paid" : gate().opened) });
  const chat = new Chat((await served({ agents: [agent] })).url);
  await chat.sendMessage({ text: "refund it" });
  expect(chat.shown).toEqual(["tool-refund input-available", "tool-review approval-requested"]);
  await chat.answer(true);
  expect(chat.shown).toEqual(["tool-refund output-available", "tool-review output-available", "Noted: paid"]);
});

it("gives a reloaded page the answer that is under way", async () => {
  const held = gate();
  const { agent, refund } = clerk({ run: () => held.opened.then(() => "paid") });
  const { url } = await served({ agents: [agent] });
  const [first, reloaded] = [new Chat(url), new Chat(url)];
  const sending = first.sendMessage({ text: "refund it" });
  await until(() => refund.runs.length > 0);
  await Promise.all([first.stop(), sending]);
  const resuming = reloaded.resumeStream();
  await until(() => reloaded.shown.length > 0);
  held.open();
  await resuming;
  expect(reloaded.shown).toEqual(["tool-refund output-available", "Noted: paid"]);
});

it("reports a failed run as the chat's error", async () => {
  const agent = reactAgent({ name: "clerk", model: scriptedModel([{ text: "No.", finish: "refusal" }]) });
  const chat = new Chat((await served({ agents: [agent] })).url);
  await chat.sendMessage({ text: "hello" });
  expect(chat.error?.message).toMatch(/declined/);
});

it("adapts any stream, with a withdrawn answer marked and a typed one as data", async () => {
  const model = scriptedModel([{ output: { answer: "many" } }, { output: { answer: 3 } }]);
  const events = testRuntime().stream(react("question -> answer: int", { model }), { question: "How many?" });
  const message = (await collect(readUIMessageStream({ stream: toUIMessageStream(events) }))).at(-1);
  expect(shownIn(message)).toEqual(['{"answer":"many"}', "data-withdrawn", '{"answer":3}', "data-output"]);
  expect(message?.parts.at(-1)).toMatchObject({ data: { answer: 3 } });
});

it("fills the one field of a prompt, and lists it for the inspector's form", async () => {
  const model = scriptedModel(({ messages }) => textIn(messages[0]));
  const { url, ask } = await served({ agents: [reactAgent({ name: "clerk", model, prompt: "Translate {phrase}." })] });
  const chat = new Chat(url);
  await chat.sendMessage({ text: "hello" });
  expect(chat.shown).toEqual(["Translate hello."]);
  expect((await ask("/api/agents")).body.agents[0].fields).toEqual({ required: ["phrase"], optional: [] });
});

it("shows nothing of a small model's turn that only says that it is through", async () => {
  const model = scriptedModel([call("look"), call("look"), "All is well."]);
  const events = testRuntime().stream(reactAgent({ model, smallModel: true, tools: [spy("look")] }), "Check.");
  const message = (await collect(readUIMessageStream({ stream: toUIMessageStream(events) }))).at(-1);
  expect(shownIn(message)).toEqual(["tool-look output-available", "All is well."]);
});
