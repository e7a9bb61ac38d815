// The dates that a small model's calls are checked against, since it cannot work them out or compare them.
import { DAY_MS } from "../../../platform/timers.ts";
import { type Leaf, mentions } from "../evidence.ts";

const LETTERS = [..."abcdefghijklmnopqrstuvwxyz"];

/** The day of an ISO date, which may have a time after it. */
export function dayOf({ value }: Pick<Leaf, "value">): string | undefined {
  const day = /^\d{4}-\d\d-\d\d(?=$|[T ])/.exec(String(value))?.[0];
  return day !== undefined && !Number.isNaN(Date.parse(day)) ? day : undefined;
}

export function daysBetween(from: string, to: string): number {
  return (Date.parse(to) - Date.parse(from)) / DAY_MS;
}

function addDays(day: string, days: number): string {
  return new Date(Date.parse(day) + days * DAY_MS).toISOString().slice(0, 10);
}

function weekdayName(day: string, language: string): string {
  return new Date(day).toLocaleDateString(language, { weekday: "long", timeZone: "UTC" });
}

let lastFound: { instructions: string; languages: string[] } | undefined;

/** Those in which the instructions name the weekday of their date. Trying all is slow, and each check of a call asks again. */
function languagesOf(day: string, instructions: string): string[] {
  if (lastFound?.instructions !== instructions) {
    const known = Intl.DateTimeFormat.supportedLocalesOf(LETTERS.flatMap((a) => LETTERS.map((b) => a + b)));
    const languages = known.filter((language) => mentions(instructions, weekdayName(day, language)));
    lastFound = { instructions, languages };
  }
  return lastFound.languages;
}

export interface Today {
  day: string;
  /** Those in which the instructions name its weekday. */
  languages: string[];
}

/** The one ISO date in the instructions, if they also name its weekday or the clock agrees. Any other may be a rule's date. */
export function todayIn(instructions: string): Today | undefined {
  const [day, ...others] = new Set(instructions.match(/\d{4}-\d\d-\d\d/g));
  if (day === undefined || others.length > 0 || !dayOf({ value: day })) return undefined;
  const languages = languagesOf(day, instructions);
  return languages.length > 0 || Math.abs(Date.now() - Date.parse(day)) < 2 * DAY_MS ? { day, languages } : undefined;
}

export interface Weekday {
  name: string;
  /** Its first date from today on. */
  next: string;
  last: string;
}

/** The weekday that a text names, if it names just one. */
export function weekdayIn(text: string, { day, languages }: Today): Weekday | undefined {
  const named = Array.from({ length: 7 }, (_, days) => addDays(day, days)).flatMap((next) => {
    const name = languages.map((language) => weekdayName(next, language)).find((each) => mentions(text, each));
    return name === undefined ? [] : { name, next, last: addDays(next, -7) };
  });
  return named.length === 1 ? named[0] : undefined;
}

export function fallsOn(day: string, { next }: Weekday): boolean {
  return daysBetween(day, next) % 7 === 0;
}
