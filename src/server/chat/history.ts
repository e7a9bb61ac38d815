// Stored chats, as lists and as the messages that `useChat` starts from.

import { z } from "zod";
import type { RunEvent } from "../../core/events.ts";
import type { Decided, Started } from "../../core/facts.ts";
import { asText, isObject } from "../../core/json.ts";
import type { FilePart } from "../../core/messages.ts";
import type { Status } from "../../core/result.ts";
import { eachRun, type RunRow, threadOf } from "../../core/store.ts";
import { clip } from "../../core/text.ts";
import type { Engine } from "../../engine/engine.ts";
import { EventFeed } from "../../engine/event-feed.ts";
import type { Log } from "../../engine/log.ts";
import type { State } from "../../react/state.ts";
import { currentBranch } from "../../runtime/branches.ts";
import { afterRun, MAX_PAGE } from "../schemas.ts";
import { UIMessageWriter } from "../ui-message.ts";
import { type Chat, userMessageId } from "./chat.ts";
import { type ChatPart, Parts } from "./parts.ts";

const TITLE_LENGTH = 100;

/** A message as `useChat` holds it. */
export interface ChatMessage {
  id: string;
  role: "user" | "assistant";
  metadata?: unknown;
  parts: ChatPart[];
}

/** A chat as it stands. `Message` is your `UIMessage` type. */
export interface StoredChat<Message = ChatMessage> {
  id: string;
  messages: Message[];
  /** Whether an answer will go on without this caller, such as once staff have decided. Load the chat again to see that. */
  waiting: boolean;
}

/** A chat in a listing. */
export interface ChatInfo {
  id: string;
  /** The start of the first message. */
  title: string;
  /** That of the latest answer. */
  status: Status;
  /** In milliseconds since 1970, as is `updatedAt`. */
  createdAt: number;
  updatedAt: number;
}

export const chatPage = z.strictObject({
  after: afterRun,
  limit: z.coerce.number().int().min(1).max(MAX_PAGE).default(50),
});

/** The last used first. A chat is listed at its latest run, so that no page repeats one of the page before. */
export async function listChats(
  { service: { host }, agent, scope }: Omit<Chat, "thread" | "caller">,
  { after, limit }: z.infer<typeof chatPage>,
): Promise<{ chats: ChatInfo[]; next?: string }> {
  const own = { scope, agent: agent.name, parent: null };
  const seen = new Set<string>();
  const chats: ChatInfo[] = [];
  let next: string | undefined;
  for await (const row of eachRun(host.storage, {
    ...own,
    before: after ? Number(after) : undefined,
    newestFirst: true,
  })) {
    const id = threadOf(row.key);
    if (id === undefined || seen.has(id)) continue;
    seen.add(id);
    const inChat = { ...own, key: row.key as string, limit: 1 };
    if (after && (await host.storage.list({ ...inChat, after: row.no })).length > 0) continue;
    if (chats.length === limit) return { chats, next };
    const [first = row] = await host.storage.list(inChat);
    const title = clip(wordsOf(await firstMessage(host.engine, id, first)).trim(), TITLE_LENGTH);
    chats.push({ id, title, status: row.status, createdAt: first.createdAt, updatedAt: row.updatedAt });
    next = String(row.no);
  }
  return { chats };
}

/** The chat's first message as it was last edited. An edit's run has that message in its id, so no other log is read. */
async function firstMessage(engine: Engine, thread: string, first: RunRow): Promise<Started> {
  const { started } = await engine.readHeader(first);
  const prefix = `${thread}:${userMessageId(thread, { row: first, started })}:`;
  for await (const row of eachRun(engine.storage, {
    scope: first.scope,
    key: first.key as string,
    newestFirst: true,
  })) {
    if (!row.id.startsWith(prefix)) continue;
    const edit = await engine.readHeader(row);
    if (edit.started.replaces === first.no) return edit.started;
  }
  return started;
}

type UrlOf = (file: FilePart, runId: string, index: number) => string;

