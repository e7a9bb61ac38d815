// What a small model is told after a round. Left alone, it makes the same call again, or goes on with a record that it imagines.
import { asText, canonical, type Json, type JsonObject, mapStrings } from "../../../core/json.ts";
import { parseWhole } from "../../../replies/loose-json.ts";
import type { CallState } from "../../../tools/pipeline/calls.ts";
import { shapeOf } from "../../../tools/tool.ts";
import type { ReactSession } from "../../session.ts";
import { ownTurns } from "../../state.ts";
import { Evidence, leavesOf, mentions } from "../evidence.ts";
import type { Advice } from "../strategy.ts";
import { type Argument, argumentsOf, labelAndId } from "./arguments.ts";
import { dayOf, todayIn, weekdayIn } from "./calendar.ts";
import { untried } from "./checked-call.ts";
import { callNext, freshStep, isStuck } from "./fresh-step.ts";
import { kindOfId } from "./lookups.ts";
import { confirmPeriod, periodOf } from "./period.ts";
import { taskOf } from "./questions.ts";
import { recordsIn, valueByName } from "./records.ts";
import { isLookup } from "./tool-kinds.ts";
import { adviceOnFormulas } from "./working.ts";

/** The codes of a read that may have had a wrong value. */
const MISSES = ["tool_error", "unknown_id", "repeated"];

/** Whether a call ran and gave an empty list, alone or beside a count of nought, or is a read that gave null. */
export function foundNothing({ observation, effect }: CallState): boolean {
  if (!observation || observation.error) return false;
  const { result } = observation;
  const value: Json = typeof result === "string" ? (parseWhole(result) ?? result) : result;
  if (effect === "read" && (result === null || result === "null")) return true;
  return asText(value).includes("[]") && leavesOf(value).every((leaf) => !leaf.value);
}

export async function adviceOnRound(session: ReactSession): Promise<Advice | "halted" | undefined> {
  const calls = ownTurns(session.state).at(-1)?.calls ?? [];
  const [call] = calls;
  if (!call) return undefined;
  const isRead = isLookup(session.state, call);
  const onWeekday = isRead && call.observation?.error === "other_date" && movedToWeekday(session, call);
  if (onWeekday) return onWeekday;
  const mended = isRead && calls.length === 1 && (withBareIds(call) ?? (await withListedValues(session, call)));
  if (mended) return mended;
  const step = (await adviceOnFormulas(session)) ?? (isStuck(session.state) && (await freshStep(session)));
  if (step) return step;
  const failed = calls.every(({ attempts, observation }) => attempts > 0 && observation?.error);
  if (!failed && !calls.every(foundNothing)) {
    const wrote = !isRead && calls.every(({ observation }) => !observation?.error);
    return wrote ? { feedback: "That is done. If no step remains, finish now and give your answer." } : undefined;
  }
  const choices = isRead || !failed ? await plainerSearches(session, call) : [];
  const wider = choices.length === 0 && !failed && isRead && (await withoutLastDate(session, call));
  if (wider === "halted") return wider;
  if (wider) choices.push(wider);
  if (choices.length > 0) {
    const feedback = `Nothing was found. Search again with only ${choices.map((args) => JSON.stringify(args)).join(" or ")}.`;
    const canHold = isRead && !call.request.inner && choices.flatMap(Object.values).every(isScalar);
    return canHold ? { feedback, retry: { tool: call.name, choices } } : { feedback };
  }
  if (!failed)
    return {
      feedback:
        "Nothing was found. If fewer words or other arguments could find it, search once more. Otherwise there is no such thing.",
    };
  // Sent to look further after the right record has refused a write, the model finds something else to change.
  const kinds = leavesOf(call.args).map((leaf) => kindOfId(leaf, session.state));
  const isRightRecord = !isRead && kinds.includes("same") && !kinds.includes("other");
  const feedback = isRightRecord
    ? "That failed. If an argument was wrong, put it right. Otherwise say that it cannot be done, and do nothing in its place."
    : `That failed. If an argument was wrong, find the right one.${untried(session.state, await session.toolbox())}`;
  return { feedback };
}

/** Told only to write "9" for "Order 9", a small model takes it that the order was not found, and goes on without it. */
function withBareIds({ name, args, observation, request }: CallState): Advice | undefined {
  if (observation?.error !== "mistaken_id" || request.inner) return undefined;
  const entries = Object.entries(args).map(([key, value]) => {
    return [key, (typeof value === "string" ? labelAndId({ key, value })?.id : undefined) ?? value];
  });
  const bare: JsonObject = Object.fromEntries(entries);
  if (canonical(bare) === canonical(args)) return undefined;
  const feedback = `Call ${name} with ${JSON.stringify(bare)} next.`;
  // The call as it was stays a choice, since a room may really be called "Room 4".
  return Object.values(args).every(isScalar)
    ? { feedback, retry: { tool: name, choices: [bare, args] } }
    : { feedback };
}

