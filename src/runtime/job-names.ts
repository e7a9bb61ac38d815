// Each fresh start of a job adds one to its number: `march`, `march@2`, and so on.
import { eachRun } from "../core/store.ts";
import { jobSpendName } from "../engine/budget.ts";
import type { Host } from "./host.ts";
import { hasRuns } from "./job-values.ts";
import { cancelRun } from "./runs.ts";

const counterOf = (scope: string, name: string): string => `job:${JSON.stringify([scope, name])}`;

/** The name of the value that holds the job of the last evaluation that was finished under a name. */
export function latestEvaluationName(scope: string, name: string): string {
  return `evaluated:${JSON.stringify([scope, name])}`;
}

/** Every job that a name has stood for, the current one last. */
export async function jobsNamed({ storage }: Host, scope: string, name: string): Promise<string[]> {
  const { restarts = 0 } = ((await storage.value(counterOf(scope, name))) ?? {}) as { restarts?: number };
  return [name, ...Array.from({ length: restarts }, (_, index) => `${name}@${index + 2}`)];
}

export async function currentJob(host: Host, scope: string, name: string, fresh = false): Promise<string> {
  const { storage } = host;
  const job = (await jobsNamed(host, scope, name)).pop() as string;
  if (!fresh) return job;
  const hasSpent = (await storage.value(jobSpendName(scope, job))) !== undefined;
  if (!hasSpent && !(await hasRuns(storage, scope, job))) return job;
  // The old job's unfinished runs would otherwise stand ahead on their keys, and ask a second time for the same write.
  for await (const row of eachRun(storage, { scope, job, ended: false, newestFirst: true })) {
    await cancelRun(host, row, "The job was started afresh.");
  }
  await storage.commit({ add: [[counterOf(scope, name), { restarts: 1 }]] });
  return currentJob(host, scope, name);
}
