// What became of a request, whoever decided it.
import type { VNode } from "preact";
import type { Decision } from "../../../src/core/review.ts";
import { STATUS_NAMES } from "../format.ts";
import { Icon } from "../ui/icons.tsx";
import { Labelled, When } from "../ui/parts.tsx";
import { oneLine, Value } from "../ui/value.tsx";
import { decisionText, isApprover, kindOf } from "./kinds.ts";
import type { Tracked } from "./requests.ts";

const isRefusal = (decision: Decision | undefined): boolean => ["deny", "abandon"].includes(decision?.decision ?? "");

export function headlineOf({ request, status: { state, decision, runStatus } }: Tracked): string {
  if (state === "decided" && decision) return decisionText(request, decision);
  if (state === "expired") return kindOf(request).expired;
  if (state === "withdrawn") return "Withdrawn by its run before anyone decided";
  return runStatus ? "Its run was ended before anyone decided" : "Its run has been deleted";
}

/** What came with a decision, with a name for it. */
export function detailOf(decision: Decision | undefined): [label: string, value: unknown] | undefined {
  if (decision?.decision === "edit") return ["Arguments as edited", decision.args];
  if (decision?.decision === "answer") return ["Answer", decision.value];
  if (decision && "reason" in decision && decision.reason) return ["Reason", decision.reason];
  return decision && "message" in decision && decision.message ? ["Message", decision.message] : undefined;
}

/** What has followed from the decision. `isTrouble` is set where that is not what the person meant. */
function followUpOf({ request, status }: Tracked): { text: string; result?: unknown; isTrouble?: boolean } | undefined {
  const { state, decision, outcome, served, runStatus } = status;
  const runs = request.kind === "call" || decision?.decision === "retry";
  if (state === "closed" || state === "withdrawn" || !decision || !runStatus) return undefined;
  if (served === false && (outcome ? outcome.kind === "due" : runStatus === "waiting_for_review")) {
    const text = `Nothing has come of it yet. This server does not have the agent "${request.agent}", so the run goes on only in a process that does.`;
    return { text, isTrouble: true };
  }
  if (!outcome) return { text: `The run is now: ${STATUS_NAMES[runStatus].toLowerCase()}.` };
  if (isRefusal(decision)) {
    if (request.kind === "interrupted") return state === "decided" ? { text: "It may have taken effect." } : undefined;
    return request.kind === "call" && !isApprover(request) ? { text: "The tool did not run." } : undefined;
  }
  switch (outcome.kind) {
    case "due":
      return {
        text: runStatus === "failed" ? "The run has halted before acting on it." : "The run has not acted on it yet.",
      };
    case "running":
      return { text: "The tool has started, and has not returned yet." };
    case "waiting":
      return { text: "The tool has started, and waits for a signal or a time." };
    case "returned":
      return runs && !isApprover(request)
        ? { text: "The tool returned", result: outcome.result }
        : { text: "The run has it." };
    case "failed":
      return { text: `The call failed (${outcome.code})`, result: outcome.result, isTrouble: true };
    case "asked":
      return { text: "The call has not finished. It has led to another request.", isTrouble: true };
    case "never_ran":
      return { text: "The run ended before the tool ran.", isTrouble: true };
    case "unknown":
      return { text: "The run ended before the call did. It may have taken effect.", isTrouble: true };
  }
}

export function Outcome({ tracked }: { tracked: Tracked }): VNode {
  const { state, decision, decidedAt } = tracked.status;
  const followUp = followUpOf(tracked);
  const detail = state === "decided" ? detailOf(decision) : undefined;
  const isAgreed = state === "decided" && !isRefusal(decision);
  const tone = followUp?.isTrouble ? "warn" : isAgreed ? "good" : state === "decided" ? "bad" : "plain";
  return (
    <div class={`outcome ${tone}`} role="status">
      <p class="headline">
        <Icon name={followUp?.isTrouble ? "alert" : isAgreed ? "check" : state === "expired" ? "clock" : "cross"} />
        <b>{oneLine(headlineOf(tracked))}</b>
        <span class="faint">{decidedAt !== undefined && <When at={decidedAt} />}</span>
      </p>
      {tracked.attempt === "late" && <p>It was no longer open when your decision arrived, so that changed nothing.</p>}
      {detail && (
        <Labelled label={detail[0]}>
          <Value value={detail[1]} />
        </Labelled>
      )}
      {followUp?.result === undefined ? (
        followUp && <p>{oneLine(followUp.text)}</p>
      ) : (
        <Labelled label={oneLine(followUp.text)}>
          <Value value={followUp.result} />
        </Labelled>
      )}
    </div>
  );
}
