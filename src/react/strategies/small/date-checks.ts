// Holds back a call whose dates, or whose record's dates, are not those that the request speaks of.
import type { Observation } from "../../../tools/pipeline/calls.ts";
import { failure } from "../../../tools/pipeline/session.ts";
import type { ReactSession } from "../../session.ts";
import { type Evidence, isNamedAsId, type Leaf, mentions } from "../evidence.ts";
import { dayOf, fallsOn, type Today, todayIn, type Weekday, weekdayIn } from "./calendar.ts";
import { type CheckedCall, wasRefused } from "./checked-call.ts";
import { numbersIn } from "./numbers.ts";
import { confirmPeriod, type Period, periodOf, timeInWords } from "./period.ts";
import { makesException, taskOf, type Verdict } from "./questions.ts";
import { isNamed, type Listed, listedAs, rivalsOf } from "./records.ts";

/** These stand for a whole day, and not for a time that someone chose. */
const ENDS_OF_DAY = ["00:00", "23:59"];

/** A call's dates may lie around the weekday that is named, as in "by Friday", so this is only questioned. */
export function otherWeekday(session: ReactSession, { state, call, args }: CheckedCall): Observation | undefined {
  const days = args.flatMap((each) => dayOf(each) ?? []);
  const today = days.length > 0 ? todayIn(session.systemText()) : undefined;
  const weekday = today && weekdayIn(taskOf(session), today);
  if (!weekday || days.some((day) => fallsOn(day, weekday)) || wasRefused(state, call, "other_date")) return undefined;
  return failure("other_date", `Not run yet: ${days[0]} is not a ${weekday.name}. ${datesOf(weekday)}`);
}

function datesOf({ name, next, last }: Weekday): string {
  return `The last ${name} was ${last}. The coming ${name} is ${next}.`;
}

export async function hasRightDates(session: ReactSession, checked: CheckedCall): Promise<Verdict> {
  const { args, evidence } = checked;
  const listed = args[0] && listedAs(args[0].value, evidence);
  const own = listed?.record.fields.filter(dayOf) ?? [];
  const time = await hasGivenTimes(session, checked, listed);
  if (time !== "allowed") return time;
  const today = own.length > 0 && todayIn(session.systemText());
  const task = taskOf(session);
  if (!listed || !today || mentions(task, listed.record.id)) return "allowed";
  const weekday = weekdayIn(task, today);
  if (!weekday) return isInPeriod(session, listed, today);
  // A weekday that the call writes is the record's new date.
  if (args.some(dayOf) || own.some((field) => isOn(field, weekday))) return "allowed";
  return isOnOtherDay(session, listed, weekday);
}

/** A small model cannot tell a day that picks the record from one in a reason, so in doubt nothing is changed. */
async function isOnOtherDay(session: ReactSession, listed: Listed, weekday: Weekday): Promise<Verdict> {
  const isExcepted = await makesException(session);
  if (isExcepted) return isExcepted === true ? "allowed" : isExcepted;
  const isSingledOut = listed.others.length > 0 && rivalsOf(listed, taskOf(session)).length === 0;
  const advice = isSingledOut ? "Change no other in its place. Ask which one is meant." : datesOf(weekday);
  return failure("other_period", `Not run: ${listed.record.id} is not on a ${weekday.name}. ${advice}`);
}

function isOn(field: Leaf, weekday: Weekday): boolean {
  const day = dayOf(field);
  return day !== undefined && fallsOn(day, weekday);
}

/** The time of day after a date, or alone in one of `fields` if another has the date. */
function timeOf(leaf: Leaf, fields: readonly Leaf[]): string | undefined {
  if (dayOf(leaf)) return /[T ](\d\d:\d\d)/.exec(String(leaf.value))?.[1];
  const isBesideDate = fields.some((field) => dayOf(field) === field.value);
  return isBesideDate ? /^(\d\d:\d\d)(?::\d\d)?$/.exec(String(leaf.value))?.[1] : undefined;
}

