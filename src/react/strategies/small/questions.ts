// Questions about a write or an answer, put to a small model away from the conversation in which it talked itself into that.
// It cannot judge yes or no at a glance, but it can choose from a list, so each ends in a choice.
import { isObject, type JsonSchema } from "../../../core/json.ts";
import { type Message, textOf, textParts } from "../../../core/messages.ts";
import { clip } from "../../../core/text.ts";
import { memo } from "../../../platform/memo.ts";
import type { Observation } from "../../../tools/pipeline/calls.ts";
import type { ReactSession } from "../../session.ts";
import { sideRequestToAny } from "../../turn/side-request.ts";

export type Verdict = Observation | "allowed" | "halted";
type Fields = Record<string, unknown>;

/** Keeps a question short enough for a small model to read. */
export const TEXT_LENGTH = 1500;
const REASONING_TOKENS = 150;

/** The replies in this claim, by question. */
const repliesOf = memo((_: ReactSession) => new Map<string, Fields>());

/** What was asked. On a thread that includes the exchange before this one. */
export function exchangeOf({ history }: ReactSession): string {
  return history.blocks
    .filter(({ kind, turn }) => kind !== "feedback" && (!turn || turn.verdict?.kind === "accepted"))
    .flatMap(({ messages }) => messages)
    .filter(({ role }) => role !== "tool")
    .slice(-3)
    .map(({ role, content }) => `${role === "user" ? "Request" : "Reply"}: ${clip(textOf(content), TEXT_LENGTH)}`)
    .join("\n");
}

export function taskOf({ history }: ReactSession): string {
  const message = history.blocks.findLast(({ kind }) => kind === "task")?.messages.at(-1);
  return textOf(message?.content ?? []);
}

/** Resolves to the reply's fields, or to none if it cannot be read, which is no ground for a refusal. */
export async function ask(
  session: ReactSession,
  system: string,
  question: string,
  properties: Record<string, JsonSchema>,
  messages: Message[] = [],
): Promise<Fields | "halted"> {
  const [replies, key] = [repliesOf(session), JSON.stringify([system, messages, question])];
  if (!replies.has(key)) {
    const format = { type: "object", properties, required: Object.keys(properties), additionalProperties: false };
    const said = await sideRequestToAny(session, { purpose: "write_check", system, messages, question, format });
    if (said === "halted") return said;
    replies.set(key, isObject(said.value) ? said.value : {});
  }
  return replies.get(key) as Fields;
}

type Kind = [name: string, meaning: string];

/** A question with two answers. */
export interface Sorting {
  /** What is being sorted. */
  of: string;
  no: Kind;
  yes: Kind;
}

async function kindOf(session: ReactSession, of: string, question: string, kinds: Kind[]): Promise<unknown> {
  const lines = kinds.map((kind) => kind.join(": ")).join("\n");
  const system = `You sort ${of}. Reply with one line of JSON: {"kind": ...}\nKinds:\n${lines}`;
  const reply = await ask(session, system, question, { kind: { enum: kinds.map(([name]) => name) } });
  return reply === "halted" ? reply : reply.kind;
}

/** Whether the model says yes under each wording. Each has its own mistakes, so they seldom agree on one. */
export async function agrees(
  session: ReactSession,
  question: string,
  ...wordings: Sorting[]
): Promise<boolean | "halted"> {
  for (const { of, no, yes } of wordings) {
    const kind = await kindOf(session, of, question, [no, yes]);
    if (kind !== yes[0]) return kind === "halted" && kind;
  }
  return true;
}

const ACTION: Kind = [
  "action",
  "The writer wants something done, such as ordered, booked, sent, changed or cancelled.",
];
const INFORMATION: Kind = ["information", "The writer only wants to know something, or only chats."];

/** A small model often takes a wish for a question, and seldom the reverse. So it has to say so with the kinds in either order. */
export async function asksForChange(session: ReactSession, request: string): Promise<boolean | "halted"> {
  const question = `Request: ${clip(request, TEXT_LENGTH)}`;
  let kind = await kindOf(session, "requests", question, [ACTION, INFORMATION]);
  if (kind === INFORMATION[0]) kind = await kindOf(session, "requests", question, [INFORMATION, ACTION]);
  return kind === "halted" ? kind : kind !== INFORMATION[0];
}

const MAKES_EXCEPTION: Sorting = {
  of: "sentences by the words in them",
  no: ["plain", "It makes no exception."],
  yes: ["exception", 'It has "except", "all but", "other than" or the like.'],
};

export function makesException(session: ReactSession): Promise<boolean | "halted"> {
  return agrees(session, `Text: ${clip(taskOf(session), TEXT_LENGTH)}`, MAKES_EXCEPTION);
}

interface Deliberation {
  question: string;
  /** Asks for the choice, once the model has reasoned. */
  followUp: string;
  choices: string[];
}

/** Has the model reason in plain words, which it does better than inside JSON, and then choose. */
export async function deliberate(
  session: ReactSession,
  { question, followUp, choices }: Deliberation,
): Promise<{ reasoning: string; decision: unknown } | "halted"> {
  const [replies, system] = [repliesOf(session), "You check facts, in two or three short sentences."];
  const said =
    replies.get(question) ??
    (await sideRequestToAny(session, { purpose: "write_check", system, question, maxTokens: REASONING_TOKENS }));
  if (said === "halted") return said;
  replies.set(question, said);
  const reasoning = clip(String(said.text).trim(), TEXT_LENGTH);
  if (reasoning === "") return { reasoning, decision: undefined };
  const reply = await ask(session, system, followUp, { decision: { enum: choices } }, [
    { role: "user", content: textParts(question) },
    { role: "assistant", content: textParts(reasoning) },
  ]);
  return reply === "halted" ? reply : { reasoning, decision: reply.decision };
}
