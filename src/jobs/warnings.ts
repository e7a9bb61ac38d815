// Why a person should look at an answer, although its run has completed.

import { listed } from "../core/text.ts";
import type { Log } from "../engine/log.ts";
import type { State } from "../react/state.ts";
import { type FailedCall, failedTools } from "./failed-calls.ts";

export function warningFor(log: Log, failedCalls: readonly FailedCall[]): string | undefined {
  const tools = failedTools(failedCalls);
  if (tools.length > 0) return `The answer was given although ${listed(tools)} had failed.`;
  return log.started.program === "react" && mayClaimChange(log.state as State)
    ? "An earlier answer seemed to tell of a change that was not made, and this one may too."
    : undefined;
}

/** Whether a row was warned of a failed call, which a redo can select, and not of a claimed change. */
export function warnsOfFailedCall(row: { warning?: string; failedCalls?: readonly FailedCall[] }): boolean {
  return row.warning !== undefined && failedTools(row.failedCalls ?? []).length > 0;
}

/** A claim in words cannot be told for certain, so one that is repeated or reworded may have passed. */
function mayClaimChange({ changeClaimedAt, calls, lookups }: State): boolean {
  if (changeClaimedAt === undefined) return false;
  const writes = calls.started
    .slice(changeClaimedAt)
    .filter(({ effect, name }) => effect === "write" && !lookups?.has(name));
  return writes.every(({ observation }) => observation?.error);
}
