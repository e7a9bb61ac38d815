import { checkAll } from "../agents/call-options.ts";
import type { Runtime } from "../api/agent.ts";
import { hostOf } from "../api/runtime.ts";
import { messageOf } from "../core/errors.ts";
import { invalidOption } from "../core/options.ts";
import { sweepUntilStopped } from "../runtime/work/sweep.ts";
import { checkHost, checkOrigin, preflight } from "./browsers.ts";
import { Caller } from "./caller.ts";
import { type HandlerOptions, handlerRules } from "./options.ts";
import { readBody, readParams, readQuery } from "./reading.ts";
import { errorResponse, refusal } from "./refusals.ts";
import { match, type Route } from "./route.ts";
import { ROUTES } from "./routes/index.ts";
import { Service } from "./service.ts";

/** Answers a request. It never rejects. */
export type FetchHandler = (request: Request) => Promise<Response>;

/** A response that sets one of these keeps its own. */
const HEADERS = { "cache-control": "no-store", "x-content-type-options": "nosniff", "x-frame-options": "DENY" };

/** Requests being answered at once, over and above those that wait for a run. */
const SPARE_REQUESTS = 2000;

/** The HTTP API and the inspector. Unless `work` is false, it takes up the agents' unfinished runs until the runtime closes. */
export function fetchHandler(app: Runtime, options: HandlerOptions): FetchHandler {
  if (!hostOf(app)) throw invalidOption("fetchHandler() takes a runtime, and then its options.");
  checkAll("fetchHandler()", options, handlerRules, ["agents", "authorize"]);
  const service = new Service(app, options);
  const maxRequests = service.limits.concurrency + service.limits.backlog + SPARE_REQUESTS;
  let requests = 0;
  void sweepUntilStopped(service.host, service.worker);

  return async (request) => {
    let cors = {};
    let response: Response;
    try {
      if (++requests > maxRequests) throw refusal("overloaded", "The server has too many requests. Try again shortly.");
      checkHost(request, options);
      cors = checkOrigin(request, options);
      response = request.method === "OPTIONS" ? preflight(request) : await dispatch(service, request);
    } catch (error) {
      service.report(request, error);
      response = errorResponse(error);
    } finally {
      requests--;
    }
    for (const [name, value] of Object.entries({ ...HEADERS, ...cors })) {
      if (!response.headers.has(name)) response.headers.set(name, value as string);
    }
    if (request.method !== "HEAD") return response;
    await response.body?.cancel();
    return new Response(null, response);
  };
}

async function dispatch(service: Service, request: Request): Promise<Response> {
  const url = new URL(request.url);
  const { basePath } = service;
  if (url.pathname === basePath) return new Response(null, { status: 308, headers: { location: pageAt(basePath) } });
  const path = url.pathname.startsWith(`${basePath}/`) ? url.pathname.slice(basePath.length) : "";
  const here = ROUTES.filter((each) => match(each.path, path));
  const found = here.find(({ method }) => method === (request.method === "HEAD" ? "GET" : request.method));
  if (found) return answer(service, found, request, url, match(found.path, path) ?? {});
  if (here.length === 0)
    throw refusal("not_found", `There is nothing at ${url.pathname}. ${basePath}/openapi.json lists the routes.`);
  const allow = [...new Set(here.map(({ method }) => method))].join(", ");
  return errorResponse(refusal("method_not_allowed", `${url.pathname} takes ${allow}.`), { allow });
}

/** The inspector's links are relative to its folder. Next.js would redirect the folder's own address straight back. */
function pageAt(basePath: string): string {
  return process.env.NEXT_RUNTIME ? `${basePath}/index.html` : `${basePath}/`;
}

async function answer(
  service: Service,
  route: Route,
  request: Request,
  url: URL,
  params: Record<string, string>,
): Promise<Response> {
  const caller = route.open ? new Caller({}) : await identify(service.options, request);
  if (!(caller instanceof Caller)) return caller;
  const query = route.query && readQuery(url, route.query);
  const body = route.body && (await readBody(request, route.body, service.limits, route));
  const call = { request, service, caller, params: readParams(params), query, body };
  const answered = await service.host.use(async () => route.handle(call));
  return answered instanceof Response ? answered : Response.json(answered);
}

async function identify(options: HandlerOptions, request: Request): Promise<Caller | Response> {
  try {
    const access = await options.authorize(request);
    if (!access) return errorResponse(refusal("unauthorized", "The request needs valid credentials."));
    // A copy, since the headers of a redirect cannot be added to.
    return isResponse(access) ? new Response(access.body, access) : new Caller(access);
  } catch (cause) {
    throw new Error(`authorize() failed: ${messageOf(cause)}`);
  }
}

/** Some frameworks put a class of their own in place of the global one. */
function isResponse(value: object): value is Response {
  return "status" in value && "headers" in value;
}
