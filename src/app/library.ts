import type { Price } from "../core/usage.ts";
import { isToolSource } from "../tools/tool.ts";
import type { Holdings } from "./holdings.ts";
import type { ModelOption } from "./model-option.ts";
import { entriesOf, noSuchResource, type ResourceKind, type Resources } from "./resources.ts";

/** What one agent can refer to by name: its own resources, then the runtime's. */
export class Library {
  readonly holdings: Holdings;
  /** For an agent that has no model, in a call that gives none. */
  readonly defaultModel: ModelOption | undefined;
  readonly prices: Readonly<Record<string, Price>>;
  readonly #sets: readonly (Resources | undefined)[];

  constructor(
    holdings: Holdings,
    sets: readonly (Resources | undefined)[],
    defaults: { model?: ModelOption; prices: Library["prices"] },
  ) {
    this.holdings = holdings;
    this.#sets = sets;
    this.defaultModel = defaults.model;
    this.prices = defaults.prices;
  }

  names(kind: ResourceKind): string[] {
    return [...entriesOf(this.#sets, kind).keys()];
  }

  /** The tool resources that are sources, whose own tools go by other names. */
  sourceNames(): string[] {
    return [...entriesOf(this.#sets, "tools")].flatMap(([name, entry]) => (isToolSource(entry) ? [name] : []));
  }

  async get(kind: ResourceKind, name: string): Promise<unknown> {
    const entries = entriesOf(this.#sets, kind);
    if (!entries.has(name)) throw noSuchResource(kind, name, entries.keys());
    return this.holdings.build(entries.get(name));
  }
}
