// Every request to a model goes through here: budgets, fallback from one model to the next, and what a failure means.

import { isTreadleError, type TreadleError } from "../../core/errors.ts";
import { isSigned, type Message } from "../../core/messages.ts";
import type { ModelRequest, OnDelta } from "../../core/model.ts";
import type { Reason } from "../../core/reason.ts";
import { type Charge, costOf } from "../../core/usage.ts";
import type { Connection, CountedReply, SendOptions } from "../../models/connection/index.ts";
import { memo } from "../../platform/memo.ts";
import { traceModel } from "../../telemetry/index.ts";
import type { ConfiguredModel } from "../config.ts";
import type { ReactSession, ReadyModel } from "../session.ts";
import { batchServiceFor, hasBatchResponse, sendInBatch } from "./batch.ts";
import type { Frame } from "./frame.ts";
import { throughMiddleware } from "./middleware.ts";
import { withinTimeLimit } from "./time-limit.ts";

/** These say nothing about the run itself, so they leave it open. */
const OUTAGES = new Set(["unavailable", "rate_limited", "bad_credentials", "no_quota"]);
const FAILURES = new Set([...OUTAGES, "context_overflow", "bad_request", "tools_unsupported", "unreadable_call"]);

/** How long a model that had an outage is tried last instead of first. */
const COOL_DOWN_MS = 30_000;

/** What this process has learnt about a model. */
export const modelStatusOf = memo((_: Connection): { downUntil?: number; takesNoTools?: string } => ({}));

/** Tries each model in turn, until `use` is through with one. If none will serve, the run halts or ends. */
export async function withModels<T>(
  session: ReactSession,
  models: readonly ConfiguredModel[],
  use: (readyModel: ReadyModel) => Promise<T>,
): Promise<T | "halted"> {
  const failures: TreadleError[] = [];
  const isDown = ({ connection }: ConfiguredModel): number =>
    Number((modelStatusOf(connection).downUntil ?? 0) > Date.now());
  for (const candidate of models.length > 1 ? models.toSorted((a, b) => isDown(a) - isDown(b)) : models) {
    try {
      return await use(await readyModelOf(session, candidate));
    } catch (error) {
      session.io.stopping.throwIfAborted();
      if (!isTreadleError(error) || !isAboutModel(error)) throw error;
      if (isOutage(error)) modelStatusOf(candidate.connection).downUntil = Date.now() + COOL_DOWN_MS;
      failures.push(error);
    }
  }
  failWith(session, failures);
  return "halted";
}

function isAboutModel({ code }: TreadleError): boolean {
  return FAILURES.has(code) || code === "model_not_found" || code === "unsupported_model" || code === "missing_package";
}

/** A 404 is a wrong address or model name, which no run can do anything about. */
function isOutage({ code, detail }: TreadleError): boolean {
  return OUTAGES.has(code) || (code === "bad_request" && detail?.status === 404);
}

async function readyModelOf(session: ReactSession, candidate: ConfiguredModel): Promise<ReadyModel> {
  const { io, config } = session;
  const { connection, sampling, retry, contextWindow, tableWindow } = candidate;
  const price = candidate.currentPrice?.(sampling) ?? candidate.price;
  const { name } = connection.model;
  const traits = await connection.prepare({ signal: io.stopping, notify: config.notify });
  const strategy = await session.strategyFor(name, traits);
  return { connection, sampling, retry, price, contextWindow, tableWindow, name, traits, strategy };
}

/** Records that a provider has refused the signed reasoning that it was sent. The request can then be made again without. */
export function dropsReasoning({ io }: ReactSession, error: unknown, messages: readonly Message[]): boolean {
  if (!isTreadleError(error) || error.detail?.cause !== "signature" || !messages.some(isSigned)) return false;
  io.record({ type: "reasoning_refused" });
  return true;
}

/** Ends or halts the run after no model would serve. Misconfiguration throws. */
function failWith({ io, scrub }: ReactSession, failures: readonly TreadleError[]): void {
  const outage = failures.find(isOutage);
  const failure = outage ?? failures.find(({ code }) => FAILURES.has(code));
  if (!failure) throw failures[0];
  const messages = failures.map(({ message }, index) =>
    failures.length > 1 ? `Model ${index + 1}: ${message}` : message,
  );
  const reason: Reason = { code: failure.code, message: scrub(messages.join(" ")) };
  if (failure.detail) reason.detail = { ...failure.detail };
  if (outage) io.halt(reason);
  else io.record({ type: "ended", status: "failed", reason });
}

/** Sends a request if the budgets allow. `begin` records what should be stored before it goes. A turn may park for a batch. */
export async function send(
  session: ReactSession,
  readyModel: ReadyModel,
  { system, tools, toolChoice, format, preferCache, maxTokens }: Frame["sent"] & { maxTokens?: number },
  messages: readonly Message[],
  {
    isTurn,
    begin = () => {},
    onDelta,
    onRetry,
  }: Omit<SendOptions, "retry"> & { isTurn?: boolean; begin?(): void } = {},
): Promise<{ reply: CountedReply; charge: Charge } | "halted"> {
  const { io, scrub } = session;
  const { connection, sampling, retry } = readyModel;
  const found = isTurn ? batchServiceFor(session, readyModel) : undefined;
  const batches = found && (await found);
  const isPaid = batches !== undefined && hasBatchResponse(session.state);
  if (!isPaid && !(await io.spend("model", begin))) return "halted";
  await io.commit();
  const request: ModelRequest = {
    system,
    messages,
    tools,
    sampling: maxTokens ? { ...sampling, maxTokens } : sampling,
    signal: io.stopping,
  };
  if (toolChoice) request.toolChoice = toolChoice;
  if (format) request.format = format;
  if (preferCache) request.preferCache = true;
  const onUnusableReply = (reply: Used): void =>
    io.record({ type: "reply_discarded", charge: chargeOf(reply, readyModel, isPaid) });
  const sendOnce = (sent: ModelRequest): Promise<CountedReply> =>
    traceModel({ run: io.run, model: connection.model, request: sent, onDelta, scrub }, (listener) => {
      const ask = (onDelta?: OnDelta): Promise<CountedReply> =>
        connection.send(sent, { retry, onDelta, onRetry, onUnusableReply });
      return io.outOfTimeAt === undefined ? ask(listener) : withinTimeLimit(io, io.outOfTimeAt, listener, ask);
    });
  const last = batches
    ? (sent: ModelRequest) => sendInBatch(session, readyModel, batches, sent, onUnusableReply)
    : sendOnce;
  const hasMiddleware = session.middleware.length + session.config.middleware.length > 0;
  let reply: CountedReply;
  try {
    reply = await (hasMiddleware
      ? throughMiddleware(session, connection.model.name, request, last, onUnusableReply)
      : last(request));
  } catch (error) {
    if (session.state.batch?.waitId) return "halted";
    throw error;
  }
  return { reply, charge: chargeOf(reply, readyModel, isPaid) };
}

type Used = Pick<CountedReply, "usage" | "estimated">;

function chargeOf({ usage, estimated }: Used, { price }: ReadyModel, batch: boolean): Charge {
  const charge: Charge = { ...usage };
  if (price) charge.cost = costOf(charge, price, { batch });
  if (batch) charge.batch = true;
  if (estimated) charge.estimated = true;
  return charge;
}
