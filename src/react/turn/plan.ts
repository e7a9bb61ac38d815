// One turn of the model: fit the request to the window, send it, and record what the reply means.

import { isTreadleError, messageOf, type TreadleError } from "../../core/errors.ts";
import { canonical, toJson } from "../../core/json.ts";
import { textOf } from "../../core/messages.ts";
import type { Delta, OnDelta } from "../../core/model.ts";
import type { Reason } from "../../core/reason.ts";
import { clip } from "../../core/text.ts";
import { batchServiceOf } from "../../models/batch/service.ts";
import { PartialAnswers } from "../../replies/partial.ts";
import { shownLength } from "../context/transcript.ts";
import { windowOf } from "../context/window.ts";
import { escalate, mayEscalate, modelsOf } from "../escalate.ts";
import type { Setup } from "../facts.ts";
import type { ReactSession, ReadyModel } from "../session.ts";
import type { State } from "../state.ts";
import { NO_CHOICE } from "../state.ts";
import { strategyFor, strategyOf, switchFor } from "../strategies/index.ts";
import type { DeltaFilter } from "../strategies/turn-format.ts";
import { hasBatchResponse } from "./batch.ts";
import { type ComposedRequest, compose } from "./compose.ts";
import { storedForm } from "./frame.ts";
import { repetitionWarning } from "./repetition.ts";
import { repliedOf } from "./replied.ts";
import { dropsReasoning, modelStatusOf, send, withModels } from "./send.ts";
import { applyPrepareStep, applyStopWhen } from "./step-hooks.ts";

const MAX_OVERFLOWS = 6;

export async function plan(session: ReactSession): Promise<void> {
  const { io, state, config } = session;
  const answering =
    hasBatchResponse(state) &&
    modelsOf(session).find(
      ({ connection }) => connection.model.name === state.setup?.model && batchServiceOf(connection.model),
    );
  if (answering)
    return void (await withModels(session, [{ ...answering, sampling: state.setup?.sampling ?? {} }], (readyModel) =>
      takeTurn(session, readyModel),
    ));
  withdraw(session, whyUnanswered(state));

  const circling = isAdviceDue(state) ? repetitionWarning(state, await session.toolbox()) : undefined;
  if (circling && mayEscalate(state, config))
    return escalate(session, { code: "no_progress", message: "The model keeps making the same calls." });
  const advice = circling
    ? { feedback: circling }
    : isAdviceDue(state) && (await strategyOf(state.setup as Setup).advise?.(session));
  if (advice === "halted") return;
  if (advice) io.record({ type: "advised", ...advice });
  if (state.steering.length > 0) io.record({ type: "steering_shown" });
  else if (config.stopWhen) await applyStopWhen(session);
  // A run that began under an agent with `prepareStep` must not keep its last choice under one without.
  const isPrepared = config.prepareStep !== undefined || state.step !== NO_CHOICE;
  await withModels(session, isPrepared ? await applyPrepareStep(session) : modelsOf(session), (readyModel) =>
    takeTurn(session, readyModel),
  );
}

function isAdviceDue({ setup, advisedAt, iterations }: State): boolean {
  return setup !== undefined && advisedAt !== iterations;
}

const INTERRUPTED: Reason = { code: "interrupted", message: "The process stopped before the reply was stored." };

function whyUnanswered({ batch }: State): Reason {
  if (batch?.unbatched) return { code: "unbatched", message: "The request is sent by itself, and not in a batch." };
  if (batch?.withheld) return { code: "budget_exceeded", message: "The job's budget had no room for the request." };
  return batch?.problem
    ? { code: "batch_failed", message: `The batch did not answer it: ${batch.problem}` }
    : INTERRUPTED;
}

async function takeTurn(session: ReactSession, readyModel: ReadyModel): Promise<void> {
  const { io, scrub } = session;
  const known = modelStatusOf(readyModel.connection);
  for (let overflows = 0; ; ) {
    if (readyModel.traits.tools === false) known.takesNoTools ??= `${readyModel.name} takes no tools.`;
    await switchIfDue(session, readyModel, known.takesNoTools);
    const request = await compose(session, readyModel);
    if (request === "halted") return;
    try {
      return await exchange(session, readyModel, request);
    } catch (error) {
      const code = isTreadleError(error) ? error.code : io.isCancelled ? "cancelled" : "interrupted";
      const reason = { code, message: scrub(messageOf(error)) };
      if (code === "unreadable_call") {
        return withdraw(
          session,
          reason,
          `Your last call could not be read: ${clip(reason.message, 600)} Write it again, with valid JSON arguments.`,
        );
      }
      withdraw(session, reason);
      if (dropsReasoning(session, error, request.transcript.messages)) continue;
      if (code === "tools_unsupported" && request.frame.sent.tools.length > 0) known.takesNoTools = reason.message;
      else if (code === "bad_request" && sendsToolFiles(session, request))
        io.record({ type: "files_refused", model: readyModel.name });
      else if (code === "context_overflow" && overflows++ < MAX_OVERFLOWS) {
        const window = (error as TreadleError).detail?.contextWindow;
        io.record({ type: "overflowed", model: readyModel.name, estimate: request.estimate, window });
      } else throw error;
    }
  }
}

