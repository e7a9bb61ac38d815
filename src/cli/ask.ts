// Reviews in place, for a person at the terminal.

import { userInfo } from "node:os";
import type { Runtime } from "../api/agent.ts";
import { problemWithDecision } from "../core/decisions.ts";
import type { JsonSchema } from "../core/json.ts";
import { asText, isObject } from "../core/json.ts";
import { DECISIONS, type Decision, type ReviewRequest } from "../core/review.ts";
import type { Keyboard } from "./keyboard.ts";
import { screen } from "./output/screen.ts";
import { typedJson } from "./typed-json.ts";

export function currentUser(): string | undefined {
  try {
    return userInfo().username;
  } catch {
    return process.env.USER;
  }
}

/** All of a request, since a person must see all that they approve. */
export function describeRequest({ message, args, givenArgs, result, schema, deadline }: ReviewRequest): string {
  const json = (value: object): string => JSON.stringify(value, null, JSON.stringify(value).length > 80 ? 2 : 0);
  const lines = [
    message,
    args && `Arguments: ${json(givenArgs ?? args)}`,
    args && givenArgs && `The tool gets: ${json(args)}`,
    result !== undefined && `Result: ${asText(result)}`,
    schema && !isPlainText(schema) && `The answer has to fit: ${json(schema)}`,
    deadline && `Denied if not decided by ${new Date(deadline).toISOString()}`,
  ];
  return lines.filter(Boolean).join("\n");
}

/** Resolves to how many of the requests the person decided. */
export async function askAbout(app: Runtime, keyboard: Keyboard, requests: readonly ReviewRequest[]): Promise<number> {
  let decided = 0;
  for (const request of requests) {
    await keyboard.dropTypeAhead();
    screen.line(`\n${describeRequest(request)}`, "yellow");
    const decision = await (request.kind === "input" ? askAnswer : askDecision)(keyboard, request);
    if (!decision) continue;
    const outcome = await app.decide(request.id, { ...decision, by: currentUser() });
    if (outcome !== "applied") screen.line(`That request is ${outcome.replace("_", " ")}.`);
    decided++;
  }
  return decided;
}

function isPlainText(schema: JsonSchema): boolean {
  return schema.type === "string" && Object.keys(schema).length === 1;
}

/** Typed text is the answer as it stands if the request takes that, and is otherwise read as JSON. */
export async function answerFrom(request: ReviewRequest, text: string): Promise<Decision> {
  const asText: Decision = { decision: "answer", value: text };
  const value = typedJson(text);
  const takesText = request.schema ? !(await problemWithDecision(request, asText)) : typeof value !== "object";
  return takesText || value === undefined ? asText : { decision: "answer", value };
}

async function askAnswer(keyboard: Keyboard, request: ReviewRequest): Promise<Decision | undefined> {
  for (;;) {
    const text = await keyboard.ask("Your answer (/deny declines, and an empty line leaves it for later): ");
    if (!text) return undefined;
    if (text === "/deny") return { decision: "deny" };
    const decision = await answerFrom(request, text);
    const problem = await problemWithDecision(request, decision);
    if (!problem) return decision;
    screen.line(problem, "red");
  }
}

async function askDecision(keyboard: Keyboard, { kind }: ReviewRequest): Promise<Decision | undefined> {
  const choices = DECISIONS[kind];
  for (;;) {
    const answer = (
      await keyboard.ask(`${choices.map((choice) => `[${choice[0]}]${choice.slice(1)}`).join(", ")} or [l]ater? `)
    )?.toLowerCase();
    if (answer === undefined || (answer !== "" && "later".startsWith(answer))) return undefined;
    const word = { y: "approve", yes: "approve", n: "deny", no: "deny" }[answer] ?? answer;
    const decision = choices.find((choice) => word !== "" && choice.startsWith(word));
    const more = async (prompt: string): Promise<string | undefined> => (await keyboard.ask(prompt)) || undefined;
    if (decision === "approve")
      return { decision, message: kind === "limit" ? await more("A message for the agent (optional): ") : undefined };
    if (decision === "deny" || decision === "abandon") return { decision, reason: await more("Why? (optional): ") };
    if (decision === "happened") return { decision, result: await more("What was its result? (optional): ") };
    if (decision === "retry") return { decision };
    if (decision === "edit") {
      const args = typedJson(await more("The new arguments, as JSON: "));
      if (isObject(args)) return { decision, args };
      screen.line("That is not a JSON object.", "red");
    }
  }
}
