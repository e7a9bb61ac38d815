const MAX_KEPT = 10_000;

/** The runs whose answer a client has seen only in part, so that it gets the rest even if the run ends before it reconnects. */
export class MissedAnswers {
  readonly #nos = new Set<number>();

  has(no: number): boolean {
    return this.#nos.has(no);
  }

  set(no: number, isMissed: boolean): void {
    if (isMissed) this.#nos.add(no);
    else this.#nos.delete(no);
    if (this.#nos.size > MAX_KEPT) this.#nos.delete(this.#nos.values().next().value as number);
  }
}
