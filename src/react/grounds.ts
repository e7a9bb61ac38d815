// Whether a small model's arguments have grounds in what it was told, or are made up.
import { isObject, type Json } from "../core/json.ts";
import { type Message, textOf } from "../core/messages.ts";
import type { Reading } from "../replies/read.ts";
import type { Toolbox } from "../tools/toolbox.ts";
import type { Session } from "./session.ts";

const NUMBER_WORDS = "zero one two three four five six seven eight nine ten eleven twelve".split(" ");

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
  const said = `${lead.toLowerCase()}\n${saidIn(transcript?.messages ?? [])}`;
  const doubted = reading.calls.flatMap(({ name, args }) => {
    const { properties, required } = toolbox.specs.find((spec) => spec.name === name)?.parameters ?? {};
    return Object.entries(args).flatMap(([key, value]) => {
      const schema = isObject(properties) && ![required].flat().includes(key) ? properties[key] : undefined;
      return isObject(schema) && schema.default !== value && !mayComeFrom(said, value) ? [`"${key}"`] : [];
    });
  });
  const names = [...new Set(doubted)];
  if (names.length === 0) return undefined;
  const [them, calls] = [names.length > 1 ? "them" : "it", reading.calls.length > 1 ? "calls" : "call"];
  return `Nothing was run. Unless the request gives ${names.join(" and ")}, leave ${them} out. Write the ${calls} again.`;
}

/** Lenient, since a small model that is doubted may give up a right value: "$200,000" gives 200000, and "5%" 0.05. */
function mayComeFrom(said: string, value: Json): boolean {
  if (typeof value !== "string" && typeof value !== "number") return true;
  const written = String(value).toLowerCase();
  if (said.includes(written)) return true;
  if (typeof value === "string") return (written.match(/[\p{L}\d]{3,}/gu) ?? []).some((word) => said.includes(word));
  const word = NUMBER_WORDS[value];
  if (word && new RegExp(`\\b${word}\\b`).test(said)) return true;
  return (said.match(/\d+([,.]\d+)*/g) ?? []).some((number) => digitsOf(number) === digitsOf(written));
}

/** Those that a change of unit leaves as they are. */
function digitsOf(number: string): string {
  return number.match(/[1-9](.*[1-9])?/)?.[0].replace(/\D/g, "") ?? "";
}

/**
 * Whether the model made up an argument, such as a formula or a query, with no word of reasoning. The result is then
 * only as good as that guess. An argument that it chose from a list or copied from the conversation is no guess.
 */
export function hasGuessed({ history, lead, io }: Session, toolbox: Toolbox): boolean {
  let said = (lead + JSON.stringify(toolbox.specs)).toLowerCase();
  for (const { turn, messages, place } of history.blocks) {
    const reasoned = turn && (turn.text !== "" || turn.reply.thought || textOf(turn.reply.content, "reasoning") !== "");
    const guesses = turn && place[0] === io.run.no && !reasoned ? turn.calls.flatMap(({ args }) => textsIn(args)) : [];
    if (guesses.some((text) => !said.includes(text.toLowerCase()))) return true;
    said += saidIn(messages);
  }
  return false;
}

function saidIn(messages: readonly Message[]): string {
  return messages.map(({ content }) => textOf(content).toLowerCase()).join("\n");
}

function textsIn(value: Json): string[] {
  if (typeof value === "string") return [value];
  return Array.isArray(value) || isObject(value) ? Object.values(value).flatMap(textsIn) : [];
}
