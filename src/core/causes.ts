// Groups failures for a person to read. The command line and the inspector share it, so that they agree.
import type { Reason } from "./reason.ts";
import { clip } from "./text.ts";

/** Beyond so many causes, those of each code are counted together. */
const MAX_CAUSES = 20;
const MESSAGE_LENGTH = 400;

export interface Cause {
  code: string;
  /** What its messages have in common. Absent for the failures that were counted together. */
  pattern?: string;
  /** That of one of them. */
  message: string;
  count: number;
}

/**
 * A message without what differs from record to record: words with digits, and quoted values. The first quotation is
 * taken for a name and stays, unless it follows a colon.
 */
export function patternOf(message: string): string {
  let quotations = 0;
  return clip(message, MESSAGE_LENGTH)
    .replace(/(: )?"(?:[^"\\]|\\.)*"/g, (quotation, colon) => (quotations++ === 0 && !colon ? quotation : '"…"'))
    .replace(/[\w.-]+/g, (word) => (/\d/.test(word) ? "#" : word));
}

export class Causes {
  readonly #causes = new Map<string, Cause>();
  readonly #example: "first" | "latest";

  /** `example` says whose message stands for a cause. */
  constructor(example: "first" | "latest" = "first") {
    this.#example = example;
  }

  /** A count of -1 takes a failure back. */
  add({ code, message }: Reason, count = 1): void {
    this.merge({ code, pattern: patternOf(message), message: clip(message, MESSAGE_LENGTH), count });
  }

  merge(cause: Cause): void {
    const own = `${cause.code} ${cause.pattern}`;
    const fits = cause.pattern !== undefined && (this.#causes.has(own) || this.#causes.size < MAX_CAUSES);
    const key = fits ? own : cause.code;
    const known = this.#causes.get(key);
    if (known) known.count += cause.count;
    else this.#causes.set(key, fits ? { ...cause } : { ...cause, pattern: undefined });
    if (known && this.#example === "latest" && cause.count > 0) known.message = cause.message;
  }

  /** The commonest first. */
  list(): Cause[] {
    return [...this.#causes.values()].filter(({ count }) => count > 0).sort((a, b) => b.count - a.count);
  }
}
