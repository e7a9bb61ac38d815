import type { IncomingMessage, ServerResponse } from "node:http";
import type { FetchHandler } from "./handler.ts";
import { errorResponse, refusal } from "./refusals.ts";

/** A client that takes nothing for this long is cut off. It can come back with `Last-Event-ID`. */
const STALL_MS = 60_000;

/** A fetch handler as a listener for `node:http`, Express and their like. Mount it before any body parser. */
export function nodeListener(handler: FetchHandler): (incoming: IncomingMessage, outgoing: ServerResponse) => void {
  return (incoming, outgoing) => {
    respond(handler, incoming, outgoing).catch(() => outgoing.destroy());
  };
}

async function respond(handler: FetchHandler, incoming: IncomingMessage, outgoing: ServerResponse): Promise<void> {
  const request = requestOf(incoming);
  const response = request
    ? await handler(request)
    : errorResponse(refusal("invalid_request", "The request's method, host or path cannot be used."));
  const reader = response.body?.getReader();
  const drop = (): void => void reader?.cancel().catch(() => {});
  if (outgoing.destroyed) return drop();
  outgoing.on("close", drop);
  // What is left of a refused body is thrown away, so that a client which is still sending gets to read the answer.
  incoming.removeAllListeners("data").resume();
  outgoing.writeHead(response.status, [...response.headers].flat());
  if (response.headers.get("content-type") === "text/event-stream") outgoing.flushHeaders();
  for (let next = await reader?.read(); next && !next.done; next = await reader?.read()) {
    if (!outgoing.write(next.value)) await drained(outgoing);
  }
  outgoing.end();
}

function requestOf(incoming: IncomingMessage): Request | undefined {
  const { method = "GET", headers, url } = incoming;
  // Express takes the mount path off `url`.
  const path = (incoming as { originalUrl?: string }).originalUrl ?? url;
  if (!path?.startsWith("/") || !/^[\w.:[\]-]+$/.test(headers.host ?? "")) return undefined;
  try {
    return new Request(`${"encrypted" in incoming.socket ? "https" : "http"}://${headers.host}${path}`, {
      method,
      headers: Object.entries(headers).map(([name, value]) => [name, String(value)]),
      body: method === "GET" || method === "HEAD" ? undefined : bodyOf(incoming),
      duplex: "half",
    });
  } catch {
    return undefined;
  }
}

/** Reads only when asked to, so that the body of a refused request is never held. */
function bodyOf(incoming: IncomingMessage): ReadableStream<Uint8Array> {
  let cancelled = false;
  return new ReadableStream(
    {
      start(controller) {
        if (incoming.readableEnded) return controller.close();
        incoming.pause().on("data", (chunk) => {
          incoming.pause();
          if (!cancelled) controller.enqueue(chunk);
        });
        incoming.on("end", () => cancelled || controller.close()).on("error", (error) => controller.error(error));
      },
      pull: () => void incoming.resume(),
      cancel() {
        cancelled = true;
      },
    },
    { highWaterMark: 0 },
  );
}

function drained(outgoing: ServerResponse): Promise<void> | undefined {
  if (outgoing.destroyed) return undefined;
  return new Promise((resolve) => {
    const stalled = setTimeout(() => outgoing.destroy(), STALL_MS);
    const done = (): void => {
      clearTimeout(stalled);
      outgoing.off("drain", done).off("close", done);
      resolve();
    };
    outgoing.on("drain", done).on("close", done);
  });
}
