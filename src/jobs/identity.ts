// Which run a record is. Ids are `JOB/RECORD`, then `#2` for a second equal record and `!2` for a second try.
import { fingerprint } from "../core/ids.ts";
import type { Json } from "../core/json.ts";
import type { Storage } from "../core/store.ts";
import type { Opened } from "../engine/open.ts";

/** A job as it is stored. */
export interface JobName {
  scope: string;
  job: string;
}

export function idOfRecord(job: string, own: string | number): string {
  // biome-ignore lint/suspicious/noControlCharactersInRegex: they may not be part of an id
  return `${job}/${String(own).replace(/[%/#!~\x00-\x1f]/g, (character) => `%${character.charCodeAt(0).toString(16).padStart(2, "0")}`)}`;
}

export const idOfContent = (job: string, input: Json): string => `${job}/${fingerprint(input).slice(0, 20)}`;
export const idOfFirstTry = (id: string): string => id.replace(/!\d+$/, "");
/** `id` is that of any try of the same record. */
export const idOfTry = (id: string, attempt: number): string => idOfFirstTry(id) + (attempt === 1 ? "" : `!${attempt}`);
export const tryOf = (id: string): number => Number(/!(\d+)$/.exec(id)?.[1] ?? 1);

/** Its number, if the job has a run. */
export async function newestRunOf(storage: Storage, scope: string, job: string): Promise<number | undefined> {
  return (await storage.list({ scope, job, newestFirst: true, limit: 1 }))[0]?.no;
}

/**
 * Names records by their content and by how many equal ones came before. The count is in the store: the nth equal record
 * is the first whose run this pass has not seen yet.
 */
export class ContentIds {
  readonly #storage: Storage;
  readonly #scope: string;
  readonly #job: string;
  readonly #seen: RunSet;

  constructor(storage: Storage, scope: string, job: string, seen: RunSet) {
    this.#seen = seen;
    this.#storage = storage;
    this.#scope = scope;
    this.#job = job;
  }

  /** Before a new run is admitted, `takeOther` may name a stored one for the record, which it has counted as seen. */
  async open<Run extends Opened>(
    input: Json,
    open: (id: string) => Promise<Run>,
    takeOther?: () => Promise<string | undefined>,
  ): Promise<Run> {
    const stem = idOfContent(this.#job, input);
    const idOf = (nth: number): string => (nth === 1 ? stem : `${stem}#${nth}`);
    const isSeen = async (nth: number): Promise<boolean> => {
      const row = await this.#storage.find({ scope: this.#scope, id: idOf(nth) });
      return row !== undefined && this.#seen.has(row.no);
    };
    for (let nth = 1; ; ) {
      const isMissing = takeOther && !(await this.#storage.find({ scope: this.#scope, id: idOf(nth) }));
      const other = isMissing ? await takeOther() : undefined;
      if (other !== undefined) return open(other);
      const opened = await open(idOf(nth));
      if (this.#seen.add(opened.row.no)) return opened;
      // The equal records that have been seen are numbered 1 to n without a gap, so an exponential search finds n.
      let step = 1;
      for (; await isSeen(nth + step); step *= 2) nth += step;
      for (step >>= 1; step > 0; step >>= 1) if (await isSeen(nth + step)) nth += step;
      nth++;
    }
  }
}

/** A set of run numbers, at one bit each. */
export class RunSet {
  /** 4,096 to a page. */
  readonly #pages = new Map<number, Uint8Array>();

  has(no: number): boolean {
    return ((this.#pages.get(Math.floor(no / 4096))?.[(no % 4096) >> 3] ?? 0) & (1 << (no % 8))) !== 0;
  }

  /** Returns whether it is new. */
  add(no: number): boolean {
    if (this.has(no)) return false;
    const page = this.#pages.get(Math.floor(no / 4096)) ?? new Uint8Array(512);
    page[(no % 4096) >> 3] = (page[(no % 4096) >> 3] as number) | (1 << (no % 8));
    this.#pages.set(Math.floor(no / 4096), page);
    return true;
  }
}
