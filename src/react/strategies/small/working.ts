// Has a small model work a number out in plain words. Inside a step's JSON it says how it would do so, and then guesses.
import { isObject, type JsonSchema } from "../../../core/json.ts";
import { type Message, textParts } from "../../../core/messages.ts";
import { clip } from "../../../core/text.ts";
import type { CallState } from "../../../tools/pipeline/calls.ts";
import type { ReactSession } from "../../session.ts";
import { sideRequestToAny } from "../../turn/side-request.ts";
import { Evidence, leavesOf } from "../evidence.ts";
import type { Advice } from "../strategy.ts";
import { canBeDerived, lastNumberIn } from "./numbers.ts";
import { taskOf } from "./questions.ts";

const RESULT_LENGTH = 1000;
const CONCLUSION_LENGTH = 300;
/** The replies over which a working may run, if the token limit cuts them short. */
const MAX_PARTS = 3;
/** A number beside an operator. A date, a code or a telephone number has no spaces around its dashes and slashes. */
const FORMULA = /\d\)?\s*[*^×+]|[*^×]\s*\(?\d|\d\)? [-/] \(?\d/;

interface Working {
  text: string;
  /** Its last line with a number. One that never came to its end has none. */
  conclusion: string;
}

export async function workOut(session: ReactSession, results: Evidence["results"]): Promise<Working | "halted"> {
  // The results go before the task. After it, the model would only repeat the last of them.
  const notes = results.flatMap(({ text, failed }) => (failed ? [] : clip(text, RESULT_LENGTH))).slice(-5);
  const system = [session.systemText(), "Work through the task step by step before you answer."]
    .filter(Boolean)
    .join("\n\n");
  const messages: Message[] = [];
  const parts: string[] = [];
  let question = [...notes, taskOf(session)].join("\n\n");
  while (parts.length < MAX_PARTS) {
    const said = await sideRequestToAny(session, { purpose: "working", system, messages, question });
    if (said === "halted") return said;
    // Shown half a line, the model goes on in the middle of a number.
    const part = said.isCutOff ? said.text.replace(/\n.*$/, "") : said.text;
    parts.push(part);
    if (!said.isCutOff) {
      const conclusion = part.split("\n").findLast((line) => /\d/.test(line)) ?? "";
      return { text: parts.join("\n"), conclusion: conclusion.slice(-CONCLUSION_LENGTH) };
    }
    if (part === "") break;
    messages.push({ role: "user", content: textParts(question) }, { role: "assistant", content: textParts(part) });
    question = "Go on from where you stopped, without repeating anything, and end with the result.";
  }
  return { text: parts.join("\n"), conclusion: "" };
}

export function feedbackOn({ conclusion }: Working): string {
  return conclusion
    ? `You have now worked it through, and concluded: ${conclusion}\nFinish with that conclusion.`
    : "Your number has not been worked out. Work it out before you finish, or give up.";
}

/**
 * Offered a tool that calculates, a small model writes a formula before it has understood the task. So the task is worked
 * through without that. It is the other way round if the working slips in its arithmetic, which the tool does better.
 */
export async function adviceOnFormulas(session: ReactSession): Promise<Advice | "halted" | undefined> {
  const { state, config } = session;
  const calls = state.turns.flatMap((turn) => turn.calls);
  if (state.working !== undefined || !asksForNumber(config.output?.json) || !calls.some(hasFormula)) return undefined;
  if (!calls.every(({ name }) => name === calls[0]?.name)) return undefined;
  const evidence = await Evidence.of(session);
  if (evidence.hasFiles || evidence.results.length > calls.length) return undefined;
  const working = await workOut(session, []);
  if (working === "halted") return working;
  const number = lastNumberIn(working.conclusion);
  const isSound = number !== undefined && canBeDerived(number, evidence.given, working.text);
  const feedback = isSound
    ? feedbackOn(working)
    : "If that is the whole calculation and it worked, finish with its result.";
  return { feedback, working: working.text };
}

export function hasFormula({ args }: CallState): boolean {
  return leavesOf(args).some(({ value }) => typeof value === "string" && FORMULA.test(value));
}

function asksForNumber(schema: JsonSchema | undefined): boolean {
  const fields = isObject(schema?.properties) ? Object.values(schema.properties) : [schema];
  return fields.some((field) => isObject(field) && (field.type === "number" || field.type === "integer"));
}
