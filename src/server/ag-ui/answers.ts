// The decisions in what a client sends: its answers to interrupts, and the results of the tools that it has run.

import { problemWithDecision } from "../../core/decisions.ts";
import type { Decision, ReviewRequest } from "../../core/review.ts";
import { openRequests } from "../../engine/inbox.ts";
import { type Chat, runOf } from "../chat/chat.ts";
import { type CheckedAnswers, type ClientAnswer, checkAnswers } from "../chat/decide.ts";
import { visibleRequest } from "../decisions.ts";
import { checked, parseJson } from "../reading.ts";
import { refusal } from "../refusals.ts";
import { name } from "../schemas.ts";
import { type Message, partsOf, type ResumeEntry, type RunAgentInput } from "./input.ts";
import { decisionOf, toolCallIdOf, WAIT_PREFIX } from "./interrupts.ts";

export async function readAnswers(
  chat: Chat,
  { resume, messages }: RunAgentInput,
): Promise<CheckedAnswers | undefined> {
  const answers: ClientAnswer[] = [];
  for (const entry of resume ?? []) answers.push(await answerOf(chat, entry));
  return checkAnswers(chat, [...answers, ...(await toolResultsIn(chat, messages))]);
}

async function answerOf(chat: Chat, entry: ResumeEntry): Promise<ClientAnswer> {
  const { interruptId: id, status, payload } = entry;
  if (id.startsWith(WAIT_PREFIX)) return { runId: checked("interrupt's id", name, id.slice(WAIT_PREFIX.length)) };
  const request = await visibleRequest(chat, id);
  if ((request.scope ?? "") !== chat.scope) throw refusal("review_not_found", `There is no request "${id}".`);
  const { runId, role } = request;
  if (chat.caller.hasRole(role)) return { runId, request, decision: decisionOf(request, entry) };
  // The protocol has the client answer every interrupt, also one that is not its to decide.
  if (status === "cancelled" || payload === undefined || payload === null) return { runId, request };
  throw refusal("forbidden", `Only someone with the role "${role}" may decide this request.`);
}

/** The results after the last message of the assistant, where they answer a call that still waits for one. */
async function toolResultsIn(chat: Chat, messages: readonly Message[]): Promise<ClientAnswer[]> {
  const latest = messages.slice(messages.findLastIndex(({ role }) => role === "assistant") + 1);
  const results = new Map(latest.filter(({ role }) => role === "tool").map((each) => [each.toolCallId ?? "", each]));
  const lastId = [...results.keys()].at(-1) ?? "";
  const lastRun = name.safeParse(lastId.slice(0, lastId.lastIndexOf(":"))).data;
  const row = lastRun && (await runOf(chat, lastRun));
  const answers: ClientAnswer[] = [];
  for (const request of row && !row.ended ? await openRequests(chat.service.host.engine, row) : []) {
    const { runId, callId = "", external, childRunId } = request;
    const result = external && childRunId === undefined && results.get(toolCallIdOf(runId, callId));
    if (result) answers.push({ runId, request, decision: await decisionIn(result, request) });
  }
  return answers;
}

/** A result is always sent as text. It is read as JSON if the tool's schema does not take text. */
async function decisionIn(result: Message, request: ReviewRequest): Promise<Decision> {
  if (result.error) return { decision: "deny", reason: result.error };
  const parts = partsOf(result);
  if (parts.some(({ type }) => type !== "text")) throw refusal("invalid_request", "A tool's result can only be text.");
  const text = parts.map((part) => part.text).join("\n");
  const asText: Decision = { decision: "answer", value: text };
  if (!(await problemWithDecision(request, asText))) return asText;
  try {
    return { decision: "answer", value: parseJson(text) };
  } catch {
    return asText;
  }
}
