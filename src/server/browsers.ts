// Keeps other sites' pages out. A browser lets any page send requests to this machine, and says which page it was.
import { isIP } from "node:net";
import type { HandlerOptions } from "./options.ts";
import { refusal } from "./refusals.ts";

/** A page can point a name of its own at this machine, and would then count as the same origin. An address it cannot. */
export function checkHost(request: Request, { hosts = [] }: HandlerOptions): void {
  const name = hostOf(request).replace(/:\d+$/, "");
  if (name === "localhost" || isIP(name.replace(/^\[(.*)\]$/, "$1"))) return;
  if (hosts.some((host) => host.toLowerCase() === name)) return;
  throw refusal("forbidden", `This server does not answer to the name "${name}". Add it to "hosts" (--allow-host).`);
}

/** Throws unless the request comes from no page, this server's own, or a listed one. Returns the headers that a listed one needs. */
export function checkOrigin(request: Request, { origins = [] }: HandlerOptions): Record<string, string> {
  const origin = request.headers.get("origin");
  if (origin !== null && origins.includes(origin)) {
    return {
      "access-control-allow-origin": origin,
      "access-control-allow-credentials": "true",
      "access-control-expose-headers": "location, retry-after",
      vary: "origin",
    };
  }
  const site = request.headers.get("sec-fetch-site");
  const followsLink = request.method === "GET" && request.headers.get("sec-fetch-dest") === "document";
  const fromElsewhere = (site === "cross-site" || site === "same-site") && !followsLink;
  const isOwn = origin === null || (URL.canParse(origin) && new URL(origin).host === hostOf(request));
  if (isOwn && !fromElsewhere) return {};
  throw refusal(
    "forbidden",
    `Pages of ${origin ?? "other sites"} may not call this server. To allow a site, add it to "origins" (--allow-origin).`,
  );
}

export function preflight(request: Request): Response {
  const headers = {
    "access-control-allow-methods": "GET, POST",
    "access-control-allow-headers": request.headers.get("access-control-request-headers") ?? "",
    "access-control-max-age": "600",
  };
  return new Response(null, { status: 204, headers });
}

function hostOf(request: Request): string {
  return (request.headers.get("host") ?? new URL(request.url).host).toLowerCase();
}
