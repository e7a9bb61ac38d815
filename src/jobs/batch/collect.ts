// Reads the outcomes of one batch, and posts each to its run.

import { isTreadleError } from "../../core/errors.ts";
import type { BatchOutcome } from "../../core/facts.ts";
import type { Scrub } from "../../core/redact.ts";
import type { Engine } from "../../engine/engine.ts";
import { postWaitEnded } from "../../engine/inbox.ts";
import type { BatchApi, BatchStatus } from "../../models/batch/service.ts";
import type { Batch } from "./ledger.ts";

/** Letters that are posted together, and so share a commit. */
const POSTS_AT_ONCE = 256;

export type Collected =
  | { state: "out"; done: number }
  | { state: "answered"; failed: number }
  /** The provider has no such batch, or took none of it, so nothing was paid. */
  | { state: "not_made" | "too_large" };

/** Posting is repeated after a crash, and a run takes each outcome once. */
export async function postOutcomes(
  engine: Engine,
  outcomes: Iterable<[waitId: string, outcome: BatchOutcome]>,
): Promise<void> {
  const all = [...outcomes];
  for (let from = 0; from < all.length; from += POSTS_AT_ONCE) {
    const some = all.slice(from, from + POSTS_AT_ONCE);
    await Promise.all(some.map(([waitId, batch]) => postWaitEnded(engine, { type: "wait_ended", waitId, batch })));
  }
}

/** A batch whose id was lost is looked for among the provider's. Those that prove to be others are added to `ruledOut`. */
export async function collect(
  engine: Engine,
  api: BatchApi,
  batch: Batch,
  ruledOut: Set<string>,
  scrub: Scrub,
): Promise<Collected> {
  const found = batch.id ? { ids: [batch.id], certain: true } : await api.find(batch);
  if (found.certain) batch.id = found.ids[0];
  let pending: Collected | undefined;
  for (const id of found.ids.filter((each) => !ruledOut.has(each))) {
    const status = await statusOf(api, id);
    if (!status.ended) pending = { state: "out", done: status.done };
    else if (status.tooLarge) return { state: "too_large" };
    else {
      const failed = await deliver(engine, batch, status, found.certain, scrub);
      if (failed !== undefined) return { state: "answered", failed };
      ruledOut.add(id);
    }
  }
  return pending ?? { state: "not_made" };
}

/** Providers delete a batch after about a month. */
function statusOf(api: BatchApi, id: string): Promise<BatchStatus> {
  return api.status(id).catch((error) => {
    if (!isGone(error)) throw error;
    return { ended: true, done: 0, problem: "the provider no longer has the batch", read: async () => {} };
  });
}

const isGone = (error: unknown): boolean => isTreadleError(error) && error.detail?.status === 404;

/** Resolves to how many requests were not answered, or to nothing if the batch was not ours. */
async function deliver(
  engine: Engine,
  { items }: Batch,
  status: BatchStatus,
  isOurs: boolean,
  scrub: Scrub,
): Promise<number | undefined> {
  const missing = new Set(items);
  let ready: [string, BatchOutcome][] = [];
  let failed = 0;
  const flush = (): Promise<void> => {
    const outcomes = ready;
    ready = [];
    return postOutcomes(engine, outcomes);
  };
  await status
    .read((id, outcome) => {
      if (!missing.delete(id)) return undefined;
      if ("failed" in outcome) failed++;
      // An error may quote the key. A reply stays as it is, since its reasoning is signed.
      ready.push([id, "status" in outcome && outcome.status < 300 ? outcome : scrub(outcome)]);
      return ready.length >= POSTS_AT_ONCE ? flush() : undefined;
    })
    .catch((error) => {
      if (!isGone(error)) throw error;
    });
  if (!isOurs && missing.size === items.length) return undefined;
  for (const id of missing) ready.push([id, { failed: scrub(status.problem ?? "it is missing from the results") }]);
  await flush();
  return failed + missing.size;
}
