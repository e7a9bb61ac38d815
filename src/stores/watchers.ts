type Listener = (mail: boolean) => void;

/** The listeners of each watched run. */
export class Watchers {
  readonly #byRun = new Map<number, Set<Listener>>();

  get size(): number {
    return this.#byRun.size;
  }

  runs(): number[] {
    return [...this.#byRun.keys()];
  }

  add(no: number, listener: Listener): () => void {
    const listeners = this.#byRun.get(no) ?? new Set();
    this.#byRun.set(no, listeners.add(listener));
    return () => {
      if (listeners.delete(listener) && listeners.size === 0) this.#byRun.delete(no);
    };
  }

  notify(no: number, mail: boolean): void {
    const listeners = this.#byRun.get(no);
    if (listeners) for (const listener of listeners) listener(mail);
  }

  /** For when anything may have happened. */
  notifyAll(): void {
    for (const no of this.runs()) this.notify(no, true);
  }
}
