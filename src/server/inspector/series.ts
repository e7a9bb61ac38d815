import type { History, Point } from "./shapes.ts";

const [SECOND, MINUTE, HOUR, DAY] = [1000, 60_000, 3_600_000, 86_400_000];
/** Each step divides the next, so that points merge whole. */
const STEPS = [SECOND, 5 * SECOND, 15 * SECOND, MINUTE, 5 * MINUTE, 15 * MINUTE, HOUR, 6 * HOUR, DAY];
const MAX_POINTS = 120;

export const WINDOWS = { hour: { stepMs: MINUTE, points: 60 }, day: { stepMs: 15 * MINUTE, points: 96 } };

/** What one run adds to a chart, and when. */
export type Sample = [at: number, point: Point];

const noPoint = (): Point => ({ completed: 0, others: 0, halted: 0, inputTokens: 0, outputTokens: 0 });

function addTo(points: Map<number, Point>, index: number, point: Point): void {
  const sum = { ...(points.get(index) ?? noPoint()) };
  sum.completed += point.completed;
  sum.others += point.others;
  sum.halted += point.halted;
  sum.inputTokens += point.inputTokens;
  sum.outputTokens += point.outputTokens;
  points.set(index, sum);
}

function historyOf(points: Map<number, Point>, stepMs: number, first: number, length: number): History {
  const list = Array.from({ length }, (_, index) => points.get(first + index) ?? noPoint());
  return { from: first * stepMs, stepMs, points: list };
}

/** The whole history in a bounded number of points, each of which covers more time as the history grows. */
export class Series {
  #stepMs = SECOND;
  #points = new Map<number, Point>();
  #first = Infinity;
  #last = -Infinity;

  add(at: number, point: Point): void {
    this.#first = Math.min(this.#first, at);
    this.#last = Math.max(this.#last, at);
    while (this.#length() > MAX_POINTS) this.#widen();
    addTo(this.#points, Math.floor(at / this.#stepMs), point);
  }

  /** `extra` is drawn and not kept. */
  history(extra: readonly Sample[] = []): History {
    const all = new Series();
    [all.#stepMs, all.#points, all.#first, all.#last] = [this.#stepMs, new Map(this.#points), this.#first, this.#last];
    for (const sample of extra) all.add(...sample);
    if (all.#points.size === 0) return { from: 0, stepMs: all.#stepMs, points: [] };
    return historyOf(all.#points, all.#stepMs, Math.floor(all.#first / all.#stepMs), all.#length());
  }

  #length(): number {
    return Math.floor(this.#last / this.#stepMs) - Math.floor(this.#first / this.#stepMs) + 1;
  }

  #widen(): void {
    const wider = STEPS.find((step) => step > this.#stepMs) ?? this.#stepMs * 2;
    const merged = new Map<number, Point>();
    for (const [index, point] of this.#points) addTo(merged, Math.floor((index * this.#stepMs) / wider), point);
    [this.#stepMs, this.#points] = [wider, merged];
  }
}

/** A sliding window of the latest steps. */
export class RecentSeries {
  readonly #stepMs: number;
  readonly #length: number;
  readonly #points = new Map<number, Point>();

  constructor({ stepMs, points }: { stepMs: number; points: number }) {
    this.#stepMs = stepMs;
    this.#length = points;
  }

  add(at: number, point: Point): void {
    const index = Math.floor(at / this.#stepMs);
    if (index >= this.#firstIndex()) addTo(this.#points, index, point);
  }

  /** `extra` is drawn and not kept. */
  history(extra: readonly Sample[] = []): History {
    const first = this.#firstIndex();
    for (const index of this.#points.keys()) if (index < first) this.#points.delete(index);
    const points = new Map(this.#points);
    for (const [at, point] of extra) addTo(points, Math.floor(at / this.#stepMs), point);
    return historyOf(points, this.#stepMs, first, this.#length);
  }

  #firstIndex(): number {
    return Math.floor(Date.now() / this.#stepMs) - this.#length + 1;
  }
}
