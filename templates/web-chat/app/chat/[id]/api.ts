import { DefaultChatTransport, type UIMessage } from "ai";

const API = "/agents/api/agents/support/chat";

/** With the parts that Treadle adds, as far as this page shows them. */
export type Message = UIMessage<
  unknown,
  {
    review: { state: "waiting" | "approved" | "denied" | "closed" };
    error: { message: string };
    withdrawn: unknown;
  }
>;

export interface StoredChat {
  messages: Message[];
  /** Whether an answer will go on by itself, such as once staff have decided. */
  waiting: boolean;
}

export interface Thread {
  id: string;
  title: string;
}

export const transport = new DefaultChatTransport<Message>({
  api: API,
  // The server has the history, so only the last message is sent.
  prepareSendMessagesRequest: ({ id, messages, trigger, messageId }) => ({
    body: { id, messages: messages.slice(-1), trigger, messageId },
  }),
});

async function ask<Answer>(path: string, method = "GET"): Promise<Answer> {
  const response = await fetch(API + path, { method });
  if (!response.ok) throw new Error(await response.text());
  return response.json();
}

export const listThreads = async () => (await ask<{ chats: Thread[] }>("")).chats;
export const loadChat = (id: string) => ask<StoredChat>(`/${id}`);
export const stopAnswer = (id: string) => ask(`/${id}/stop`, "POST");

/** Why the server refused a request, if it did. Such an error holds the response's body. */
export function refusalIn({ message }: Error): string | undefined {
  try {
    return JSON.parse(message).error.message;
  } catch {
    return undefined;
  }
}

/** This is how `fetch` fails when the server cannot be reached, or goes away in mid-answer. */
export const isDisconnect = (error: Error): boolean => error instanceof TypeError;

export function wordsOf(error: Error): string {
  return isDisconnect(error) ? "The connection was lost." : (refusalIn(error) ?? error.message);
}
