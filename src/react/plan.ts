// One turn of the model: fit the request to the window, send it, and record what the reply means.
import { isTreadleError, messageOf, type TreadleError } from "../core/errors.ts";
import { randomId } from "../core/ids.ts";
import { canonical, toJson } from "../core/json.ts";
import { type Part, textOf, textParts } from "../core/messages.ts";
import type { Delta, ModelReply, OnDelta } from "../core/model.ts";
import type { Reason } from "../core/result.ts";
import { clip } from "../core/text.ts";
import type { Charge } from "../core/usage.ts";
import { toolTags } from "../prompts/tool-tags.ts";
import { deltaFilter } from "../replies/deltas.ts";
import { type Reading, type ReadOptions, readReply } from "../replies/read.ts";
import type { Toolbox } from "../tools/toolbox.ts";
import { failWith, knownOf, send, withModels } from "./ask.ts";
import { circling } from "./circles.ts";
import { makeRoom } from "./compact.ts";
import { transcriptOf, windowOf } from "./context.ts";
import type { Replied, Setup } from "./facts.ts";
import { type Frame, frameFor, storedForm } from "./frame.ts";
import { doubtAbout } from "./grounds.ts";
import type { Session, Speaker } from "./session.ts";
import { isRetold, isSmall, isThrough, mistakenName } from "./small.ts";
import { shownLength, type Transcript } from "./transcript.ts";

/** How much of an unreadable reply is kept, and shown to the model again. */
const UNREADABLE_LENGTH = 4000;
/** A small model that is shown the whole of a reply that ran on writes the same again. */
const RUNAWAY_LENGTH = 40;
const MAX_OVERFLOWS = 6;

export async function plan(session: Session): Promise<void> {
  withdraw(session, { code: "interrupted", message: "The process stopped before the reply was stored." });
  const advice = circling(session.state, await session.toolbox());
  if (advice) session.io.record({ type: "advised", feedback: advice });
  const failures = await withModels(session, session.script.models, (speaker) => takeTurn(session, speaker));
  if (failures) failWith(session, failures);
}

async function takeTurn(session: Session, speaker: Speaker): Promise<void> {
  const { io, scrub } = session;
  const known = knownOf(speaker.connection);
  for (let overflows = 0; ; ) {
    if (speaker.traits.tools === false) known.takesNoTools ??= `${speaker.name} takes no tools.`;
    if (known.takesNoTools && speaker.protocol === "native" && (await session.toolbox()).specs.length > 0) {
      switchProtocol(session, speaker, known.takesNoTools);
    }
    const draft = await compose(session, speaker);
    if (!draft) return;
    try {
      return await exchange(session, speaker, draft);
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
      if (code === "tools_unsupported" && draft.frame.sent.tools.length > 0) known.takesNoTools = reason.message;
      else if (code === "bad_request" && sendsToolFiles(session, draft))
        io.record({ type: "files_refused", model: speaker.name });
      else if (code === "context_overflow" && overflows++ < MAX_OVERFLOWS) {
        const window = (error as TreadleError).detail?.contextWindow;
        io.record({ type: "overflowed", model: speaker.name, estimate: draft.estimate, window });
      } else throw error;
    }
  }
}

/** A picture that a tool happened to return must not end the run of a model that cannot see. */
function sendsToolFiles({ history }: Session, { transcript }: Draft): boolean {
  return (
    transcript.view.files &&
    history.blocks.some(({ turn }) => turn?.calls.some((call) => call.observation?.files?.length))
  );
}

/** Small models were trained on tags, and cannot keep up the labels of the text protocol. */
function switchProtocol(session: Session, speaker: Speaker, why: string): void {
  const { io, script } = session;
  const protocol = isSmall(session, speaker) ? "tags" : "text";
  speaker.protocol = protocol;
  io.record({ type: "switched", model: speaker.name, protocol, why });
  script.notify({ text: `${speaker.name} cannot be given tools natively, so they are described in the prompt.` });
}

interface Draft {
  frame: Frame;
  transcript: Transcript;
  toolbox: Toolbox;
  estimate: number;
}

/** Resolves to nothing if the run halted while room was being made. */
async function compose(session: Session, speaker: Speaker): Promise<Draft | undefined> {
  await session.history.catchUp();
  for (let compacted = false; ; compacted = true) {
    const transcript = transcriptOf(session, speaker);
    const toolbox = await session.toolbox();
    const frame = frameFor(session, speaker, toolbox);
    const estimate = transcript.tokens + frame.tokens;
    const again = !compacted && (await makeRoom(session, speaker, transcript, frame.tokens));
    if (again === undefined) return undefined;
    if (!again) return { frame, transcript, toolbox, estimate };
  }
}

