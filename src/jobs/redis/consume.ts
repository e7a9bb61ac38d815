// Runs a job from a consumer group. An entry stays pending until its result has been taken, so the group's pending
// entries are all that a restart has to see to. Each entry's id names its run, so reading one again runs nothing twice.
import { setTimeout as sleep } from "node:timers/promises";
import type { JsonSchema } from "../../core/json.ts";
import { hasEnded } from "../../core/result.ts";
import type { Host } from "../../runtime/host.ts";
import { type Admission, Unreadable } from "../admission.ts";
import { idOfRecord, type JobName } from "../identity.ts";
import { type Row, type Schedule, schedule } from "../schedule.ts";
import { contentOf, type Entry, isBefore } from "./entry.ts";
import { Group } from "./group.ts";
import { Lanes } from "./lanes.ts";
import type { Stream } from "./source.ts";

/** What a job gives the stream that feeds it. */
interface StreamJob extends JobName, Admission<unknown>, Omit<Schedule<unknown>, "records" | keyof Admission<unknown>> {
  schema: JsonSchema;
  limit: number | undefined;
}

interface Delivery {
  entry: string;
  key: string;
  record: unknown;
}

const POLL_MS = 200;
/** After checking the parked runs, wait this many times as long as the check took before the next one. */
const RECHECK_DELAY_FACTOR = 20;
const OUTAGE_PAUSE_MS = 60_000;
/** A row's id ends in its entry's id, followed by `!N` if it is a retry. */
const ENTRY_OF_ROW = /(\d+-\d+)(?:!\d+)?$/;

export async function* consume(host: Host, stream: Stream, job: StreamJob): AsyncGenerator<Row> {
  const stopping = new AbortController();
  const { signal } = stopping;
  const group = new Group(stream.address, stream.group, {
    outageTimeoutMs: stream.outageTimeoutMs,
    notify: (text) => host.notify({ text }),
    signal,
  });
  const lanes = new Lanes();
  /** The entry whose result is with the caller, and is about to be acknowledged. */
  let handedOver: string | undefined;
  const pause = (ms: number): Promise<void> => sleep(ms, undefined, { signal }).catch(() => {});

  async function deliveryOf(entry: Entry): Promise<Delivery> {
    const id = idOfRecord(job.job, entry.id);
    const run = entry.fields === "deleted" ? await host.storage.find({ scope: job.scope, id }) : undefined;
    const content = run ? { value: (await host.engine.readHeader(run)).started.input } : contentOf(entry, job.schema);
    const record = "value" in content ? content.value : new Unreadable(entry.id, content.text, content.problem);
    return { entry: entry.id, key: job.keyOf(record) ?? entry.id, record };
  }

  /** Reads again the entries of the keys that can go on, up to the last one that has been read. */
  async function* redeliver(
    { keys, from }: { keys: Set<string>; from: string },
    last: string,
  ): AsyncGenerator<Delivery> {
    for (let cursor = from; !signal.aborted; ) {
      const page = await group.read(cursor, false);
      if (!page) await pause(POLL_MS);
      else if (page.length === 0) return;
      for (const entry of page ?? []) {
        if (isBefore(last, entry.id)) return;
        cursor = `(${entry.id}`;
        const delivery = await deliveryOf(entry);
        if (keys.has(delivery.key)) yield delivery;
      }
    }
  }

  async function* deliveries(): AsyncGenerator<Delivery> {
    const end = stream.follow ? undefined : await group.end();
    let left = job.limit ?? Infinity;
    let last = "0-0";
    let breaks = group.breaks;
    let skip: string | undefined;
    let nextCheck = 0;
    while (!signal.aborted && left > 0) {
      const page = await group.read(`(${last}`, end === undefined || isBefore(last, end));
      if (group.breaks !== breaks) {
        // A server that restarted may have lost acknowledgements, and results with them. Start over, as a restart would.
        [breaks, last, skip] = [group.breaks, "0-0", handedOver];
        lanes.abandonAll();
        continue;
      }
      for (const entry of page ?? []) {
        last = entry.id;
        if (entry.id !== skip && left-- > 0) yield await deliveryOf(entry);
      }
      const atEnd = page?.length === 0 && end !== undefined;
      const isLastCheck = atEnd && lanes.isIdle;
      if (page && (isLastCheck || Date.now() >= nextCheck)) {
        const began = Date.now();
        const woken = await lanes.wake((run) => canGoOn(host, job.scope, run));
        nextCheck = Date.now() + Math.max(POLL_MS, (Date.now() - began) * RECHECK_DELAY_FACTOR);
        if (woken) yield* redeliver(woken, last);
        else if (isLastCheck) return;
      }
      if (!page?.length) await pause(POLL_MS);
    }
  }

  async function* records(): AsyncGenerator<Delivery> {
    try {
      for await (const delivery of deliveries()) {
        lanes.enter(delivery.entry, delivery.key);
        yield delivery;
      }
    } catch (error) {
      if (!signal.aborted) throw error;
    }
  }

  const forget = job.whenStopped(() => stopping.abort());
  try {
    for await (const row of schedule<Delivery>({
      ...job,
      records: records(),
      keyOf: ({ key }) => key,
      admit: ({ record, entry }) => job.admit(record, entry),
    })) {
      const entry = ENTRY_OF_ROW.exec(row.id)?.[1] as string;
      if (!lanes.leave(entry, row)) continue;
      handedOver = hasEnded(row) ? entry : undefined;
      yield row;
      if (handedOver) await group.acknowledge(entry);
      handedOver = undefined;
    }
  } finally {
    forget();
    stopping.abort();
    await group.close();
  }
}

/** Whether anything has changed for a run that was put aside: a decision, a deadline, or work by another process. */
async function canGoOn({ storage }: Host, scope: string, id: string): Promise<boolean> {
  const run = await storage.find({ scope, id });
  if (!run || run.ended) return true;
  const [head = run] = run.key === null ? [] : await storage.list({ scope, key: run.key, ended: false, limit: 1 });
  if (head.posted > head.taken || (head.wakeAt ?? Infinity) <= Date.now()) return true;
  if (head.status !== "failed") return head.status !== "waiting_for_review";
  return head.summary?.reason?.code === "unavailable" && Date.now() - head.updatedAt >= OUTAGE_PAUSE_MS;
}
