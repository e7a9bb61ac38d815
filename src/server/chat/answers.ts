// The decisions in an assistant message that the client sends back: approvals, and the outputs of its own tools.

import type { Decision } from "../../core/review.ts";
import { visibleRequest } from "../decisions.ts";
import { refusal } from "../refusals.ts";
import { partIdOf } from "../ui-message.ts";
import { type Chat, runOf } from "./chat.ts";
import { type CheckedAnswers, type ClientAnswer, checkAnswers } from "./decide.ts";
import { runIdOf, storedEvents } from "./history.ts";
import type { SentMessage } from "./sent.ts";

export async function readAnswers(chat: Chat, message: SentMessage): Promise<CheckedAnswers> {
  const checked = await checkAnswers(chat, [
    ...(await approvalsIn(chat, message)),
    ...(await outputsIn(chat, message)),
  ]);
  if (checked) return checked;
  throw refusal(
    "invalid_request",
    "The last message must be the user's, or answer an approval, a question or a call of this chat.",
  );
}

async function approvalsIn(chat: Chat, { parts }: SentMessage): Promise<ClientAnswer[]> {
  const answers = new Map<string, ClientAnswer>();
  for (const { state, approval } of parts) {
    if (state !== "approval-responded" || approval?.approved === undefined || answers.has(approval.id)) continue;
    const request = await visibleRequest(chat, approval.id);
    const [yes, no] = request.kind === "interrupted" ? (["retry", "abandon"] as const) : (["approve", "deny"] as const);
    const decision = approval.approved ? { decision: yes } : { decision: no, reason: approval.reason };
    answers.set(approval.id, { runId: request.runId, request, decision });
  }
  return [...answers.values()];
}

/** An output that the server has taken is sent back as `providerExecuted`, so one without that is new. */
async function outputsIn(chat: Chat, { id, parts }: SentMessage): Promise<ClientAnswer[]> {
  const outputs = new Map(
    parts
      .filter(
        ({ state, providerExecuted }) =>
          !providerExecuted && (state === "output-available" || state === "output-error"),
      )
      .map((part) => [part.toolCallId, part]),
  );
  const row = outputs.size > 0 && ((await runOf(chat, id)) ?? (await runOf(chat, runIdOf(id))));
  const answers = new Map<string, ClientAnswer>();
  for (const event of row ? await storedEvents(chat, row) : []) {
    for (const request of event.type === "AGENT_PAUSED_FOR_REVIEW" ? event.reviews : []) {
      const part = request.kind === "input" && outputs.get(partIdOf(request));
      if (!part) continue;
      const decision: Decision =
        part.state === "output-error"
          ? { decision: "deny", reason: part.errorText }
          : { decision: "answer", value: part.output ?? null };
      answers.set(request.id, { runId: request.runId, request, decision });
    }
  }
  return [...answers.values()];
}
