// Schedules a job: so many runs at once, one at a time for each key, and rows out in order.

import type { Result } from "../core/result.ts";
import { update } from "../core/update.ts";
import { Semaphore } from "../platform/semaphore.ts";
import { Wakeup } from "../platform/wakeup.ts";
import type { FailedCall } from "./failed-calls.ts";

/** A result, with the record that it is for. */
export type Row<Input = unknown, Output = unknown> = Result<Output> & {
  input: Input;
  /** The tool calls that failed, if any did, those of child runs included. */
  failedCalls?: FailedCall[];
  /** Why the answer may be wrong: a failed call that nothing made up for, or a small model's claim of a change that was not made. */
  warning?: string;
  /** The answer of the record's earlier run, for as long as the run that redoes it has not completed. */
  earlier?: { id: string; output: Output };
};

/** A record that has been admitted. */
export interface RecordRun {
  /** Set if there is nothing to run. */
  row?: Row;
  run(): Promise<Row>;
  /** Lets go of all that the store can give back, so that a long queue or backlog takes little memory. */
  releaseMemory(): void;
  /** The row, after its memory was released. */
  reread(): Promise<Row>;
}

export interface Schedule<Item> {
  records: AsyncIterable<Item> | Iterable<Item>;
  concurrency: number;
  inOrder: boolean;
  /** Records with the same key are admitted and run in order. */
  keyOf(record: Item): string | undefined;
  admit(record: Item): Promise<RecordRun>;
  /** Told of each row as soon as it is known. Returns whether the job should stop. */
  settled(row: Row): boolean;
  /** Calls back if the job is to stop for an outside reason. */
  whenStopped(stop: () => void): () => void;
  /** Is told that the job is stopping, for whatever reason. */
  onStop?(): void;
}

/** Rows and queued records beyond this many are left in the store until their turn. */
const IN_MEMORY = 512;
/** How far the job reads past a slow record or key. */
const LOOK_AHEAD = 50_000;

interface Slot {
  admitted?: Promise<void>;
  recordRun?: RecordRun;
  state: "open" | "done" | "skipped";
  next?: Slot;
  /** The record after this one on its key. */
  behind?: Slot;
}

export async function* schedule<Item>(job: Schedule<Item>): AsyncGenerator<Row> {
  const { concurrency, inOrder } = job;
  const [intakeWakeup, outputWakeup] = [new Wakeup(), new Wakeup()];
  const lanes = new Map<string, { last: Slot; admitted: Promise<unknown> }>();
  const places = new Semaphore(concurrency);
  /** The slots that have not been yielded: all of them in input order, or else the done ones. */
  let first: Slot | undefined;
  let last: Slot | undefined;
  let unyielded = 0;
  /** Admissions and lanes under way. */
  let busy = 0;
  let stopped = false;
  let exhausted = false;
  let thrown: { error: unknown } | undefined;

  const wakeAll = (): void => {
    intakeWakeup.wake();
    outputWakeup.wake();
  };
  const stop = (): void => {
    stopped = true;
    job.onStop?.();
    wakeAll();
  };
  const fail = (error: unknown): void => {
    thrown ??= { error };
    stop();
  };
  const enqueue = (slot: Slot): void => {
    if (first && last) last.next = slot;
    else first = slot;
    last = slot;
  };
  const close = (slot: Slot, row: Row | undefined): void => {
    slot.state = row ? "done" : "skipped";
    try {
      if (row && job.settled(row)) stop();
    } catch (error) {
      fail(error);
    }
    if (row && slot.recordRun) slot.recordRun.row = row;
    if (unyielded > IN_MEMORY && inOrder && slot !== first) slot.recordRun?.releaseMemory();
    if (!inOrder) enqueue(slot);
    wakeAll();
  };

  async function work(slot: Slot): Promise<void> {
    const { recordRun } = slot;
    if (!recordRun || recordRun.row) return close(slot, recordRun?.row);
    await places.use(async () => close(slot, stopped ? undefined : ((await recordRun.run().catch(fail)) ?? undefined)));
  }

  async function take(record: Item): Promise<void> {
    const slot: Slot = { state: "open" };
    const key = job.keyOf(record);
    const lane = key === undefined ? undefined : lanes.get(key);
    const admit = async (): Promise<void> => {
      slot.recordRun = stopped ? undefined : ((await job.admit(record).catch(fail)) ?? undefined);
      if (lane && unyielded > IN_MEMORY && !slot.recordRun?.row) slot.recordRun?.releaseMemory();
    };
    const admitted = lane ? lane.admitted.then(admit) : admit();
    slot.admitted = admitted;
    if (inOrder) enqueue(slot);
    if (lane) {
      lane.last.behind = slot;
      update(lane, { last: slot, admitted });
      return admitted;
    }
    if (key !== undefined) lanes.set(key, { last: slot, admitted });
    for (let next: Slot | undefined = slot; next; ) {
      await next.admitted;
      await work(next);
      const done: Slot = next;
      next = done.behind;
      done.behind = undefined;
    }
    if (key !== undefined) lanes.delete(key);
  }

  // Rows that the reader has not taken hold the job up. A record that is merely slow does not.
  const backedUp = (): boolean =>
    unyielded >= (first && first.state !== "open" ? Math.min(concurrency * 4, LOOK_AHEAD) : LOOK_AHEAD);

  async function intake(): Promise<void> {
    for await (const record of job.records) {
      if (stopped) return;
      unyielded++;
      busy++;
      take(record)
        .catch(fail)
        .finally(() => {
          busy--;
          wakeAll();
        });
      while (!stopped && (busy >= concurrency * 2 || backedUp())) await intakeWakeup.wait();
      if (stopped) return;
    }
  }

  const forget = job.whenStopped(stop);
  intake()
    // The records before a source's error are still seen through.
    .catch((error) => {
      thrown ??= { error };
    })
    .finally(() => {
      exhausted = true;
      wakeAll();
    });
  try {
    for (;;) {
      const slot = first;
      if (slot && slot.state !== "open") {
        first = slot.next;
        slot.next = undefined;
        unyielded--;
        intakeWakeup.wake();
        if (slot.state === "done" && slot.recordRun) yield slot.recordRun.row ?? (await slot.recordRun.reread());
      } else if (busy === 0 && (exhausted || stopped)) break;
      else await outputWakeup.wait();
    }
    if (thrown) throw thrown.error;
  } finally {
    stop();
    while (busy > 0) await outputWakeup.wait();
    forget();
  }
}
