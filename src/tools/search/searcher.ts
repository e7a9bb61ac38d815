import type { Awaitable } from "../../core/tool.ts";
import { Semaphore } from "../../platform/semaphore.ts";
import type { Corpus } from "./corpus.ts";
import { rankByKeywords } from "./keywords.ts";
import type { Passage } from "./passages.ts";

/** Gives the best passages for a query, best first. */
type Searcher = (query: string, limit: number, signal: AbortSignal) => Awaitable<Passage[]>;

export type Indexer = (passages: readonly Passage[], signal: AbortSignal) => Promise<Searcher>;

export const byKeywords: Indexer = (passages) =>
  rankByKeywords(passages, {
    title: { weight: 2, of: (passage) => passage.title ?? "" },
    source: { weight: 1, of: (passage) => passage.source ?? "" },
    text: { weight: 1, of: (passage) => passage.text },
  });

/** Indexes the corpus at the first search, and again whenever it has changed. */
export function searcherOver(corpus: Corpus, index: Indexer): Searcher {
  let last: { passages: readonly Passage[]; search: Searcher } | undefined;
  const oneAtATime = new Semaphore(1);

  async function current(signal: AbortSignal): Promise<Searcher> {
    const passages = await corpus(signal);
    if (passages.length === 0) throw new Error("There are no documents to search.");
    if (last?.passages !== passages) last = { passages, search: await index(passages, signal) };
    return last.search;
  }

  return async (query, limit, signal) => {
    // One at a time, so that runs which start together pay for one index, and one's cancellation fails no other.
    const search = await oneAtATime.use(() => current(signal));
    return search(query, limit, signal);
  };
}
