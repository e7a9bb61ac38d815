// The reads that a small model has to try before it may give up.
import type { JsonSchema } from "../../../core/json.ts";
import type { ToolSpec } from "../../../core/model.ts";
import { listOf } from "../../../replies/keywords.ts";
import { type CallState, textOfObservation } from "../../../tools/pipeline/calls.ts";
import type { Toolbox } from "../../../tools/toolbox.ts";
import { ownTurns, type State } from "../../state.ts";
import { isNamedAsId, type Leaf, leavesOf, looksLikeId, mentions, wordsOf } from "../evidence.ts";
import { isLookup } from "./tool-kinds.ts";

/** The turns in which guesses are answered with a lookup. */
const OPENING_TURNS = 2;
const SHORTEST_NOUN = 3;

/** A read, with some or all of its arguments. */
export interface Lookup {
  name: string;
  parameters: JsonSchema;
}

/** A model that began with a guess tends to give up when that fails. It has to look first, with a read that it has not tried. */
export function afterGuesses(state: State, toolbox: Toolbox): Lookup[] {
  const turns = ownTurns(state);
  const calls = turns.flatMap((turn) => turn.calls);
  const isGuess = ({ observation, attempts }: CallState): boolean =>
    observation?.error === "unknown_id" || (attempts > 0 && observation?.error !== undefined);
  if (turns.length > OPENING_TURNS || calls.length === 0 || !calls.every(isGuess)) return [];
  const untried = readsOf(state, toolbox).filter(({ name }) => !calls.some((call) => call.name === name));
  const sources = untried.filter((read) => calls.some((call) => mayFindIdOf(call, read)));
  return sources.length > 0 ? sources : untried;
}

/** If a `booking` is refused that came from `find_guest`, it is mostly a guest's id, and a lookup between the two was skipped. */
export function afterRefusedId(state: State, toolbox: Toolbox): Lookup[] {
  const { started } = state.calls;
  const last = ownTurns(state).at(-1)?.calls ?? [];
  const isRefused = (call: CallState): boolean =>
    call.attempts > 0 &&
    call.observation?.error === "tool_error" &&
    leavesOf(call.args).some((leaf) => kindOfId(leaf, state) === "other") &&
    started.every((other) => other.name !== call.name || last.includes(other));
  if (last.length === 0 || !last.every(isRefused)) return [];
  const untried = readsOf(state, toolbox).filter(({ name }) => !started.some((call) => call.name === name));
  const [given] = last.flatMap(namesForIds);
  const searches = given ? untried.flatMap((read) => searchesFor(given.value, read)) : [];
  return searches.length > 0 ? searches : untried;
}

/** The names that a call gave in place of ids, as in `petId: "Ziggy"`. */
export function namesForIds({ args }: CallState): Leaf[] {
  return leavesOf(args).filter(isNameForId);
}

function isNameForId({ key, value }: Leaf): boolean {
  return isNamedAsId(key) && !hasDigit(value);
}

function hasDigit(value: Leaf["value"]): boolean {
  return /\d/.test(String(value));
}

/** The read with just this text, in each field that can take it alone. */
function searchesFor(text: Leaf["value"], read: ToolSpec): Lookup[] {
  return Object.entries(read.parameters.properties ?? {})
    .filter(([field, schema]) => schema.type === "string" && !schema.enum && !isNamedAsId(field))
    .filter(([field]) => requiredOf(read).every((required) => required === field))
    .map(([field]) => ({
      name: read.name,
      parameters: { type: "object", properties: { [field]: { const: text } }, required: [field] },
    }));
}

/** Whether a tool that gave this id is named after its argument. Nothing if none gave it, unless it is a name in place of an id. */
export function kindOfId({ key, value }: Leaf, { calls }: State): "same" | "other" | undefined {
  const sources = calls.started.filter(
    ({ observation }) => observation && !observation.error && mentions(textOfObservation(observation), value),
  );
  if (sources.length === 0) return isNameForId({ key, value }) ? "other" : undefined;
  if (!hasDigit(value)) return undefined;
  const [noun = ""] = wordsOf(key);
  return sources.some(({ name }) => wordsOf(name).some((word) => word.startsWith(noun))) ? "same" : "other";
}

/** Whether a read needs no id, and is named after one that the call guessed, as `find_email` is after `owner_email`. */
function mayFindIdOf({ args }: CallState, read: ToolSpec): boolean {
  const guessed = leavesOf(args).filter(({ key, value }) => isNamedAsId(key) || looksLikeId(value));
  const nouns = guessed.flatMap(({ key }) => wordsOf(key)).filter((word) => word.length >= SHORTEST_NOUN);
  return (
    !requiredOf(read).some(isNamedAsId) &&
    wordsOf(read.name).some((word) => nouns.some((noun) => word.startsWith(noun)))
  );
}

/** What is left after a single lookup: the other reads that its result allows, and the same one by another field. */
export function afterOneLookup(state: State, toolbox: Toolbox): Lookup[] {
  const [call] = state.calls.started;
  const last = state.turns.findLast(({ calls }) => calls.length > 0)?.calls.at(-1);
  if (!call?.observation || !isLookup(state, call) || call !== last) return [];
  const mayHaveIds = !call.observation.error && hasDigit(textOfObservation(call.observation));
  return readsOf(state, toolbox).flatMap((read) => {
    if (!mayHaveIds && requiredOf(read).some(isNamedAsId)) return [];
    return read.name !== call.name ? read : mayHaveIds ? [] : byOtherFields(read, call);
  });
}

/** A text that found nothing may have been put in the wrong field, as an owner's name is in that for a pet's. */
function byOtherFields({ name, parameters }: ToolSpec, { args }: CallState): Lookup[] {
  if (requiredOf({ parameters }).length > 0) return [];
  return Object.entries(parameters.properties ?? {})
    .filter(([field, schema]) => !Object.hasOwn(args, field) && schema.type === "string" && !schema.enum)
    .map(([field, schema]) => ({
      name,
      parameters: { type: "object", properties: { [field]: schema }, required: [field] },
    }));
}

function readsOf(state: State, toolbox: Toolbox): ToolSpec[] {
  return toolbox.specs.filter(({ name }) => isLookup(state, { name, effect: toolbox.get(name)?.effect }));
}

function requiredOf({ parameters }: Pick<Lookup, "parameters">): string[] {
  return listOf(parameters.required).map(String);
}
