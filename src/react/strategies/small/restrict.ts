// What a small model may not choose at its next step. Telling it so has little effect, and a grammar has.
import type { JsonObject, JsonSchema } from "../../../core/json.ts";
import { fieldsOf } from "../../../core/schema.ts";
import { listed } from "../../../core/text.ts";
import type { CallState } from "../../../tools/pipeline/calls.ts";
import type { Toolbox } from "../../../tools/toolbox.ts";
import { ownTurns, type State } from "../../state.ts";
import { isNamedAsId, leavesOf, looksLikeId, wordsOf } from "../evidence.ts";
import type { Restriction } from "../turn-format.ts";
import { isNamedAfter } from "./action-claims.ts";
import { foundNothing } from "./advice.ts";
import { afterGuesses, afterOneLookup, afterRefusedId, type Lookup } from "./lookups.ts";
import { isLookup } from "./tool-kinds.ts";

/** Rounds in a row in which no call ran, after which the model is taken to be stuck on their tools. */
const STUCK_AFTER = 2;

export function restrict(state: State, toolbox: Toolbox, output: JsonSchema | undefined): Restriction {
  const { retry } = state;
  const turns = ownTurns(state);
  if (retry)
    return only(
      retry.choices.map((args) => ({ name: retry.tool, parameters: exactly(args) })),
      toolbox,
    );
  const others = afterOneLookup(state, toolbox);
  // In a text run, a model that gives up says so as its answer, which is too late to question.
  const mayGiveUp = turns.at(-1)?.reply.gaveUp || (!output && state.calls.started.every(foundNothing));
  const due =
    mayGiveUp && others.length > 0 ? others : [...afterGuesses(state, toolbox), ...afterRefusedId(state, toolbox)];
  if (due.length > 0) return only(due, toolbox);

  const stuck = state.roundsWithoutCalls.slice(STUCK_AFTER - 1).flatMap(({ calls }) => calls);
  const unwanted = turns.at(-1)?.calls.filter(isUnwanted) ?? [];
  const without = [...new Set([...stuck, ...unwanted].map(({ request }) => request.name))];
  return {
    without,
    ifGivenUp:
      others.length > 0 ? lookAgain(others) : doubtAboutGivingUp(state, hasFlagForWrite(state, toolbox, output)),
  };
}

function only(lookups: readonly Lookup[], { specs }: Toolbox): Restriction {
  const narrowed: Record<string, JsonSchema> = {};
  const without: string[] = [];
  for (const { name } of specs) {
    const [first, ...more] = lookups.flatMap((lookup) => (lookup.name === name ? [lookup.parameters] : []));
    if (first) narrowed[name] = more.length > 0 ? { anyOf: [first, ...more] } : first;
    else without.push(name);
  }
  return { must: "call", without, narrowed };
}

function lookAgain(lookups: readonly Lookup[]): string {
  const ways = lookups.map(({ name, parameters }) => `${name}(${fieldsOf(parameters).join(", ")})`);
  return `You have looked in only one way. Try another before you give up: ${listed(ways, 8)}.`;
}

function exactly(args: JsonObject): JsonSchema {
  const properties = Object.fromEntries(Object.entries(args).map(([name, value]) => [name, { const: value }]));
  return { type: "object", properties, required: Object.keys(args) };
}

/** A small model also gives up before it has tried, and when it means that there is nothing left to do. It is asked once. */
function doubtAboutGivingUp(state: State, canSayNo: boolean): string | undefined {
  const turns = ownTurns(state);
  if (turns.length === 0 && state.calls.started.length === 0)
    return "You have not tried a tool yet. If one can get what is missing, use it. Give up only if none can.";
  const calls = state.turns
    .flatMap((turn) => turn.calls)
    .filter(({ observation }) => observation?.error !== "repeated");
  if (turns.some(({ verdict }) => verdict)) return undefined;
  const last = calls.at(-1);
  if (last?.observation?.error === "condition_not_met")
    return "To leave it was what the request asked. If the answer can say so, finish with that. Give up only if it cannot.";
  if (!last || calls.some((call) => call.observation?.error || foundNothing(call))) return undefined;
  if (!isLookup(state, last))
    return "Your calls worked. If their results hold the answer, finish with it. Give up only if they do not.";
  return canSayNo
    ? "If the request's condition is not met, that is the answer: finish with false. Give up only if you could not find out."
    : undefined;
}

/** As `refunded` is for `refund_order`. */
function hasFlagForWrite(state: State, toolbox: Toolbox, output: JsonSchema | undefined): boolean {
  const flags = Object.entries(output?.properties ?? {}).flatMap(([key, field]) =>
    field.type === "boolean" ? wordsOf(key) : [],
  );
  return toolbox.tools().some((tool) => !isLookup(state, tool) && isNamedAfter(tool.name, flags));
}

/** A repeated write that names a record may be a slip among writes to several, so its tool stays. */
function isUnwanted({ observation, effect, args }: CallState): boolean {
  const namesRecord = leavesOf(args).some(({ key, value }) => isNamedAsId(key) || looksLikeId(value));
  const code = observation?.error;
  return code === "not_requested" || (code === "repeated" && effect === "write" && !namesRecord);
}
