// What a job has out with a provider. A batch is stored before it is made, so that it can be found again after a crash.
import { TreadleError } from "../../core/errors.ts";
import type { Stamped, Started } from "../../core/facts.ts";
import { fingerprint } from "../../core/ids.ts";
import type { Json } from "../../core/json.ts";
import type { Change, RunRow, Storage } from "../../core/store.ts";
import { noUsage } from "../../core/usage.ts";
import type { BatchIntent } from "../../models/batch/service.ts";
import { memo } from "../../platform/memo.ts";
import { batchBodyName } from "../../react/turn/batch.ts";
import type { JobName } from "../identity.ts";

/** This is a stored format. */
export interface Batch extends BatchIntent {
  model: string;
  /** The provider's id. It is absent until the provider has answered. */
  id?: string;
  /** The waits that it is for. */
  items: string[];
  /** What it is expected to use. */
  tokens: number;
  cost: number;
}

const groupOf = ({ scope, job }: JobName): string => `group:${fingerprint(["batches", scope, job])}`;

export async function batchesOut(storage: Storage, name: JobName): Promise<Batch[]> {
  return (await storage.valuesIn(groupOf(name))).map(([, batch]) => ({ ...(batch as unknown as Batch) }));
}

/** The change that deletes a batch from the ledger. */
export function removalOf(name: JobName, { token, items }: Batch, withBodies: boolean): NonNullable<Change["set"]> {
  return [`${groupOf(name)}/${token}`, ...(withBodies ? items.map(batchBodyName) : [])].map((value) => [
    value,
    undefined,
  ]);
}

/** The ledgers that this process holds. A claim does not keep out a second pass in the same process. */
const held = memo((_: Storage) => new Set<string>());

/**
 * Two processes would send the same requests, so only one holds a job's ledger. The lock is the claim on a row that no listing
 * shows, which ends with its process as any claim does.
 */
export class Ledger {
  readonly #storage: Storage;
  readonly #name: JobName;
  readonly #lock: RunRow;

  private constructor(storage: Storage, name: JobName, lock: RunRow) {
    this.#storage = storage;
    this.#name = name;
    this.#lock = lock;
  }

  static async open(storage: Storage, name: JobName): Promise<Ledger> {
    const id = groupOf(name);
    const taken = new TreadleError(
      "run_in_progress",
      `The batches of the job "${name.job}" are being worked on by another pass. Let that one finish, or stop it.`,
    );
    if (held(storage).has(id)) throw taken;
    held(storage).add(id);
    try {
      const first: Stamped<Started> = { type: "started", at: Date.now(), program: "lock", uid: id, input: null };
      const { row } = await storage.admit(
        { scope: name.scope, id, agent: "(batches)", job: null, key: null, parent: 0 },
        [first],
      );
      const claim = await storage.claim(row.no);
      if (claim.kind !== "claimed") throw taken;
      return new Ledger(storage, name, claim.row);
    } catch (error) {
      held(storage).delete(id);
      throw error;
    }
  }

  save(batch: Batch): Promise<unknown> {
    return this.#commit([[`${groupOf(this.#name)}/${batch.token}`, { ...batch } as unknown as Json]]);
  }

  /** With `answered`, the bodies of its requests go too. A wait that has no body has had its outcome posted. */
  remove(batch: Batch, answered: boolean): Promise<unknown> {
    return this.#commit(removalOf(this.#name, batch, answered));
  }

  removeBodies(waitIds: readonly string[]): Promise<unknown> {
    return this.#commit(waitIds.map((id) => [batchBodyName(id), undefined]));
  }

  async close(): Promise<void> {
    const { no, epoch, id } = this.#lock;
    const release = { status: "queued", ended: false, wakeAt: null, summary: { usage: noUsage() } } as const;
    try {
      await this.#storage.commit({ run: { no, epoch, facts: [], taken: 0, release } });
      await this.#storage.delete([no]);
    } finally {
      held(this.#storage).delete(id);
    }
  }

  #commit(set: Change["set"]): Promise<unknown> {
    const { no, epoch } = this.#lock;
    return this.#storage.commit({ run: { no, epoch, facts: [], taken: 0 }, set });
  }
}
