// What is stored about a job beside its runs. A job that waits for input may have all its runs pruned and then go on, so its
// budget, and the mark that it is an evaluation, outlast them.

import type { Storage } from "../core/store.ts";
import { jobBudgetName, jobSizeName, jobSpendName } from "../engine/budget.ts";
import { jobBatchName } from "../react/turn/batch.ts";
import { jobBlockedName, jobScoredName } from "./evaluation-jobs.ts";
import { jobPassName, jobScoresName } from "./job-reports.ts";

const prunedName = (scope: string, job: string): string => `pruned:${JSON.stringify([scope, job])}`;

/** The value that holds the redos that are under way. */
export const jobRedosName = (scope: string, job: string): string => `redos:${JSON.stringify([scope, job])}`;

/** The value that says what the job's passes have read of their records. */
export const jobReadsName = (scope: string, job: string): string => `reads:${JSON.stringify([scope, job])}`;

const ALL = [
  jobSpendName,
  jobSizeName,
  jobBudgetName,
  jobScoredName,
  jobBlockedName,
  jobRedosName,
  jobReadsName,
  jobBatchName,
  prunedName,
];

/** A job that was pruned `byName` starts from nothing at its next pass. */
export async function pruneJobValues(storage: Storage, scope: string, job: string, byName: boolean): Promise<void> {
  if (await hasRuns(storage, scope, job)) return;
  // These hold records and labels, which must not outlast the runs.
  await storage.commit({ set: [jobPassName, jobScoresName].map((nameOf) => [nameOf(scope, job), undefined]) });
  const hasBudget = Object.keys((await storage.value(jobBudgetName(scope, job))) ?? {}).length > 0;
  const isEvaluation = (await storage.value(jobScoredName(scope, job))) === true;
  if (!hasBudget && !isEvaluation) await forget(storage, scope, job);
  else if (byName || !hasBudget) await storage.commit({ set: [[prunedName(scope, job), true]] });
}

/** Called when a pass starts. */
export async function forgetIfPruned(storage: Storage, scope: string, job: string): Promise<void> {
  if ((await storage.value(prunedName(scope, job))) === undefined) return;
  if (await hasRuns(storage, scope, job)) await storage.commit({ set: [[prunedName(scope, job), undefined]] });
  else await forget(storage, scope, job);
}

export async function hasRuns(storage: Storage, scope: string, job: string): Promise<boolean> {
  return (await storage.list({ scope, job, limit: 1 })).length > 0;
}

function forget(storage: Storage, scope: string, job: string): Promise<boolean> {
  return storage.commit({ set: ALL.map((nameOf) => [nameOf(scope, job), undefined]) });
}
