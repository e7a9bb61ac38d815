// The one HTTP client, on undici's dispatchers. Node's `fetch` will not do: it ignores proxies, gives up after five
// silent minutes, holds the process open while it listens, and does not say whether a request was sent.
import type { Socket } from "node:net";
import type { Readable } from "node:stream";
import type { buildConnector, Dispatcher } from "undici";
import { codeOf, messageOf } from "../core/errors.ts";
import { loadPackage } from "../core/package.ts";
import { basicAuth, proxyFor } from "./proxy.ts";

/** How long a model's server or a proxy may take to accept a connection. */
export const CONNECT_TIMEOUT_MS = 10_000;
const KEEP_ALIVE_MS = 10 * 60_000;
const CONNECTION_CUT = ["ECONNRESET", "EPIPE", "UND_ERR_SOCKET"];

export interface HttpRequest {
  /** The default is POST with a body, and GET without one. */
  method?: string;
  /** With names in lower case. */
  headers: Record<string, string>;
  body?: string | Buffer;
  signal?: AbortSignal;
  /** How long the server may send nothing. A request without this limit does not hold the process open. */
  silence?: { ms: number; error(): Error };
  /** How long connecting may take. The default is the limit on silence. */
  connectMs?: number;
  /** Opens a new connection, and does not keep it. */
  fresh?: boolean;
  /** Ignores the environment's proxy. */
  direct?: boolean;
  /** Called once there is a connection. A request that fails before that did not reach the server. */
  onSend?(): void;
}

export interface HttpResponse {
  status: number;
  statusText: string | undefined;
  headers: Record<string, string>;
  /** Read it to its end, or destroy it. */
  body: Readable;
}

let undici: typeof import("undici");
let streams: typeof import("node:stream");
/** By the address of the proxy that they tunnel through, or "" for none. */
const sharedDispatchers = new Map<string, Dispatcher>();
let socketsOpened = 0;

/** Resolves once any response begins, and follows no redirect. It goes through the proxy that the environment names. */
export async function httpRequest(url: URL, request: HttpRequest): Promise<HttpResponse> {
  // For the bare name, Bun gives a stand-in of its own, whose dispatchers do nothing.
  undici ??= await loadPackage("undici", () => import("undici/index.js"));
  streams ??= process.getBuiltinModule("node:stream");
  // undici frees a connection one turn of the event loop after its response. A request before then would open another.
  if (!request.fresh) await new Promise(setImmediate);
  request.signal?.throwIfAborted();
  const proxy = request.direct ? undefined : proxyFor(url);
  const tunnel = url.protocol === "https:" ? proxy : undefined;
  const { signal, silence, connectMs, fresh } = request;
  const closing = fresh ? new AbortController() : undefined;
  const dispatcher = closing ? newDispatcher(tunnel, closing.signal) : sharedDispatcher(tunnel);

  return new Promise((resolve, reject) => {
    let controller: Dispatcher.DispatchController | undefined;
    let body: Readable | undefined;
    let timer: NodeJS.Timeout | undefined;
    let finished = false;

    // undici's own timers are up to a second late, and it ignores an abort until it has connected.
    const failAfter = (ms: number, error: () => Error): void => {
      clearTimeout(timer);
      timer = setTimeout(() => fail(error()), ms);
    };
    const onAbort = (): void => fail(signal?.reason);
    function finish(): void {
      finished = true;
      clearTimeout(timer);
      signal?.removeEventListener("abort", onAbort);
      if (closing) void dispatcher.destroy().then(() => closing.abort());
    }
    function fail(error: Error): void {
      if (finished) return;
      finish();
      controller?.abort(error);
      if (body) body.destroy(error);
      else reject(error);
    }

    signal?.addEventListener("abort", onAbort);
    if (connectMs) failAfter(connectMs, () => notAccepted(tunnel));
    else if (silence) failAfter(silence.ms, silence.error);
    const openedBefore = socketsOpened;
    let reused = false;
    dispatcher.dispatch(dispatchOptions(url, request, tunnel ? undefined : proxy), {
      onRequestStart(started) {
        if (finished) return started.abort(new Error("The request was given up."));
        controller = started;
        if (silence) failAfter(silence.ms, silence.error);
        request.onSend?.();
      },
      onResponseStart(flow, status, headers, statusText) {
        timer?.refresh();
        if (status < 200) return;
        body = new streams.Readable({
          highWaterMark: 64 * 1024,
          read: () => flow.resume(),
          destroy(error, done) {
            if (!finished) fail(error ?? new Error("The response was given up."));
            done(error);
          },
        });
        // An error may come before the caller has started to read, which then finds it in `errored`.
        body.on("error", () => {});
        for (const name in headers) if (Array.isArray(headers[name])) headers[name] = headers[name].join(", ");
        resolve({ status, statusText, headers: headers as Record<string, string>, body });
      },
      onResponseData(flow, chunk) {
        timer?.refresh();
        if (!body?.push(chunk)) flow.pause();
      },
      onResponseEnd() {
        finish();
        body?.push(null);
      },
      onResponseError(_, error) {
        // A server may close an idle connection just as we use it again.
        const stale = reused && !finished && !body && CONNECTION_CUT.includes(codeOf(error) ?? "");
        if (!stale) return fail(tunnel ? tunnelError(error, tunnel, url) : error);
        finish();
        resolve(httpRequest(url, { ...request, fresh: true }));
      },
    });
    reused = !fresh && socketsOpened === openedBefore;
  });
}

