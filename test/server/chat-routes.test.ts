import { reactAgent, waitForSignal } from "treadle";
import { agentChat, type HandlerOptions } from "treadle/server";
import { scriptedModel } from "treadle/testing";
import { expect, it } from "vitest";
import { call, gate, spy, testRuntime, textIn } from "../support/agents.ts";
import { until } from "../support/processes.ts";
import { chatClass, shownIn } from "./chat-client.ts";
import { clerk, clientOf, served } from "./support.ts";

const API = "/api/agents/clerk/chat";
const text = (words: string) => ({ type: "text", text: words });
const file = (url: string, mediaType = "image/png") => ({ type: "file", mediaType, filename: "a.png", url });
const bytes = (count: number) => file(`data:image/png;base64,${Buffer.alloc(count).toString("base64")}`);
const said = (id: string, parts: object[], chat = "c") => ({ id: chat, messages: [{ id, role: "user", parts }] });
const answered = (id: string, part: object, chat = "c") => ({
  id: chat,
  messages: [{ id, role: "assistant", parts: [part] }],
});

async function tenants(agent = clerk().agent, options: Partial<HandlerOptions> = {}) {
  const { url, app } = await served({
    agents: [agent],
    authorize: ({ headers }) => ({ scope: headers.get("x-user")! }),
    ...options,
  });
  const as = (user: string) => {
    const client = clientOf(url, { "x-user": user });
    const post = async (body: object) => {
      const response = await client.send(API, body);
      return { status: response.status, text: await response.text() };
    };
    return { ...client, post };
  };
  return { app, ann: as("ann"), bob: as("bob") };
}

it("lists a user's chats, the last used first, each on one page", async () => {
  const { ann, bob } = await tenants();
  for (const [index, chat] of ["a", "b", "c", "a"].entries())
    await ann.post(said(`m${index}`, [text(`Hi ${index}`)], chat));
  const first = (await ann.ask(`${API}?limit=2`)).body;
  expect(first.chats).toMatchObject([{ id: "a", title: "Hi 0", status: "completed" }, { id: "c" }]);
  expect((await ann.ask(`${API}?limit=2&after=${first.next}`)).body).toEqual({
    chats: [expect.objectContaining({ id: "b" })],
  });
  expect((await bob.ask(API)).body).toEqual({ chats: [] });
});

it("takes a chat's title from the last edit of its first message", async () => {
  const { ann } = await tenants();
  const edit = (id: string, words: string) => ann.post({ ...said(id, [text(words)]), messageId: id });
  await ann.post(said("m", [text("My PIN is 1234")]));
  await edit("m", "My PIN is");
  await edit("m", "I lost my PIN");
  await ann.post(said("m:2", [text("Hello?")]));
  await edit("m:2", "Anyone?");
  expect((await ann.ask(API)).body.chats).toMatchObject([{ title: "I lost my PIN" }]);
});

it("keeps a tenant from another's chat, files, stream and requests", async () => {
  const { app, ann, bob } = await tenants();
  await ann.post(said("m", [bytes(3), text("refund it")]));
  const { url } = (await ann.ask(`${API}/c`)).body.messages[0].parts[0];
  const [request] = await app.reviews({ scope: "ann" });
  const approval = { type: "tool-refund", state: "approval-responded", approval: { id: request!.id, approved: true } };
  expect([
    (await bob.ask(`${API}/c`)).body.messages,
    (await bob.ask(`${API}/c/stop`, {})).body.stopped,
    (await bob.send(`${API}/c/stream`)).status,
    (await bob.send(url)).status,
    (await bob.send(`${url}?scope=ann`)).status,
    (await bob.post(said("m", [file(url)]))).status,
    (await bob.post(answered("c:m", approval))).status,
    (await ann.post(answered("c:m", approval, "other"))).status,
  ]).toEqual([[], false, 204, 404, 403, 400, 404, 404]);
  expect(await app.reviews({ scope: "ann" })).toEqual([request]);
});

it("serves a file that could be a page only as a download", async () => {
  const { ann } = await tenants();
  await ann.post(said("m", [file("data:text/html;base64,PGI+", "text/html")]));
  const { headers } = await ann.send((await ann.ask(`${API}/c`)).body.messages[0].parts[0].url);
  expect([headers.get("content-disposition"), headers.get("content-security-policy")]).toEqual([
    expect.stringMatching(/^attachment/),
    expect.stringMatching(/^sandbox/),
  ]);
});

