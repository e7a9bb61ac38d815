import { randomId } from "../core/ids.ts";
import { asText, isObject, type JsonObject, toJson } from "../core/json.ts";
import { type Message, type Part, type ToolCall, textParts } from "../core/messages.ts";
import { invalidOption } from "../core/options.ts";
import { quoteLongIntegers } from "../replies/numbers.ts";

/** An earlier message: one of ours, or one in OpenAI's chat format. */
export type SeedMessage =
  | Message
  | {
      role: "system" | "user" | "assistant" | "tool";
      content?: string | readonly Part[] | null;
      calls?: readonly { id: string; name: string; args: Record<string, unknown> }[];
      tool_calls?: readonly { id: string; type?: string; function: { name: string; arguments: string } }[] | null;
      callId?: string;
      tool_call_id?: string;
      name?: string;
    };

type Loose = Record<string, unknown>;

/** Makes a valid history: each call gets an id of ours, and is followed by exactly one result, in call order. */
export function readSeed(seed: readonly SeedMessage[]): Message[] {
  const messages: Message[] = [];
  let open: { theirId: unknown; call: ToolCall; result?: Message }[] = [];
  const closeRound = (): void => {
    for (const { call, result } of open)
      messages.push(result ?? resultOf(call, textParts("No result was recorded."), true));
    open = [];
  };

  for (const [index, given] of (seed as readonly unknown[]).entries()) {
    const refuse = (why: string): Error => invalidOption(`Message ${index + 1} of "messages" ${why}.`);
    if (!isObject(given)) throw refuse("must be an object with a role and a content");
    const { role } = given;
    const content = contentOf(given.content);
    if (!content) throw refuse("must have a text, or a list of text, reasoning and file parts, as its content");
    if (role === "tool") {
      const waiting = open.find(({ theirId, result }) => !result && theirId === (given.callId ?? given.tool_call_id));
      if (!waiting) throw refuse("is the result of a call that the message before it did not make");
      waiting.result = resultOf(waiting.call, content, given.isError === true);
      continue;
    }
    if (role !== "system" && role !== "user" && role !== "assistant")
      throw refuse("must have the role system, user, assistant or tool");
    closeRound();
    const calls = given.calls ?? given.tool_calls ?? [];
    if (!Array.isArray(calls)) throw refuse("must list its calls in an array");
    for (const givenCall of role === "assistant" ? calls : []) {
      const call = isObject(givenCall) && callOf(givenCall);
      if (!call) throw refuse("has a call without a name, or with arguments that are not a JSON object");
      open.push({ theirId: givenCall.id, call });
    }
    if (open.length > 0) messages.push({ role: "assistant", content, calls: open.map(({ call }) => call) });
    else if (content.length > 0) messages.push({ role, content });
  }
  closeRound();
  return messages;
}

function resultOf({ id, name }: ToolCall, content: Part[], isError: boolean): Message {
  return { role: "tool", callId: id, name, content, ...(isError && { isError }) };
}

function contentOf(content: unknown): Part[] | undefined {
  if (content === undefined || content === null || typeof content === "string") return textParts(content ?? "");
  const isPart = (part: unknown): boolean =>
    isObject(part) &&
    (part.type === "file"
      ? typeof part.data === "string" && typeof part.mediaType === "string"
      : (part.type === "text" || part.type === "reasoning") && typeof part.text === "string");
  return Array.isArray(content) && content.every(isPart) ? (toJson(content) as unknown as Part[]) : undefined;
}

function callOf(givenCall: Loose): ToolCall | undefined {
  const { name, args = {}, arguments: text } = (isObject(givenCall.function) ? givenCall.function : givenCall) as Loose;
  try {
    const parsed: unknown = text ? JSON.parse(quoteLongIntegers(asText(toJson(text)))) : toJson(args);
    if (typeof name !== "string" || !isObject(parsed)) return undefined;
    const call: ToolCall = { id: randomId(9), name, args: parsed as JsonObject };
    if (isObject(givenCall.meta)) call.meta = toJson(givenCall.meta) as ToolCall["meta"];
    return call;
  } catch {
    return undefined;
  }
}
