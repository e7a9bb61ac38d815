import { Causes } from "../../core/causes.ts";
import type { Status } from "../../core/result.ts";
import type { RunRow } from "../../core/store.ts";
import { addUsage, noUsage } from "../../core/usage.ts";
import type { Pass } from "../../runtime/job-reports.ts";
import { isHalted } from "./halts.ts";
import type { Failure, Totals } from "./shapes.ts";

const FAILING = new Set(["failed", "stopped", "cancelled"]);

/** Sums over a set of runs. */
export interface Tally extends Totals {
  failures: Map<Status, Causes>;
  haltCauses: Causes;
}

export function noTally(): Tally {
  return {
    runs: 0,
    statuses: {},
    halted: 0,
    retried: 0,
    usage: noUsage(),
    startedAt: Number.MAX_SAFE_INTEGER,
    updatedAt: 0,
    failures: new Map(),
    haltCauses: new Causes(),
  };
}

export function count(tally: Tally, row: RunRow): void {
  countRow(tally, row, 1);
  if (isHalted(row)) tally.halted++;
  if (isHalted(row) && row.summary?.reason) tally.haltCauses.add(row.summary.reason);
  if (row.summary) addUsage(tally.usage, row.summary.usage);
  tally.startedAt = Math.min(tally.startedAt, row.createdAt);
  tally.updatedAt = Math.max(tally.updatedAt, row.updatedAt);
}

/** Subtracts a failed try that a retry has replaced. Its usage stays counted. */
export function countAsRetried(tally: Tally, row: RunRow): void {
  countRow(tally, row, -1);
  tally.retried++;
}

/** The records of a pass that got no run. */
export function tallyOfRefusals({ refusals, startedAt, endedAt = startedAt }: Pass): Tally {
  const tally = { ...noTally(), startedAt, updatedAt: endedAt };
  for (const { status, ...cause } of refusals) {
    countStatus(tally, status, cause.count);
    causesOf(tally, status).merge(cause);
  }
  return tally;
}

function countRow(tally: Tally, { status, summary }: RunRow, count: 1 | -1): void {
  countStatus(tally, status, count);
  if (summary?.reason && FAILING.has(status)) causesOf(tally, status).add(summary.reason, count);
}

function countStatus(tally: Tally, status: Status, count: number): void {
  tally.runs += count;
  tally.statuses[status] = (tally.statuses[status] ?? 0) + count;
}

function causesOf({ failures }: Tally, status: Status): Causes {
  const causes = failures.get(status) ?? new Causes("latest");
  failures.set(status, causes);
  return causes;
}

export function added(...tallies: (Tally | undefined)[]): Tally {
  const sum = noTally();
  for (const tally of tallies) {
    if (!tally) continue;
    sum.halted += tally.halted;
    sum.retried += tally.retried;
    for (const [status, count] of Object.entries(tally.statuses)) countStatus(sum, status as Status, count);
    addUsage(sum.usage, tally.usage);
    sum.startedAt = Math.min(sum.startedAt, tally.startedAt);
    sum.updatedAt = Math.max(sum.updatedAt, tally.updatedAt);
    for (const [status, causes] of tally.failures)
      for (const cause of causes.list()) causesOf(sum, status).merge(cause);
    for (const cause of tally.haltCauses.list()) sum.haltCauses.merge(cause);
  }
  return sum;
}

export function sumOf(...tallies: (Tally | undefined)[]): Totals & { failures: Failure[] } {
  const { failures: byStatus, haltCauses, ...totals } = added(...tallies);
  const halts = haltCauses.list();
  const failures = [...byStatus].flatMap(([status, causes]) =>
    causes.list().map((cause) => {
      const same = halts.find(({ code, pattern }) => code === cause.code && pattern === cause.pattern);
      return { status, ...cause, halted: (status === "failed" && same?.count) || 0 };
    }),
  );
  failures.sort((a, b) => b.count - a.count);
  return { ...totals, startedAt: Math.min(totals.startedAt, totals.updatedAt), failures };
}
