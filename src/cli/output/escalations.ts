import { counted } from "../../core/text.ts";
import { costOf, type Price } from "../../core/usage.ts";
import type { Row } from "../../jobs/schedule.ts";
import type { ConfiguredModel } from "../../react/config.ts";
import { screen } from "./screen.ts";

/** How many of a job's runs went to the stronger model, and what the others saved. */
export class Escalations {
  readonly #name: string;
  readonly #price: Price | undefined;
  readonly #batch: boolean;
  #runs = 0;
  #escalated = 0;
  #tokens = 0;
  #saved = 0;

  constructor({ connection, price }: ConfiguredModel, batch: boolean) {
    this.#name = connection.model.name;
    this.#price = price;
    this.#batch = batch;
  }

  /** A run that was escalated saved nothing, and its first turns count as a loss. */
  add({ escalated, trace, status }: Row): void {
    if (!escalated && status !== "completed") return;
    this.#runs++;
    if (escalated) this.#escalated++;
    for (const { usage } of trace.slice(0, escalated ? escalated.turn - 1 : undefined)) {
      if (!escalated) this.#tokens += usage.totalTokens;
      this.#saved +=
        (this.#price && !escalated ? costOf(usage, this.#price, { batch: this.#batch }) : 0) - (usage.cost ?? 0);
    }
  }

  summarise(): void {
    if (this.#runs === 0) return;
    const money = this.#price
      ? ` At its price for as many, that saved about ${Number(this.#saved.toPrecision(3))}.`
      : "";
    screen.line(
      `${this.#escalated} of ${counted(this.#runs, "run")} went up to ${this.#name}. The others took ${counted(this.#tokens, "token")} without it.${money}`,
    );
  }
}
