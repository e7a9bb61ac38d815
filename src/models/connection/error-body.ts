import { isObject } from "../../core/json.ts";
import { parseExactJson } from "../../replies/numbers.ts";

/** What an error's body says, whichever provider shaped it. */
interface ErrorBody {
  /** The sentences meant for people. */
  message: string;
  /** The codes, types and other short fields, one `key=value` to a line. */
  labels: string;
  /** The HTTP status that the body itself names. */
  status?: number;
}

const MAX_LENGTH = 4000;
const MAX_DEPTH = 8;
const MESSAGES = new Set(["error", "errors", "message", "Message", "detail", "msg", "raw", "title"]);
const STATUSES = new Set(["code", "status", "statusCode", "status_code"]);
/** These repeat the request or the model's output, where any words at all may occur. */
const QUOTING_KEYS = new Set(["failed_generation", "input", "body", "messages", "choices", "flagged_input"]);

export function readErrorBody(body: unknown): ErrorBody {
  const messages = new Set<string>();
  let labels = "";
  let status: number | undefined;

  const visit = (key: string, value: unknown, depth: number): void => {
    if (depth > MAX_DEPTH || QUOTING_KEYS.has(key) || labels.length > MAX_LENGTH) return;
    if (Array.isArray(value)) {
      for (const item of value.slice(0, 20)) visit(key, item, depth + 1);
    } else if (isObject(value)) {
      for (const [name, item] of Object.entries(value)) visit(name, item, depth + 1);
    } else if (MESSAGES.has(key) && typeof value === "string") {
      // Gateways pass on the provider's own JSON as a string.
      const inner = parseExactJson(value);
      if (typeof inner === "object") visit(key, inner, depth + 1);
      else if (value.trim()) messages.add(summaryOf(value.slice(0, MAX_LENGTH)));
    } else if (typeof value === "string" || typeof value === "number") {
      if (STATUSES.has(key) && /^[45]\d\d$/.test(String(value))) status ??= Number(value);
      labels += `${key}=${String(value).slice(0, 200)}\n`;
    }
  };
  visit("error", body, 0);
  return { message: [...messages].join(": ").slice(0, MAX_LENGTH), labels, status };
}

/** Of a gateway's HTML page, only the title is worth showing. */
function summaryOf(text: string): string {
  const title = /^\s*</.test(text) ? /<title>([^<]*)/i.exec(text)?.[1] : undefined;
  return (title ?? text).replace(/\s+/g, " ").trim();
}
