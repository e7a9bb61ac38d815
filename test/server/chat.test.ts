import { join } from "node:path";
import { readUIMessageStream } from "ai";
import { askUser, type Model, react, reactAgent, sqlite, tool } from "treadle";
import { toUIMessageStream } from "treadle/server";
import { scriptedModel } from "treadle/testing";
import { describe, expect, it } from "vitest";
import { call, collect, gate, resultsIn, spy, testRuntime, textIn } from "../support/agents.ts";
import { folderWith } from "../support/folders.ts";
import { until } from "../support/processes.ts";
import { chatClass, shownIn, VERSIONS } from "./chat-client.ts";
import { clerk, served } from "./support.ts";

describe.each(VERSIONS)("ai %i", (version) => {
  const Chat = chatClass(version);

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
    await chat.expectStored();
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
    await chat.expectStored();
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
    expect((await chat.load()).shown).toContain("data-error");
  });

  it("loads a pending approval, which the reloaded page can answer", async () => {
    const { agent } = clerk();
    const { url, app } = await served({ agents: [agent] });
    await new Chat(url).sendMessage({ text: "refund it", metadata: { sentAt: 5 } });
    expect((await app.readThread("chat-1")).at(-1)).toMatchObject({ role: "assistant", calls: [{ name: "refund" }] });
    const chat = await new Chat(url).load();
    expect([chat.messages[0]?.metadata, (await chat.stored()).waiting]).toEqual([{ sentAt: 5 }, false]);
    await chat.resumeStream();
    expect(chat.all).toEqual([["refund it"], ["tool-refund approval-requested"]]);
    await chat.answer(true);
    expect(chat.all).toEqual([["refund it"], ["tool-refund output-available", "Noted: refund done"]]);
  });

  /** Writes two words, and the third when it is let. */
  function slowWriter() {
    const held = gate();
    const model: Model = {
      ...scriptedModel([]),
      async stream({ signal }, onDelta) {
        for (const text of ["One ", "two "]) await onDelta({ type: "text", text });
        await Promise.race([
          held.opened,
          new Promise((_, reject) => signal?.addEventListener("abort", () => reject(signal.reason))),
        ]);
        await onDelta({ type: "text", text: "three." });
        return { content: [{ type: "text", text: "One two three." }] };
      },
    };
    return { held, agent: reactAgent({ name: "clerk", model }) };
  }

  async function dropped(chat: InstanceType<typeof Chat>) {
    const { length } = chat.messages;
    const sending = chat.sendMessage({ text: "Count." });
    await until(() => chat.all[length + 1]?.join().includes("two"));
    await Promise.all([chat.stop(), sending]);
    return chat;
  }

  it("begins a resumed stream with the text so far", async () => {
    const { held, agent } = slowWriter();
    const { url } = await served({ agents: [agent] });
    await dropped(new Chat(url));
    const chat = await new Chat(url).load();
    const resuming = chat.resumeStream();
    await until(() => chat.shown.join().trim() === "One two");
    held.open();
    await resuming;
    expect(chat.all).toEqual([["Count."], ["One two three."]]);
  });

  it("gives the rest of an answer that ended while the client was away, once", async () => {
    const { held, agent } = slowWriter();
    const { url, app, ask, send } = await served({ agents: [agent] });
    const chat = await dropped(new Chat(url));
    await until(async () => (await ask("/health")).body.streams === 0);
    held.open();
    await collect(app.events(chat.lastMessage!.id));
    await chat.resumeStream();
    expect(chat.all).toEqual([["Count."], ["One two three."]]);
    expect((await send("/api/agents/clerk/chat/chat-1/stream")).status).toBe(204);
  });

  it("stops an answer by the route, or by a new message", async () => {
    const { url, ask, app } = await served({ agents: [slowWriter().agent] });
    const chat = await dropped(await dropped(new Chat(url)));
    const stop = async () => (await ask("/api/agents/clerk/chat/chat-1/stop", {})).body.stopped;
    expect([await stop(), await stop()]).toEqual([true, false]);
    expect((await app.runs()).map(({ status }) => status)).toEqual(["cancelled", "cancelled"]);
    expect((await chat.load()).all).toEqual([["Count."], ["Count."]]);
  });

  it("has the browser run a tool once, also across a reload, and takes its error", async () => {
    const model = scriptedModel([call("locate"), call("locate", { exact: true }), "Done."]);
    const locate = tool({ name: "locate", input: { type: "object" }, external: true });
    const { url } = await served({ agents: [reactAgent({ name: "clerk", model, tools: [locate] })] });
    const calls: any[] = [];
    const options = { onToolCall: ({ toolCall }: any) => void calls.push(toolCall) };
    const first = new Chat(url, "clerk", options);
    await first.sendMessage({ text: "Where am I?" });
    await first.addToolOutput({ tool: "locate", toolCallId: calls[0].toolCallId, output: "Oslo" });
    await first.reach("output-available,tool-locate input-available");

    const chat = await new Chat(url, "clerk", options).load();
    await chat.resumeStream();
    expect(calls.map(({ input }) => input)).toEqual([{}, { exact: true }, { exact: true }]);
    await chat.addToolOutput({
      tool: "locate",
      toolCallId: calls[2].toolCallId,
      state: "output-error",
      errorText: "No GPS.",
    });
    await chat.reach("Done.");
    expect(chat.shown).toEqual(["tool-locate output-available", "tool-locate output-error", "Done."]);
    expect(resultsIn(model.requests.at(-1))).toEqual(["Oslo", expect.stringContaining("No GPS.")]);
    await chat.expectStored();
  });

  it("puts a tool's question, and refuses an answer that does not fit", async () => {
    const { agent } = clerk({ run: () => askUser({ message: "How much?", schema: { type: "number" } }) });
    const chat = new Chat((await served({ agents: [agent] })).url);
    await chat.sendMessage({ text: "refund it" });
    const { toolCallId, input } = chat.lastMessage!.parts.at(-1) as any;
    expect(input).toEqual({ message: "How much?", schema: { type: "number" } });
    await chat.addToolOutput({ tool: "askUser", toolCallId, output: "lots" });
    await until(() => chat.error);
    expect(chat.error?.message).toMatch(/does not fit/);
    chat.clearError();
    await chat.addToolOutput({ tool: "askUser", toolCallId, output: 12 });
    await chat.reach("Noted: 12");
    expect(chat.shown).toEqual(["tool-refund output-available", "tool-askUser output-available", "Noted: 12"]);
    await chat.expectStored();
  });

  it("streams a typed answer as it is written, and a tool's progress", async () => {
    const held = gate();
    const look = spy("look", {
      run: (_, ctx) => {
        ctx.progress("half");
        return held.opened;
      },
    });
    const model = scriptedModel([call("look"), { output: { answer: "one two three" } }]);
    const agent = react("question -> answer", { name: "clerk", model, tools: [look] });
    const data: any[] = [];
    const chat = new Chat((await served({ agents: [agent] })).url, "clerk", { onData: (part) => void data.push(part) });
    const sending = chat.sendMessage({ text: "Count." });
    await until(() => (chat.lastMessage?.parts.at(-1) as any)?.output === "half");
    held.open();
    await sending;
    expect(data[0]).toMatchObject({ type: "data-partial", data: { answer: "one" } });
    expect(data.at(-1)).toEqual({ type: "data-output", data: { answer: "one two three" } });
  });

  it("gives the model attached files, and keeps them through a reload and an edit", async () => {
    const { agent, model } = clerk();
    const { url, send } = await served({ agents: [agent] });
    const file = {
      type: "file",
      mediaType: "image/png",
      filename: "bön.png",
      url: "data:image/png;base64,AQID",
    } as const;
    const sent = { type: "file", mediaType: "image/png", name: "bön.png", data: "AQID" };
    const chat = new Chat(url);
    await chat.sendMessage({ files: [file] });
    expect(model.requests[0]?.messages[0]?.content).toContainEqual(sent);
    await chat.expectStored();
    const [{ id, parts }] = (await chat.load()).messages as any;
    expect(Buffer.from(await (await send(parts[0].url)).arrayBuffer())).toEqual(Buffer.from([1, 2, 3]));
    await chat.sendMessage({ text: "See?", files: parts, messageId: id });
    expect(model.requests[1]?.messages).toMatchObject([{ content: [{ text: "See?" }, sent] }]);
  });

  it("makes a branch for an edit and for regenerate, which outlasts a restart", async () => {
    const { agent, model } = clerk();
    const path = join(folderWith(), "runs.db");
    const before = await served({ agents: [agent] }, { store: sqlite(path) });
    const first = new Chat(before.url);
    for (const text of ["one", "two", "three"]) await first.sendMessage({ text });
    await first.sendMessage({ text: "zwei", messageId: first.messages[2]!.id });
    const replaced = first.lastMessage!.id;
    await first.regenerate();
    expect([model.requests.length, first.lastMessage!.id === replaced]).toEqual([5, false]);
    await before.app.close();

    const { url, app } = await served({ agents: [agent] }, { store: sqlite(path) });
    const chat = await new Chat(url).load();
    expect(chat.messages.map(({ id }) => id)).toEqual(first.messages.map(({ id }) => id));
    await chat.sendMessage({ text: "drei" });
    const said = ["one", "Noted: one", "zwei", "Noted: zwei", "drei"];
    expect(model.requests.at(-1)?.messages.map(textIn)).toEqual(said);
    expect((await app.readThread("chat-1")).map(textIn)).toEqual([...said, "Noted: drei"]);
    await chat.regenerate({ messageId: chat.messages[1]!.id });
    expect(model.requests.at(-1)?.messages.map(textIn)).toEqual(["one"]);
    await chat.expectStored();
  });

  it("asks before any later branch or message repeats a write", async () => {
    const { agent, refund } = clerk({});
    const chat = new Chat((await served({ agents: [agent] })).url);
    await chat.sendMessage({ text: "refund it" });
    for (const _ of [1, 2]) {
      await chat.regenerate();
      expect(chat.shown).toEqual(["tool-refund approval-requested"]);
    }
    await chat.sendMessage({ text: "hello", messageId: chat.messages[0]!.id });
    await chat.sendMessage({ text: "refund it" });
    expect([chat.shown, refund.runs.length]).toEqual([["tool-refund approval-requested"], 1]);
    await chat.answer(true);
    expect(refund.runs.length).toBe(2);
  });

  it("lets a write finish that is under way at a regenerate, and asks before it is made again", async () => {
    const held = gate();
    const { agent, refund } = clerk({ run: () => held.opened.then(() => "paid") });
    const { url, app } = await served({ agents: [agent] });
    const chat = new Chat(url);
    const sending = chat.sendMessage({ text: "refund it" });
    await until(() => refund.runs.length > 0 && chat.shown.join().includes("tool"));
    await Promise.all([chat.stop(), sending]);
    const { id } = chat.lastMessage!;
    const again = chat.regenerate();
    setTimeout(held.open, 20);
    await again;
    expect([chat.shown, refund.runs.length]).toEqual([["tool-refund approval-requested"], 1]);
    expect((await app.result(id))?.trace[0]?.calls[0]?.observation).toBe("paid");
  });

  it("shows a customer that staff decide, and lets them talk on meanwhile", async () => {
    const { agent, refund, model } = clerk({ reviewRole: "staff" });
    const { url, app } = await served({ agents: [agent], authorize: () => ({}) });
    const chat = new Chat(url);
    await chat.sendMessage({ text: "refund it" });
    expect(chat.shown).toEqual(["tool-refund input-available", "data-review waiting"]);
    const [request] = await app.reviews();
    await chat.sendMessage({ text: "any news?" });
    await chat.regenerate();
    expect(chat.shown).toEqual(["Noted: any news?"]);
    expect(resultsIn(model.requests.at(-1))).toEqual([expect.stringContaining("waits for a decision by staff")]);
    await chat.expectStored();

    const first = chat.messages[0]!.id;
    for (const attempt of [
      () => chat.regenerate({ messageId: first }),
      () => chat.sendMessage({ text: "x", messageId: first }),
    ]) {
      await attempt();
      expect(chat.error?.message).toMatch(/waits for staff/);
      await chat.load();
    }
    expect([await app.reviews(), (await chat.stored()).waiting]).toEqual([[request], true]);

    await app.decide(request!.id, { decision: "approve" });
    await app.resume(agent, request!.runId);
    expect([(await chat.load()).all, (await chat.stored()).waiting, refund.runs.length]).toEqual([
      [
        ["refund it"],
        ["tool-refund output-available", "data-review approved"],
        ["any news?"],
        ["Noted: any news?"],
        ["Noted: refund done"],
      ],
      false,
      1,
    ]);
    await chat.regenerate();
    expect(chat.error?.message).toMatch(/late answer cannot be regenerated/);
    await chat.load();
    await chat.sendMessage({ text: "thanks" });
    await chat.expectStored();
  });

  it("puts a question that follows a late approval where the customer can answer it", async () => {
    const { agent } = clerk({ reviewRole: "staff", run: () => askUser({ message: "To which card?" }) });
    const { url, app } = await served({ agents: [agent], authorize: () => ({}) });
    const chat = new Chat(url);
    for (const text of ["refund it", "any news?"]) await chat.sendMessage({ text });
    const [request] = await app.reviews();
    await app.decide(request!.id, { decision: "approve" });
    await app.resume(agent, request!.runId);
    const { toolCallId } = (await chat.load()).lastMessage!.parts.at(-1) as any;
    await chat.addToolOutput({ tool: "askUser", toolCallId, output: "Visa" });
    await chat.reach("Noted: Visa");
    expect(chat.messages.length).toBe(5);
    await chat.expectStored();
  });

  it("keeps the customer's own open request last when a late answer comes, and tells staff of an earlier denial", async () => {
    const model = scriptedModel([call("refund"), call("mail"), "Not refunded.", "Mailed.", call("refund")]);
    const tools = [spy("refund", { reviewRole: "staff" }), spy("mail", { requiresReview: true })];
    const agent = reactAgent({ name: "clerk", model, tools });
    const { url, app } = await served({ agents: [agent], authorize: () => ({}) });
    const chat = new Chat(url);
    for (const text of ["refund it", "mail me"]) await chat.sendMessage({ text });
    const [request] = await app.reviews();
    await app.decide(request!.id, { decision: "deny" });
    await app.resume(agent, request!.runId);
    expect((await chat.load()).all.slice(-2)).toEqual([["Not refunded."], ["tool-mail approval-requested"]]);
    await chat.answer(true);
    expect(tools[1]!.runs).toHaveLength(1);
    await chat.regenerate({ messageId: chat.messages[0]!.id });
    expect(await app.reviews()).toMatchObject([{ message: expect.stringContaining("was denied") }]);
  });

  it("sends a customer's approval once, though its call waits behind one for staff", async () => {
    const model = scriptedModel([{ calls: [{ name: "refund" }, { name: "mail" }] }, "Done."]);
    const tools = [spy("refund", { reviewRole: "staff" }), spy("mail", { requiresReview: true })];
    const { url } = await served({ agents: [reactAgent({ name: "clerk", model, tools })], authorize: () => ({}) });
    const chat = new Chat(url);
    await chat.sendMessage({ text: "Go." });
    await chat.answer(true);
    expect(chat.shown).toEqual(["tool-refund input-available", "data-review waiting", "tool-mail input-available"]);
    await chat.expectStored();
  });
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
  const chat = new (chatClass(6))(url);
  await chat.sendMessage({ text: "hello" });
  expect(chat.shown).toEqual(["Translate hello."]);
  await chat.expectStored();
  expect((await ask("/api/agents")).body.agents[0].fields).toEqual({ required: ["phrase"], optional: [] });
});

it("shows nothing of a small model's turn that only says that it is through", async () => {
  const model = scriptedModel([call("look"), call("look"), "All is well."]);
  const events = testRuntime().stream(reactAgent({ model, smallModel: true, tools: [spy("look")] }), "Check.");
  const message = (await collect(readUIMessageStream({ stream: toUIMessageStream(events) }))).at(-1);
  expect(shownIn(message)).toEqual(["tool-look output-available", "All is well."]);
});
