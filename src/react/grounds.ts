// Whether a small model's arguments have grounds in what it was told, or are made up.
import { isObject, type Json, type JsonObject } from "../core/json.ts";
import { type Message, textOf } from "../core/messages.ts";
import type { ToolSpec } from "../core/model.ts";
import { listed } from "../core/text.ts";
import type { Toolbox } from "../tools/toolbox.ts";
import type { Replied } from "./facts.ts";
import type { Session } from "./session.ts";

const NUMBER_WORDS = "zero one two three four five six seven eight nine ten eleven twelve".split(" ");

/** A small model that is told that it may call nothing calls all the same. It does choose a tool that says as much. */
export const WAY_OUT: ToolSpec = {
  name: "other_request",
  description: "Handle a request that the other tools are not made for, or for which they lack information.",
  parameters: { type: "object", properties: { request: { type: "string" } }, required: ["request"] },
};

/**
 * Holds back calls with values that nobody gave. The model is asked once more, and its second word stands, since a value
 * may be rightly inferred.
 */
export function doubtAbout(
  { state, script, transcript, lead }: Session,
  toolbox: Toolbox,
  calls: readonly { name: string; args: JsonObject }[],
): Pick<Replied, "problem" | "doubted"> | undefined {
  const said = `${lead.toLowerCase()}\n${saidIn(transcript?.messages ?? [])}`;
  const isFirstRound = state.iterations === 0 && !script.steps?.length;
  const mayDecline = isFirstRound && !script.output && script.toolChoice === "auto" && !toolbox.get(WAY_OUT.name);
  const [needed, optional] = [new Set<string>(), new Set<string>()];
  for (const { name, args } of calls) {
    const { properties, required } = toolbox.specs.find((spec) => spec.name === name)?.parameters ?? {};
    for (const [key, value] of Object.entries(args)) {
      const schema = isObject(properties) ? properties[key] : undefined;
      if (!isObject(schema) || schema.default === value || mayComeFrom(said, value)) continue;
      if (![required].flat().includes(key)) optional.add(`"${key}"`);
      else if (mayDecline && !schema.enum) needed.add(`"${key}"`);
    }
  }
  if (needed.size + optional.size === 0) return undefined;
  const doubted: Replied["doubted"] = {};
  if (needed.size > 0) doubted.wayOut = true;
  if (optional.size > 0)
    doubted.hint = `Leave out ${[...optional].join(" and ")}, unless I have given a value for that.`;
  return { problem: `Nothing was run, since nobody seems to have given ${listed([...needed, ...optional])}.`, doubted };
}

/** Lenient, since a small model that is doubted may give up a right value: "$200,000" gives 200000, and "5%" 0.05. */
function mayComeFrom(said: string, value: Json): boolean {
  if (Array.isArray(value)) return value.length === 0 || value.some((item) => mayComeFrom(said, item));
  if (typeof value !== "string" && typeof value !== "number") return true;
  const written = String(value).toLowerCase();
  if (said.includes(written)) return true;
  if (typeof value === "string") return written.match(/[\p{L}\d]{3,}/gu)?.some((word) => said.includes(word)) ?? true;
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
