// A halted run has failed without ending, so it can be resumed.
import type { RunRow } from "../../core/store.ts";
import { isScored } from "../../runtime/evaluation-jobs.ts";
import type { Service } from "../service.ts";
import type { Halt } from "./shapes.ts";

export const isHalted = ({ status, ended }: RunRow): boolean => status === "failed" && !ended;

/** Resolves to nothing unless the run is halted. It has a time only if this server's sweep would take it up. */
export async function haltOf({ host, worker }: Service, row: RunRow): Promise<Halt | undefined> {
  if (!isHalted(row)) return undefined;
  const retryAt = worker.retryAt(row);
  const isOurs = worker.isWorking && worker.agents.has(row.agent) && row.parent === null;
  if (!isOurs || retryAt === Infinity || (row.job !== null && host.cluster)) return {};
  return (await worker.jobs.isLeft(row, 0)) && !(await isScored(host.storage, row)) ? { retryAt } : {};
}
