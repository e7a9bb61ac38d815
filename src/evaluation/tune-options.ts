import { commonRules } from "../agents/definition.ts";
import type { ModelOption } from "../agents/model-option.ts";
import { either, is, oneOf, type Rules } from "../core/options.ts";
import type { Usage } from "../core/usage.ts";
import type { Demo } from "../prompts/demos.ts";
import { isPath } from "../prompts/json-file.ts";
import type { Tuned } from "../prompts/tuned-file.ts";
import { type EvalOptions, type Evaluation, evalRules } from "./options.ts";
import type { Proposal } from "./rewrite/search.ts";
import type { Rewritable } from "./rewrite/texts.ts";

/** The options of `tune`: those of `evaluate`, and these. */
export interface TuneOptions<Item = Record<string, unknown>, Output = unknown>
  extends Omit<EvalOptions<Item, Output>, "against"> {
  /** Where to save the result, if it helps. The agent's option `demos` loads the file, or after a rewrite `tuned`. */
  out?: string | URL;
  /** Rewrites the instructions and the tools' descriptions, or one of the two, instead of making demos. */
  rewrite?: boolean | Rewritable;
  /** The model that reads failed runs and proposes texts. The default is the agent's. */
  proposer?: ModelOption;
  /** The most runs of the agent in the search for texts. The default is 10 for each record to learn from. */
  maxRuns?: number;
  /** The most texts that are proposed. The default is 20. */
  maxProposals?: number;
  /** How many runs the proposer reads at a time. The default is 4. */
  minibatch?: number;
  /** The most demos in a set. The default is 6. */
  maxDemos?: number;
  /** How many sets are tried. The default is 3. */
  candidates?: number;
  /** The share of the records that is held back for the check. The default is a half. */
  holdOut?: number;
  /** The least score of a run that may become a demo. The default is the best that any run got. */
  minScore?: number;
  /** Decides the split, the sets and the search's choices. The default is 0. */
  seed?: number;
  /** Told what is about to be scored, and on how many records. */
  onStage?(stage: string, records: number): void;
  /** Told of each proposal once it has been tried. */
  onProposal?(proposal: Proposal): void;
}

/** What came of tuning. Both evaluations are on the records that were held back. */
export interface Tuning<Item = Record<string, unknown>, Output = unknown, Input = unknown> {
  /** Empty unless the best set scored higher than the agent as it is. */
  demos: Demo<Input, Output>[];
  /** The rewritten texts, for the agent's option `tuned`. Absent unless they scored higher than the agent as it is. */
  tuned?: Tuned;
  /** Of a rewrite: what was tried, the agent's runs that counted against `maxRuns`, and the usage of the whole tuning. */
  search?: { proposals: Proposal[]; runs: number; usage: { agent: Usage; proposer: Usage } };
  before: Evaluation<Item, Output>;
  /** With the best demos or texts, and with its `gain` over `before`. Absent if there were none to check. */
  after?: Evaluation<Item, Output>;
}

const { against: _, ...sharedRules } = evalRules;
export const tuneRules: Rules<TuneOptions> = {
  ...sharedRules,
  out: isPath,
  rewrite: either(is.flag, oneOf("instructions", "tools")),
  proposer: commonRules.model,
  maxRuns: is.positiveCount,
  maxProposals: is.positiveCount,
  minibatch: is.positiveCount,
  maxDemos: is.positiveCount,
  candidates: is.positiveCount,
  holdOut: [(value) => typeof value === "number" && value > 0 && value < 1, "a number between 0 and 1"],
  minScore: is.number,
  seed: is.count,
  onStage: is.function,
  onProposal: is.function,
};

/** The options that mean something to only one way of tuning. */
export const DEMO_OPTIONS = ["maxDemos", "candidates", "minScore"] as const;
export const REWRITE_OPTIONS = ["proposer", "maxRuns", "maxProposals", "minibatch", "onProposal"] as const;

/** The options that each stage's evaluation takes. */
export function commonOf<Item, Output>(options: TuneOptions<Item, Output>): EvalOptions<Item, Output> {
  return Object.fromEntries(Object.entries(options).filter(([name]) => name in sharedRules));
}