async function exchange(session: Session, speaker: Speaker, draft: Draft): Promise<void> {
  const { io, state, script, scrub } = session;
  const { frame, transcript, estimate } = draft;
  const how: ReadOptions = {
    protocol: speaker.protocol === "text" ? "text" : "native",
    tools: frame.callable,
    output: script.output?.json,
  };
  let turnId = "";
  let filter: ReturnType<typeof deltaFilter> | undefined;
  const emit = ({ type, text }: Delta): void => {
    if (text) io.emit({ type: type === "text" ? "TEXT_DELTA" : "REASONING_DELTA", turnId, text: scrub(text) });
  };
  const begin = (): void => {
    turnId = `t${state.requests + 1}`;
    filter = undefined;
    io.record({ type: "asked", turnId, estimate, setup: changedSetup(session, speaker, draft) });
  };
  const onDelta: OnDelta = (delta) => {
    filter ??= deltaFilter(how);
    const pieces = delta.type === "text" ? filter.push(delta.text) : [delta];
    pieces.forEach(emit);
    return session.onToken?.(delta);
  };
  const onRetry = ({ code, message }: TreadleError): Promise<unknown> => {
    withdraw(session, { code, message: scrub(message) });
    begin();
    return io.commit();
  };

  const hooks = { begin, onRetry, onDelta: io.watched ? onDelta : undefined };
  const sent = await send(session, speaker, frame.sent, transcript.messages, hooks);
  if (!sent) return;
  filter?.end().forEach(emit);
  const { reply, charge } = sent;
  const reading = readReply(reply, how);
  if (
    script.output &&
    reading.kind !== "calls" &&
    frame.callable.length > 0 &&
    isSmall(session, speaker) !== frame.key.small
  ) {
    const reason = { code: "small_model", message: "The model turned out to be small, and is asked as such." };
    return io.record({ type: "withdrawn", turnId, reason, charge });
  }
  io.record(repliedOf(session, draft, turnId, reply, charge, reading));
  if (reply.finish === "refusal") {
    const said = scrub(textOf(reply.content).trim());
    const message = `${speaker.name} declined to answer${said ? `: ${clip(said, 500)}` : "."}`;
    io.record({ type: "ended", status: "failed", reason: { code: "refused", message } });
  } else if (
    reply.finish === "length" &&
    charge.inputTokens + charge.outputTokens >= (windowOf(session, speaker).tokens ?? Infinity) * 0.97
  ) {
    // The window cut the reply, not the token limit, so a shorter history leaves it more room.
    if (transcript.tokens > estimate / 2 && state.iterations > 1)
      io.record({ type: "overflowed", model: speaker.name, estimate });
  }
}

function changedSetup(session: Session, speaker: Speaker, { frame, transcript }: Draft): Setup | undefined {
  const { name: model, protocol } = speaker;
  const window = windowOf(session, speaker).tokens;
  const last = session.state.setup;
  const sampling = keptSampling(session, speaker);
  const same =
    last?.frame === frame.name &&
    last.model === model &&
    last.protocol === protocol &&
    (last.small ?? false) === frame.key.small;
  if (
    same &&
    last.window === window &&
    (last.sampling === sampling || canonical(last.sampling) === canonical(sampling))
  )
    return undefined;
  session.io.keep(frame.name, storedForm(frame));
  const show = shownLength(transcript.view, undefined);
  return { model, protocol, window, show, frame: frame.name, sampling, ...(frame.key.small && { small: true }) };
}

function keptSampling({ scrub }: Session, { sampling }: Speaker): Setup["sampling"] {
  return Object.keys(sampling).length > 0 ? (scrub(toJson(sampling)) as Setup["sampling"]) : undefined;
}

function repliedOf(
  session: Session,
  { toolbox, frame }: Draft,
  turnId: string,
  reply: ModelReply,
  charge: Charge,
  reading: Reading,
): Replied {
  const { scrub, state } = session;
  const asTold = (text: string): Part[] => textParts(scrub(clip(text, UNREADABLE_LENGTH)));
  if (frame.key.small && isThrough(session, toolbox, reply, reading))
    return { type: "replied", turnId, content: asTold(isRetold(reading) ? "" : reading.text), through: true, charge };
  const isSecondTry = state.strikes > 0 || state.turns.at(-1)?.refused;
  if (frame.key.small && !isSecondTry && frame.callable.length > 0 && reading.kind === "calls") {
    const doubt = mistakenName(toolbox, reading.calls) ?? doubtAbout(session, toolbox, reading.calls);
    const content = doubt && asTold(toolTags.turn(reading.text, reading.calls));
    if (content) return { type: "replied", turnId, content, ...doubt, charge };
  }
  const written = textOf(reply.content);
  const tooLate = reading.kind === "calls" && state.answerTries !== undefined;
  const shown = frame.key.small && reply.finish === "length" ? RUNAWAY_LENGTH : UNREADABLE_LENGTH;
  const text = reading.kind === "unreadable" || tooLate ? clip(written, shown) : reading.text;
  const content = written.trim() === text.trim() ? reply.content : withText(reply.content, text);
  const replied: Replied = { type: "replied", turnId, content: content.map((part) => scrubbed(part, scrub)), charge };
  if (reading.reasoning) replied.thought = scrub(reading.reasoning);
  if (tooLate) replied.problem = "No tool can be called now. Give your final answer.";
  else if (reading.kind !== "answer" && reading.problem) replied.problem = scrub(reading.problem);
  if (reading.kind === "calls" && !tooLate) {
    replied.calls = reading.calls.map(({ name, args, providerId, meta }) => {
      const request = toolbox.request(randomId(9), name, scrub(args));
      if (providerId) request.providerId = providerId;
      if (meta) request.meta = meta;
      return request;
    });
  }
  if (reply.finish === "length") replied.cut = true;
  return replied;
}

/** The reply with its text replaced. What the provider attached to that text stays. */
function withText(content: readonly Part[], text: string): Part[] {
  const meta = content.flatMap((part) => (part.type === "text" && part.meta ? [part.meta] : [])).pop();
  const rest = content.filter((part) => part.type === "reasoning");
  return [...rest, ...(meta ? [{ type: "text" as const, text, meta }] : textParts(text))];
}

function scrubbed(part: Part, scrub: Session["scrub"]): Part {
  if (part.type === "file") return part;
  const text = scrub(part.text);
  return text === part.text ? part : { ...part, text };
}

function withdraw({ io, state }: Session, reason: Reason, feedback?: string): void {
  if (state.asked) io.record({ type: "withdrawn", turnId: state.asked.turnId, reason, feedback });
}
