// What is done otherwise for a small model. docs/small-models.md gives the reasons.
import { canonical, isObject, type Json, type JsonSchema } from "../core/json.ts";
import { textOf } from "../core/messages.ts";
import type { ModelReply, ToolSpec } from "../core/model.ts";
import type { Reading } from "../replies/read.ts";
import { keyOf } from "../tools/calls.ts";
import type { Toolbox } from "../tools/toolbox.ts";
import type { Replied } from "./facts.ts";
import { WAY_OUT } from "./grounds.ts";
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
  if (state.turns.at(-1)?.reply.doubted?.wayOut && reading.calls.every(({ name }) => name === WAY_OUT.name))
    return true;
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

/** The calls that the next reply is made to hold. */
export interface Forced {
  tools: readonly ToolSpec[];
  /** Whether there may be more than one. */
  several?: boolean;
}

/** What the model is made to write, after it has tried and failed to write such calls. */
export function retryOf({ turns }: State, { specs }: Toolbox): Forced | undefined {
  const last = turns.at(-1);
  const { doubted } = last?.reply ?? {};
  if (doubted?.meant) return { tools: specs.filter(({ name }) => doubted.meant?.includes(name)) };
  if (last?.verdict?.kind === "unreadable") return CALL.test(last.text) && !doubted ? { tools: specs } : undefined;
  const calls = last?.refused ? last.calls : [];
  const tools = specs.filter((spec) => calls.every(({ request }) => request.name === spec.name));
  return calls.length > 0 && tools.length > 0 ? { tools, several: calls.length > 1 } : undefined;
}

/**
 * A model may take one of an argument's values for the name of a tool. Shown that call and its error, it mends it and
 * then goes on calling, with each of the other values. So it is asked afresh.
 */
export function mistakenName(
  toolbox: Toolbox,
  [call, another]: readonly { name: string }[],
): Pick<Replied, "problem" | "doubted"> | undefined {
  if (!call || another || toolbox.get(call.name)) return undefined;
  const meant = toolbox.specs
    .filter(({ parameters }) => choicesIn(parameters).some(([, choices]) => choices.includes(call.name)))
    .map(({ name }) => name);
  if (meant.length === 0) return undefined;
  const hint = `Use the tool ${meant.join(" or ")}.`;
  return { problem: `"${call.name}" is a value of an argument, and no tool.`, doubted: { meant, hint } };
}

/**
 * Asked again for a choice that it has acted on, a model otherwise takes the first in the schema. What it gave to a read
 * was a question and no decision.
 */
export function reminderOf({ turns }: State, output: JsonSchema): string {
  const calls = turns.flatMap((turn) => turn.calls);
  const acts = calls.filter(({ effect, observation }) => effect === "write" && !observation?.error);
  const given = choicesIn(output).flatMap(([field, choices]) => {
    const made = choices.filter((choice) => acts.some(({ args }) => args[field] === choice));
    return made.length === 1 ? [`${JSON.stringify(field)}: ${JSON.stringify(made[0])}`] : [];
  });
  return given.length > 0 ? `\nYou gave ${given.join(", ")}.` : "";
}

/** The fields that take one of a list of values, with that list. */
function choicesIn({ properties }: JsonSchema): [field: string, choices: Json[]][] {
  return Object.entries(isObject(properties) ? properties : {}).flatMap(([name, field]) =>
    isObject(field) && Array.isArray(field.enum) ? [[name, field.enum]] : [],
  );
}
