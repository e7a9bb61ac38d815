import { useChat } from "@ai-sdk/react";
import {
  isFileUIPart,
  isTextUIPart,
  lastAssistantMessageIsCompleteWithApprovalResponses,
  lastAssistantMessageIsCompleteWithToolCalls,
} from "ai";
import { type SubmitEvent, useEffect, useState } from "react";
import { loadChat, type Message, type StoredChat, stopAnswer, transport, wordsOf } from "./api";
import { Parts } from "./parts";

const POLL_MS = 2000;

export function Conversation({ id, stored, onAnswer }: { id: string; stored: StoredChat; onAnswer(): void }) {
  const [text, setText] = useState("");
  const [editing, setEditing] = useState<Message>();
  const chat = useChat<Message>({
    id,
    messages: stored.messages,
    transport,
    resume: true,
    sendAutomaticallyWhen: (state) =>
      lastAssistantMessageIsCompleteWithApprovalResponses(state) || lastAssistantMessageIsCompleteWithToolCalls(state),
    onToolCall({ toolCall: { toolName, toolCallId } }): void {
      if (toolName !== "time_zone") return;
      void chat.addToolOutput({ tool: toolName, toolCallId, output: Intl.DateTimeFormat().resolvedOptions().timeZone });
    },
    onFinish: onAnswer,
  });
  const { messages, status, error, setMessages } = chat;
  const isBusy = status === "submitted" || status === "streaming";
  // An answer that came late, after staff had decided, follows no message of the customer.
  const canRegenerate = messages.slice(-2).some(({ role }) => role === "user");

  // Staff may decide hours later, so no stream stays open for that. The chat is loaded again until nothing waits.
  // That also puts right what an edit that was refused has left on the page.
  const mayChange = stored.waiting || messages.some(({ parts }) => parts.some(({ type }) => type === "data-review"));
  useEffect(() => {
    if (isBusy || !(mayChange || error)) return;
    let isCurrent = true;
    void (async () => {
      for (let waiting = true; waiting && isCurrent; ) {
        await new Promise((resolve) => setTimeout(resolve, POLL_MS));
        const latest = await loadChat(id).catch(() => undefined);
        if (latest && isCurrent) setMessages(latest.messages);
        waiting = latest?.waiting ?? true;
      }
    })();
    return () => {
      isCurrent = false;
    };
  }, [id, isBusy, mayChange, error, setMessages]);

  function send(event: SubmitEvent<HTMLFormElement>) {
    event.preventDefault();
    const picker = event.currentTarget.elements.namedItem("files") as HTMLInputElement | null;
    // Resetting the form empties the picker's own list.
    const picked = new DataTransfer();
    for (const file of picker?.files ?? []) picked.items.add(file);
    if (editing) void chat.sendMessage({ text, files: editing.parts.filter(isFileUIPart), messageId: editing.id });
    else void chat.sendMessage({ text, files: picked.files });
    event.currentTarget.reset();
    edit(undefined);
  }

  function edit(message: Message | undefined) {
    setEditing(message);
    setText(message?.parts.find(isTextUIPart)?.text ?? "");
  }

  return (
    <>
      {messages.map((message) => (
        <article key={message.id} className={message.role} aria-label={message.role === "user" ? "You" : "Support"}>
          <Parts message={message} onDecide={chat.addToolApprovalResponse} />
          {message.role === "user" && (
            <button type="button" disabled={isBusy} onClick={() => edit(message)}>
              Edit
            </button>
          )}
        </article>
      ))}
      {error && <p role="alert">{wordsOf(error)}</p>}
      <form onSubmit={send}>
        <input aria-label="Message" value={text} onChange={({ target }) => setText(target.value)} required />
        {!editing && <input aria-label="Files" name="files" type="file" multiple />}
        <button type="submit" disabled={isBusy}>
          {editing ? "Send the edit" : "Send"}
        </button>
        {editing && (
          <button type="button" onClick={() => edit(undefined)}>
            Cancel
          </button>
        )}
        {/* By itself, stop() only drops the stream, as a reload does. */}
        <button type="button" disabled={!isBusy} onClick={() => Promise.all([chat.stop(), stopAnswer(id)])}>
          Stop
        </button>
        <button type="button" disabled={isBusy || !canRegenerate} onClick={() => chat.regenerate()}>
          Regenerate
        </button>
      </form>
    </>
  );
}
