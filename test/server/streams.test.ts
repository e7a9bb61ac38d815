import { once } from "node:events";
import { createServer, get } from "node:http";
import type { AddressInfo } from "node:net";
import { reactAgent } from "treadle";
import { nodeListener } from "treadle/server";
import { scriptedModel } from "treadle/testing";
import { expect, it, onTestFinished, vi } from "vitest";
import { call, collect, gate, spy } from "../support/agents.ts";
import { until } from "../support/processes.ts";
import { clerk, eventsIn, served } from "./support.ts";

it("loses and doubles no event when a client reconnects after each one, across a pause", async () => {
  const { send, ask, app } = await served({ agents: [clerk().agent] });
  await ask("/api/runs", { id: "r", input: "refund", respond: "detach" });
  const seen: any[] = [];
  for (;;) {
    const response = await send("/api/runs/r/events", undefined, { "last-event-id": seen.at(-1)?.frameId ?? "" });
    if (response.status === 204) break;
    for await (const event of eventsIn(response)) {
      if (event.frameId === undefined) continue;
      seen.push(event);
      break;
    }
    const { type, reviews } = seen.at(-1);
    if (type === "AGENT_PAUSED_FOR_REVIEW")
      await ask(`/api/reviews/${reviews[0].id}/decision`, { decision: "approve" });
  }
  expect(seen.at(-1).result.status).toBe("completed");
  expect(seen.map(({ frameId, ...event }) => event)).toEqual(await collect(app.events("r")));
  await until(async () => (await ask("/health")).body.streams === 0);
});

it("goes on with a run whose stream was dropped", async () => {
  const held = gate();
  const { send, statusOf } = await served({ agents: [clerk({ run: () => held.opened }).agent] });
  await (await send("/api/runs", { id: "r", input: "refund", respond: "stream" })).body!.cancel();
  held.open();
  await until(async () => (await statusOf("r")) === "completed");
});

it("holds 1,000 streams, refuses one past its limit, and ends each with the result", async () => {
  const { url, ask, send } = await served({ agents: [clerk().agent], maxStreams: 1000 });
  const { body } = await ask("/api/runs", { id: "r", input: "refund" });
  const texts = Array.from(
    { length: 1000 },
    () =>
      new Promise<string>((resolve, reject) => {
        const read = async (response: any) => resolve((await collect(response)).join(""));
        get(`${url}/api/runs/r/events`, { agent: false }, read).on("error", reject);
      }),
  );
  await until(async () => (await ask("/health")).body.streams === 1000);
  expect((await send("/api/runs/r/events")).status).toBe(429);
  await ask(`/api/reviews/${body.reviews[0].id}/decision`, { decision: "approve" });
  // A stream that was open for long enough also has heartbeats.
  const different = [...new Set((await Promise.all(texts)).map((text) => text.replace(/^:\n\n/gm, "")))];
  expect(different).toEqual([expect.stringMatching(/"RUN_FINISHED".*"status":"completed".*\n\n$/)]);
});

it("finishes a run whose reader takes nothing, and keeps its events in the store meanwhile", async () => {
  const model = scriptedModel([...Array.from({ length: 30 }, (_, page) => call("read", { page })), "Done."]);
  const agent = reactAgent({ model, tools: [spy("read", { effect: "read" })], maxIterations: 40 });
  const { handler, statusOf, ask, app } = await served({ agents: [agent] });
  const body = JSON.stringify({ id: "r", input: "Read.", respond: "stream" });
  const init = { method: "POST", body, headers: { "content-type": "application/json" } };
  const unread = await handler(new Request("http://localhost/api/runs", init));
  await until(async () => (await statusOf("r")) === "completed");
  // Had the server read ahead, it would be through with the stream.
  expect((await ask("/health")).body.streams).toBe(1);
  const stored = (await collect(eventsIn(unread))).filter(({ seq }) => seq);
  expect(stored).toHaveLength((await collect(app.events("r"))).length);
});

it("stops reading for a socket that takes nothing, and later cuts it off", async () => {
  let [megabytes, cancelled] = [0, false];
  const endless = new ReadableStream({
    pull: (controller) => void (++megabytes < 200 && controller.enqueue(new Uint8Array(1e6))),
    cancel() {
      cancelled = true;
    },
  });
  const server = createServer(nodeListener(async () => new Response(endless))).listen(0, "127.0.0.1");
  await once(server, "listening");
  vi.useFakeTimers({ toFake: ["setTimeout", "clearTimeout"] });
  onTestFinished(() => {
    vi.useRealTimers();
    server.close().closeAllConnections();
  });
  const [response] = await once(get(`http://127.0.0.1:${(server.address() as AddressInfo).port}`), "response");
  response.on("error", () => {});
  for (let turns = 0; turns < 500; turns++) await new Promise(setImmediate);
  expect([megabytes < 50, cancelled]).toEqual([true, false]);
  vi.advanceTimersByTime(60_000);
  vi.useRealTimers();
  await until(() => cancelled);
});
