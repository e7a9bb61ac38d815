// A later row may show how to read an ambiguous cell, such as the date 3/4/2024, so records are read ahead.
import type { Evidence } from "../../records/cells/evidence.ts";
import type { RecordFile, SourceRecord } from "../../records/read.ts";
import { LATE, within } from "../../records/source.ts";

export interface LookAhead extends AsyncIterable<SourceRecord> {
  /** Whether the evidence is all that can be had for the record that was given last. */
  isInformed(): boolean;
  inform(): Promise<void>;
  /** The first records, which are still given in their turn. */
  peek(count: number): Promise<SourceRecord[]>;
}

const MAX_RECORDS = 10_000;
const MAX_CHARACTERS = 16 * 1024 * 1024;
/** How long a record of a stream may wait for those behind it. */
const WAIT_MS = 250;

/** A file at rest is read through once, when a cell first needs it. Of a stream, what has arrived is read. */
export function lookAhead(file: RecordFile, evidence: Evidence | undefined): LookAhead {
  const source = file.records[Symbol.asyncIterator]();
  const queue: { record: SourceRecord; size: number; arrivedAt: number }[] = [];
  let pending: Promise<IteratorResult<SourceRecord>> | undefined;
  let characters = 0;
  let ended = false;
  let informed = false;
  let arrivedAt = 0;

  const observe = (record: SourceRecord): void => {
    if ("value" in record) evidence?.observe(record.value, record.sheetCells);
  };

  /** Queues one more record, and says whether there was one in time. */
  async function pull(deadline?: number): Promise<boolean> {
    if (ended) return false;
    pending ??= source.next();
    const step = await (deadline === undefined ? pending : within(deadline - performance.now(), pending));
    if (step === LATE) return false;
    pending = undefined;
    ended = step.done === true;
    if (step.done) return false;
    const isWatched = evidence !== undefined && !file.scan;
    if (isWatched) observe(step.value);
    const size = isWatched ? JSON.stringify(step.value).length : 0;
    characters += size;
    queue.push({ record: step.value, size, arrivedAt: performance.now() });
    return true;
  }

  return {
    isInformed: () => informed,
    async inform() {
      if (file.scan) for await (const record of file.scan()) observe(record);
      else while (queue.length < MAX_RECORDS && characters < MAX_CHARACTERS && (await pull(arrivedAt + WAIT_MS)));
      informed = true;
    },
    async peek(count) {
      while (queue.length < count && (await pull()));
      return queue.map(({ record }) => record);
    },
    async *[Symbol.asyncIterator]() {
      try {
        while (queue.length > 0 || (await pull())) {
          const next = queue.shift() as (typeof queue)[number];
          characters -= next.size;
          arrivedAt = next.arrivedAt;
          if (!file.scan) informed = false;
          yield next.record;
        }
      } finally {
        // Behind a read that is still waiting, this may never settle.
        source.return?.().catch(() => {});
      }
    },
  };
}
