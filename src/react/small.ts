// What is done otherwise for a small model. docs/small-models.md gives the reasons.
import { canonical, isObject, type Json } from "../core/json.ts";
import { textOf } from "../core/messages.ts";
import type { ModelReply, ToolSpec } from "../core/model.ts";
import type { Reading } from "../replies/read.ts";
import { keyOf } from "../tools/calls.ts";
import type { Toolbox } from "../tools/toolbox.ts";
import type { Session, Speaker } from "./session.ts";
import type { State } from "./state.ts";

const NO_CALLS = /^\s*<tool_call>\s*\[\s*\]/;
const CALL = /<tool_call>/;

export const GUESSED = "It rests on calls that were made without reasoning.";

export function isSmall({ script }: Session, { traits }: Speaker): boolean {
  return script.smallModel ?? traits.small === true;
}

/** Whether a reply that is no answer shows all the same that it is time to ask for one. */
export function isThrough({ state, script }: Session, toolbox: Toolbox, reply: ModelReply, reading: Reading): boolean {
  if (reading.kind === "answer" || state.answerTries !== undefined) return false;
  if (state.working !== undefined) return true;
  if (reading.kind === "unreadable") {
    const written = textOf(reply.content);
    const isProse = reading.text !== "" && !reply.calls?.length && !CALL.test(written);
    const retold = state.turns.at(-1)?.calls.length && isRetold(reading);
    return (
      Boolean(retold) || NO_CALLS.test(written) || (isProse && reply.finish === "length" && script.output !== undefined)
    );
  }
  const last = state.turns.at(-1)?.calls ?? [];
  return reading.calls.every(
    ({ name, args }) =>
      !toolbox.get(name)?.repeatable &&
      last.some((call) => call.name === name && !call.observation?.error && keyOf(call) === canonical(args)),
  );
}

/** Asked for the outcome of a call, a model may write it as a result of its own. */
export function isRetold({ kind, text }: Reading): boolean {
  return kind === "unreadable" && text.startsWith("<tool_response>");
}

/**
 * What to tell a model that has filled optional arguments with values which nobody gave. It is asked once, and its second
 * word stands, since a value may be rightly inferred.
 */
export function doubtAbout(
  { state, transcript, lead }: Session,
  toolbox: Toolbox,
  reading: Reading,
): string | undefined {
  if (reading.kind !== "calls" || state.strikes > 0 || state.turns.at(-1)?.refused) return undefined;
  const said = [lead, ...(transcript?.messages ?? []).map(({ content }) => textOf(content))].join("\n").toLowerCase();
  const doubted = reading.calls.flatMap(({ name, args }) => {
    const { properties, required } = toolbox.specs.find((spec) => spec.name === name)?.parameters ?? {};
    return Object.entries(args).flatMap(([key, value]) => {
      const schema = isObject(properties) && ![required].flat().includes(key) ? properties[key] : undefined;
      const isPlain = typeof value === "string" || typeof value === "number";
      const isGiven =
        !isPlain || !isObject(schema) || schema.default === value || said.includes(String(value).toLowerCase());
      return isGiven ? [] : [`"${key}"`];
    });
  });
  const names = [...new Set(doubted)];
  if (names.length === 0) return undefined;
  const [them, calls] = [names.length > 1 ? "them" : "it", reading.calls.length > 1 ? "calls" : "call"];
  return `Nothing was run. Unless the request gives ${names.join(" and ")}, leave ${them} out. Write the ${calls} again.`;
}

/** The tools that the next reply is made to call one of, after the model has tried and failed to write such a call. */
export function toolsToRetry({ turns }: State, { specs }: Toolbox): readonly ToolSpec[] | undefined {
  const last = turns.at(-1);
  if (last?.verdict?.kind === "unreadable") return CALL.test(last.text) && !last.reply.doubted ? specs : undefined;
  const only = last?.refused && last.calls.length === 1 ? last.calls[0] : undefined;
  return only && specs.filter(({ name }) => name === only.request.name);
}

/**
 * Whether the model made up an argument, such as a formula or a query, with no word of reasoning. The result is then
 * only as good as that guess. An argument that it chose from a list or copied from the conversation is no guess.
 */
export function hasGuessed({ turns, entries }: State, toolbox: Toolbox): boolean {
  let known = entries
    .flatMap((entry) => (entry.kind === "turn" ? [] : entry.messages.map(({ content }) => textOf(content))))
    .join("\n");
  for (const { calls, text, reply } of turns) {
    const reasoned = text !== "" || reply.thought !== undefined || textOf(reply.content, "reasoning") !== "";
    for (const call of reasoned ? [] : calls) {
      const seen = (known + JSON.stringify(toolbox.specs)).toLowerCase();
      if (textsIn(call.args).some((value) => !seen.includes(value.toLowerCase()))) return true;
    }
    known += calls.map(({ observation }) => JSON.stringify(observation?.result)).join("\n");
  }
  return false;
}

function textsIn(value: Json): string[] {
  if (typeof value === "string") return [value];
  return Array.isArray(value) || isObject(value) ? Object.values(value).flatMap(textsIn) : [];
}
