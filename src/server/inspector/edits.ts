// A call's events carry only the arguments that it ran with, so a person's edits are read from the log.
import type { Fact, RunFact } from "../../core/facts.ts";
import type { JsonObject } from "../../core/json.ts";
import type { Edit } from "./shapes.ts";

export function editsIn(runId: string, facts: readonly Fact[]): Edit[] {
  const requests = new Map<string, Extract<RunFact, { type: "review_requested" }>>();
  const edits = new Map<string, { edit: Edit; binding: string | undefined }>();
  for (const fact of facts as readonly unknown[] as RunFact[]) {
    if (fact.type === "review_requested" && fact.request.kind === "call") {
      const { id, callId = "" } = fact.request;
      requests.set(id, fact);
      // The same question again means that the edit was refused.
      if (edits.get(callId)?.binding === fact.binding) edits.delete(callId);
    } else if (fact.type === "decided" && fact.decision.decision === "edit") {
      const asked = requests.get(fact.reviewId);
      if (!asked) continue;
      const { callId = "", givenArgs, args = {} } = asked.request;
      const before = edits.get(callId)?.edit.before ?? givenArgs ?? args;
      const edit = { runId, callId, by: fact.decision.by, before, after: fact.decision.args as JsonObject };
      edits.set(callId, { edit, binding: asked.binding });
    }
  }
  return [...edits.values()].map(({ edit }) => edit);
}
