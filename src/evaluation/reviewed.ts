// Reviewers' decisions on an agent's calls, as labelled records, and the metric that scores a run by them.
import { type Agent, isAgent, type Runtime } from "../api/agent.ts";
import { hostOf } from "../api/runtime.ts";
import type { Fact, RunFact, Stamped } from "../core/facts.ts";
import { canonical, isObject, type Json, type JsonObject } from "../core/json.ts";
import { checkOptions, invalidOption, is, type Rules } from "../core/options.ts";
import type { Result, TraceCall } from "../core/result.ts";
import type { ReviewRequest } from "../core/review.ts";
import { eachRun } from "../core/store.ts";
import { currentJob } from "../runtime/job-names.ts";
import { type Filter, filterRules, queryOf } from "../runtime/listings.ts";
import { asGiven } from "../tools/pipeline/edits.ts";

/** A call as it should be made or, if it was denied, as it should not. */
interface LabelledCall {
  tool: string;
  /** `unreviewed` is another call of a reviewed tool, which needed no approval. */
  decision: "approve" | "edit" | "deny" | "unreviewed";
  args: JsonObject;
  /** Of an edit: what the model had written. */
  proposed?: JsonObject;
  reason?: string;
  by?: string;
}

/** The fields of a run's input, or `input` if it was no object, and the label. */
export type ReviewedRecord = Record<string, unknown> & { expected: { run: string; calls: LabelledCall[] } };

/** Which runs to take, and from where. The default runtime is the agent's own. */
type ReviewedOptions = Omit<Filter, "agent"> & { runtime?: Runtime };

const { agent: _, ...runRules } = filterRules;
const rules: Rules<ReviewedOptions> = { ...runRules, runtime: is.object };

/** A labelled record for each of an agent's stored runs in which a person approved, edited or denied a call. Oldest first. */
export async function* reviewedRecords(agent: Agent, options: ReviewedOptions = {}): AsyncGenerator<ReviewedRecord> {
  if (!isAgent(agent)) throw invalidOption("reviewedRecords() takes the agent whose runs were reviewed.");
  checkOptions("reviewedRecords()", options, rules);
  const host = hostOf(options.runtime ?? agent.runtime);
  const job = options.job && (await currentJob(host, options.scope ?? "", options.job));
  // Runs in which another agent called this one count too.
  const { parent: _, ...query } = queryOf({ ...options, job, agent: agent.name });
  for await (const row of eachRun(host.storage, query)) {
    const reviews = decidedCalls(await host.storage.read(row.no));
    if (reviews.size === 0) continue;
    const log = await host.engine.read(row);
    const { input } = log.started;
    const calls = labelsOf(reviews, callsInTrace(log.result()));
    yield { ...(isObject(input) ? input : { input }), expected: { run: row.id, calls } };
  }
}

/** By the call's id. A request that expired was decided by nobody. */
function decidedCalls(facts: readonly Fact[]): Map<string, LabelledCall> {
  const requests = new Map<string, ReviewRequest>();
  const calls = new Map<string, LabelledCall>();
  for (const fact of facts as Stamped<RunFact>[]) {
    if (fact.type === "review_requested" && fact.request.kind === "call") requests.set(fact.request.id, fact.request);
    if (fact.type !== "decided" || fact.expired) continue;
    const { callId, tool, args = {}, givenArgs } = requests.get(fact.reviewId) ?? {};
    if (callId === undefined || tool === undefined) continue;
    const { decision } = fact;
    const proposed = givenArgs ?? args;
    const call: LabelledCall = { tool, decision: "approve", args: proposed, ...(decision.by && { by: decision.by }) };
    if (decision.decision === "deny")
      calls.set(callId, { ...call, decision: "deny", ...(decision.reason && { reason: decision.reason }) });
    else if (decision.decision === "edit")
      calls.set(callId, {
        ...call,
        decision: "edit",
        args: asGiven(decision.args as JsonObject, args, givenArgs),
        proposed,
      });
    // An edited call may be asked about again, and approving it then does not undo the edit.
    else if (calls.get(callId)?.decision !== "edit") calls.set(callId, call);
  }
  return calls;
}

function labelsOf(reviews: Map<string, LabelledCall>, made: readonly TraceCall[]): LabelledCall[] {
  const reviewed = [...reviews.values()];
  const unreviewed = made
    .filter(
      ({ callId, name, status }) =>
        status === "completed" && !reviews.has(callId) && reviewed.some(({ tool }) => tool === name),
    )
    .map(({ name, args }): LabelledCall => ({ tool: name, decision: "unreviewed", args }));
  const all = [...reviewed, ...unreviewed];
  // A call that was denied and later let through was only early.
  const allowed = new Set(all.filter(({ decision }) => decision !== "deny").map(textOf));
  return all.filter((call) => call.decision !== "deny" || !allowed.has(textOf(call)));
}

/**
 * The metric for `reviewedRecords`. A run is right if it makes each call that was approved, as it was edited, and no other
 * call of those tools that the reviewed run did not make.
 */
export function matchesReviews({ expected, result }: { expected: Json | undefined; result: Result }): {
  score: boolean;
  feedback?: string;
} {
  const given = isObject(expected) ? expected.calls : undefined;
  if (!Array.isArray(given) || !given.every((call) => isObject(call) && is.name[0](call.tool) && isObject(call.args)))
    throw new Error('Its label is not a list of reviewed "calls", as treadle labels writes.');
  const labels = given as unknown as LabelledCall[];
  const due = labels.filter(({ decision }) => decision !== "deny");
  const faults: string[] = [];
  for (const { name, args, status } of callsInTrace(result)) {
    if (!labels.some(({ tool }) => tool === name)) continue;
    const text = textOf({ tool: name, args });
    const denied = labels.find((label) => label.decision === "deny" && textOf(label) === text);
    if (denied) faults.push(`A reviewer denied ${text}.${denied.reason ? ` Their reason: ${denied.reason}` : ""}`);
    if (denied || status !== "completed") continue;
    const place = due.findIndex((label) => textOf(label) === text);
    if (place >= 0) due.splice(place, 1);
    else faults.push(`No reviewer approved ${text}.`);
  }
  for (const label of due.filter(({ decision }) => decision !== "unreviewed"))
    faults.push(
      `The call that a reviewer ${label.decision === "edit" ? "wrote" : "approved"} was not made: ${textOf(label)}.`,
    );
  return faults.length === 0 ? { score: true } : { score: false, feedback: faults.join("\n") };
}

function callsInTrace({ trace }: Pick<Result, "trace">): TraceCall[] {
  return trace.flatMap(({ calls }) => calls);
}

function textOf({ tool, args }: Pick<LabelledCall, "tool" | "args">): string {
  return `${tool} ${canonical(args)}`;
}
