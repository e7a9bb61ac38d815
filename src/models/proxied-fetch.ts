import type { IncomingMessage } from "node:http";
import { unreachable } from "./failures.ts";
import { httpRequest, proxyFor } from "./proxy.ts";

/** Enough of `fetch` for the provider packages, through the environment's proxy, which Node's own ignores. */
export async function proxiedFetch(input: string | URL | Request, init: RequestInit = {}): Promise<Response> {
  const url = new URL(input instanceof Request ? input.url : input);
  if (!proxyFor(url)) return fetch(input, init);
  const outgoing = new Request(input, init);
  const body = Buffer.from(await outgoing.arrayBuffer());
  const headers = Object.fromEntries(outgoing.headers);
  const request = httpRequest(url, { method: outgoing.method, headers, signal: init.signal ?? undefined });
  const response = await new Promise<IncomingMessage>((resolve, reject) => {
    request.on("response", resolve).on("error", (error) => reject(unreachable(url, error)));
    request.end(body);
  });
  const stream = process.getBuiltinModule("node:stream").Readable.toWeb(response) as ReadableStream;
  const received = Object.entries(response.headers).map(([name, value]): [string, string] => [name, String(value)]);
  return new Response(stream, { status: response.statusCode, headers: received });
}
