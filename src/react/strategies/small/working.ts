// Has a small model work a number out in plain words. Inside a step's JSON it says how it would do so, and then guesses.
import { clip } from "../../../core/text.ts";
import type { ReactSession } from "../../session.ts";
import { sideRequestToAny } from "../../turn/side-request.ts";
import type { Evidence } from "../evidence.ts";
import { taskOf } from "./questions.ts";

const RESULT_LENGTH = 1000;
const CONCLUSION_LENGTH = 300;

export async function workOut(
  session: ReactSession,
  { results }: Evidence,
): Promise<{ text: string; conclusion: string } | "halted"> {
  // The results go before the task. After it, the model would only repeat the last of them.
  const notes = results.flatMap(({ text, failed }) => (failed ? [] : clip(text, RESULT_LENGTH))).slice(-5);
  const question = [...notes, taskOf(session)].join("\n\n");
  const system = [session.systemText(), "Work through the task step by step before you answer."]
    .filter(Boolean)
    .join("\n\n");
  const said = await sideRequestToAny(session, { purpose: "working", system, question });
  if (said === "halted") return said;
  const { text } = said;
  const conclusion = text.split("\n").findLast((line) => /\d/.test(line)) ?? "";
  return { text, conclusion: conclusion.slice(-CONCLUSION_LENGTH) };
}
