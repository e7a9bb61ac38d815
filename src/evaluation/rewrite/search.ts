// The search of GEPA (Agrawal et al. 2025, arXiv 2507.19457), without its merging of two candidates.
// Every choice follows from the seed and the scores, and none from the budget, so a search that is run again, or with a
// larger budget, makes the same runs first.
import { canonical } from "../../core/json.ts";
import type { ScoredRow } from "../options.ts";
import { meanOf } from "../scores.ts";
import { interleaved, shuffled } from "../seeded.ts";
import { type Target, type Texts, targetName, withText } from "./texts.ts";

/** One proposal of a search, and what came of it. */
export interface Proposal {
  /** The tool whose description it is. Absent for the instructions. */
  tool?: string;
  /** Absent if the proposer gave none. */
  text?: string;
  /** Why it gave none. */
  problem?: string;
  /** The number of the proposal that it builds on, from 1, or 0 for the agent as it is. */
  parent: number;
  /** Only one that is `kept` did better on the rows that the proposer read, and can be built on. */
  outcome: "kept" | "no_better" | "repeated" | "no_text";
  /** Of one that is kept: its mean over all the records to learn from. */
  score?: number;
}

export interface Search<Item> {
  records: readonly Item[];
  start: Texts;
  targets: readonly Target[];
  seed: number;
  minibatch: number;
  maxRuns: number;
  maxProposals: number;
  score(stage: string, texts: Texts, records: Item[]): Promise<ScoredRow<Item>[]>;
  propose(
    stage: string,
    texts: Texts,
    target: Target,
    rows: ScoredRow<Item>[],
    full: number,
  ): Promise<Pick<Proposal, "text" | "problem">>;
  onProposal(proposal: Proposal): void;
}

interface Candidate<Item> {
  number: number;
  texts: Texts;
  /** One for each record, in their order. */
  rows: ScoredRow<Item>[];
}

export interface Found {
  /** Absent if none scored higher than the start. */
  best: Texts | undefined;
  proposals: Proposal[];
  runs: number;
}

export async function search<Item>(job: Search<Item>): Promise<Found> {
  const { records, start, seed, maxRuns, maxProposals } = job;
  let runs = 0;
  const scoreOn = async (stage: string, texts: Texts, places: number[]): Promise<[number, ScoredRow<Item>][]> => {
    if (places.length === 0) return [];
    runs += places.length;
    const some = places.map((place) => records[place] as Item);
    return (await job.score(stage, texts, some)).map((row, nth) => [places[nth] as number, row]);
  };
  const everyPlace = [...records.keys()];
  const inOrder = (placed: [number, ScoredRow<Item>][]): ScoredRow<Item>[] =>
    placed.toSorted(([a], [b]) => a - b).map(([, row]) => row);

  const rows = inOrder(await scoreOn("The agent as it is, to learn from", start, everyPlace));
  const pool: Candidate<Item>[] = [{ number: 0, texts: start, rows }];
  const tried = new Set([canonical(start)]);
  const proposals: Proposal[] = [];

  async function tryProposal(number: number, parent: Candidate<Item>, full: number): Promise<Proposal> {
    const places = minibatchOf(parent.rows, full, job.minibatch, [seed, number]);
    const shown = places.map((place) => parent.rows[place] as ScoredRow<Item>);
    const target = targetFor(job.targets, shown, proposals);
    const reply = await job.propose(`Proposal ${number}, for ${targetName(target)}`, parent.texts, target, shown, full);
    const about = { ...target, ...reply, parent: parent.number };
    const { text } = reply;
    if (text === undefined) return { ...about, outcome: "no_text" };
    const texts = withText(parent.texts, target, text);
    if (tried.has(canonical(texts))) return { ...about, outcome: "repeated" };
    tried.add(canonical(texts));
    const first = await scoreOn(`Proposal ${number}, on the records that it was made from`, texts, places);
    if (meanScore(first.map(([, row]) => row)) <= meanScore(shown)) return { ...about, outcome: "no_better" };
    const others = everyPlace.filter((place) => !places.includes(place));
    const rows = inOrder([...first, ...(await scoreOn(`Proposal ${number}, on the other records`, texts, others))]);
    pool.push({ number, texts, rows });
    return { ...about, outcome: "kept", score: meanScore(rows) };
  }

  // A proposal is asked for only if the budget could pay for all its runs.
  while (proposals.length < maxProposals && runs + records.length <= maxRuns) {
    const number = proposals.length + 1;
    const full = pool.flatMap(({ rows }) => rows).reduce((most, { score }) => Math.max(most, score), 1);
    if (pool.some(({ rows }) => rows.every(({ score }) => score >= full))) break;
    const [parent] = shuffled(leaders(pool), (_, index) => [seed, number, index]);
    const proposal = await tryProposal(number, parent as Candidate<Item>, full);
    proposals.push(proposal);
    job.onProposal(proposal);
  }
  const best = pool.reduce((top, each) => (meanScore(each.rows) > meanScore(top.rows) ? each : top));
  return { best: best.number === 0 ? undefined : best.texts, proposals, runs };
}

/**
 * The candidates that are best on some row, each once for every such row. One whose best rows are all shared by others
 * is left out, the weakest first.
 */
export function leaders<C extends { rows: readonly { score: number }[] }>(pool: readonly C[]): C[] {
  let fronts = (pool[0]?.rows ?? []).map((_, place) => {
    const scoreOf = ({ rows }: C): number => rows[place]?.score ?? 0;
    const top = Math.max(...pool.map(scoreOf));
    return pool.filter((each) => scoreOf(each) === top);
  });
  for (const candidate of pool.toSorted((a, b) => meanScore(a.rows) - meanScore(b.rows))) {
    const without = fronts.map((front) => front.filter((each) => each !== candidate));
    if (without.every((front) => front.length > 0)) fronts = without;
  }
  return fronts.flat();
}

/** Mostly rows that failed, of as many labels as can be. A quarter are rows that went well, which a change must not break. */
function minibatchOf<Item>(rows: readonly ScoredRow<Item>[], full: number, size: number, seed: number[]): number[] {
  const all = shuffled([...rows.entries()], ([, { input }]) => [seed, input]);
  const placesOf = (isGood: boolean): number[] =>
    interleaved(
      all.filter(([, { score }]) => score >= full === isGood),
      ([, { expected }]) => expected ?? null,
    ).map(([place]) => place);
  const [good, failed] = [placesOf(true), placesOf(false)];
  const failures = failed.slice(0, size - Math.min(good.length, Math.floor(size / 4)));
  return [...failures, ...good].slice(0, size);
}

/** The instructions and the tools take turns. Of the tools, the least rewritten goes first, and then one that these runs called. */
function targetFor<Item>(targets: readonly Target[], rows: readonly ScoredRow<Item>[], earlier: Proposal[]): Target {
  const tools = targets.filter(({ tool }) => tool !== undefined);
  if (tools.length < targets.length && (tools.length === 0 || earlier.length % 2 === 0)) return {};
  const called = rows.flatMap(({ result }) => result.trace.flatMap(({ calls }) => calls.map(({ name }) => name)));
  const rankOf = ({ tool = "" }: Target): number =>
    2 * earlier.filter((proposal) => proposal.tool === tool).length - Number(called.includes(tool));
  return tools.reduce((first, each) => (rankOf(each) < rankOf(first) ? each : first));
}

function meanScore(rows: readonly { score: number }[]): number {
  return meanOf(rows.map(({ score }) => score));
}
