import { isTreadleError, TreadleError } from "../core/errors.ts";

/** The errors that are the client's to know. Any other is a 500, whose cause only the server's log shows. */
const STATUSES = {
  invalid_request: 400,
  invalid_option: 400,
  invalid_input: 400,
  invalid_value: 400,
  unauthorized: 401,
  forbidden: 403,
  not_found: 404,
  run_not_found: 404,
  agent_not_found: 404,
  review_not_found: 404,
  method_not_allowed: 405,
  id_conflict: 409,
  wrong_agent: 409,
  not_resumable: 409,
  already_decided: 409,
  stale_chat: 409,
  expired: 410,
  run_ended: 410,
  body_too_large: 413,
  unsupported_media_type: 415,
  invalid_decision: 422,
  overloaded: 429,
  runtime_closed: 503,
} as const;

const HEADERS: Readonly<Record<number, Record<string, string>>> = {
  401: { "www-authenticate": "Bearer" },
  429: { "retry-after": "1" },
  503: { "retry-after": "1" },
};

/** An error for a route to throw. */
export function refusal(code: keyof typeof STATUSES, message: string): TreadleError {
  return new TreadleError(code, message);
}

export function isRefusal(error: unknown): error is TreadleError {
  return isTreadleError(error) && Object.hasOwn(STATUSES, error.code);
}

/** What a client is told of an error. */
export function problemOf(error: unknown): { code: string; message: string } {
  if (isRefusal(error)) return { code: error.code, message: error.message };
  const code = isTreadleError(error) ? error.code : "internal_error";
  return { code, message: "The server could not do this. Its log gives the cause." };
}

export function errorResponse(error: unknown, headers?: Record<string, string>): Response {
  const status = isRefusal(error) ? STATUSES[error.code as keyof typeof STATUSES] : 500;
  return Response.json({ error: problemOf(error) }, { status, headers: { ...HEADERS[status], ...headers } });
}