export async function loadChat(chat: Chat, urlOf: UrlOf): Promise<StoredChat> {
  const { service, scope, thread } = chat;
  const logs = await currentBranch(service.host.engine, scope, thread);
  const after = new Map(logs.map((log) => [log, [] as ChatMessage[]]));
  let waiting = false;
  for (const log of logs) {
    const overtakers = logs.filter(({ state }) => (state as State).overtook?.some(([no]) => no === log.row.no));
    const answer = await answerOf(chat, log, overtakers);
    after.get(log)?.unshift(userMessageOf(thread, log, urlOf), answer.first);
    for (const [overtaker, message] of answer.later) after.get(overtaker)?.push(message);
    waiting ||= answer.waiting;
    service.missedAnswers.set(log.row.no, !log.ended);
  }
  // A client answers only what its last message asks, so a late answer must not come after an open request.
  const latest = logs.at(-1);
  const ofLatest = latest?.reviews().some(({ role }) => chat.caller.hasRole(role)) ? after.get(latest) : undefined;
  ofLatest?.push(...ofLatest.splice(1, 1));
  const messages = [...after.values()].flat().filter(({ parts }) => parts.some(({ type }) => type !== "step-start"));
  return { id: thread, messages, waiting };
}

function wordsOf({ input }: Started): string {
  const [only, ...others] = isObject(input) ? Object.values(input) : [];
  return typeof only === "string" && others.length === 0 ? only : asText(input);
}

function userMessageOf(thread: string, log: Log, urlOf: UrlOf): ChatMessage {
  const { files = [], chatMessage: { metadata, filesOnly } = {} } = log.started;
  const parts: ChatPart[] = files.map((file, index) => ({
    type: "file",
    mediaType: file.mediaType,
    filename: file.name,
    url: urlOf(file, log.row.id, index),
  }));
  if (!filesOnly) parts.push({ type: "text", text: wordsOf(log.started) });
  return { id: userMessageId(thread, log), role: "user", metadata, parts };
}

/** The run's id in the id of one of its later messages. */
export function runIdOf(messageId: string): string {
  return messageId.replace(/#\d+$/, "");
}

/** What a run says after others have overtaken it is a message of its own, which comes after theirs. */
async function answerOf(
  chat: Chat,
  { row }: Log,
  overtakers: readonly Log[],
): Promise<{ first: ChatMessage; later: Map<Log, ChatMessage>; waiting: boolean }> {
  const writer = new UIMessageWriter((role) => chat.caller.hasRole(role));
  const parts = new Parts();
  const first: ChatMessage = { id: row.id, role: "assistant", parts: parts.current };
  const later = new Map<Log, ChatMessage>();
  const events = await storedEvents(chat, row);
  for (const event of events) {
    const overtaker = overtakers.findLast((other) => other.row.createdAt <= event.at);
    if (overtaker && !later.has(overtaker) && speaksSince(chat, event, overtaker.row.createdAt))
      later.set(overtaker, { id: `${row.id}#${event.seq}`, role: "assistant", parts: parts.next() });
    for (const chunk of writer.add(event)) parts.add(chunk);
  }
  const last = events.at(-1);
  const result = last?.type === "RUN_FINISHED" ? last.result : undefined;
  for (const chunk of writer.finish(result)) parts.add(chunk);
  if (!result) return { first, later, waiting: true };
  const waitsForOthers = result.reviews?.every(({ role }) => !chat.caller.hasRole(role));
  const isOutage = result.status === "failed" && result.resumable && result.reason.code !== "budget_exceeded";
  return { first, later, waiting: Boolean(waitsForOthers || isOutage || result.status === "queued") };
}

/** Whether the event begins a turn, or puts a new request to the caller. */
function speaksSince({ caller }: Chat, event: RunEvent, time: number): boolean {
  if (event.type !== "AGENT_PAUSED_FOR_REVIEW") return event.type === "AGENT_TURN_STARTED" && !event.parentRunId;
  return event.reviews.some(({ role, requestedAt }) => requestedAt >= time && caller.hasRole(role));
}

/** A run's events so far, and then the decisions that it has not taken yet. */
export async function storedEvents({ service: { host } }: Chat, row: RunRow): Promise<RunEvent[]> {
  const events: RunEvent[] = [];
  for await (const batch of new EventFeed(host.engine, row, () => true).batches())
    events.push(...batch.filter(({ seq }) => seq !== undefined));
  if (row.ended || row.posted === row.taken) return events;
  const taken = new Set(events.map((event) => event.type === "REVIEW_DECIDED" && event.reviewId));
  for (const { fact } of await host.storage.inbox(row.no, row.taken)) {
    const { type, reviewId, decision, decidedAt, expired = false } = fact as unknown as Decided;
    if (type === "decided" && !taken.has(reviewId))
      events.push({ type: "REVIEW_DECIDED", runId: row.id, at: fact.at, reviewId, decision, decidedAt, expired });
  }
  return events;
}