it("names the cause of bad input, and stores nothing", async () => {
  const { app, ann } = await tenants(undefined, { maxUploadBytes: 3000, maxBodyBytes: 3000 });
  const cases: [object, number, RegExp][] = [
    [said("m", [text(" ")]), 400, /no text/],
    [said("m".repeat(401), [text("hi")]), 400, /message's id/],
    [said("m", [file("https://example.com/a.png")]), 400, /a.png.*data URL/],
    [said("m", [file("data:image/png;base64,A?==")]), 400, /not valid base64/],
    [said("m", [file("data:image/png;base64,")]), 400, /is empty/],
    [said("m", [file("data:;base64,AQID", "a\nb")]), 400, /media type/],
    [said("m", [{ type: "file" }]), 400, /url/],
    [said("m", [bytes(1500), bytes(1501)]), 413, /3000 bytes together/],
    [said("m", [bytes(6000)]), 413, /files may hold at most 3000 bytes together/],
    [said("m", [text("x".repeat(3001))]), 413, /without its files/],
    [answered("c:m", { type: "tool-x", state: "output-available", toolCallId: "x" }), 400, /must be the user's/],
  ];
  for (const [body, status, cause] of cases)
    expect(await ann.post(body)).toEqual({ status, text: expect.stringMatching(cause) });
  expect([(await ann.send(`${API}/${"c".repeat(401)}`)).status, (await ann.send(`${API}?after=x`)).status]).toEqual([
    400, 400,
  ]);
  expect(await app.runs({ allScopes: true })).toEqual([]);
});

it("replays a request that is only sent again, and refuses one from a page that is out of date", async () => {
  const { agent, model } = clerk();
  const { ann } = await tenants(agent);
  await ann.post(said("a:1", [text("one")]));
  await ann.post(said("m2", [text("two")]));
  for (const more of [{}, { messageId: "m2" }])
    expect((await ann.post({ ...said("m2", [text("two")]), ...more })).text).toContain("Noted: two");
  expect(model.requests.length).toBe(2);
  expect(await ann.post(said("m2", [text("other")]))).toMatchObject({ status: 409 });
  expect(await ann.post(said("1", [text("one")], "c:a"))).toMatchObject({ status: 409 });
  await ann.post({ ...said("a:1", [text("eins")]), messageId: "a:1" });
  expect((await ann.post({ ...said("m2", [text("two")]), trigger: "regenerate-message" })).text).toContain(
    "stale_chat",
  );
});

it("lets a customer neither decide nor end a staff request through the chat or a new run", async () => {
  const { agent, refund } = clerk({ reviewRole: "staff" });
  const { app, ann } = await tenants(agent);
  await ann.post(said("m", [text("refund it")]));
  const requests = await app.reviews({ scope: "ann" });
  for (const approved of [true, false]) {
    const part = { type: "tool-refund", state: "approval-responded", approval: { id: requests[0]!.id, approved } };
    expect((await ann.post(answered("c:m", part))).status).toBe(403);
  }
  const output = { type: "tool-refund", state: "output-available", toolCallId: requests[0]!.callId, output: "paid" };
  expect((await ann.post(answered("c:m", output))).status).toBe(400);
  expect((await ann.ask(`${API}/c/stop`, {})).body.stopped).toBe(false);
  expect((await ann.ask("/api/runs", { input: "hi", thread: "c", supersede: true })).body.output).toBe("Noted: hi");
  expect([await app.reviews({ scope: "ann" }), refund.runs]).toEqual([requests, []]);
});

it("forks an answer with the history of its own branch", async () => {
  const { agent, model } = clerk();
  const { app, ann } = await tenants(agent);
  await ann.post(said("m1", [text("one")]));
  await ann.post({ ...said("m1", [text("eins")]), messageId: "m1" });
  await ann.post(said("m2", [text("zwei")]));
  await app.fork(agent, "c:m2", { scope: "ann" });
  expect(model.requests[3]?.messages.map(textIn)).toEqual(["eins", "Noted: eins", "zwei"]);
});

it("leaves an answer that waits for a signal waiting when the user talks on", async () => {
  const { app, ann } = await tenants(clerk({ run: () => waitForSignal("paid") }).agent);
  await ann.post(said("m1", [text("refund it")]));
  expect((await ann.post(said("m2", [text("hi")]))).text).toContain('"finishReason":"stop"');
  expect(await app.signal("c:m1", "paid", "yes", { scope: "ann" })).toBe("applied");
});

it("aborts a read at a stop, and lets a write finish", async () => {
  const held = gate();
  const look = spy("look", { effect: "read", run: () => gate().opened });
  const pay = spy("pay", { run: () => held.opened.then(() => "paid") });
  const model = scriptedModel([call("look"), call("pay")]);
  const { app, ann } = await tenants(reactAgent({ name: "clerk", model, tools: [look, pay] }));
  for (const tool of [look, pay]) {
    const sending = ann.post(said(tool.name, [text("Go.")]));
    await until(() => tool.runs.length > 0);
    if (tool === pay) setTimeout(held.open, 20);
    await Promise.all([ann.ask(`${API}/c/stop`, {}), sending]);
  }
  expect((await app.result("c:look", { scope: "ann" }))?.status).toBe("cancelled");
  expect((await app.result("c:pay", { scope: "ann" }))?.trace[0]?.calls[0]?.observation).toBe("paid");
});

it("does the same for a route of one's own, also on a thread that no chat began", async () => {
  const { agent } = clerk();
  const app = testRuntime();
  const own = agentChat(app, agent);
  const user = { scope: "ann" };
  await app.run(agent, "Earlier.", { thread: "chat-1", ...user, files: [{ mediaType: "image/png", data: "AQID" }] });
  const chat = new (chatClass(7))("http://localhost", "clerk", {
    fetch: (url, init) => own.send(new Request(url, init), user),
  });
  chat.messages = (await own.load<any>("chat-1", user)).messages;
  expect(chat.messages[0]?.parts[0]).toMatchObject({ url: "data:image/png;base64,AQID" });
  await chat.sendMessage({ text: "refund it", messageId: chat.messages[0]!.id });
  await chat.answer(true);
  expect((await own.load<any>("chat-1", user)).messages.map(shownIn)).toEqual([
    ["refund it"],
    ["tool-refund output-available", "Noted: refund done"],
  ]);
  const request = new Request("http://localhost", { method: "POST", body: "{}" });
  expect([
    (await own.list(user)).chats.length,
    (await own.list({})).chats.length,
    await own.stop("chat-1", user),
    (await own.resume(request, "chat-1", user)).status,
    (await own.send(request, user)).status,
  ]).toEqual([1, 0, false, 204, 415]);
});
