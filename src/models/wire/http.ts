import { unescape as percentDecoded } from "node:querystring";
import { isTreadleError, TreadleError } from "../../core/errors.ts";
import { isObject } from "../../core/json.ts";
import { invalidOption, type Rule } from "../../core/options.ts";
import { CONNECT_TIMEOUT_MS, type HttpRequest, type HttpResponse, httpRequest } from "../../platform/http.ts";
import { LONGEST_TIMER_MS } from "../../platform/timers.ts";
import { displayUrl, type ErrorResponse, failure, failureOf, unreachable } from "../connection/failures.ts";
import { type OnLine, readLines, readText } from "./body.ts";
import { digest } from "./digest.ts";

/** A local model may think for many minutes before its first byte. */
const DEFAULT_TIMEOUT_MS = 30 * 60_000;
const HEADER_VALUE = /^[\t\x20-\x7e\x80-\xff]*$/;

export interface ServerOptions {
  /** Sent as a bearer token. */
  apiKey?: string;
  /** Sent with every request. */
  headers?: Record<string, string>;
  /** How long the server may stay silent. The default is 30 minutes. */
  timeoutMs?: number;
}

/** A model's HTTP server. Everything that goes wrong in talking to it is thrown as a `ModelFailure`. */
export interface Server {
  readonly secrets: readonly string[];
  /** A hash of the address and the credentials. */
  readonly identity: string;
  /** A URL under the base URL, keeping its query. */
  url(path: string): URL;
  /** As `url`, for a server's own routes, which are beside `/v1` and not under it. */
  rootUrl(path: string): URL;
  /** Posts the body, or gets the URL if there is none. Resolves once a successful response begins. */
  send(url: URL, body: string | Buffer | undefined, signal?: AbortSignal): Promise<ModelResponse>;
}

/** A successful response. Read it with one of `text` and `lines`. */
export interface ModelResponse {
  readonly headers: HttpResponse["headers"];
  text(): Promise<string>;
  /** Awaits `onLine` for each line, until the response ends or it returns true. What it throws passes unchanged. */
  lines(onLine: OnLine): Promise<void>;
  /** The failure for an error that came inside this response. */
  refusal(body: unknown): TreadleError;
  /** The failure for a response that is not a whole reply. `problem` follows the URL. */
  broken(problem: string): TreadleError;
}

export const isHeaders: Rule = [
  (value) =>
    isObject(value) &&
    Object.entries(value).every(
      ([name, text]) => /^[\w!#$%&'*+.^`|~-]+$/.test(name) && typeof text === "string" && HEADER_VALUE.test(text),
    ),
  "an object of header names and one-line strings",
];

export const isHttpUrl: Rule = [
  (value) => typeof value === "string" && /^https?:\/\//i.test(value) && URL.canParse(value),
  "an http:// or https:// URL",
];

/** `keyAdvice` tells a user whom the server refuses how to give it a key. */
export function serverAt(base: URL, options: ServerOptions, keyAdvice?: string): Server {
  const apiKey = options.apiKey?.trim();
  if (apiKey && !HEADER_VALUE.test(apiKey))
    throw invalidOption(
      '"apiKey" holds a line break or another character that no header can carry. Copy the key again.',
    );
  const headers: Record<string, string> = { "content-type": "application/json", "user-agent": "treadle" };
  if (apiKey) headers.authorization = `Bearer ${apiKey}`;
  for (const [name, value] of Object.entries(options.headers ?? {})) headers[name.toLowerCase()] = value;
  const secrets = secretsOf(base, headers);
  const prefix = base.pathname.replace(/\/+$/, "");
  const urlAt = (pathname: string): URL => Object.assign(new URL(base), { pathname });

  return {
    secrets,
    identity: digest([base.href, ...secrets].join("\n")),
    url: (path) => urlAt(prefix + path),
    rootUrl: (path) => urlAt(prefix.replace(/\/v1$/, "") + path),
    async send(url, body, signal) {
      const lost = (error: unknown): unknown => connectionError(error, url, signal);
      const refused = (response: ErrorResponse): TreadleError =>
        withKeyAdvice(withoutSecrets(failureOf(response, displayUrl(url)), secrets), keyAdvice);
      const response = await sendToModel(url, { headers, body, signal }, options.timeoutMs);
      const { status, headers: received } = response;
      if (status >= 300) {
        const said = await readText(response.body, lost).catch(() => signal?.throwIfAborted());
        const target = status < 400 && received.location?.split("?")[0];
        throw refused({
          status,
          headers: received,
          body: target ? `it redirects to ${target}. Change baseURL.` : said,
        });
      }
      return {
        headers: received,
        text: () => readText(response.body, lost),
        lines: (onLine) => readLines(response.body, onLine, lost),
        refusal: (body) => refused({ status, headers: received, body }),
        broken: (problem) => withoutSecrets(failure("unavailable", `${displayUrl(url)} ${problem}`), secrets),
      };
    },
  };
}

/** Sends a request under the limits that every model's server has. Resolves once any response begins. */
export function sendToModel(url: URL, request: HttpRequest, timeoutMs = DEFAULT_TIMEOUT_MS): Promise<HttpResponse> {
  const ms = Math.min(timeoutMs, LONGEST_TIMER_MS);
  const error = (): TreadleError =>
    failure(
      "unavailable",
      `${displayUrl(url)} was silent for ${ms / 1000} s. If the model is that slow, raise timeoutMs.`,
    );
  const limits = { silence: { ms, error }, connectMs: Math.min(ms, CONNECT_TIMEOUT_MS) };
  return httpRequest(url, { ...request, ...limits }).catch((cause) => {
    throw connectionError(cause, url, request.signal);
  });
}

/** What to throw for an error that broke a connection. */
function connectionError(error: unknown, url: URL, signal: AbortSignal | undefined): unknown {
  return signal?.aborted ? signal.reason : isTreadleError(error) ? error : unreachable(url, error);
}

/**
 * Takes credentials out of a message, since servers quote them. Short ones are left, since they are placeholders that
 * may be common words.
 */
export function withoutSecrets(error: TreadleError, secrets: readonly string[]): TreadleError {
  let { message } = error;
  for (const secret of secrets) if (secret.length >= 8) message = message.replaceAll(secret, "[redacted]");
  return message === error.message ? error : new TreadleError(error.code, message, { detail: error.detail });
}

/** A 403 or a proxy's 407 has the same code, but is not about the model's key. */
export function withKeyAdvice(error: TreadleError, advice: string | undefined): TreadleError {
  const { code, message, detail } = error;
  if (!advice || code !== "bad_credentials" || (detail?.status !== 400 && detail?.status !== 401)) return error;
  return new TreadleError(code, `${message.replace(/\.?$/, ".")} ${advice}`, { detail });
}

function secretsOf(base: URL, headers: Record<string, string>): string[] {
  const named = [...Object.entries(headers), ...base.searchParams]
    .filter(([name]) => /auth|key|token|secret|cookie|password/i.test(name))
    .map(([, value]) => value.replace(/^(bearer|basic) /i, ""));
  return [...new Set([...named, percentDecoded(base.password || base.username)])].filter(Boolean);
}
