// Reads the environment's proxy settings. undici's EnvHttpProxyAgent knows neither ALL_PROXY nor CIDR in NO_PROXY.

import { unescape as percentDecoded } from "node:querystring";
import { invalidOption } from "../core/options.ts";

type Environment = Readonly<Record<string, string | undefined>>;

/** The proxy for a URL. As in curl, lower-case names win; unlike it, HTTP_PROXY counts and loopback is always direct. */
export function proxyFor(url: URL, env: Environment = process.env): URL | undefined {
  const host = url.hostname.replace(/^\[|[\].]$/g, "");
  if (/^(127(\.\d+){3}|0\.0\.0\.0|::1?|(.+\.)?localhost)$/.test(host)) return undefined;
  const scheme = url.protocol.slice(0, -1);
  // Under CGI, HTTP_PROXY is filled from a header of the incoming request.
  const name = [`${scheme}_proxy`, `${scheme.toUpperCase()}_PROXY`, "all_proxy", "ALL_PROXY"].find(
    (name) => env[name]?.trim() && !(name === "HTTP_PROXY" && env.REQUEST_METHOD),
  );
  if (!name) return undefined;
  const port = url.port || (scheme === "https" ? "443" : "80");
  const exemptions = (env.no_proxy || env.NO_PROXY || "").toLowerCase().split(/[\s,]+/);
  if (exemptions.some((entry) => entry !== "" && exempts(entry, host, port))) return undefined;
  const value = (env[name] ?? "").trim();
  const address = value.includes("://") ? value : `http://${value}`;
  if (/^https?:/i.test(address) && URL.canParse(address)) return new URL(address);
  throw invalidOption(`${name} must be an http:// or https:// proxy. Change it, or add ${host} to NO_PROXY.`);
}

/** The value of an authorization header for a URL's `user:password`, if it has one. */
export function basicAuth({ username, password }: URL): string | undefined {
  if (!username && !password) return undefined;
  return `Basic ${Buffer.from(`${percentDecoded(username)}:${percentDecoded(password)}`).toString("base64")}`;
}

function exempts(entry: string, host: string, port: string): boolean {
  if (entry === "*") return true;
  if (entry.includes("/")) return inSubnet(entry, host);
  const [, name = entry, onlyPort] = /^\[(.+)\](?::(\d+))?$/.exec(entry) ?? /^([^:]+):(\d+)$/.exec(entry) ?? [];
  const domain = name.replace(/^\*?\.|\.$/g, "");
  return (onlyPort === undefined || onlyPort === port) && (host === domain || host.endsWith(`.${domain}`));
}

function inSubnet(subnet: string, host: string): boolean {
  const { BlockList, isIP } = process.getBuiltinModule("node:net");
  const [network = "", bits = ""] = subnet.split("/");
  const version = isIP(host);
  if (!version || isIP(network) !== version) return false;
  if (!/^\d+$/.test(bits) || Number(bits) > (version === 4 ? 32 : 128)) return false;
  const family = version === 4 ? "ipv4" : "ipv6";
  const list = new BlockList();
  list.addSubnet(network, Number(bits), family);
  return list.check(host, family);
}
