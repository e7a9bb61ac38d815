// A chat client's answers to the requests of one run, whichever protocol they came in.
import type { Decision, ReviewRequest } from "../../core/review.ts";
import type { RunRow } from "../../core/store.ts";
import { type Launched, relaunch } from "../../runtime/runs.ts";
import { checkDecision, decideAs } from "../decisions.ts";
import { refusal } from "../refusals.ts";
import { type Chat, runOf } from "./chat.ts";
import { checkSize } from "./sent.ts";

export interface ClientAnswer {
  runId: string;
  /** Absent if the run waits for a signal or a time. */
  request?: ReviewRequest;
  /** Absent if the client only asks whether others have decided. */
  decision?: Decision;
}

export interface CheckedAnswers {
  row: RunRow;
  answers: readonly ClientAnswer[];
  requestIds: string[];
}

/** All are checked first, so that none is stored if one would be refused. Resolves to nothing if there are none. */
export async function checkAnswers(chat: Chat, answers: readonly ClientAnswer[]): Promise<CheckedAnswers | undefined> {
  if (!answers[0]) return undefined;
  const row = await runOf(chat, answers[0].runId);
  const isOfRow = ({ runId, request }: ClientAnswer): boolean =>
    runId === row?.id && (!request || (request.scope ?? "") === chat.scope);
  if (!row || row.agent !== chat.agent.name || !answers.every(isOfRow))
    throw refusal("review_not_found", "These answers do not belong to one run of this thread and agent.");
  const requestIds = answers.flatMap(({ request }) => request?.id ?? []);
  if (new Set(requestIds).size < requestIds.length) throw refusal("invalid_request", "A request is answered twice.");
  for (const { request, decision } of answers) {
    if (!request || !decision) continue;
    checkSize(chat, "An answer", decision);
    await checkDecision(chat, request, decision);
  }
  return { row, answers, requestIds };
}

/** Stores the decisions and launches their run. If someone else has decided first, the run goes on with their decision. */
export function applyAnswers(chat: Chat, { row, answers }: CheckedAnswers): Promise<Launched> {
  const { host, worker, call } = chat.service;
  return worker.admit(async () => {
    for (const { request, decision } of answers) if (request && decision) await decideAs(chat, request, decision);
    return relaunch(host, chat.agent, row, call);
  });
}
