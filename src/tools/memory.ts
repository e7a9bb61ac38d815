import { type Json, toJson } from "../core/json.ts";
import { checkOptions, is } from "../core/options.ts";
import type { Io } from "../core/program.ts";
import type { Scrub } from "../core/redact.ts";
import type { Memory } from "../core/tool.ts";

type Held = { value?: Json; expiresAt?: number };
type Values = Pick<Io, "run" | "top" | "value" | "setValue" | "keep">;

/** The memory of a run's key or thread, or of the run alone if it has neither. Changes wait here until `save`. */
export class KeyMemory implements Memory {
  readonly #io: Values;
  readonly #scrub: Scrub;
  readonly #owner: string;
  readonly #changes = new Map<string, Held>();

  constructor(io: Values, scrub: Scrub, of: "key" | "run" = "key") {
    this.#io = io;
    this.#scrub = scrub;
    this.#owner = of === "run" ? `r:${io.run.no}` : (io.top.key ?? `top:${io.top.no}`);
  }

  async get<T extends Json = Json>(name: string): Promise<T | undefined> {
    const held = this.#changes.get(name) ?? ((await this.#io.value(this.#storedAs(name))) as Held | undefined);
    if (held?.value === undefined || (held.expiresAt ?? Infinity) <= Date.now()) return undefined;
    return toJson(held.value) as T;
  }

  set(name: string, value: unknown, options: { ttlMs?: number } = {}): void {
    checkOptions("memory.set()", options, { ttlMs: is.positive });
    const held: Held = value === undefined ? {} : { value: this.#scrub(toJson(value)) };
    if (Number.isFinite(options.ttlMs)) held.expiresAt = Date.now() + (options.ttlMs as number);
    this.#changes.set(name, held);
  }

  delete(name: string): void {
    this.#changes.set(name, {});
  }

  /** Puts the changes in the run's next commit. */
  save(): void {
    // A key's memory outlives its runs. A thread's, or a single run's, is deleted with them.
    const outlives = this.#owner.startsWith("k:");
    for (const [name, held] of this.#changes) {
      if (!outlives) this.#io.keep(this.#storedAs(name), {});
      this.#io.setValue(this.#storedAs(name), outlives && held.value === undefined ? undefined : held);
    }
    this.#changes.clear();
  }

  #storedAs(name: string): string {
    return `memory:${JSON.stringify([this.#io.top.scope, this.#owner, name])}`;
  }
}
