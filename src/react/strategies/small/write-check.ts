// Compares a write with the request: is this change asked for, to this record, and now?
import { clip } from "../../../core/text.ts";
import { failure } from "../../../tools/pipeline/session.ts";
import type { ReactSession } from "../../session.ts";
import { type Evidence, mentions, wordsOf } from "../evidence.ts";
import { dayOf, todayIn } from "./calendar.ts";
import { type CheckedCall, wasRefused } from "./checked-call.ts";
import { meetsCondition } from "./condition.ts";
import { hasRightDates } from "./date-checks.ts";
import { namesForIds } from "./lookups.ts";
import { hasRightOwner } from "./owner.ts";
import { periodOf } from "./period.ts";
import { deliberate, exchangeOf, TEXT_LENGTH, taskOf, type Verdict } from "./questions.ts";
import { contradiction, isUnnamed, type Listed, listedAs, originOf } from "./records.ts";
import { isAskedFor } from "./requested-change.ts";
import { hasReads, seemsToWrite } from "./tool-kinds.ts";

const NONE = "none";
/** A word with a capital, inside a sentence. */
const INNER_NAME = /(?<=\p{Ll} )\p{Lu}\p{Ll}{2,}/gu;
/** Keeps a question short enough for a small model to read. */
const MAX_RECORDS = 6;

export async function checkWrite(session: ReactSession, checked: CheckedCall): Promise<Verdict> {
  const changes = await mayChange(session, checked);
  if (changes !== true) return changes === "halted" ? changes : "allowed";
  const request = requestOf(session);
  for (const check of [
    changesSomething,
    keepsToName,
    isAskedFor,
    hasRightOwner,
    hasRightDates,
    isRightRecord,
    meetsCondition,
  ]) {
    const verdict = await check(session, checked, request);
    if (verdict !== "allowed") return verdict;
  }
  return "allowed";
}

/** A tool that states no effect counts as a write, but is often a calculation, which names no record. */
async function mayChange(
  session: ReactSession,
  { state, toolbox, tool, args, evidence }: CheckedCall,
): Promise<boolean | "halted"> {
  if (tool.effect !== undefined) return tool.effect === "write";
  const namesRecord = args.some(({ isId, value }) => isId || evidence.resultsWith(value).length > 0);
  if (hasReads(toolbox.tools())) return namesRecord || seemsToWrite(session, tool);
  return (namesRecord || state.lookups?.has(tool.name) === false) && seemsToWrite(session, tool);
}

/** A small model that has taken the wrong tool sets a field to the value that it has, and takes the work for done. */
function changesSomething(_: ReactSession, { state, call, args, evidence }: CheckedCall, request: string): Verdict {
  // After a write of its own to the field, the record as it was listed is out of date.
  if (state.calls.started.some(({ name }) => name === call.name)) return "allowed";
  const [id, ...rest] = args;
  const record = id && listedAs(id.value, evidence)?.record;
  const field = record?.fields.find(({ key }) => rest.some(({ value }) => value === key));
  const values = rest.filter(({ value }) => value !== field?.key);
  if (!record || !field || mentions(request, field.value)) return "allowed";
  return values.length === 1 && String(values[0]?.value) === String(field.value)
    ? failure("no_change", `Not run: that is the ${field.key} of ${record.id} already. Another tool may be needed.`)
    : "allowed";
}

/** Once a name has failed as an id, a small model takes the id of whatever it finds next. */
function keepsToName(_: ReactSession, { state, call, args, evidence }: CheckedCall, request: string): Verdict {
  const names = state.calls.started
    .filter(({ name, observation }) => name === call.name && observation?.error)
    .flatMap(namesForIds)
    .filter(({ value }) => mentions(request, value));
  for (const { key, value } of args) {
    const meant = names.filter((name) => name.key === key).map((name) => name.value);
    const listed = meant.length > 0 && !mentions(request, value) && listedAs(value, evidence);
    if (listed && !meant.some((name) => mentions(`${listed.record.text} ${originOf(listed, evidence)}`, name)))
      return failure("no_such_record", `Not run: ${value} is not ${meant[0]}. If you cannot find that, give up.`);
  }
  return "allowed";
}

async function isRightRecord(
  session: ReactSession,
  { state, call, args, evidence, toolbox }: CheckedCall,
  request: string,
): Promise<Verdict> {
  for (const { value, name } of args) {
    const listed = mentions(request, value) ? undefined : listedAs(value, evidence);
    if (!listed) continue;
    const difference =
      !wasRefused(state, call, "other_record") && contradiction(listed, request, call.args, toolbox.specs);
    if (difference)
      return failure("other_record", `Not run yet: ${value} ${difference}. Change only what the request describes.`);
    // A value that goes into a record, such as its new owner, need not be described by the request.
    if (name !== args[0]?.name || !isUnnamed(listed, wordsOf(name)[0], request)) continue;
    const period = listed.record.fields.some(dayOf) && todayIn(session.systemText()) && (await periodOf(session));
    if (period === "halted") return period;
    // The request picks it by its date, which has been checked.
    if (period) continue;
    const fits = await anyFits(session, listed, evidence, request);
    if (fits === "halted") return "halted";
    if (!fits)
      return failure("no_such_record", `Not run: ${value} is not what the request describes. If nothing is, give up.`);
  }
  return "allowed";
}

async function anyFits(
  session: ReactSession,
  listed: Listed,
  evidence: Evidence,
  request: string,
): Promise<boolean | "halted"> {
  const { record, others } = listed;
  const origin = originOf(listed, evidence);
  // Left to itself, the model reads a name of the request's into a record.
  const absent = (taskOf(session).match(INNER_NAME) ?? []).filter(
    (name) => !evidence.results.some(({ text }) => mentions(text, name)),
  );
  const note =
    absent.length > 0 && !record.fields.some(dayOf) ? `\nNo record has the word "${absent.join('" or "')}".` : "";
  const records = [record, ...others.slice(0, MAX_RECORDS)];
  const lines = records.map(({ text }) => clip(text, TEXT_LENGTH / 3)).join("\n");
  const judged = await deliberate(session, {
    question: `${request}\n\nRecords${origin && ` for ${clip(origin, TEXT_LENGTH / 3)}`}:\n${lines}${note}\n\nWhich words of the request say which record it means? Does a record fit them?`,
    followUp: `Reply with JSON: {"decision": the id of the record that fits, or "${NONE}"}`,
    choices: [...new Set(records.map(({ id }) => id)), NONE],
  });
  return judged === "halted" ? judged : judged.decision !== NONE;
}

/** The instructions may be what asks for the write. */
function requestOf(session: ReactSession): string {
  const instructions = clip(session.systemText(), TEXT_LENGTH);
  return `${instructions && `Instructions: ${instructions}\n`}${exchangeOf(session)}`;
}
