// What the AI SDK's `useChat` talks to. The history that counts is the stored one.
import { z } from "zod";
import { type Chat, chatOf } from "../chat/chat.ts";
import { fileResponse, fileUrl, storedFile } from "../chat/files.ts";
import { chatPage, listChats, loadChat } from "../chat/history.ts";
import { sentBody, uiMessage } from "../chat/sent.ts";
import { resume, send, stop } from "../chat/turns.ts";
import { refusal } from "../refusals.ts";
import { type Answer, type RouteRequest, route } from "../route.ts";
import { next, scopeQuery, status } from "../schemas.ts";

const uiStream: Answer = { description: "The AI SDK's UI message stream.", type: "text/event-stream" };
const NOT_SERVED = "The agent is not served.";

const chatInfo = z
  .object({ id: z.string(), title: z.string(), status, createdAt: z.number(), updatedAt: z.number() })
  .meta({ id: "ChatInfo" });

function chatIn(call: RouteRequest<"agent" | "chat", { scope?: string }>): Chat {
  return chatOf(call, call.params.agent, call.params.chat, call.query.scope);
}

const post = route({
  method: "POST",
  path: "/api/agents/{agent}/chat",
  name: "chat",
  summary: "Take a chat's last message, or its answers to approvals, questions and calls",
  query: scopeQuery,
  body: sentBody,
  takesFiles: true,
  answers: {
    200: uiStream,
    403: "It would decide or withdraw a request that names a role which the caller lacks.",
    404: "The agent is not served, or an approval is not this chat's.",
    409: "The message has been sent before with another text, or is no longer in the chat.",
    422: "An answer does not fit its request.",
  },
  handle(call) {
    const { request, params, query, body } = call;
    return send(chatOf(call, params.agent, body.id, query.scope), request, body);
  },
});

const list = route({
  method: "GET",
  path: "/api/agents/{agent}/chat",
  name: "listChats",
  summary: "List the caller's chats, the last used first",
  query: scopeQuery.extend(chatPage.shape),
  answers: { 200: { description: "A page.", schema: z.object({ chats: z.array(chatInfo), next }) }, 404: NOT_SERVED },
  handle: ({ service, caller, params, query }) =>
    listChats({ service, agent: service.agent(params.agent), scope: caller.scope(query.scope) ?? "" }, query),
});

const load = route({
  method: "GET",
  path: "/api/agents/{agent}/chat/{chat}",
  name: "loadChat",
  summary: "Read a chat as the messages of useChat",
  query: scopeQuery,
  answers: {
    200: {
      description: "The chat. One that was never used has no messages.",
      schema: z.object({
        id: z.string(),
        messages: z.array(uiMessage),
        waiting: z.boolean().describe("Whether an answer will go on without this caller."),
      }),
    },
    404: NOT_SERVED,
  },
  handle(call) {
    const chat = chatIn(call);
    return loadChat(chat, (_, runId, index) => fileUrl(chat, runId, index));
  },
});

const reconnect = route({
  method: "GET",
  path: "/api/agents/{agent}/chat/{chat}/stream",
  name: "resumeChat",
  summary: "Stream a chat's unfinished answer from its start",
  query: scopeQuery,
  answers: { 200: uiStream, 204: { description: "No answer is unfinished." }, 404: NOT_SERVED },
  handle: (call) => resume(chatIn(call), call.request),
});

const stopAnswer = route({
  method: "POST",
  path: "/api/agents/{agent}/chat/{chat}/stop",
  name: "stopChat",
  summary: "Stop a chat's latest answer. A write that has begun is let finish",
  query: scopeQuery,
  answers: {
    200: {
      description: "Whether there was one that the caller could stop.",
      schema: z.object({ stopped: z.boolean() }),
    },
    404: NOT_SERVED,
  },
  handle: async (call) => ({ stopped: await stop(chatIn(call)) }),
});

const file = route({
  method: "GET",
  path: "/api/agents/{agent}/chat/{chat}/files/{run}/{index}",
  name: "readChatFile",
  summary: "Read a file that was attached to a message",
  query: scopeQuery,
  answers: { 200: { description: "The file.", type: "*/*" }, 404: "There is no such file." },
  async handle(call) {
    const found = await storedFile(chatIn(call), call.params.run, call.params.index);
    if (!found) throw refusal("not_found", "This chat has no such file.");
    return fileResponse(found);
  },
});

export const chatRoutes = [post, list, load, reconnect, stopAnswer, file];
