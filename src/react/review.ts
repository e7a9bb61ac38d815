// Reviews a proposed answer: its schema, the user's check, open todos, and last a model's judgement.
import { messageOf } from "../core/errors.ts";
import type { Ended } from "../core/facts.ts";
import { canonical, type Json, toJson } from "../core/json.ts";
import { clip } from "../core/text.ts";
import { readValue } from "../replies/value.ts";
import { todoLines } from "./builtins.ts";
import { MAX_ANSWER_TRIES } from "./decide.ts";
import type { Rejected } from "./facts.ts";
import { formatInstruction } from "./frame.ts";
import { hasGuessed } from "./grounds.ts";
import { judge } from "./judge.ts";
import { stop } from "./limits.ts";
import { isCompleted } from "./progress.ts";
import type { Session } from "./session.ts";
import { GUESSED, reminderOf } from "./small.ts";
import type { Turn } from "./state.ts";

/** How often the check and the evaluation together may send an answer back. */
const MAX_SENT_BACK = 3;
const CONCLUSION_LENGTH = 300;

export async function review(session: Session): Promise<void> {
  const { io, state, script } = session;
  const { text, reply, setup } = state.proposal as Turn;
  if (setup.small && (await needsWorking(session))) {
    return io.record({ type: "rejected", by: "working", reason: GUESSED });
  }
  if (reply.through) return askForAnswer(session, "It holds no answer.");
  const typed = script.output ? await typedAnswer(session, text) : { value: text };
  if ("problem" in typed) {
    if (!setup.small || state.answerTries !== undefined) return rejectFormat(session, typed.problem);
    const wasShown = (await session.toolbox()).specs.length === 0;
    return askForAnswer(session, wasShown ? typed.problem : "The format is shown to a small model next.");
  }

  if (!state.closing) {
    const problem = script.check && (await checked(session, typed.value));
    if (problem) return sendBack(session, "check", problem);
    const open = state.todos.filter((todo) => !isCompleted(todo));
    if (open.length > 0 && !state.reminded) {
      const feedback = `These todos are still open:\n${todoLines(open)}\nFinish them, or give your answer again if they no longer matter.`;
      return io.record({ type: "rejected", by: "todos", reason: "Some todos are still open.", feedback });
    }
    const judged = script.evaluation ? await judge(session, text) : true;
    if (judged !== true) return judged === undefined ? undefined : sendBack(session, "evaluation", judged);
  }
  const ended: Ended = state.closing
    ? { type: "ended", status: "stopped", reason: state.closing }
    : { type: "ended", status: "completed" };
  if (typed.raw !== undefined) {
    ended.output = toJson(typed.value);
    if (!isPlain(typed.value)) ended.raw = typed.raw;
  }
  io.record(ended);
}

async function needsWorking(session: Session): Promise<boolean> {
  const { state, script, history } = session;
  if (!script.output || state.worked || state.closing) return false;
  await history.catchUp();
  return hasGuessed(session, await session.toolbox());
}

/** A small model has not been shown the format yet, so it is not told of a mistake. */
function askForAnswer({ io, script, state }: Session, reason: string): void {
  const { text, reply } = state.proposal as Turn;
  // Unless it is shown its own conclusion, it goes back to the result of its guess.
  const conclusion =
    state.working !== undefined && !reply.through && text.split("\n").findLast((line) => /[\p{L}\d]/u.test(line));
  const lead = conclusion ? `You concluded: ${clip(conclusion, CONCLUSION_LENGTH)}\nWith that conclusion,` : "Now";
  const schema = script.output?.json;
  const reminder = schema && state.working === undefined && state.sentBack === 0 ? reminderOf(state, schema) : "";
  const ask = schema ? formatInstruction(schema) + reminder : "give your answer, in plain words.";
  io.record({ type: "rejected", by: "format", reason, feedback: `${lead} ${ask}` });
}

async function typedAnswer(
  { script, scrub, state }: Session,
  text: string,
): Promise<{ value: unknown; raw?: Json } | { problem: string }> {
  const output = script.output as NonNullable<typeof script.output>;
  const field = state.answerTries ? script.proseField : undefined;
  const read = field && isProse(text, field) ? { value: { [field]: text.trim() } } : readValue(text, output.json);
  if ("problem" in read) return read;
  const result = await output.check(toJson(read.value));
  return result.problem === undefined ? { value: result.value, raw: read.value } : { problem: scrub(result.problem) };
}

/** An attempt at JSON is not prose, however broken it is. */
function isProse(text: string, field: string): boolean {
  return /^\s*(?!\{|```json)\S/.test(text) && !text.includes(`"${field}":`);
}

/** Whether JSON holds the value as it is. */
function isPlain(value: unknown): boolean {
  if (typeof value !== "object" || value === null)
    return canonical(toJson(value)) === JSON.stringify(typeof value === "bigint" ? 0 : value);
  if (!Array.isArray(value) && Object.getPrototypeOf(value) !== Object.prototype) return false;
  return Object.values(value).every((item) => item === undefined || isPlain(item));
}

function rejectFormat(session: Session, problem: string): void {
  const { io, state, script } = session;
  if (state.answerTries === MAX_ANSWER_TRIES) {
    if (state.closing) stop(session, state.closing);
    else
      io.record({
        type: "ended",
        status: "failed",
        reason: { code: "invalid_output", message: `The answer does not fit the output schema: ${problem}` },
      });
    return;
  }
  const feedback = `That answer is not in the required format: ${problem.replace(/\.?$/, ".")} Now ${formatInstruction(script.output?.json ?? {})}`;
  io.record({ type: "rejected", by: "format", reason: problem, feedback });
}

async function checked({ script, run, state, scrub }: Session, answer: unknown): Promise<string | undefined> {
  try {
    const verdict = await script.check?.(answer as never, { ...run, input: state.input });
    return verdict === false ? "It did not pass the check." : typeof verdict === "string" ? scrub(verdict) : undefined;
  } catch (error) {
    return scrub(messageOf(error));
  }
}

function sendBack({ io, state }: Session, by: Rejected["by"], why: string): void {
  const reason = clip(why, 2000);
  if (state.sentBack < MAX_SENT_BACK) {
    io.record({
      type: "rejected",
      by,
      reason,
      feedback: `Your answer was not accepted: ${reason}\nPut that right, then answer again.`,
    });
  } else {
    const message = `The answer was rejected ${MAX_SENT_BACK + 1} times, last because: ${reason}`;
    io.record({ type: "ended", status: "failed", reason: { code: "answer_rejected", message } });
  }
}
