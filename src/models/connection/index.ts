import { isTreadleError, type TreadleError } from "../../core/errors.ts";
import { textOf } from "../../core/messages.ts";
import type { Model, ModelReply, ModelRequest, ModelTraits, OnDelta, PrepareContext } from "../../core/model.ts";
import { checkOptions, is, type Rules } from "../../core/options.ts";
import { abortable, sleep } from "../../platform/abort.ts";
import { memo } from "../../platform/memo.ts";
import { estimateRequest } from "../tokens.ts";
import { isClaude } from "../wire/messages.ts";
import { type CountedReply, checkedReply, countedReply } from "./checked-reply.ts";
import { asFailure } from "./failures.ts";
import { Preparation } from "./preparation.ts";
import { attemptsFor, delayAfter, type RetryOptions } from "./retry.ts";
import { type RateLimits, Throttle } from "./throttle.ts";
import { UnusableReply } from "./unusable-reply.ts";

export { RETRY_RULES, type RetryOptions } from "./retry.ts";
export type { CountedReply, RateLimits };

/** A model, with retries and rate limits around its single attempts. */
export interface Connection {
  readonly model: Model;
  /** What the model can do. It is asked once, and again only after a failure or `close`. */
  prepare(context: PrepareContext): Promise<ModelTraits>;
  /** Rejects with a `TreadleError`, with the signal's reason, or with what a callback threw. */
  send(request: ModelRequest, options?: SendOptions): Promise<CountedReply>;
  close(): Promise<void>;
}

export interface SendOptions {
  retry?: RetryOptions;
  /** Asks for a stream. */
  onDelta?: OnDelta;
  /** Called before the wait for each new attempt. The deltas so far are void. */
  onRetry?(failure: TreadleError, delayMs: number): unknown;
  /** Called for each attempt that failed although the model replied, and so used tokens. */
  onUnusableReply?(reply: CountedReply): void;
}

const LONG_REPLY_TOKENS = 8192;

const LIMIT_RULES: Rules<RateLimits> = { requestsPerMinute: is.positive, tokensPerMinute: is.positive };

/** The one connection of a model. Limits, if given, replace those that it had. */
export function connect(model: Model, limits?: RateLimits): Connection {
  const { connection, throttle } = open(model);
  if (limits) {
    checkOptions("A connection", limits, LIMIT_RULES);
    throttle.limits = { ...limits };
  }
  return connection;
}

const open = memo((model: Model) => {
  const throttle = new Throttle(model.rateLimitKey);
  const preparation = new Preparation(model);
  const connection: Connection = {
    model,
    prepare: (context) => preparation.traits(context),
    send: (request, options = {}) => send(model, throttle, request, options),
    async close() {
      preparation.forget();
      await model.close?.();
    },
  };
  return { connection, throttle };
});

async function send(
  model: Model,
  throttle: Throttle,
  request: ModelRequest,
  options: SendOptions,
): Promise<CountedReply> {
  const { retry = {}, onDelta, onRetry, onUnusableReply } = options;
  const { signal } = request;
  const expected = throttle.limits.tokensPerMinute ? estimateRequest(request) : 0;
  let streaming = model.stream !== undefined && (onDelta !== undefined || mayBeLong(model, request));

  for (let attempt = 1; ; ) {
    const permit = await throttle.enter(expected, signal);
    const outcome = await tryOnce(model, request, streaming ? (onDelta ?? ignore) : undefined);
    if ("reply" in outcome) {
      const { reply } = outcome;
      throttle.succeeded(permit, tokensOf(reply));
      if (onDelta && !outcome.streamed) await abortable(forward(reply, onDelta), signal);
      return reply;
    }

    const failure = asFailure(outcome.error);
    const delay = delayAfter(failure, attempt, retry);
    const unusable = failure instanceof UnusableReply ? countedReply(request, failure.reply) : undefined;
    if (unusable) onUnusableReply?.(unusable);
    throttle.failed(permit, unusable ? tokensOf(unusable) : 0, failure.code === "rate_limited" ? delay : undefined);
    const streamNeverStarted = streaming && !outcome.streamed;
    if (streamNeverStarted && refusesToStream(outcome.error, failure)) {
      streaming = false;
      continue;
    }
    const attempts = attemptsFor(failure, retry);
    if (delay === undefined || attempt >= attempts) throw failure;
    attempt++;
    // After repeated failures to start a stream, streaming itself may be the cause, so the later attempts go without
    // it.
    if (streamNeverStarted && failure.code === "unavailable" && attempt >= Math.min(3, attempts)) streaming = false;
    await abortable(onRetry?.(failure, delay), signal);
    await sleep(delay, signal);
  }
}

/**
 * Whether a reply may take minutes. It is then streamed, since Anthropic, proxies and Node's `fetch` give up on a
 * silent request. Without `maxTokens`, Claude may write up to its maximum.
 */
function mayBeLong({ name }: Model, { sampling: { maxTokens, reasoningEffort = "" } }: ModelRequest): boolean {
  return maxTokens === undefined ? isClaude(name) || /high|max/.test(reasoningEffort) : maxTokens > LONG_REPLY_TOKENS;
}

function tokensOf({ usage }: CountedReply): number {
  return usage.inputTokens + usage.outputTokens;
}

function ignore(): void {}

type Outcome = ({ reply: CountedReply } | { error: unknown }) & { streamed: boolean };

/** The model's failure is returned. An abort, and an error from `onDelta`, are thrown, whatever the model made of them. */
async function tryOnce(model: Model, request: ModelRequest, onDelta: OnDelta | undefined): Promise<Outcome> {
  const { signal } = request;
  let streamed = false;
  let over = false;
  let interruption: { error: unknown } | undefined;
  const pass: OnDelta = async (delta) => {
    if (over || interruption || signal.aborted || !delta.text) return;
    streamed = true;
    try {
      await onDelta?.(delta);
    } catch (error) {
      interruption = { error };
      throw error;
    }
  };

  let outcome: Outcome;
  try {
    const reply = await abortable(onDelta ? model.stream?.(request, pass) : model.generate(request), signal);
    outcome = { reply: checkedReply(model.name, request, reply), streamed };
  } catch (error) {
    outcome = { error, streamed };
  }
  over = true;
  if (interruption) throw interruption.error;
  signal.throwIfAborted();
  return outcome;
}

/** Whether a plain call is worth making at once: the request was refused, or the model's own stream code broke. */
function refusesToStream(thrown: unknown, { code, detail, message }: TreadleError): boolean {
  if (code === "bad_credentials") return /stream/i.test(message);
  if (detail?.cause === "signature") return false;
  if (code === "bad_request") return detail?.status !== 404 || /stream/i.test(message);
  return code === "unavailable" && !isTreadleError(thrown) && detail?.status === undefined;
}

async function forward({ content }: ModelReply, onDelta: OnDelta): Promise<void> {
  for (const type of ["reasoning", "text"] as const) {
    const text = textOf(content, type);
    if (text) await onDelta({ type, text });
  }
}
