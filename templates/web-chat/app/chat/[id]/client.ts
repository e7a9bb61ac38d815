import { Chat } from "@ai-sdk/react";
import { lastAssistantMessageIsCompleteWithApprovalResponses, lastAssistantMessageIsCompleteWithToolCalls } from "ai";
import { type Message, transport } from "./api";

/** The AI SDK's client of one chat, for `useChat`. */
export function openClient(id: string, messages: Message[], onFinish: () => void): Chat<Message> {
  const client: Chat<Message> = new Chat({
    id,
    messages,
    transport,
    sendAutomaticallyWhen: (state) =>
      lastAssistantMessageIsCompleteWithApprovalResponses(state) || lastAssistantMessageIsCompleteWithToolCalls(state),
    onToolCall({ toolCall: { toolName, toolCallId } }) {
      if (toolName === "time_zone") giveTimeZone(client, toolCallId);
    },
    onFinish,
  });
  return client;
}

/** onToolCall hears only of calls that come in a stream, and an answer that goes on after staff have decided has none. */
export function answerLoadedCalls(client: Chat<Message>): void {
  for (const part of client.lastMessage?.parts ?? [])
    if (part.type === "tool-time_zone" && part.state === "input-available") giveTimeZone(client, part.toolCallId);
}

function giveTimeZone(client: Chat<Message>, toolCallId: string): void {
  const output = Intl.DateTimeFormat().resolvedOptions().timeZone;
  void client.addToolOutput({ tool: "time_zone", toolCallId, output });
}
