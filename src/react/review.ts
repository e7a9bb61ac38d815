// Reviews a proposed answer: its schema, the user's check, open todos, and last a model's judgement.
import { messageOf } from "../core/errors.ts";
import type { Ended } from "../core/facts.ts";
import { canonical, isObject, type Json, type JsonSchema, toJson } from "../core/json.ts";
import { clip } from "../core/text.ts";
import { readValue } from "../replies/value.ts";
import { failWith, withModels } from "./ask.ts";
import { todoLines } from "./builtins.ts";
import { consult, digest } from "./consult.ts";
import { windowOf } from "./context.ts";
import { MAX_ANSWER_TRIES } from "./decide.ts";
import type { Rejected } from "./facts.ts";
import { formatInstruction } from "./frame.ts";
import { stop } from "./limits.ts";
import { isCompleted } from "./progress.ts";
import type { Session } from "./session.ts";
import { GUESSED, hasGuessed } from "./small.ts";
import type { Turn } from "./state.ts";

/** How often the check and the evaluation together may send an answer back. */
const MAX_SENT_BACK = 3;

export async function review(session: Session): Promise<void> {
  const { io, state, script } = session;
  const { text, reply, setup } = state.proposal as Turn;
  if (setup.small && (await needsWorking(session))) {
    return io.record({ type: "rejected", by: "working", reason: GUESSED });
  }
  if (reply.through) return askForAnswer(session, "It holds no answer.");
  const typed = script.output ? await typedAnswer(session, text) : { value: text };
  if ("problem" in typed) {
    return setup.small && state.answerTries === undefined
      ? askForAnswer(session, typed.problem)
      : rejectFormat(session, typed.problem);
  }

  if (!state.closing) {
    const problem = script.check && (await checked(session, typed.value));
    if (problem) return sendBack(session, "check", problem);
    const open = state.todos.filter((todo) => !isCompleted(todo));
    if (open.length > 0 && !state.reminded) {
      const feedback = `These todos are still open:\n${todoLines(open)}\nFinish them, or give your answer again if they no longer matter.`;
      return io.record({ type: "rejected", by: "todos", reason: "Some todos are still open.", feedback });
    }
    const judged = script.evaluation ? await evaluate(session, text) : true;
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
  const { state, script } = session;
  return script.output !== undefined && !state.worked && !state.closing && hasGuessed(state, await session.toolbox());
}

/** A small model has not been shown the format yet, so it is not told of a mistake. */
function askForAnswer({ io, script, state }: Session, reason: string): void {
  // Otherwise it would go back to the result of its guess.
  const lead = state.working === undefined ? "Now" : "Take the conclusion that you have just reached, and";
  const ask = script.output ? formatInstruction(script.output.json) : "give your answer, in plain words.";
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

const JUDGEMENT: JsonSchema = {
  type: "object",
  properties: { reason: { type: "string" }, done: { type: "boolean" } },
  required: ["reason", "done"],
  additionalProperties: false,
};

/** Resolves to true if the task is done, to the reason if it is not, and to nothing if the run halted or ended. */
async function evaluate(session: Session, answer: string): Promise<true | string | undefined> {
  const { history, script, io } = session;
  const { models, criteria } = script.evaluation as NonNullable<typeof script.evaluation>;
  await history.catchUp();
  const own = history.blocks.filter(({ place }) => place[0] === io.run.no);
  let judged: true | string | undefined;
  const failures = await withModels(session, models, async (speaker) => {
    const room = Math.min(windowOf(session, speaker).limit * 0.15, 4000);
    const question = [
      session.lead && `The agent's instructions:\n${clip(session.lead, room * 2)}`,
      `The task:\n${digest(
        own.filter(({ kind }) => kind === "task"),
        room,
      )}`,
      `What it did:\n${digest(own.filter(({ kind }) => kind !== "task").slice(0, -1), room * 2) || "Nothing."}`,
      `Its answer:\n${clip(answer, room * 3)}`,
      criteria && `Done means: ${criteria}`,
      'Is the task done? Reply with only JSON: {"reason": "what is missing or wrong, if anything", "done": true or false}',
    ];
    const system = "You judge whether an agent has completed its task. Go by what it did, not by what it claims.";
    const said = await consult(session, speaker, {
      purpose: "evaluation",
      system,
      question: question.filter(Boolean).join("\n\n"),
      format: JUDGEMENT,
    });
    if (!said) return;
    // A judgement that cannot be read is no ground for throwing away an answer that passed every other check.
    judged =
      isObject(said.value) && said.value.done === false ? String(said.value.reason || "The task is not done.") : true;
  });
  if (failures) failWith(session, failures);
  return judged;
}
