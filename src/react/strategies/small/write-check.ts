// Compares a write with the request: is this change asked for, to this record, and now?
import type { JsonSchema } from "../../../core/json.ts";
import { textOf } from "../../../core/messages.ts";
import { clip } from "../../../core/text.ts";
import { failure } from "../../../tools/pipeline/session.ts";
import type { ReactSession } from "../../session.ts";
import { mentions, wordsOf } from "../evidence.ts";
import { dayOf, todayIn } from "./calendar.ts";
import { type CheckedCall, wasRefused } from "./checked-call.ts";
import { meetsCondition } from "./condition.ts";
import { hasRightDates } from "./date-checks.ts";
import { periodOf } from "./period.ts";
import { ask, asksForChange, deliberate, TEXT_LENGTH, taskOf, type Verdict } from "./questions.ts";
import { contradiction, isUnnamed, type Listed, listedAs, originOf } from "./records.ts";
import { knownWrites, lineOf, mayChange } from "./tool-kinds.ts";

const QUESTION = "question";
const NONE = "none";
const FEW_WORDS: JsonSchema = { type: "string", maxLength: 80 };
/** These keep a question short enough for a small model to read. */
const [MAX_TOOLS, MAX_RECORDS] = [8, 6];

export async function checkWrite(session: ReactSession, checked: CheckedCall): Promise<Verdict> {
  const { tool, toolbox } = checked;
  const changes = await mayChange(session, tool, toolbox.tools());
  if (changes !== true) return changes === "halted" ? changes : "allowed";
  const request = requestOf(session);
  for (const check of [isAskedFor, hasRightDates, isRightRecord, meetsCondition]) {
    const verdict = await check(session, checked, request);
    if (verdict !== "allowed") return verdict;
  }
  return "allowed";
}

async function isAskedFor(
  session: ReactSession,
  { state, toolbox, call, tool }: CheckedCall,
  request: string,
): Promise<Verdict> {
  const done = new Set(
    state.calls.started.flatMap(({ name, effect, observation }) =>
      effect === "write" && !observation?.error ? name : [],
    ),
  );
  if (done.has(tool.name) || wasRefused(state, call, "other_change")) return "allowed";
  const others = knownWrites(state, toolbox.tools()).filter((each) => each !== tool);
  const tools = [tool, ...others.filter(({ name }) => !done.has(name)).slice(0, MAX_TOOLS)];
  const kinds = [`${QUESTION}: The user only wants information, or something else.`, ...tools.map(lineOf)].join("\n");
  const system =
    'You sort requests. Reply with one line of JSON: {"wants": what the user wants, in a few words, "kind": ...}';
  const names = [...tools.map(({ name }) => name), QUESTION];
  const reply = await ask(session, system, `Kinds:\n${kinds}\n\n${request}`, {
    wants: FEW_WORDS,
    kind: { enum: names },
  });
  if (reply === "halted") return reply;
  const { wants, kind = tool.name } = reply;
  // A model may put the wish in the tool's own word, and then still sort it wrongly.
  if (wordsOf(String(wants))[0] === wordsOf(tool.name)[0]) return "allowed";
  if (kind === tool.name) {
    const isQuestion =
      /[?？؟]\s*$/.test(taskOf(session)) && !wordsOf(tool.name).some((word) => mentions(request, word));
    const isWanted = !isQuestion || (await asksForChange(session));
    if (isWanted) return isWanted === true ? "allowed" : isWanted;
  } else if (kind !== QUESTION)
    // A request may want several changes, so this is only questioned.
    return failure(
      "other_change",
      `Not run yet: the request seems to be for something else (${wants}). Make this call again only if it needs ${tool.name} too.`,
    );
  return failure("not_requested", `Not run: nobody asked for ${tool.name}. Go on without it.`);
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
    const fits = await anyFits(session, listed, originOf(listed, evidence), request);
    if (fits === "halted") return "halted";
    if (!fits)
      return failure("no_such_record", `Not run: ${value} is not what the request describes. If nothing is, give up.`);
  }
  return "allowed";
}

async function anyFits(
  session: ReactSession,
  { record, others }: Listed,
  origin: string,
  request: string,
): Promise<boolean | "halted"> {
  const records = [record, ...others.slice(0, MAX_RECORDS)];
  const lines = records.map(({ text }) => clip(text, TEXT_LENGTH / 3)).join("\n");
  const judged = await deliberate(session, {
    question: `${request}\n\nRecords${origin && ` for ${clip(origin, TEXT_LENGTH / 3)}`}:\n${lines}\n\nWhich words of the request say which record it means? Does a record fit them?`,
    followUp: `Reply with JSON: {"decision": the id of the record that fits, or "${NONE}"}`,
    choices: [...new Set(records.map(({ id }) => id)), NONE],
  });
  return judged === "halted" ? judged : judged.decision !== NONE;
}

/** The instructions may be what asks for the write, and on a thread so may the exchange before this one. */
function requestOf({ systemText, history }: ReactSession): string {
  const said = history.blocks
    .filter(({ kind, turn }) => kind !== "feedback" && (!turn || turn.verdict?.kind === "accepted"))
    .flatMap(({ messages }) => messages)
    .filter(({ role }) => role !== "tool")
    .slice(-3)
    .map(({ role, content }) => `${role === "user" ? "Request" : "Reply"}: ${clip(textOf(content), TEXT_LENGTH)}`);
  const instructions = clip(systemText(), TEXT_LENGTH);
  return [...(instructions ? [`Instructions: ${instructions}`] : []), ...said].join("\n");
}
