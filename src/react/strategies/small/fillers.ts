// A small model that has not found a fact fills its field all the same, with "unknown", with 0 or with one that it imagines.
import { isObject, type JsonSchema } from "../../../core/json.ts";
import { clip } from "../../../core/text.ts";
import type { ReactSession } from "../../session.ts";
import type { State } from "../../state.ts";
import { notGiven } from "../answer-ids.ts";
import { type Evidence, type Leaf, mentions, wordsOf } from "../evidence.ts";
import { GIVE_UP } from "../guided/format.ts";
import type { Objection } from "../strategy.ts";
import { foundNothing } from "./advice.ts";
import { mayComeFrom } from "./arguments.ts";
import { NEEDLESS } from "./checked-call.ts";
import { isCommon, numbersIn } from "./numbers.ts";
import { agrees, ask, type Sorting, TEXT_LENGTH, taskOf } from "./questions.ts";
import { knownWrites } from "./tool-kinds.ts";
import { hasFormula } from "./working.ts";

type Outcome = Objection | "halted" | undefined;

const ADMITTED = "a failure";
const FILLER_NUMBERS = [-1, 0, 1];
/** A longer text may be a message, in which it is right to say that there is no answer. */
const MAX_WORDS_OF_FACT = 3;

const ADMITS_FAILURE: Sorting = {
  of: "notes",
  no: ["done", "The writer has the answer, or has done the work."],
  yes: ["failed", "The writer could not find what was asked for, or could not do it."],
};

const IS_FACT_FIELD: Sorting[] = [
  {
    of: "the fields of a form by their names",
    no: ["message", "Whole sentences for a person, as in a reply, a response, a summary, a reason or a note."],
    yes: ["fact", "A name, a place, a code, a date or another single detail of a record."],
  },
  {
    of: "the fields of a form by their names",
    no: ["text", 'It is for sentences, like "reply", "answer", "summary", "result", "reason" or "note".'],
    yes: ["detail", 'It is for one word, name or code, like "city", "owner" or "colour".'],
  },
];

const IS_ID_FIELD: Sorting[] = [
  {
    of: "the fields of a form by their names",
    no: ["value", 'It says how many, how much or how good, like "errors", "total", "rating" or "result".'],
    yes: ["id", 'It is an identifier, like "serialNumber", "bookingRef" or "receipt".'],
  },
  {
    of: "the fields of a form by their names",
    no: ["other", "Anything else, such as a count, an amount, a score or a result."],
    yes: ["identifier", "An ID, a reference or a serial number that a system issues."],
  },
];

const IS_MISSING: Sorting[] = [
  {
    of: "what was filled into a form",
    no: ["known", "It gives the detail."],
    yes: ["missing", "It says that the detail is unknown, not available or not found."],
  },
  {
    of: "what was filled into a form",
    no: ["value", 'A real value, good or bad, like "Lyon", "not paid" or "sold out".'],
    yes: ["blank", 'A stand-in for a value that the writer does not know, like "unknown", "N/A" or "not found".'],
  },
];

const SORT_QUESTION = `You sort questions. Reply with one line of JSON: {"kind": ...}
Kinds:
detail: It asks which, what, where or when, or for a price or another detail of one thing.
count: It asks how many there are, or for a total.`;

/** An answer with a flag can say that there is none, and is left alone. After a call, so is one with a choice or a message. */
export async function fillerIn(session: ReactSession, leaves: readonly Leaf[], evidence: Evidence): Promise<Outcome> {
  const { state, config } = session;
  if (state.setup?.protocol !== "guided" || !config.output || leaves.length === 0) return undefined;
  if (leaves.some(({ value }) => typeof value === "boolean")) return undefined;
  if (state.turns.every(({ calls }) => calls.length === 0)) return fillerForId(session, leaves, evidence);
  if (leaves.some(({ key }) => isRating(key, config.output?.json))) return undefined;
  const [failed, write, task] = [endsInFailure(state), await failedWrite(session), taskOf(session)];
  const unfound = leaves.filter(({ value }) => typeof value === "string" && (value === "" || !evidence.holds(value)));
  const doubted = unfound.filter(({ key }) => failed || wordsOf(key).some((word) => mentions(task, word)));
  if (!failed && !write && doubted.length === 0) return undefined;

  for (const { key, value } of unfound) {
    if (isShort(String(value))) continue;
    // After a write that failed, a run that fails is true whatever the field is for, so one wording is enough.
    const isFact = key !== "" && (await agrees(session, `Field: ${key}`, ...IS_FACT_FIELD.slice(0, write ? 1 : 2)));
    if (isFact !== true) return isFact || undefined;
  }
  if (write) return { claims: [write], reason: `${write} has failed, and the answer does not say so.` };
  return (
    (failed && ((await admittedFailure(session)) ?? (await fillerNumber(session, leaves, evidence)))) ||
    (doubted[0] && fillerText(session, doubted[0], evidence))
  );
}

/**
 * A model that skips the tool has 0 or "N/A" for the reference that it would have given. Other fields are left alone: asked
 * about a right count of 0, a small model calls a tool for the sake of it.
 */
