// Asks a small model what a request says about time: how its records lie to today, or an hour in words.
import { clip } from "../../../core/text.ts";
import type { ReactSession } from "../../session.ts";
import { ask, TEXT_LENGTH, taskOf } from "./questions.ts";

const PERIODS = ["next", "future", "overdue"] as const;
export type Period = (typeof PERIODS)[number];

const BY_WORDS = {
  plain: "It has no word about time.",
  next: 'It has "next" or the like.',
  future: 'It has "future", "upcoming" or the like.',
  overdue: 'It has "overdue", "late", "expired" or the like.',
  first: 'It has "first", "earliest", "oldest" or the like.',
  last: 'It has "last", "latest", "most recent" or the like.',
  dated: "It names a day or a month.",
};

const BY_MEANING = {
  "no date": "No words pick by date.",
  upcoming: "All that are still to come.",
  next: "The first one that is still to come.",
  "past due": "Those whose date has passed.",
  earliest: "The one with the earliest date.",
  latest: "The one with the latest date.",
  "named time": "Those on a named day, month or hour.",
};

function listOfKinds(kinds: Record<string, string>): string {
  return ["Kinds:", ...Object.entries(kinds).map(([kind, about]) => `${kind}: ${about}`)].join("\n");
}

/** This seldom misses a period, but often finds one where there is none. */
export async function periodOf(session: ReactSession): Promise<Period | "halted" | undefined> {
  const reply = await ask(
    session,
    'You sort sentences by the words in them. Reply with one line of JSON: {"kind": ...}',
    `${listOfKinds(BY_WORDS)}\n\nText: ${clip(taskOf(session), TEXT_LENGTH)}`,
    { kind: { enum: Object.keys(BY_WORDS) } },
  );
  return reply === "halted" ? reply : PERIODS.find((period) => period === reply.kind);
}

/** Asks in other words, before anything is done about a period. */
export async function confirmPeriod(session: ReactSession, period: Period): Promise<boolean | "halted"> {
  const reply = await ask(
    session,
    `You find the words of a request that pick records by their date. Reply with one line of JSON: {"words": those words, or "", "kind": ...}\n${listOfKinds(BY_MEANING)}`,
    `Request: ${clip(taskOf(session), TEXT_LENGTH)}`,
    { words: { type: "string", maxLength: 50 }, kind: { enum: Object.keys(BY_MEANING) } },
  );
  if (reply === "halted") return reply;
  return period === "overdue" ? reply.kind === "past due" : reply.kind === "upcoming" || reply.kind === "next";
}

/** The `HH:MM` of "noon" or "half past nine". The model may misread that, so it counts only where a call agrees. */
export async function timeInWords(session: ReactSession): Promise<string> {
  const reply = await ask(
    session,
    'You find the time of day in a request. Reply with one line of JSON: {"words": the words that give it, or "", "time": "HH:MM" on a 24-hour clock, or "none"}',
    `Request: ${clip(taskOf(session), TEXT_LENGTH)}`,
    { words: { type: "string", maxLength: 40 }, time: { type: "string", maxLength: 5 } },
  );
  return reply === "halted" ? reply : String(reply.time);
}
