// The run that answers a user's message: a new one, the one that it already has, or one on a new branch.
import type { PastWrite } from "../../core/facts.ts";
import { randomId } from "../../core/ids.ts";
import { canonical } from "../../core/json.ts";
import type { RunRow } from "../../core/store.ts";
import type { Log } from "../../engine/log.ts";
import { threadKey } from "../../engine/open.ts";
import { branchBackwards, runsFrom, writesLeftBehind, writesStillUnknown } from "../../runtime/branches.ts";
import { type Launched, launch } from "../../runtime/runs.ts";
import { lackedRole, windDownAs } from "../decisions.ts";
import { refusal } from "../refusals.ts";
import { type Chat, latestRun, userMessageId } from "./chat.ts";
import type { UserMessage } from "./sent.ts";

/** What the client says that it wants of a message that it may have sent before. */
export type Intent = "send" | "edit" | "regenerate";

export async function launchFor(chat: Chat, message: UserMessage, intent: Intent): Promise<Launched> {
  const { host } = chat.service;
  // Each message has to see the run of the one before.
  const place = host.joinQueue(`chat\0${chat.scope}\0${chat.thread}`);
  try {
    await place.ready;
    const id = `${chat.thread}:${message.chatMessage.id}`;
    const [latest, known] = [await latestRun(chat), await runAnswering(chat, message.chatMessage.id, id)];
    if (!known) {
      const earlierWrites = latest && (await writesStillUnknown(host.engine, await host.engine.read(latest)));
      return await start(chat, message, { id, earlierWrites });
    }
    if (!needsBranch(known, known.row.no === latest?.no, message, intent))
      return await start(chat, message, { id: known.row.id });
    const earlierWrites = await endRunsFrom(chat, known.row);
    // What the replaced run had put out of the conversation stays out.
    const replaces = known.started.replaces ?? known.row.no;
    return await start(chat, message, { id: `${id}:${randomId(8)}`, replaces, earlierWrites });
  } finally {
    place.leave();
  }
}

/** `firstId` is the id of the first run that a message gets, so a message without that run is new. */
async function runAnswering(
  { service, scope, thread }: Chat,
  messageId: string,
  firstId: string,
): Promise<Log | undefined> {
  const first = await service.host.find(firstId, scope);
  if (!first && !/^input-\d+$/.test(messageId)) return undefined;
  if (first && first.key !== threadKey(thread))
    throw refusal(
      "id_conflict",
      `The id "${firstId}" belongs to a run outside this chat. Give the message another id.`,
    );
  for await (const log of branchBackwards(service.host.engine, scope, thread))
    if (userMessageId(thread, log) === messageId) return log;
  if (!first) return undefined;
  throw refusal(
    "stale_chat",
    "This message is no longer in the chat, since an earlier one was changed. Load the chat again.",
  );
}

/** A client that only tries its last request again gets the run that it has. */
function needsBranch(known: Log, isLatest: boolean, { input, files }: UserMessage, intent: Intent): boolean {
  if (intent === "send") return false;
  if (!isLatest || canonical([input, files]) !== canonical([known.started.input, known.started.files])) return true;
  const isResumable = known.row.status === "failed" && !known.row.ended;
  return intent === "regenerate" && !isResumable;
}

/** Ends this run and all later ones of its chat. Resolves to their writes, which are known only once they have ended. */
async function endRunsFrom(chat: Chat, first: RunRow): Promise<PastWrite[]> {
  const { engine } = chat.service.host;
  const rows = await runsFrom(engine, first);
  const unended = rows.filter(({ ended }) => !ended);
  for (const row of unended) {
    const role = await lackedRole(chat, row);
    if (role === undefined) continue;
    throw refusal("forbidden", `That would withdraw a request that waits for ${role}. Send a new message instead.`);
  }
  for (const row of unended) await windDownAs(chat, row, "The message was edited, or answered anew.");
  return writesLeftBehind(engine, rows);
}

function start(
  { service, caller, agent, scope, thread }: Chat,
  { input, files, chatMessage }: UserMessage,
  place: { id: string; replaces?: number; earlierWrites?: PastWrite[] },
): Promise<Launched> {
  return launch(service.host, agent, input, {
    ...service.call,
    ...place,
    chatMessage,
    files: files?.map(({ type: _, ...file }) => file),
    scope,
    thread,
    budget: service.options.budget,
    context: caller.context(undefined),
    memoryKey: caller.memoryKey(undefined),
    supersede: true,
    sparesWaits: true,
  });
}
