import { codeOf, type ErrorDetail, isTreadleError, messageOf, TreadleError } from "../../core/errors.ts";
import { isObject } from "../../core/json.ts";
import type { ModelFailure } from "../../core/model.ts";
import { readErrorBody } from "./error-body.ts";
import { classify, refusesSignature, retryAfterOf, windowOf } from "./error-text.ts";

/** A server's answer that holds an error. */
export interface ErrorResponse {
  /** Left out for an error that came inside a successful response. */
  status?: number;
  headers?: Readonly<Record<string, unknown>>;
  /** Text, or parsed JSON. */
  body: unknown;
}

const NETWORK: Readonly<Record<string, string>> = {
  ECONNREFUSED: "the connection was refused. Is the server running?",
  ENOTFOUND: "the host name is not known. Check the address.",
  EAI_AGAIN: "the host name could not be looked up. Check the network.",
  EHOSTUNREACH: "there is no route to the host. Check the network.",
  ENETUNREACH: "there is no route to the host. Check the network.",
  ECONNRESET: "the connection was cut.",
  EPIPE: "the connection was cut.",
  UND_ERR_SOCKET: "the connection was cut.",
  UND_ERR_PRX_CONN: "the connection was cut.",
  UND_ERR_RES_CONTENT_LENGTH_MISMATCH: "the connection was cut.",
};
const MISUSE =
  /^((Type|Reference|Range)Error|AI_(InvalidPrompt|InvalidArgument|UnsupportedFunctionality|NoSuchModel)Error)$/;

export function failure(code: ModelFailure, message: string, detail?: ErrorDetail): TreadleError {
  return new TreadleError(code, message, { detail });
}

/** Classifies a server's error by what it says, and by its status only when that settles nothing. */
export function failureOf(response: ErrorResponse, source = "The model's server", cause?: unknown): TreadleError {
  const { message, labels, status: stated } = readErrorBody(response.body);
  const headers = response.headers ?? {};
  const status = response.status !== undefined && response.status >= 300 ? response.status : stated;
  const text = `${message}\n${labels}type=${headers["x-amzn-errortype"] ?? ""}`;
  const retryAfterMs = retryAfterOf(headers, text);
  const code = classify(text, status, retryAfterMs);
  const contextWindow = code === "context_overflow" ? windowOf(text) : undefined;
  const detail = {
    ...((status ?? response.status) !== undefined && { status: status ?? response.status }),
    ...(retryAfterMs !== undefined && { retryAfterMs }),
    ...(contextWindow !== undefined && { contextWindow }),
    ...(code === "bad_request" && refusesSignature(text) && { cause: "signature" as const }),
  };
  const said = (message || labels.trim().replaceAll("\n", ", ") || "no reason given").slice(0, 600);
  const opening = status === undefined ? "failed" : `answered ${status}`;
  return new TreadleError(code, `${source} ${opening}: ${said}`, { detail, ...(cause !== undefined && { cause }) });
}

/** Turns anything that a back end throws into a `TreadleError`. One that already is passes unchanged. */
export function asFailure(error: unknown): TreadleError {
  if (isTreadleError(error)) return error;
  const fields = isObject(error) ? error : {};
  if (fields.name === "AI_RetryError" && fields.lastError) return asFailure(fields.lastError);
  const url = typeof fields.url === "string" && URL.canParse(fields.url) ? new URL(fields.url) : undefined;
  // A provider's package wraps what went wrong in reading the response.
  if (url && isTreadleError(fields.cause)) return fields.cause;
  const status = [fields.statusCode, fields.status].find((value) => typeof value === "number");
  if (url && (status === undefined || networkCodeOf(error))) return unreachable(url, error);

  const body = fields.responseBody || (error instanceof Error ? describe(error) : error);
  const headers = headersOf(fields.responseHeaders ?? fields.headers);
  const classified = failureOf({ status, headers, body }, url ? displayUrl(url) : "The model", error);
  if (classified.code !== "unavailable" || status !== undefined || !(error instanceof Error)) return classified;
  // Fetch reports network trouble as a TypeError too.
  const misused = MISUSE.test(error.name) && !networkCodeOf(error) && !/fetch|terminated|network/i.test(error.message);
  return misused ? new TreadleError("bad_request", classified.message, { cause: error }) : classified;
}

/** The failure for a connection that could not be made or did not last. */
export function unreachable(url: URL, cause: unknown): TreadleError {
  const code = networkCodeOf(cause) ?? "";
  const reason = NETWORK[code] ?? messageOf(cause).replace(/\s+/g, " ");
  const kind: ModelFailure = code === "EPROXYAUTH" ? "bad_credentials" : "unavailable";
  return new TreadleError(kind, `Cannot reach ${displayUrl(url)}: ${reason}`, { cause });
}

/** A URL without the parts that may hold credentials. */
export function displayUrl(url: URL): string {
  return url.origin + url.pathname;
}

function describe(error: Error): object {
  return { message: messageOf(error), code: error.name === "AI_LoadAPIKeyError" ? "invalid_api_key" : codeOf(error) };
}

function headersOf(headers: unknown): Record<string, unknown> | undefined {
  if (!isObject(headers)) return undefined;
  return Symbol.iterator in headers ? Object.fromEntries(headers as Iterable<[string, unknown]>) : headers;
}

function networkCodeOf(error: unknown, depth = 0): string | undefined {
  const code = codeOf(error);
  if (code && /^(E[A-Z]+|EAI_\w+|UND_ERR_\w+)$/.test(code)) return code;
  return error instanceof Error && depth < 4 ? networkCodeOf(error.cause, depth + 1) : undefined;
}
