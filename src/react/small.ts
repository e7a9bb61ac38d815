// What is done otherwise for a small model. docs/small-models.md gives the reasons.
import { canonical, isObject, type JsonSchema } from "../core/json.ts";
import { textOf } from "../core/messages.ts";
import type { ModelReply, ToolSpec } from "../core/model.ts";
import { fieldsOf } from "../core/schema.ts";
import type { Reading } from "../replies/read.ts";
import { keyOf } from "../tools/calls.ts";
import type { Toolbox } from "../tools/toolbox.ts";
import type { Session, Speaker } from "./session.ts";
import type { State } from "./state.ts";

const NO_CALLS = /^\s*<tool_call>\s*\[\s*\]/;
const CALL = /<tool_call>/;
const REMINDER_LENGTH = 100;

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

/** The calls that the next reply is made to hold. */
export interface Forced {
  tools: readonly ToolSpec[];
  /** Whether there may be more than one. */
  several?: boolean;
}

/** What the model is made to write, after it has tried and failed to write such calls. */
export function retryOf({ turns }: State, { specs }: Toolbox): Forced | undefined {
  const last = turns.at(-1);
  if (last?.verdict?.kind === "unreadable")
    return CALL.test(last.text) && !last.reply.doubted ? { tools: specs } : undefined;
  const calls = last?.calls ?? [];
  const tools = specs.filter((spec) =>
    calls.every(({ request: { name }, observation }) =>
      observation?.error === "unknown_tool" ? offersChoice(spec, name) : last?.refused && name === spec.name,
    ),
  );
  return calls.length > 0 && tools.length > 0 ? { tools, several: calls.length > 1 } : undefined;
}

/** A model may take one of an argument's values for the name of a tool. */
function offersChoice({ parameters: { properties } }: ToolSpec, choice: string): boolean {
  const fields = Object.values(isObject(properties) ? properties : {});
  return fields.some((field) => isObject(field) && Array.isArray(field.enum) && field.enum.includes(choice));
}

/** Asked for a field that it has already filled in a call, a model otherwise takes the first value in the schema. */
export function reminderOf({ turns }: State, output: JsonSchema): string {
  const calls = turns.flatMap((turn) => turn.calls).filter(({ observation }) => observation && !observation.error);
  const given = fieldsOf(output).flatMap((field) => {
    const values = new Set(calls.flatMap(({ args }) => (Object.hasOwn(args, field) ? [canonical(args[field])] : [])));
    const [value = ""] = values;
    return values.size === 1 && value.length <= REMINDER_LENGTH ? [`${JSON.stringify(field)}: ${value}`] : [];
  });
  return given.length > 0 ? `\nYou gave ${given.join(", ")}.` : "";
}