/** A small model that has to find a free hour makes one up. A record with dates may keep its time, or be moved by a number. */
async function hasGivenTimes(
  session: ReactSession,
  { args, evidence }: CheckedCall,
  listed: Listed | undefined,
): Promise<Verdict> {
  const said = numbersIn(evidence.given.replace(session.systemText(), ""));
  const own = listed?.record.fields ?? [];
  if (evidence.hasFiles || (own.some(dayOf) && said.length > 0)) return "allowed";
  const known = [...ENDS_OF_DAY, ...own.map((field) => timeOf(field, own))];
  const isOffered = ({ value }: Leaf): boolean => evidence.holds(value) && !isTaken(value, args, evidence);
  const unknown = args.find((each) => {
    const time = timeOf(each, args);
    // Nobody means to set anything for the midnight that has just passed.
    const isPast = time === ENDS_OF_DAY[0] && dayOf(each) === todayIn(session.systemText())?.day;
    if (!time || (known.includes(time) && !isPast) || isOffered(each)) return false;
    return !said.some((number) => number <= 24 && Math.trunc(number) % 12 === Number(time.slice(0, 2)) % 12);
  });
  if (!unknown) return "allowed";
  const inWords = await timeInWords(session);
  if (inWords === "halted") return inWords;
  if (inWords !== ENDS_OF_DAY[0] && args.some((each) => timeOf(each, args) === inWords)) return "allowed";
  const advice = "Do not choose a time yourself. If no tool gives one, say that you need to be told the time.";
  return failure("unknown_time", `Not run: nobody gave the time of ${unknown.value}. ${advice}`);
}

/** Whether a time comes from a record like the one that is being made, and so is in use. A free slot has fewer fields. */
function isTaken(time: Leaf["value"], args: readonly Leaf[], evidence: Evidence): boolean {
  const fields = listedAs(time, evidence)?.record.fields ?? [];
  const isAlike = args.length > 1 && args.every(({ key }) => fields.some((field) => field.key === key));
  return isAlike && !mentions(evidence.given, time) && !args.some(({ key }) => isNamedAsId(key));
}

async function isInPeriod(session: ReactSession, listed: Listed, today: Today): Promise<Verdict> {
  const period = await periodOf(session);
  if (!period || period === "halted") return period ?? "allowed";
  // A small model hears "overdue" in many a plain request, and those mostly name their record.
  if (period === "overdue" && (listed.others.length === 0 || isNamed(listed, taskOf(session)))) return "allowed";
  const problem = whyOutside(period, { ...listed, others: rivalsOf(listed, taskOf(session)) }, today.day);
  if (!problem) return "allowed";
  const confirmed = await confirmPeriod(session, period);
  if (confirmed === "halted") return confirmed;
  return confirmed ? failure("other_period", `Not run: ${listed.record.id} ${problem}`) : "allowed";
}

/** Nothing says which of a record's dates is meant, so any of them may be the one that fits. */
function whyOutside(period: Period, { record, others }: Listed, today: string): string | undefined {
  const fits = (field: Leaf): boolean => {
    const day = dayOf(field);
    return day !== undefined && day < today === (period === "overdue");
  };
  const own = record.fields.filter(fits);
  if (own.length === 0) {
    const day = record.fields.map(dayOf).find(Boolean);
    return period === "overdue"
      ? `is not overdue, since ${day} is not before today. Leave it as it is.`
      : `is in the past, on ${day}. Search again, from ${today} on.`;
  }
  const dateOf = ({ fields }: Listed["record"]): string =>
    String(fields.find((field) => field.key === own[0]?.key && fits(field))?.value ?? "9999");
  const next = others.reduce((first, other) => (dateOf(other) < dateOf(first) ? other : first), record);
  return period === "next" && next !== record ? `is not the next one. That is ${next.id}.` : undefined;
}