/** A picture that a tool happened to return must not end the run of a model that cannot see. */
function sendsToolFiles({ history }: ReactSession, { transcript }: ComposedRequest): boolean {
  return (
    transcript.view.files &&
    history.blocks.some(({ turn }) => turn?.calls.some((call) => call.observation?.files?.length))
  );
}

async function switchIfDue(session: ReactSession, readyModel: ReadyModel, refusal: string | undefined): Promise<void> {
  const { name, strategy, traits } = readyModel;
  const due = switchFor(session, strategy, traits, refusal);
  if (!due || (await session.toolbox()).specs.length === 0) return;
  session.io.record({ type: "switched", model: name, ...due });
  readyModel.strategy = strategyFor(session, name, traits, true);
  const text =
    due.protocol === "guided"
      ? `${name} makes no valid calls by itself, so it is guided step by step.`
      : `${name} cannot be given tools natively, so they are described in the prompt.`;
  session.config.notify({ text });
}

async function exchange(session: ReactSession, readyModel: ReadyModel, request: ComposedRequest): Promise<void> {
  const { io, state, scrub } = session;
  const { frame, transcript, estimate } = request;
  const { strategy, offer } = frame;
  let turnId = state.asked?.turnId ?? "";
  let filter: DeltaFilter | undefined;
  let partials: PartialAnswers | undefined;
  const emit = ({ type, text }: Delta): void => {
    if (text) io.emit({ type: type === "text" ? "TEXT_DELTA" : "REASONING_DELTA", turnId, text: scrub(text) });
  };
  const begin = (): void => {
    turnId = `t${state.requests + 1}`;
    filter = undefined;
    partials = undefined;
    io.record({ type: "asked", turnId, estimate, setup: changedSetup(session, readyModel, request) });
  };
  const onDelta: OnDelta = (delta) => {
    filter ??= strategy.deltas(offer);
    const pieces = delta.type === "text" ? filter.push(delta.text) : [delta];
    pieces.forEach(emit);
    if (offer.output && delta.type === "text") {
      partials ??= new PartialAnswers(offer.output, strategy.answerIn);
      const output = partials.push(delta.text);
      if (output !== undefined) io.emit({ type: "PARTIAL_OUTPUT", turnId, output: scrub(output) });
    }
    return session.onToken?.(delta);
  };
  const onRetry = ({ code, message }: TreadleError, delayMs: number): Promise<unknown> => {
    const retryAt = Date.now() + Math.floor(delayMs);
    io.record({ type: "withdrawn", turnId, reason: { code, message: scrub(message) }, retryAt });
    begin();
    return io.commit();
  };

  const hooks = { isTurn: true, begin, onRetry, onDelta: io.watched ? onDelta : undefined };
  const sent = await send(session, readyModel, frame.sent, transcript.messages, hooks);
  if (sent === "halted") return;
  filter?.end().forEach(emit);
  const { reply, charge } = sent;
  const reading = strategy.read(reply, offer);
  if (offer.tools.length > 0 && strategyFor(session, readyModel.name, readyModel.traits, true) !== strategy) {
    const reason = { code: "small_model", message: "The model turned out to be small, and is asked as such." };
    return io.record({ type: "withdrawn", turnId, reason, charge });
  }
  io.record(session.config.recordedReply?.(turnId) ?? repliedOf(session, request, turnId, reply, charge, reading));
  if (reply.finish === "refusal") {
    const said = scrub(textOf(reply.content).trim());
    const message = `${readyModel.name} declined to answer${said ? `: ${clip(said, 500)}` : "."}`;
    io.record({ type: "ended", status: "failed", reason: { code: "refused", message } });
  } else if (
    reply.finish === "length" &&
    charge.inputTokens + charge.outputTokens >= (windowOf(session, readyModel).tokens ?? Infinity) * 0.97
  ) {
    // The window cut the reply, not the token limit, so a shorter history leaves it more room.
    if (transcript.tokens > estimate / 2 && state.iterations > 1)
      io.record({ type: "overflowed", model: readyModel.name, estimate });
  }
}

function changedSetup(
  session: ReactSession,
  readyModel: ReadyModel,
  { frame, transcript }: ComposedRequest,
): Setup | undefined {
  const { name: model } = readyModel;
  const { protocol, small } = frame.strategy;
  const window = windowOf(session, readyModel).tokens;
  const last = session.state.setup;
  const sampling = keptSampling(session, readyModel);
  const same =
    last?.frame === frame.name && last.model === model && last.protocol === protocol && (last.small ?? false) === small;
  if (
    same &&
    last.window === window &&
    (last.sampling === sampling || canonical(last.sampling) === canonical(sampling))
  )
    return undefined;
  session.io.keep(frame.name, storedForm(frame));
  const show = shownLength(transcript.view, undefined);
  return {
    model,
    provider: readyModel.connection.model.provider,
    protocol,
    window,
    show,
    frame: frame.name,
    sampling,
    ...(small && { small }),
  };
}

function keptSampling({ scrub }: ReactSession, { sampling }: ReadyModel): Setup["sampling"] {
  return Object.keys(sampling).length > 0 ? (scrub(toJson(sampling)) as Setup["sampling"]) : undefined;
}

function withdraw({ io, state }: ReactSession, reason: Reason, feedback?: string): void {
  if (state.asked) io.record({ type: "withdrawn", turnId: state.asked.turnId, reason, feedback });
}
