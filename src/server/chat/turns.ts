// Sending to a chat, reconnecting to its answer, and stopping that.

import type { RunEvent } from "../../core/events.ts";
import type { RunRow } from "../../core/store.ts";
import { type Launched, relaunch } from "../../runtime/runs.ts";
import { callsOf } from "../../tools/pipeline/earlier-writes.ts";
import { advanceWithEvents } from "../advance.ts";
import { cancelAs, lackedRole, windDownAs } from "../decisions.ts";
import { problemOf, refusal } from "../refusals.ts";
import { frame } from "../streams.ts";
import { type ChunkOptions, chunksOf } from "../ui-stream.ts";
import { readAnswers } from "./answers.ts";
import { type Chat, latestRun } from "./chat.ts";
import { applyAnswers } from "./decide.ts";
import { readUserMessage, type SentBody, type SentMessage } from "./sent.ts";
import { launchFor } from "./user-message.ts";

const HEADERS = { "x-vercel-ai-ui-message-stream": "v1" };

export function send(chat: Chat, request: Request, { messages, trigger, messageId }: SentBody): Promise<Response> {
  const { worker, streams } = chat.service;
  const last = messages.at(-1) as SentMessage;

  const say = async (): Promise<AsyncGenerator<string>> => {
    const message = await readUserMessage(chat, last);
    const intent = trigger === "regenerate-message" ? "regenerate" : messageId === last.id ? "edit" : "send";
    return framesOf(chat, request, await worker.admit(() => launchFor(chat, message, intent)));
  };
  const answer = async (): Promise<AsyncGenerator<string>> => {
    if (trigger === "regenerate-message")
      throw refusal(
        "invalid_request",
        "A late answer cannot be regenerated, since it follows no message of the user. Load the chat again.",
      );
    const checked = await readAnswers(chat, last);
    return framesOf(chat, request, await applyAnswers(chat, checked), {
      answered: checked.requestIds,
      messageId: last.id,
    });
  };
  return streams.respond(request, last.role === "user" ? say : answer, HEADERS);
}

export async function resume(chat: Chat, request: Request): Promise<Response> {
  const { host, worker, streams, call, missedAnswers } = chat.service;
  const row = await latestRun(chat);
  if (!row || row.agent !== chat.agent.name || (row.ended && !missedAnswers.has(row.no)))
    return new Response(null, { status: 204 });
  const source = async (): Promise<AsyncGenerator<string>> =>
    framesOf(chat, request, await worker.admit(() => relaunch(host, chat.agent, row, call)));
  return streams.respond(request, source, HEADERS);
}

/** Resolves to whether there was an answer that the caller could stop. */
export async function stop(chat: Chat): Promise<boolean> {
  const row = await latestRun(chat);
  if (!row || row.agent !== chat.agent.name) return false;
  chat.service.missedAnswers.set(row.no, false);
  if (row.ended || (await lackedRole(chat, row)) !== undefined) return false;
  // A write that was cut off would have an unknown outcome, while a read can simply be dropped.
  await ((await onlyReads(chat, row)) ? cancelAs : windDownAs)(chat, row, "The user stopped the answer.");
  return true;
}

async function onlyReads({ service }: Chat, row: RunRow): Promise<boolean> {
  const open = [...callsOf(await service.host.engine.read(row)).open.values()];
  return open.length > 0 && open.every(({ effect }) => effect === "read");
}

/** The run is advanced from now on, whether or not the frames are read. */
function framesOf(
  { service, caller }: Chat,
  request: Request,
  launched: Launched,
  options?: Omit<ChunkOptions, "hasRole">,
): AsyncGenerator<string> {
  const { no, owner } = launched.row;
  const all = advanceWithEvents(service, launched, 0, { withDraft: true });
  const isElsewhere = owner !== null && owner !== service.host.storage.owner;
  const events = isElsewhere ? withoutTailOfTurn(all, Date.now()) : all;
  service.missedAnswers.set(no, true);
  return (async function* () {
    try {
      for await (const chunk of chunksOf(events, { ...options, hasRole: (role) => caller.hasRole(role) }))
        yield frame(chunk);
    } catch (error) {
      service.report(request, error);
      yield frame({ type: "error", errorText: problemOf(error).message });
    }
    yield "data: [DONE]\n\n";
    service.missedAnswers.set(no, false);
  })();
}

/** Another process has the start of the turn that is under way, so that turn is sent whole when it ends. */
async function* withoutTailOfTurn(events: AsyncIterable<RunEvent>, since: number): AsyncGenerator<RunEvent> {
  let isWhole = false;
  for await (const event of events) {
    if (event.type === "AGENT_TURN_STARTED" && !event.parentRunId) isWhole = event.at > since;
    if (isWhole || !event.type.endsWith("_DELTA")) yield event;
  }
}
