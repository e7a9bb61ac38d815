import { Causes } from "../core/causes.ts";
import { toJson } from "../core/json.ts";
import type { Reason } from "../core/reason.ts";
import type { Scrub } from "../core/redact.ts";
import type { Status } from "../core/result.ts";
import { clip } from "../core/text.ts";
import { INTERRUPTED } from "../engine/release.ts";
import { reasonOf } from "../engine/stuck-claims.ts";
import type { Host } from "../runtime/host.ts";
import { jobPassName, type Pass, type RefusedRecord } from "../runtime/job-reports.ts";
import { type CallCounts, countFailedCalls } from "./failed-calls.ts";
import { hasNoRun } from "./record-run.ts";
import type { Row } from "./schedule.ts";
import { warnsOfFailedCall } from "./warnings.ts";

const REFUSED_KEPT = 1000;
const TEXT_KEPT = 1000;
const SAVE_AFTER_MS = 1000;

interface PassOptions {
  scope: string;
  job: string;
  agent: string;
  /** Without it, a refused record's text is not stored, since it might hold a secret. */
  scrub: Scrub | undefined;
  signal: AbortSignal | undefined;
}

/** Stores how a pass over a job's records went: when it ended, why it stopped early, and the rows that have no run. */
export class PassReport {
  stoppedBy: Reason | undefined;
  readonly #host: Host;
  readonly #options: PassOptions;
  readonly #startedAt = Date.now();
  readonly #refused: RefusedRecord[] = [];
  readonly #causes = new Map<Status, Causes>();
  readonly #failedCalls: CallCounts = new Map();
  #rows = 0;
  #warned = 0;
  #timer: NodeJS.Timeout | undefined;

  constructor(host: Host, options: PassOptions) {
    this.#host = host;
    this.#options = options;
  }

  add(row: Row): void {
    this.#rows++;
    if (warnsOfFailedCall(row)) this.#warned++;
    countFailedCalls(this.#failedCalls, row.failedCalls);
    if (row.reason && hasNoRun(row)) this.#addRefusal(row, row.reason);
    else if (!row.failedCalls) return;
    this.#timer ??= setTimeout(() => this.#save(), SAVE_AFTER_MS).unref();
  }

  #addRefusal({ id, status, input }: Row, { code, message }: Reason): void {
    const { scrub } = this.#options;
    const reason = { code, message: clip(scrub?.(message) ?? message, TEXT_KEPT) };
    const causes = this.#causes.get(status) ?? new Causes();
    this.#causes.set(status, causes);
    causes.add(reason);
    if (this.#refused.length < REFUSED_KEPT) this.#refused.push({ id, status, reason, input: keptOf(input, scrub) });
  }

  /** Passes the rows on, and stores the report before the first and after the last. */
  async *around(rows: AsyncIterable<Row>): AsyncGenerator<Row> {
    const { scrub, signal } = this.#options;
    let ending: Reason | undefined = INTERRUPTED;
    await this.#save();
    try {
      yield* rows;
      if (!signal?.aborted) ending = undefined;
    } catch (error) {
      ending = reasonOf(error, scrub ?? (() => "It ended with an error."));
      throw error;
    } finally {
      this.stoppedBy ??= ending;
      await this.#save(Date.now());
    }
  }

  /** Never rejects: a job does not fail for the sake of its report. */
  async #save(endedAt?: number): Promise<void> {
    clearTimeout(this.#timer);
    this.#timer = undefined;
    const { scope, job, agent } = this.#options;
    const pass: Pass = {
      agent,
      startedAt: this.#startedAt,
      endedAt,
      rows: this.#rows,
      stoppedBy: this.stoppedBy,
      refused: this.#refused,
      failedCalls: [...this.#failedCalls].map(([name, counted]) => ({ name, ...counted })),
      warned: this.#warned,
      refusals: [...this.#causes].flatMap(([status, causes]) => causes.list().map((cause) => ({ status, ...cause }))),
    };
    const host = this.#host;
    await host.use(() => host.storage.commit({ set: [[jobPassName(scope, job), toJson(pass)]] })).catch(() => {});
  }
}

function keptOf(input: unknown, scrub: Scrub | undefined): RefusedRecord["input"] {
  try {
    const json = scrub?.(toJson(input));
    const text = typeof json === "string" ? json : (JSON.stringify(json) ?? "");
    return text.length > TEXT_KEPT ? clip(text, TEXT_KEPT) : json;
  } catch {
    // The record was refused because it is not data.
    return undefined;
  }
}
