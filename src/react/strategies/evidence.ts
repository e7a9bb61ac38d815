// What a run has been told, and so what a value that the model writes can have come from.
import { asText, isObject, type Json } from "../../core/json.ts";
import { type ToolCall, textOf } from "../../core/messages.ts";
import { editOf, textOfObservation } from "../../tools/pipeline/calls.ts";
import type { ReactSession } from "../session.ts";

/** A string, number or boolean inside a value, with the name of the field that holds it. */
export interface Leaf {
  key: string;
  value: string | number | boolean;
}

export function leavesOf(value: Json, key = ""): Leaf[] {
  if (Array.isArray(value)) return value.flatMap((item) => leavesOf(item, key));
  if (isObject(value)) return Object.entries(value).flatMap(([name, item]) => leavesOf(item as Json, name));
  return value === null ? [] : [{ key, value: value as Leaf["value"] }];
}

/** The words of a name in code, such as `orderId` or `refund_order`. */
export function wordsOf(name: string): string[] {
  return (name.match(/\p{Lu}+(?!\p{Ll})|\p{Lu}?[\p{Ll}\p{Lo}]+/gu) ?? []).map((word) => word.toLowerCase());
}

export function isNamedAsId(key: string): boolean {
  return /^(?:id|uuid|guid)s?$/.test(wordsOf(key).at(-1) ?? "");
}

/** An address, or a code such as `O-7714`, `pet_k42` or `00000171`. Dates, amounts and file names are none. */
export function looksLikeId(value: Leaf["value"]): boolean {
  return typeof value === "string" && /^(?:[^\s@]+@[^\s@]+|#?[a-z][\w-]*\d\d[\w-]*|#?\d{5,})$/i.test(value);
}

export class Evidence {
  /** The instructions, and all that people have said. */
  readonly given: string;
  readonly #tools: string;
  /** Nobody can tell what a picture or a document has said. */
  readonly hasFiles: boolean;
  readonly results: { call: ToolCall | undefined; text: string; failed: boolean }[] = [];

  static async of(session: ReactSession): Promise<Evidence> {
    await session.history.catchUp();
    return new Evidence(session, JSON.stringify((await session.toolbox()).specs));
  }

  private constructor({ systemText, history }: ReactSession, tools: string) {
    const given = [systemText()];
    for (const { kind, messages, place, turn } of history.blocks) {
      const calls = messages.flatMap((message) => (message.role === "assistant" && message.calls) || []);
      const isOurs = kind === "feedback" || (turn && (place[0] === history.runNo || turn.verdict?.kind === "rejected"));
      for (const message of messages) {
        const text = textOf(message.content);
        if (message.role === "tool") {
          const call = calls.find(({ id }) => id === message.callId);
          // The message may have a note before the result, which would keep that from being read as JSON.
          const made = turn?.calls.find(({ request }) => request.id === message.callId);
          const observation = made?.observation;
          if (made && editOf(made)) given.push(asText(made.args));
          const failed = message.isError === true || observation?.error !== undefined;
          this.results.push({ call, text: observation ? textOfObservation(observation) : text, failed });
        } else if (!isOurs) given.push(text);
      }
    }
    this.given = given.join("\n");
    this.#tools = tools;
    this.hasFiles = history.blocks.some(({ messages }) =>
      messages.some(({ content }) => content.some(({ type }) => type === "file")),
    );
  }

  /** Whether the value stands whole in what was given or in a result. A result that only echoes the model does not count. */
  holds(value: Leaf["value"]): boolean {
    return mentions(this.given, value) || mentions(this.#tools, value) || this.resultsWith(value).length > 0;
  }

  resultsWith(value: Leaf["value"]): Evidence["results"] {
    return this.results.filter(({ call, text }) => mentions(text, value) && !mentions(asText(call?.args ?? ""), value));
  }

  /** Whether a call to the tool has succeeded, in this run or an earlier one of its thread. */
  hasWorked(tool: string): boolean {
    return this.results.some(({ call, failed }) => !failed && call?.name === tool);
  }

  /** What was given and the results as one text, without the failures. */
  get text(): string {
    return [this.given, ...this.results.flatMap(({ text, failed }) => (failed ? [] : text))].join("\n");
  }
}

/** `O-77` is not mentioned by `O-7714`. Only Latin letters and digits can continue a value, as some scripts have no spaces. */
export function mentions(text: string, value: Leaf["value"]): boolean {
  const spellings = [String(value), JSON.stringify(String(value)).slice(1, -1)];
  const escaped = spellings.map((spelling) => spelling.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&")).join("|");
  return new RegExp(`(?:(?<![a-z\\d])|(?<=\\\\[nrt]))(?:${escaped})(?![a-z\\d])`, "i").test(text);
}
