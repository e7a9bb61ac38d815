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
  return reading.calls.every(
    ({ name, args }) => !toolbox.get(name)?.repeatable && justMade(state, name).includes(canonical(args)),
  );
}

/** The arguments with which a tool has succeeded, in the rounds that have called it one after another up to now. */
function justMade({ turns }: State, tool: string): string[] {
  const from = turns.findLastIndex(({ calls }) => !calls.some(({ name }) => name === tool)) + 1;
  const calls = turns.slice(from).flatMap((turn) => turn.calls);
  return calls.filter(({ name, observation }) => name === tool && !observation?.error).map(keyOf);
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
export function hasGuessed({ history, lead, io }: Session, toolbox: Toolbox): boolean {
  let known = (lead + JSON.stringify(toolbox.specs)).toLowerCase();
  for (const { turn, messages, place } of history.blocks) {
    const reasoned = turn && (turn.text !== "" || turn.reply.thought || textOf(turn.reply.content, "reasoning") !== "");
    const guesses = turn && place[0] === io.run.no && !reasoned ? turn.calls.flatMap(({ args }) => textsIn(args)) : [];
    if (guesses.some((text) => !known.includes(text.toLowerCase()))) return true;
    known += messages.map(({ content }) => textOf(content).toLowerCase()).join("\n");
  }
  return false;
}

function textsIn(value: Json): string[] {
  if (typeof value === "string") return [value];
  return Array.isArray(value) || isObject(value) ? Object.values(value).flatMap(textsIn) : [];
}
