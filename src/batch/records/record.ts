import { TreadleError } from "../../core/errors.ts";
import type { Json } from "../../core/json.ts";

/** One record of a file, or why that part of the file could not be read. `line` is where it starts, from 1. */
export type SourceRecord = { line: number; value: Json } | Problem;

export interface Problem {
  line: number;
  problem: string;
  /** The start of what could not be read. */
  text: string;
}

export const MAX_RECORD_BYTES = 8 * 1024 * 1024;
export const TOO_LARGE = "The record is over the limit of 8 MB. Shorten it, or split it into several.";

const EXCERPT_LENGTH = 1000;

export function isTooLarge(text: string): boolean {
  return text.length * 3 > MAX_RECORD_BYTES && Buffer.byteLength(text) > MAX_RECORD_BYTES;
}

export function problemAt(line: number, problem: string, text: string): Problem {
  // Copied, since a slice would keep all of a huge line in memory.
  return { line, problem, text: Buffer.from(text.slice(0, EXCERPT_LENGTH)).toString() };
}

export function badInput(message: string, cause?: unknown): TreadleError {
  return new TreadleError("bad_input", message, cause === undefined ? {} : { cause });
}
