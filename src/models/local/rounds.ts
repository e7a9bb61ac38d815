// Replies that are written together take their steps in rounds, so that one pass over the weights serves them all.
// llama.cpp makes one pass only of sequences with consecutive numbers and equally many tokens, so a round has one width.
import { Semaphore } from "../../platform/semaphore.ts";

/** What a reply could evaluate in the next round. */
export interface Offer {
  /** The number of its sequence. */
  lane: number;
  /** Its tokens that are certain and not yet evaluated. */
  known: number;
  /** For each token that is guessed to follow, the chance that it is of use. */
  chances: readonly number[];
}

const WIDTHS = [1, 2, 3, 4, 8, 12, 16];
/** The tokens of one pass on a CPU. An abort is noticed between two passes. */
export const MAX_PASS_TOKENS = 64;
/** The CPU's kernels for 4-bit weights take four tokens at once, and any that are left over one by one. */
export const GROUP = 4;
/** They take sixteen for the cost of three groups. */
const BLOCK = 16;
/** A full round is much the cheapest. So long it waits for a reply's reader, or for a run to make its next request. */
const PATIENCE_MS = 20;
/** And for so many passes over a new prompt. */
const PATIENCE_PASSES = 4;

/** The time of a pass, where that of a single token is 1. docs/benchmarks.md has the measurements. */
function costOf(tokens: number): number {
  const groups = 3 * Math.floor(tokens / BLOCK) + Math.floor((tokens % BLOCK) / GROUP);
  return (groups > 0 ? 0.9 + 1.2 * groups : 0.1) + 0.9 * (tokens % GROUP);
}

/** The width at which the most tokens are expected to be of use, for the time that they take. */
export function widthFor(offers: readonly Offer[]): number {
  const lanes = new Set(offers.map(({ lane }) => lane));
  const passes: number[] = [];
  for (const first of [...lanes].filter((lane) => !lanes.has(lane - 1))) {
    let count = 1;
    while (lanes.has(first + count)) count++;
    passes.push(count);
  }
  const sum = (values: readonly number[]): number => values.reduce((total, value) => total + value, 0);
  const rateAt = (width: number): number =>
    sum(offers.map(({ known, chances }) => (width <= known ? width : known + sum(chances.slice(0, width - known))))) /
    sum(passes.map((count) => costOf(count * width)));
  const possible = WIDTHS.filter((width) => width * offers.length <= MAX_PASS_TOKENS);
  return possible.reduce((best, width) => (rateAt(width) > rateAt(best) ? width : best));
}

export class Rounds {
  readonly #turn = new Semaphore(1);
  readonly #waiting: (Offer & { take(width: number): Promise<void> })[] = [];
  readonly #beforePass: () => void;
  #members = 0;
  #lastSize = 0;
  #passes = 0;
  #startRound: (() => void) | undefined;

  constructor(beforePass: () => void) {
    this.#beforePass = beforePass;
  }

  /** While `write` runs, each round waits a moment for its step. */
  async join<T>(write: () => Promise<T>): Promise<T> {
    this.#members++;
    try {
      return await write();
    } finally {
      this.#members--;
    }
  }

  /** Does work between two rounds. */
  between<T>(work: () => Promise<T>): Promise<T> {
    return this.#turn.use(() => {
      this.#beforePass();
      return work().finally(() => this.#passes++);
    });
  }

  /** `evaluate` is called in the next round, and should evaluate as many tokens as its width. */
  step<T>(offer: Offer, evaluate: (width: number) => Promise<T>): Promise<T> {
    return new Promise((resolve, reject) => {
      const isFirst = this.#waiting.push({ ...offer, take: (width) => evaluate(width).then(resolve, reject) }) === 1;
      if (isFirst) void this.#round();
      else if (this.#isFull()) this.#startRound?.();
    });
  }

  async #round(): Promise<void> {
    for (let waits = 0; waits < PATIENCE_PASSES && !this.#isFull(); waits++) {
      const passes = this.#passes;
      await this.#fullOrLate();
      await this.#turn.use(async () => {});
      if (this.#passes === passes) break;
    }
    await this.between(() => {
      const steps = this.#waiting.splice(0);
      const width = widthFor(steps);
      this.#lastSize = steps.length;
      return Promise.all(steps.map(({ take }) => take(width)));
    });
  }

  #isFull(): boolean {
    return this.#waiting.length >= Math.max(this.#members, this.#lastSize);
  }

  #fullOrLate(): Promise<void> {
    return new Promise((resolve) => {
      const timer = setTimeout(resolve, PATIENCE_MS);
      this.#startRound = () => {
        clearTimeout(timer);
        resolve();
      };
    });
  }
}
