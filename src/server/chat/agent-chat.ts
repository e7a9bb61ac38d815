import { type CallOptions, callRules, checkAll } from "../../agents/call-options.ts";
import { type Agent, isAgent, type Runtime } from "../../api/agent.ts";
import { hostOf } from "../../api/runtime.ts";
import { invalidOption } from "../../core/options.ts";
import type { Budget } from "../../core/usage.ts";
import { type Access, Caller } from "../caller.ts";
import { handlerRules, type Limits } from "../options.ts";
import { checked, readBody } from "../reading.ts";
import { errorResponse } from "../refusals.ts";
import { Service } from "../service.ts";
import { type Chat, chatOf } from "./chat.ts";
import { type ChatInfo, type ChatMessage, chatPage, listChats, loadChat, type StoredChat } from "./history.ts";
import { sentBody } from "./sent.ts";
import { resume, send, stop } from "./turns.ts";

/** The options of `agentChat`. */
export interface AgentChatOptions extends CallOptions, Partial<Limits> {
  /** For each run that is started here, in place of the agent's. */
  budget?: Budget;
}

/** What the chat routes do, for routes of your own. `access` is what `authorize` would return for the user. */
export interface AgentChat {
  /** Answers what `useChat` posts. It never rejects: a refusal is a response. */
  send(request: Request, access: Access): Promise<Response>;
  /** Answers `useChat`'s request to resume a stream. It never rejects. */
  resume(request: Request, id: string, access: Access): Promise<Response>;
  /** Stops the chat's latest answer. Resolves to whether there was one that this user could stop. */
  stop(id: string, access: Access): Promise<boolean>;
  /** The chat's messages, with their files as data URLs. A chat that was never used has none. */
  load<Message = ChatMessage>(id: string, access: Access): Promise<StoredChat<Message>>;
  /** A page of the user's chats, the last used first. Give `next` as `after` for the following one. */
  list(access: Access, page?: { after?: string; limit?: number }): Promise<{ chats: ChatInfo[]; next?: string }>;
}

const { budget, concurrency, backlog, maxStreams, maxBodyBytes, maxUploadBytes } = handlerRules;
const rules = { ...callRules, budget, concurrency, backlog, maxStreams, maxBodyBytes, maxUploadBytes };

/** An agent's chats, for the AI SDK's `useChat`. Unlike `fetchHandler`, it takes up no runs in the background. */
export function agentChat(app: Runtime, agent: Agent, options: AgentChatOptions = {}): AgentChat {
  if (!hostOf(app) || !isAgent(agent))
    throw invalidOption("agentChat() takes a runtime, an agent, and then its options.");
  checkAll("agentChat()", options, rules);
  const service = new Service(app, { ...options, agents: [agent], authorize: () => undefined }, { isSwept: false });
  const { host, limits } = service;
  const open = (id: string, access: Access): Chat => chatOf({ service, caller: new Caller(access) }, agent.name, id);
  const respond = (request: Request, work: () => Promise<Response>): Promise<Response> =>
    host.use(work).catch((error) => {
      service.report(request, error);
      return errorResponse(error);
    });

  return {
    send: (request, access) =>
      respond(request, async () => {
        if (request.bodyUsed) throw invalidOption("The body has been read already. Read it from request.clone().");
        const body = await readBody(request, sentBody, limits, { takesFiles: true });
        return send(open(body.id, access), request, body);
      }),
    resume: (request, id, access) => respond(request, async () => resume(open(id, access), request)),
    stop: (id, access) => host.use(async () => stop(open(id, access))),
    load: (id, access) =>
      host.use(async () =>
        loadChat(open(id, access), ({ mediaType, data }) => `data:${mediaType};base64,${data}`),
      ) as never,
    list: (access, page = {}) =>
      host.use(async () => {
        const scope = new Caller(access).scope(undefined) ?? "";
        return listChats({ service, agent, scope }, checked("page", chatPage, page));
      }),
  };
}