/** A small model that has just been given a record's id goes on using the record's name, and fails again. */
async function withListedValues(session: ReactSession, call: CallState): Promise<Advice | undefined> {
  if (!MISSES.includes(call.observation?.error ?? "") || call.request.inner) return undefined;
  const records = recordsIn(await Evidence.of(session));
  const entries = Object.entries(call.args).map(([key, value]) => {
    return [key, (typeof value === "string" ? valueByName(key, value, records) : undefined) ?? value];
  });
  const args: JsonObject = Object.fromEntries(entries);
  const advice = callNext(session.state, call.name, args);
  return !advice || Object.values(args).every(isScalar) ? advice : { feedback: advice.feedback };
}

/** A search of one day, on the weekday that the request names. Told only the dates, a small model takes it that nothing was found. */
function movedToWeekday(session: ReactSession, { name, args, request }: CallState): Advice | undefined {
  const [day, ...others] = new Set(leavesOf(args).flatMap((leaf) => dayOf(leaf) ?? []));
  const today = todayIn(session.systemText());
  const weekday = today && weekdayIn(taskOf(session), today);
  if (!day || others.length > 0 || !weekday || request.inner) return undefined;
  const choices = [weekday.next, weekday.last].map((other) => mapStrings(args, (text) => text.replace(day, other)));
  return { feedback: `Search again, on the ${weekday.name} that is meant.`, retry: { tool: name, choices } };
}

/** A small model looks for "the next" or "the overdue" within today alone. */
async function withoutLastDate(session: ReactSession, call: CallState): Promise<JsonObject | "halted" | undefined> {
  const entries = Object.entries(call.args);
  const dated = entries.filter(([, value]) => typeof value === "string" && dayOf({ value }));
  if (dated.length === 0 || entries.length === 1 || !todayIn(session.systemText())) return undefined;
  const period = await periodOf(session);
  if (period === "halted") return period;
  // For what is to come, a single date is where the search starts.
  const confirmed = period && (period === "overdue" || dated.length > 1) && (await confirmPeriod(session, period));
  if (confirmed !== true) return confirmed || undefined;
  const last = dated.reduce((latest, entry) => (String(entry[1]) >= String(latest[1]) ? entry : latest));
  return Object.fromEntries(entries.filter((entry) => entry !== last));
}

function isScalar(value: unknown): boolean {
  return typeof value !== "object";
}

/** The search without the optional arguments that the model made up, the words that it added, or a value that it gave twice. */
async function plainerSearches(session: ReactSession, call: CallState): Promise<JsonObject[]> {
  const tool = (await session.toolbox()).find(call.request);
  if (!tool) return [];
  const evidence = await Evidence.of(session);
  const { text } = evidence;
  // A date or an amount is seldom given as the tool wants it, and a search without it would find the wrong things.
  const texts = argumentsOf(call.args, shapeOf(tool).spec.parameters, evidence).filter(
    ({ value }) => !/\d/.test(String(value)),
  );
  const options = texts.filter(({ optional }) => optional);
  const without = (left: readonly Argument[]): JsonObject =>
    Object.fromEntries(Object.entries(call.args).filter(([name]) => !left.some((each) => each.name === name)));
  const guessed = options.filter(({ value }) => !mentions(text, value));
  // A longer text that has to be given may be a query in some language, of which no word can go.
  const isLengthened = ({ key, name, value }: Argument): boolean =>
    key === name && /^\p{L}+(?: \p{L}+){1,2}$/u.test(String(value)) && !mentions(text, value);
  const first = guessed[0] ?? (foundNothing(call) ? texts.find(isLengthened) : undefined);
  if (!first) {
    const twins = options.filter((one) => options.some(({ name, value }) => name !== one.name && value === one.value));
    return twins.map((kept) => without(twins.filter(({ name }) => name !== kept.name)));
  }
  if (guessed.length > 0 && Object.keys(without(guessed)).length > 0) return [without(guessed)];
  const words = String(first.value)
    .split(/[\s_-]+/)
    .filter((word) => word.length > 2 && mentions(text, word));
  // Words that were not said together, as in "mailer server" for "the mailer's server", are tried one at a time.
  const shorter = words.length > 1 && !mentions(text, words.join(" ")) ? words : [words.join(" ")];
  return shorter
    .filter((value) => value !== "" && value !== first.value && !first.isChoice)
    .map((value) => ({ ...without(guessed), [first.name]: value }));
}
