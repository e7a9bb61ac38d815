// What the words of a provider's error mean. test/fixtures/errors.jsonl has examples.
import type { ModelFailure } from "../../core/model.ts";

const anyOf = (...patterns: RegExp[]): RegExp => new RegExp(patterns.map(({ source }) => source).join("|"), "i");

const UNREADABLE_CALL = anyOf(
  /tool_use_failed|json_validate_failed|output_parse_failed|malformed[_ ](function|tool)[_ ]call/,
  /(error parsing|(failed|unable) to parse|could not parse) (the )?(model's )?(tool|function)[ _]call/,
  /tool call (validation|parsing) failed|failed to call a function|failed to parse input at pos/,
  /XML syntax error|model produced invalid sequence/,
);
/** Ollama passes on its JSON parser's bare complaint about a call. With a 400, the complaint is about our request. */
const PARSER_COMPLAINT = /^(failed to parse JSON|unexpected end of JSON input|invalid character '[^<]{1,4}' )/;
const NO_TOOLS = anyOf(
  /(not|n't) support (the use of )?(native )?['"`]?(tools|tool[ _-]?(use|call)|function[ _-]?call|functions)/,
  /\b(tools|tool[ _-]?(use|calls|calling)|function[ _-]?(calls|calling))['"`]? (is |are )?(currently )?(not |un)(currently |yet )?(supported|enabled|available)/,
  /enable-auto-tool-choice|tool-call-parser|--jinja|no endpoints found that support tool/,
  /(unsupported|unknown|unrecognized) (param(eter)?|field|request argument supplied):? ['"`]?tools(?![\w.[])/,
);
const OVERFLOW = anyOf(
  /context_length_exceeded|exceed_context_size|context_?window_?exceeded|request_too_large|model_max_prompt_tokens/,
  /(prompt|input|conversation)( is| was)? too (long|large)|too large for (the )?model/,
  /maximum (context|prompt|model) length|input token count.{0,40}exceed|exceeded model token limit/,
  /(exceed\w*|(longer|greater|larger) than|overflows?) .{0,50}context[ _](length|size|window|limit)/,
  /context (length|size|window|limit).{0,20}exceeded|context length of only|reduce the length of the (messages|prompt)/,
  /(input|prompt) (length|tokens?).{0,40}exceeds?\b|tokens \+ `max_new_tokens` must be|too many (input|total text) (tokens|bytes)/,
);
const NO_QUOTA = anyOf(
  /insufficient[_ ](quota|credits?|balance|funds)|billing_(hard_limit|not_active|error)|payment required/,
  /credit balance|(out of|more|no remaining|all available) credits|(spend(ing)?|monthly|key) (limit|cap)/,
  /reached your .{0,30}usage limits|spend_limit_reached|credits are depleted|quotaId=.*PerDay/,
);
const BAD_KEY = anyOf(
  /api_key_(invalid|expired)|invalid[_ ](x-)?api[_ -]?key|(incorrect|missing) api key|api key (is )?(not valid|expired|invalid|missing)/,
  /=(authentication_error|permission_error|unauthenticated|permission_denied)|(UnrecognizedClient|ExpiredToken)Exception/,
);
/** Reasoning that was sent back is bound to another conversation, model or account. */
const BAD_SIGNATURE = anyOf(
  /`?signature`? in `?(redacted_)?thinking|thinking`? .{0,60}cannot be modified|(invalid|corrupted) thought.?signature/,
  /thought.?signature is not valid|invalid_encrypted_content|encrypted content .{0,80}could not be/,
);
/** llama-server's slots share one cache. It says this to every request under way when that is full. */
const SHARED_CACHE_FULL = /^context size has been exceeded/i;
const THROTTLED = /rate[_ -]?limit|too many requests|throttl|resource_exhausted/i;
const PER_MINUTE = /per[ _-]?min|\b[TR]PM\b|resource_exhausted/i;
const PER_DAY = /per[ _-]?day|\b[TR]PD\b|daily/i;
/** Local servers answer 500 to these, though asking again cannot help. */
const PERMANENT_500 = /input is not supported|requires more system memory|roles must alternate|jinja exception/i;
const INVALID = /=(invalid_request_error|invalid_argument|not_found_error|BadRequestError|ValidationException)/i;

const WINDOWS = [
  /(?:n_ctx|context_length|max_model_len)=(\d+)/,
  /(?:context|prompt|model) (?:length|size|window)(?: is| of only| of)? \(?(\d[\d,]*)(?!\d| ?\+)/i,
  /(\d[\d,]*) maximum/i,
  /\d (?:tokens )?> (\d+)/,
  /(?:tokens allowed|limit of|must be <=) \(?(\d[\d,]*)/i,
];

export function classify(text: string, status: number | undefined, retryAfterMs: number | undefined): ModelFailure {
  if (UNREADABLE_CALL.test(text) || ((status ?? 500) === 500 && PARSER_COMPLAINT.test(text))) return "unreadable_call";
  if (exceededAllowance(text) !== undefined) return "context_overflow";
  if (status === 402 || NO_QUOTA.test(text)) return "no_quota";
  if (status === 401 || status === 407 || BAD_KEY.test(text)) return "bad_credentials";
  const throttled = status === 429 || THROTTLED.test(text);
  // A daily allowance that rolls, as Groq's does, may have room again in a moment.
  if (throttled && PER_DAY.test(text) && (retryAfterMs ?? Infinity) > 60_000) return "no_quota";
  if (/exceeded your current quota/i.test(text) && !PER_MINUTE.test(text) && !retryAfterMs) return "no_quota";
  if (status === 429 || ((status ?? 500) === 500 && SHARED_CACHE_FULL.test(text))) return "rate_limited";
  if (NO_TOOLS.test(text)) return "tools_unsupported";
  if (status === 413 || OVERFLOW.test(text)) return "context_overflow";
  if (throttled) return "rate_limited";
  if (status === 403) return /moderation|flagged/i.test(text) ? "bad_request" : "bad_credentials";
  if (PERMANENT_500.test(text) || status === 501 || status === 505) return "bad_request";
  if (status === undefined || status === 500) return INVALID.test(text) ? "bad_request" : "unavailable";
  return status > 500 || [408, 409, 424, 425, 498, 499].includes(status) ? "unavailable" : "bad_request";
}

export function refusesSignature(text: string): boolean {
  return BAD_SIGNATURE.test(text);
}

/** The tokens allowed in a minute, if this one request asked for more. Only a smaller request can succeed. */
function exceededAllowance(text: string): number | undefined {
  const [, limit, requested] = /\bLimit:? (\d[\d,]*\d).{0,40}?Requested:? ~?(\d[\d,]*)/i.exec(text) ?? [];
  if (!limit || !requested || PER_DAY.test(text)) return undefined;
  return numberOf(requested) > numberOf(limit) ? numberOf(limit) : undefined;
}

/** The most tokens that a request may hold, where an overflow names them. */
export function windowOf(text: string): number | undefined {
  const digits = WINDOWS.map((pattern) => pattern.exec(text)?.[1]).find(Boolean);
  return exceededAllowance(text) ?? (digits ? numberOf(digits) || undefined : undefined);
}

function numberOf(digits: string): number {
  return Number(digits.replaceAll(",", ""));
}

export function retryAfterOf(headers: Readonly<Record<string, unknown>>, text: string): number | undefined {
  const exact = Number.parseFloat(String(headers["retry-after-ms"]));
  if (exact >= 0) return exact;
  const after = String(headers["retry-after"] ?? "").trim();
  if (/^\d+(\.\d+)?$/.test(after)) return Number(after) * 1000;
  if (/[a-z]/i.test(after) && Date.parse(after)) return Math.max(0, Date.parse(after) - Date.now());
  const phrase = /(?:retryDelay=|(?:try again|retry) (?:in|after) )((?:\d[\d.]{0,15} ?(?:ms|[hms]))+)/i.exec(text)?.[1];
  if (!phrase) return undefined;
  const units: Record<string, number> = { ms: 1, s: 1000, m: 60_000, h: 3_600_000 };
  let total = 0;
  for (const [, amount = "", unit = ""] of phrase.toLowerCase().matchAll(/([\d.]+) ?(ms|[hms])/g)) {
    total += Number.parseFloat(amount) * (units[unit] ?? 0);
  }
  return Math.round(total);
}
