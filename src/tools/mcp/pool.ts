import type { ReconnectingClient } from "./client.ts";
import type { OAuthSession } from "./oauth/session.ts";
import type { ToolCache } from "./tool-cache.ts";

/** What the runs with one set of credentials share. */
export interface PoolEntry {
  client: ReconnectingClient;
  toolCache: ToolCache;
  oauth: OAuthSession | undefined;
}

/** A server's clients, one for each set of credentials. Past the limit, the least recently used idle ones are closed. */
export class ClientPool {
  /** The least recently used comes first. */
  readonly #entries = new Map<string, PoolEntry>();
  readonly #closing = new Set<Promise<void>>();
  readonly #limit: number;

  constructor(limit: number) {
    this.#limit = limit;
  }

  get(key: string, create: () => PoolEntry): PoolEntry {
    const entry = this.#entries.get(key) ?? create();
    this.#entries.delete(key);
    for (const [other, { client }] of this.#entries) {
      if (this.#entries.size < this.#limit) break;
      if (client.idle) this.#remove(other, client);
    }
    this.#entries.set(key, entry);
    return entry;
  }

  async close(): Promise<void> {
    for (const [key, { client }] of this.#entries) this.#remove(key, client);
    await Promise.all(this.#closing);
  }

  #remove(key: string, client: ReconnectingClient): void {
    this.#entries.delete(key);
    const closed = client.close().finally(() => this.#closing.delete(closed));
    this.#closing.add(closed);
  }
}
