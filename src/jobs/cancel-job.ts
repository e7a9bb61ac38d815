import type { CallOptions } from "../agents/call-options.ts";
import { TreadleError } from "../core/errors.ts";
import { eachRun } from "../core/store.ts";
import type { Host } from "../runtime/host.ts";
import { currentJob } from "../runtime/job-names.ts";
import { hasRuns } from "../runtime/job-values.ts";
import type { ScopeOptions } from "../runtime/run-options.ts";
import { cancelRun } from "../runtime/runs.ts";
import { cancelBatches } from "./batch/providers.ts";

/** Resolves to the number of runs that were cancelled. The agent's models are needed to reach its provider. */
export async function cancelJob(
  host: Host,
  agent: object,
  name: string,
  { scope = "", ...call }: CallOptions & ScopeOptions,
): Promise<number> {
  const job = await currentJob(host, scope, name);
  if (!(await hasRuns(host.storage, scope, job))) throw new TreadleError("run_not_found", `There is no job "${name}".`);
  // The batches go first, since they cost money for as long as they run.
  await cancelBatches(host, await host.resolver.resolve(agent, call), { scope, job });
  let count = 0;
  for await (const row of eachRun(host.storage, { scope, job, ended: false, newestFirst: true })) {
    await cancelRun(host, row, "The job was cancelled.");
    count++;
  }
  return count;
}