/** undici's ProxyAgent would tunnel plain HTTP to an https:// proxy, and hide a 407, so that case is addressed here. */
function dispatchOptions(url: URL, request: HttpRequest, forwardTo: URL | undefined): Dispatcher.DispatchOptions {
  const { body, method = body ? "POST" : "GET", fresh } = request;
  const headers = { authorization: basicAuth(url), ...request.headers };
  const options = { origin: url.origin, path: url.pathname + url.search, method, headers, body, reset: fresh };
  if (!forwardTo) return options;
  return {
    ...options,
    origin: forwardTo.origin,
    path: url.origin + options.path,
    headers: { host: url.host, "proxy-authorization": basicAuth(forwardTo), ...headers },
    // Without it, the proxy's certificate would be checked against the Host header, which names the target.
    ...{ servername: forwardTo.hostname },
  };
}

function sharedDispatcher(tunnel: URL | undefined): Dispatcher {
  const key = tunnel?.href ?? "";
  const dispatcher = sharedDispatchers.get(key) ?? newDispatcher(tunnel);
  sharedDispatchers.set(key, dispatcher);
  return dispatcher;
}

/** `signal` closes the sockets of a dispatcher that serves one request. */
function newDispatcher(tunnel: URL | undefined, signal?: AbortSignal): Dispatcher {
  // This timeout only clears away a shared socket that is still connecting after its request has given up.
  const limits = signal ? { signal, timeout: 0 } : { timeout: 2 * CONNECT_TIMEOUT_MS };
  const openSocket = undici.buildConnector(limits);
  const connect: buildConnector.connector = (target, done) => {
    socketsOpened++;
    // A proxy may be given by its IP address, which TLS does not allow as a server's name.
    const servername = /^\[|^[\d.]+$/.test(target.servername ?? "") ? undefined : target.servername;
    // The process is held open by a request's timer, never by its socket. undici's types leave out the result.
    (openSocket({ ...target, servername }, done) as unknown as Socket).unref();
  };
  const options = { headersTimeout: 0, bodyTimeout: 0, keepAliveTimeout: KEEP_ALIVE_MS };
  if (!tunnel) return new undici.Agent({ ...options, connect });
  return new undici.ProxyAgent({
    ...options,
    uri: tunnel.origin,
    token: basicAuth(tunnel),
    requestTls: limits,
    clientFactory: (origin) => new undici.Pool(origin, { connect, headersTimeout: CONNECT_TIMEOUT_MS }),
  });
}

function notAccepted(tunnel: URL | undefined): Error {
  if (!tunnel) return new Error("it did not accept the connection in time.");
  return Object.assign(new Error(`the proxy ${tunnel.host} did not answer`), { code: "ETIMEDOUT" });
}

/** Names the proxy in an error that is its doing. undici gives the status of a refused tunnel only in its message. */
function tunnelError(error: Error, tunnel: URL, url: URL): Error {
  if (codeOf(error) === "UND_ERR_HEADERS_TIMEOUT") return notAccepted(tunnel);
  const status = /^Proxy response \((\d+)\)/.exec(messageOf(error))?.[1];
  if (!status) return error;
  const message = `the proxy ${tunnel.host} answered ${status} when asked for ${url.hostname}:${url.port || 443}`;
  return Object.assign(new Error(message), { code: status === "407" ? "EPROXYAUTH" : "EPROXY" });
}
