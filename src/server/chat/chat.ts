// A chat is a thread. Each user message is a run, and that run's id is the id of the assistant's message.
import type { Agent } from "../../api/agent.ts";
import type { RunRow } from "../../core/store.ts";
import type { Log } from "../../engine/log.ts";
import { threadKey } from "../../engine/open.ts";
import { checked } from "../reading.ts";
import type { RouteRequest } from "../route.ts";
import { name } from "../schemas.ts";

/** Two of these make a run's id. */
export const shortName = name.max(400);

/** One chat, as one caller reaches it. */
export interface Chat extends Pick<RouteRequest, "service" | "caller"> {
  agent: Agent;
  /** The empty string is the default scope. */
  scope: string;
  thread: string;
}

export function chatOf(
  { service, caller }: Pick<RouteRequest, "service" | "caller">,
  agent: string,
  id: string,
  scope?: string,
): Chat {
  const thread = checked("chat's id", shortName, id);
  return { service, caller, agent: service.agent(agent), scope: caller.scope(scope) ?? "", thread };
}

export async function latestRun({ service, scope, thread }: Chat): Promise<RunRow | undefined> {
  return (await service.host.storage.list({ scope, key: threadKey(thread), newestFirst: true, limit: 1 }))[0];
}

/** A run of another chat is as unknown as one that was never made. */
export async function runOf({ service, scope, thread }: Chat, id: string): Promise<RunRow | undefined> {
  const row = await service.host.find(id, scope);
  return row?.key === threadKey(thread) ? row : undefined;
}

/** The first release kept a message's id only in its run's. A run that no chat started has none, and is given one. */
export function userMessageId(thread: string, { row, started }: Pick<Log, "row" | "started">): string {
  const rest = row.id.startsWith(`${thread}:`) && row.id.slice(thread.length + 1);
  return started.chatMessage?.id ?? (rest || `input-${row.no}`);
}
