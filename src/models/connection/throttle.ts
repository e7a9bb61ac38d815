// Rate limits. They are ours because a request's tokens are only estimated when it starts, and corrected when it ends.
import { failure } from "./failures.ts";

/** What a provider allows a connection. */
export interface RateLimits {
  /** Requests are spread evenly over the minute, since providers enforce the limit over shorter spans too. */
  requestsPerMinute?: number;
  /** Input and output together, in any 60 seconds. */
  tokensPerMinute?: number;
}

/** A request that has been let through. */
interface Permit {
  readonly at: number;
  tokens: number;
}

/** The back-off after a 429: a pause, and then a gap between requests that shrinks with each success. */
interface Slowdown {
  since: number;
  nextAt: number;
  gapMs: number;
}

interface Waiter {
  tokens: number;
  admit(permit: Permit): void;
}

const MINUTE = 60_000;
const FIRST_GAP_MS = 20;
const MAX_GAP_MS = 1000;

const slowdowns = new Map<string | symbol, Slowdown>();

/** Lets a connection's requests through in order of arrival. Throttles with the same key slow down together. */
export class Throttle {
  limits: RateLimits = {};
  readonly #key: string | symbol;
  readonly #waiters = new Set<Waiter>();
  readonly #spent: Permit[] = [];
  #nextAt = 0;
  #timer: NodeJS.Timeout | undefined;

  constructor(key: string | undefined) {
    this.#key = key ?? Symbol();
  }

  /** Waits until a request that is expected to use this many tokens may be sent. */
  enter(tokens: number, signal: AbortSignal): Permit | Promise<Permit> {
    signal.throwIfAborted();
    const allowance = this.limits.tokensPerMinute ?? Infinity;
    if (tokens > allowance) {
      const message = `The request holds about ${tokens} tokens, more than tokensPerMinute (${allowance}) allows at all.`;
      throw failure("context_overflow", message, { contextWindow: allowance });
    }
    const now = performance.now();
    if (this.#waiters.size === 0 && this.#dueAt(tokens, now) <= now) return this.#issue(tokens, now);
    return new Promise((resolve, reject) => {
      const leave = (): void => {
        this.#waiters.delete(waiter);
        reject(signal.reason);
        this.#advance();
      };
      const admit = (permit: Permit): void => {
        signal.removeEventListener("abort", leave);
        resolve(permit);
      };
      const waiter = { tokens, admit };
      signal.addEventListener("abort", leave, { once: true });
      this.#waiters.add(waiter);
      this.#advance();
    });
  }

  /** Replaces a request's expected tokens with those that it used. */
  succeeded(permit: Permit, tokens: number): void {
    permit.tokens = tokens;
    const slowdown = slowdowns.get(this.#key);
    if (slowdown && permit.at > slowdown.since) {
      slowdown.gapMs *= 0.8;
      if (slowdown.gapMs < 1) slowdowns.delete(this.#key);
    }
    this.#advance();
  }

  /** The same for a request that failed. After a 429, holds every request for `pauseMs`. */
  failed(permit: Permit, tokens: number, pauseMs?: number): void {
    permit.tokens = tokens;
    if (pauseMs !== undefined) {
      const now = performance.now();
      const slowdown = slowdowns.get(this.#key) ?? { since: -1, nextAt: 0, gapMs: 0 };
      slowdown.nextAt = Math.max(slowdown.nextAt, now + pauseMs);
      // Requests that were refused together widen the gap only once.
      if (permit.at > slowdown.since) {
        slowdown.gapMs = Math.min(Math.max(slowdown.gapMs * 2, FIRST_GAP_MS), MAX_GAP_MS, pauseMs);
      }
      slowdown.since = now;
      slowdowns.set(this.#key, slowdown);
    }
    this.#advance();
  }

  #advance(): void {
    if (this.#timer) clearTimeout(this.#timer);
    this.#timer = undefined;
    for (const waiter of this.#waiters) {
      const now = performance.now();
      const wait = this.#dueAt(waiter.tokens, now) - now;
      if (wait > 0) {
        this.#timer = setTimeout(() => this.#advance(), Math.min(Math.ceil(wait), MINUTE));
        return;
      }
      this.#waiters.delete(waiter);
      waiter.admit(this.#issue(waiter.tokens, now));
    }
  }

  #dueAt(tokens: number, now: number): number {
    const paced = Math.max(this.#nextAt, slowdowns.get(this.#key)?.nextAt ?? 0);
    if (!this.limits.tokensPerMinute) return paced;
    while (this.#spent[0] && this.#spent[0].at <= now - MINUTE) this.#spent.shift();
    let room = this.limits.tokensPerMinute - tokens;
    const mustExpire = this.#spent.findLast((permit) => {
      room -= permit.tokens;
      return room < 0;
    });
    return mustExpire ? Math.max(paced, mustExpire.at + MINUTE) : paced;
  }

  #issue(tokens: number, now: number): Permit {
    const permit = { at: now, tokens };
    const { requestsPerMinute, tokensPerMinute } = this.limits;
    if (requestsPerMinute) this.#nextAt = now + MINUTE / requestsPerMinute;
    if (tokensPerMinute) this.#spent.push(permit);
    const slowdown = slowdowns.get(this.#key);
    if (slowdown) slowdown.nextAt = now + slowdown.gapMs;
    return permit;
  }
}
