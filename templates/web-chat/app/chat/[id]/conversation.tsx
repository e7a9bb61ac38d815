import { useChat } from "@ai-sdk/react";
import { isFileUIPart, isTextUIPart } from "ai";
import { type SubmitEvent, useEffect, useEffectEvent, useState } from "react";
import { isDisconnect, loadChat, type Message, refusalIn, type StoredChat, stopAnswer, wordsOf } from "./api";
import { answerLoadedCalls, openClient } from "./client";
import { Parts } from "./parts";

const POLL_MS = 2000;

const textOf = (message: Message | undefined) => message?.parts.find(isTextUIPart)?.text ?? "";

export function Conversation({ id, stored, onAnswer }: { id: string; stored: StoredChat; onAnswer(): void }) {
  const [text, setText] = useState("");
  const [editing, setEditing] = useState<Message>();
  const [waiting, setWaiting] = useState(stored.waiting);
  const [notice, setNotice] = useState<string>();
  const [client, setClient] = useState(() => openClient(id, stored.messages, onAnswer));
  const chat = useChat({ chat: client, resume: true });
  const { messages, status, error, setMessages } = chat;
  const isBusy = status === "submitted" || status === "streaming";
  // An answer that came late, after staff had decided, follows no message of the customer.
  const canRegenerate = messages.slice(-2).some(({ role }) => role === "user");

  const showStored = useEffectEvent((latest: StoredChat) => {
    setMessages(latest.messages);
    setWaiting(latest.waiting);
    if (error) recover(error, latest);
    else answerLoadedCalls(client);
  });

  /** A failed answer has its error in the stored chat. What never got there goes back into the message box. */
  function recover(error: Error, latest: StoredChat) {
    const isStored = (message: Message) =>
      latest.messages.some((each) => each.id === message.id && textOf(each) === textOf(message));
    const unsent = messages.filter((message) => message.role === "user" && !isStored(message));
    setText((typed) => [...unsent.map(textOf), typed].filter(Boolean).join(" "));
    setNotice(unsent.length > 0 ? `Your message was not sent. ${wordsOf(error)}` : refusalIn(error));
    // A new client resumes the answer, as after a reload. The old one would add it to the text that it already has.
    if (isDisconnect(error)) setClient(openClient(id, latest.messages, onAnswer));
    else chat.clearError();
  }

  // Staff may decide hours later, so no stream stays open for that. The chat is loaded again until nothing waits,
  // and after an error, until the server answers.
  const mayChange = waiting || messages.some(({ parts }) => parts.some(({ type }) => type === "data-review"));
  useEffect(() => {
    if (isBusy || !(mayChange || error)) return;
    let isCurrent = true;
    void (async () => {
      for (let again = true; again && isCurrent; ) {
        await new Promise((resolve) => setTimeout(resolve, POLL_MS));
        const latest = await loadChat(id).catch(() => undefined);
        if (latest && isCurrent) showStored(latest);
        again = latest?.waiting ?? true;
      }
    })();
    return () => {
      isCurrent = false;
    };
  }, [id, isBusy, mayChange, error]);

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
    setNotice(undefined);
  }

  function regenerate() {
    void chat.regenerate();
    setNotice(undefined);
  }

  function edit(message: Message | undefined) {
    setEditing(message);
    setText(textOf(message));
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
      {(error || notice) && <p role="alert">{error ? wordsOf(error) : notice}</p>}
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
        <button type="button" disabled={isBusy || !canRegenerate} onClick={regenerate}>
          Regenerate
        </button>
      </form>
    </>
  );
}