async function fillerForId(session: ReactSession, leaves: readonly Leaf[], evidence: Evidence): Promise<Outcome> {
  const { specs } = await session.toolbox();
  const described = specs.flatMap(({ name, description }) => wordsOf(`${name} ${description}`));
  for (const { key, value } of leaves) {
    if (key === "" || isRating(key, session.config.output?.json) || (value !== "" && evidence.holds(value))) continue;
    const isText = typeof value === "string";
    const mayBeFiller = isText
      ? isShort(value) && wordsOf(key).some((word) => described.includes(word))
      : FILLER_NUMBERS.includes(Number(value));
    const isId = mayBeFiller && (await agrees(session, `Field: ${key}`, ...IS_ID_FIELD));
    const isFiller = isId === true && isText ? await isStandIn(session, { key, value }) : isId;
    if (isFiller === "halted") return isFiller;
    if (isFiller) return { claims: [String(value)], reason: `No tool has given you the ${key}.` };
  }
  return undefined;
}

async function isStandIn(session: ReactSession, { key, value }: Leaf): Promise<boolean | "halted"> {
  const text = clip(String(value), 200);
  return text.trim() === "" || agrees(session, `${key}: ${text}`, ...IS_MISSING);
}

function isShort(text: string): boolean {
  return text.split(/\s+/).length <= MAX_WORDS_OF_FACT;
}

/** The name of a write that was asked for and failed, if none has worked. */
async function failedWrite({ state, toolbox }: ReactSession): Promise<string | undefined> {
  const names = knownWrites(state, (await toolbox()).tools()).map(({ name }) => name);
  const writes = state.turns.flatMap(({ calls }) => calls).filter(({ name }) => names.includes(name));
  if (writes.some(({ observation }) => !observation?.error)) return undefined;
  return writes.find(({ observation }) => ["tool_error", "no_such_record"].includes(observation?.error ?? ""))?.name;
}

/** Its thought says that it cannot, and yet it finishes. Once that is said, only a call that works can undo it. */
async function admittedFailure(session: ReactSession): Promise<Outcome> {
  const { turns, doubted } = session.state;
  const note = `Note: ${clip(turns.at(-1)?.reply.thought ?? "", TEXT_LENGTH)}`;
  const admits = doubted.has(ADMITTED) || (await agrees(session, note, ADMITS_FAILURE));
  if (admits !== true) return admits || undefined;
  const feedback = `You say that you could not do it, so do not finish. Take the next step if one remains, or give up with "${GIVE_UP}".`;
  return { claims: [ADMITTED], reason: "The model said that it could not do it, and answered all the same.", feedback };
}

async function fillerText(session: ReactSession, { key, value }: Leaf, evidence: Evidence): Promise<Outcome> {
  const { state } = session;
  const [text, claims] = [clip(String(value), 200), [String(value)]];
  const isMissing = await isStandIn(session, { key, value });
  if (isMissing === "halted") return isMissing;
  if (isMissing) return { claims, reason: `${JSON.stringify(text)} is no value for ${key}.` };
  const found = evidence.results.flatMap((result) => (result.failed ? [] : result.text.toLowerCase())).join("\n");
  const mayBeInferred = endsInFailure(state)
    ? isShort(text) && mayComeFrom(found, text)
    : state.doubted.has(String(value)) || mayComeFrom(evidence.text.toLowerCase(), text);
  return mayBeInferred ? undefined : { claims, reason: notGiven([text]) };
}

/** With nothing found, 0 is a right count and a made-up room number. */
async function fillerNumber(session: ReactSession, leaves: readonly Leaf[], { text }: Evidence): Promise<Outcome> {
  const { state } = session;
  const numbers = leaves.flatMap(({ value }) =>
    typeof value === "number" && isCommon(Math.abs(value)) && !numbersIn(text).includes(value) ? value : [],
  );
  if (numbers.length === 0 || state.calls.started.some((call) => !call.observation?.error && !foundNothing(call)))
    return undefined;
  const question = `Question: ${clip(taskOf(session), TEXT_LENGTH)}`;
  const sorted = await ask(session, SORT_QUESTION, question, { kind: { enum: ["count", "detail"] } });
  if (sorted === "halted") return sorted;
  return sorted.kind === "detail" ? { claims: numbers.map(String), reason: notGiven(numbers) } : undefined;
}

/** A number on a closed scale is a judgement. */
export function isRating(key: string, schema: JsonSchema | undefined): boolean {
  const field = key === "" ? schema : isObject(schema?.properties) && schema.properties[key];
  return isObject(field) && (field.enum !== undefined || (field.minimum !== undefined && Number(field.maximum) <= 100));
}

/** A call that was held back as needless takes nothing from what the model already knew, nor does a formula that it has since worked out. */
export function endsInFailure({ turns, working }: State): boolean {
  const needless = ["repeated", ...NEEDLESS];
  const calls = turns.findLast((turn) =>
    turn.calls.some(({ observation }) => !needless.includes(observation?.error ?? "")),
  )?.calls;
  if (working !== undefined && calls?.every(hasFormula)) return false;
  return calls?.every((call) => call.observation?.error || foundNothing(call)) ?? false;
}
