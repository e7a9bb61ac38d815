// Which of the requests that wait go out together.
import type { BatchItem } from "../../core/facts.ts";
import { canonical } from "../../core/json.ts";

export type Pending = BatchItem & { id: string };

/** Under both providers' limits, of 200 and 256 MB, since a batch is put together in memory. */
const MAX_BYTES = 100 * 2 ** 20;
/** What a batch adds to each request. */
const ITEM_BYTES = 200;

/** A batch has one model and one endpoint. */
export function intoBatches(pending: readonly Pending[], mostOf: (model: string) => number): Pending[][] {
  const batches: Pending[][] = [];
  const open = new Map<string, { items: Pending[]; bytes: number }>();
  for (const item of pending) {
    const kind = canonical([item.model, item.endpoint]);
    const bytes = item.bytes + ITEM_BYTES;
    let batch = open.get(kind);
    if (!batch || batch.items.length >= mostOf(item.model) || batch.bytes + bytes > MAX_BYTES) {
      batch = { items: [], bytes: 0 };
      open.set(kind, batch);
      batches.push(batch.items);
    }
    batch.items.push(item);
    batch.bytes += bytes;
  }
  return batches;
}
