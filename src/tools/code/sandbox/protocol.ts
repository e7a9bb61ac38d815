// What the host and a sandbox's worker say to each other, and the limits that both enforce.
import type { Reason } from "../../../core/reason.ts";
import { counted } from "../../../core/text.ts";

export interface Limits {
  /** The time that a script computes for. Its waits for calls do not count. */
  timeoutMs: number;
  maxMemoryBytes: number;
  maxCalls: number;
  /** Of the returned value, as JSON. */
  maxOutputLength: number;
}

export const MAX_CODE_LENGTH = 100_000;
export const MAX_ARGUMENTS_LENGTH = 1_000_000;
/** All arguments and results together, since the host holds them while the script runs. */
export const MAX_EXCHANGED_LENGTH = 32_000_000;
export const MAX_LOG_LENGTH = 10_000;

/** With the results that it is given and their order, this decides all that a script does. */
export interface Script {
  code: string;
  toolNames: string[];
  /** For `Math.random`. */
  seed: number;
  /** Its clock stands at this time until it is given a result. */
  startedAt: number;
  limits: Limits;
}

/** What came of a call. Calls are numbered from 0, as the script makes them. */
export interface CallResult {
  call: number;
  at: number;
  failed: boolean;
  /** The value, or the error's `{ code, message }`. */
  json: string;
}

/** Starts a new script, or else goes on with the last. */
export interface Request {
  script?: Script;
  results: CallResult[];
}

/** What a script did until it could do no more. */
export interface Reply {
  calls: { name: string; json: string }[];
  /** The calls that it has put in a `Promise.race` or a `Promise.any`. */
  raced?: number[];
  logs: string;
  /** Without `json` if it returned nothing. `after` counts the results that it had been given. */
  returned?: { json?: string; after: number };
  failure?: Reason & { line?: number };
  /** Since it started. */
  spentMs: number;
}

export function overLimit(what: string): Reason {
  return { code: "script_limit", message: what };
}

export function outOfTime({ timeoutMs }: Limits): Reason {
  return overLimit(`It reached its time limit of ${counted(timeoutMs, "ms", "ms")} of computing.`);
}

export function outOfMemory({ maxMemoryBytes }: Limits): Reason {
  return overLimit(`It ran out of memory, of which the limit is ${counted(maxMemoryBytes, "byte")}.`);
}
