import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { type ModelRequest, type RuntimeOptions, reactAgent } from "treadle";
import { fetchHandler, type HandlerOptions, nodeListener } from "treadle/server";
import { scriptedModel } from "treadle/testing";
import { onTestFinished } from "vitest";
import { call, lastText, spy, testRuntime } from "../support/agents.ts";

/** Calls `refund` when asked to, and otherwise repeats the last message. */
export function clerk(options: Parameters<typeof spy>[1] = { requiresReview: true }) {
  const refund = spy("refund", options);
  const model = scriptedModel((request: ModelRequest) => {
    const asksForRefund = request.messages.at(-1)?.role === "user" && lastText(request).startsWith("refund");
    return asksForRefund ? call("refund", { order: "o-1" }) : `Noted: ${lastText(request)}`;
  });
  return { agent: reactAgent({ name: "clerk", model, tools: [refund] }), refund, model };
}

export function clientOf(url: string, common: Record<string, string> = {}) {
  const send = (path: string, body?: unknown, headers: Record<string, string> = {}, signal?: AbortSignal) =>
    fetch(url + path, {
      method: body === undefined ? "GET" : "POST",
      headers: { ...(body !== undefined && { "content-type": "application/json" }), ...common, ...headers },
      body: body === undefined ? undefined : JSON.stringify(body),
      signal,
    });
  const ask = async (...args: Parameters<typeof send>) => {
    const response = await send(...args);
    return { status: response.status, headers: response.headers, body: (await response.json()) as any };
  };
  const statusOf = async (id: string): Promise<string> =>
    (await ask(`/api/runs/${encodeURIComponent(id)}`)).body.status;
  return { url, send, ask, statusOf };
}

/** A handler on a loopback port, for the length of a test. */
export async function served(options: Partial<HandlerOptions>, runtimeOptions: RuntimeOptions = {}) {
  const app = testRuntime(runtimeOptions);
  const handler = fetchHandler(app, { agents: [], authorize: () => ({ operator: true }), ...options });
  const server = createServer(nodeListener(handler));
  await new Promise<void>((resolve) => server.listen({ host: "127.0.0.1", port: 0, backlog: 4096 }, resolve));
  onTestFinished(() => void server.close().closeAllConnections());
  return { app, handler, ...clientOf(`http://127.0.0.1:${(server.address() as AddressInfo).port}`) };
}

/** The events of a stream, each with its frame's id as `frameId`. */
export async function* eventsIn(response: Response): AsyncGenerator<any> {
  let pending = "";
  for await (const text of response.body!.pipeThrough(new TextDecoderStream())) {
    const frames = (pending + text).split("\n\n");
    pending = frames.pop()!;
    for (const frame of frames) {
      const data = /^data: (.*)$/m.exec(frame)?.[1];
      if (data) yield { ...JSON.parse(data), frameId: /^id: (.*)$/m.exec(frame)?.[1] };
    }
  }
}
