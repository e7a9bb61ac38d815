import { createServer, type IncomingHttpHeaders, type Server, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import { onTestFinished } from "vitest";
import type { Message } from "../../src/core/messages.ts";
import type { Delta, Model, ModelReply, ModelRequest, ToolSpec } from "../../src/core/model.ts";

export interface Received {
  method: string;
  url: string;
  headers: IncomingHttpHeaders;
  body: any;
}

export type Handler = (response: ServerResponse, request: Received) => unknown;

export interface Mock {
  url: string;
  requests: Received[];
  connections: number;
  server: Server;
}

/** A loopback server that uses each handler in turn, and the last from then on. */
export async function serve(...handlers: Handler[]): Promise<Mock> {
  const server = createServer(async (incoming, response) => {
    const text = Buffer.concat(await incoming.toArray()).toString();
    const request = {
      method: incoming.method!,
      url: incoming.url!,
      headers: incoming.headers,
      body: text && JSON.parse(text),
    };
    mock.requests.push(request);
    (handlers[mock.requests.length - 1] ?? handlers.at(-1)!)(response, request);
  });
  server.on("connection", () => mock.connections++);
  await new Promise<void>((resolve) => server.listen(0, "127.0.0.1", resolve));
  const mock: Mock = {
    url: `http://127.0.0.1:${(server.address() as AddressInfo).port}`,
    requests: [],
    connections: 0,
    server,
  };
  onTestFinished(() => void server.close().closeAllConnections());
  return mock;
}

export function json(body: unknown, status = 200, headers: Record<string, string> = {}): Handler {
  return (response) => {
    response.writeHead(status, { "content-type": "application/json", ...headers });
    response.end(typeof body === "string" ? body : JSON.stringify(body));
  };
}

export function frames(...events: unknown[]): string {
  return events.map((event) => `data: ${typeof event === "string" ? event : JSON.stringify(event)}\n\n`).join("");
}

export function sse(...events: unknown[]): Handler {
  return json(frames(...events), 200, { "content-type": "text/event-stream" });
}

export const completion = (message: object, rest: object = {}): object => ({
  choices: [{ index: 0, message: { role: "assistant", ...message }, finish_reason: "stop" }],
  ...rest,
});

export const chunk = (delta: object, finish_reason: string | null = null): object => ({
  choices: [{ index: 0, delta, finish_reason }],
});

export const user = (text: string): Message => ({ role: "user", content: [{ type: "text", text }] });

export const tool = (name: string, parameters: ToolSpec["parameters"] = { type: "object" }): ToolSpec => ({
  name,
  description: "Looks something up.",
  parameters,
});

export function request(fields: Partial<ModelRequest> = {}): ModelRequest {
  const { signal } = new AbortController();
  return { system: undefined, messages: [user("Hello")], tools: [], sampling: {}, signal, ...fields };
}

/** The history after a reply with calls, as it would be read back from a store. */
export function historyAfter(reply: ModelReply): Message[] {
  const calls = reply.calls!.map(({ name, arguments: args, meta }, at) => ({
    id: `abcdefgh${at}`,
    name,
    args: typeof args === "string" ? JSON.parse(args) : args,
    meta,
  }));
  const results = calls.map(({ id, name }) => ({ role: "tool", callId: id, name, content: user("Sunny").content }));
  return JSON.parse(JSON.stringify([user("Hello"), { role: "assistant", content: reply.content, calls }, ...results]));
}

export async function streamed(
  model: Model,
  fields: Partial<ModelRequest> = {},
): Promise<ModelReply & { deltas: Delta[] }> {
  const deltas: Delta[] = [];
  return { ...(await model.stream!(request(fields), (delta) => void deltas.push(delta))), deltas };
}

export const withFile = (mediaType: string): Message[] => [
  { role: "user", content: [...user("Read this").content, { type: "file", mediaType, data: "aGk=", name: "f" }] },
];

export const context = (signal = new AbortController().signal) => ({ signal, notify: () => {} });
