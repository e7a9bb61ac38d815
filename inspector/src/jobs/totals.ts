import type { Status } from "../../../src/core/result.ts";
import type { Totals } from "../../../src/server/inspector/shapes.ts";
import { number } from "../format.ts";

export function countOf({ statuses }: Totals, ...wanted: Status[]): number {
  return wanted.reduce((sum, status) => sum + (statuses[status] ?? 0), 0);
}

export const unsuccessful = (totals: Totals): number => countOf(totals, "failed", "stopped", "cancelled");

/** Follows a count of failures. */
export const haltedNote = ({ halted }: { halted: number }): string => (halted > 0 ? ` (${number(halted)} halted)` : "");

export const pollMs = ({ counting }: { counting: boolean }): number => (counting ? 200 : 2000);
