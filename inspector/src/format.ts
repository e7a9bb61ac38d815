import type { Status } from "../../src/core/result.ts";
import type { Usage } from "../../src/core/usage.ts";

const whole = new Intl.NumberFormat("en");
const short = new Intl.NumberFormat("en", { notation: "compact", maximumFractionDigits: 1 });
const money = new Intl.NumberFormat("en", {
  maximumSignificantDigits: 3,
  maximumFractionDigits: 2,
  roundingPriority: "morePrecision",
});

export const STATUS_NAMES: Readonly<Record<Status, string>> = {
  completed: "Completed",
  failed: "Failed",
  stopped: "Stopped",
  cancelled: "Cancelled",
  waiting_for_review: "Needs review",
  running: "Running",
  queued: "Queued",
};

export const number = (value: number): string => whole.format(value);
export const compact = (value: number): string =>
  value < 10_000 ? whole.format(Math.round(value)) : short.format(value);
/** `≈` marks a count that holds estimates. */
export const tokens = (count: number, { estimated }: Pick<Usage, "estimated">): string =>
  `${estimated ? "≈" : ""}${compact(count)}`;
export const tokensInAndOut = (usage: Usage): string =>
  `${tokens(usage.inputTokens, usage)} in, ${tokens(usage.outputTokens, usage)} out`;
export const cost = (value: number): string => money.format(value);
export const counted = (count: number, noun: string): string => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;

/** Never rounds up to all or down to none. */
export function percent(part: number, total: number): string {
  if (part <= 0) return "0%";
  const share = (100 * part) / total;
  if (share < 1) return "<1%";
  return `${part < total ? Math.min(99, Math.round(share)) : Math.round(share)}%`;
}

export function duration(ms: number): string {
  if (ms < 1000) return `${Math.max(0, Math.round(ms))} ms`;
  if (ms < 59_950) return `${Number((ms / 1000).toFixed(1))} s`;
  const seconds = Math.round(ms / 1000);
  const pair = (large: number, unit: string, small: number, smallUnit: string): string =>
    `${Math.floor(large)} ${unit}${small >= 1 ? ` ${Math.floor(small)} ${smallUnit}` : ""}`;
  if (seconds < 3600) return pair(seconds / 60, "min", seconds % 60, "s");
  if (seconds < 86_400) return pair(seconds / 3600, "h", (seconds % 3600) / 60, "min");
  return pair(seconds / 86_400, "d", (seconds % 86_400) / 3600, "h");
}

export function relative(at: number): string {
  const ms = Date.now() - at;
  if (ms > -1000 && ms < 10_000) return "just now";
  const amount = duration(Math.round(Math.abs(ms) / 1000) * 1000)
    .split(" ", 2)
    .join(" ");
  return ms < 0 ? `in ${amount}` : `${amount} ago`;
}

/** For a time that may have passed without anything having happened yet. */
export const dueText = (at: number): string => (at - Date.now() < 1000 ? "due now" : relative(at));

/** As exact as a chart with steps of this length needs. */
export function clock(at: number, stepMs: number): string {
  const today = new Date(at).toDateString() === new Date().toDateString();
  return new Date(at).toLocaleString(undefined, {
    ...((!today || stepMs >= 86_400_000) && { month: "short", day: "numeric" }),
    ...(stepMs < 86_400_000 && { hour: "2-digit", minute: "2-digit" }),
    ...(stepMs < 60_000 && { second: "2-digit" }),
  });
}
