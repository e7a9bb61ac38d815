import { dirname, relative, resolve } from "node:path";
import { type Command, Option } from "commander";
import { counted } from "../../core/text.ts";
import type { Proposal } from "../../evaluation/rewrite/search.ts";
import { tune } from "../../evaluation/tune.ts";
import type { TuneOptions, Tuning } from "../../evaluation/tune-options.ts";
import { oneLine } from "../../platform/terminal.ts";
import { checkDestination } from "../../records/destination.ts";
import { EXIT } from "../exit.ts";
import { decimal, wholeNumber } from "../flag-values.ts";
import { gainText, scoreText, summaryOf } from "../output/scores.ts";
import { print, printJson, screen } from "../output/screen.ts";
import { type ScoringFlags, scoring, withScoringFlags } from "../scoring.ts";
import { storePath } from "../store.ts";

type TuneFlags = ScoringFlags &
  Pick<TuneOptions, "maxDemos" | "candidates" | "holdOut" | "minScore" | "seed"> &
  Pick<TuneOptions, "rewrite" | "maxRuns" | "maxProposals" | "minibatch"> & { out?: string; proposer?: string };

export function registerTune(program: Command): void {
  withScoringFlags(
    program
      .command("tune")
      .description("make demos of an agent's good runs, or rewrite its texts, and save what helps on other records"),
  )
    .option("--out <file>", "where to save it (default: beside the agent, as NAME.demos.json or NAME.tuned.json)")
    .option("--max-demos <n>", "the most demos in a set (default: 6)", wholeNumber(1))
    .option("--candidates <n>", "how many sets to try (default: 3)", wholeNumber(1))
    .option("--hold-out <share>", "the share of the records held back for the check (default: 0.5)", decimal)
    .option(
      "--min-score <score>",
      "the least score of a run that may become a demo (default: the best of any)",
      decimal,
    )
    .option("--seed <n>", "decides the split, the sets and the search's choices (default: 0)", wholeNumber(0))
    .addOption(
      new Option(
        "--rewrite [what]",
        "rewrite the instructions and the tools' descriptions, instead of making demos",
      ).choices(["instructions", "tools"]),
    )
    .option("--proposer <model>", "the model that proposes texts (default: the agent's)")
    .option("--max-runs <n>", "the most runs in the search (default: 10 for each record to learn from)", wholeNumber(1))
    .option("--max-proposals <n>", "the most texts that are proposed (default: 20)", wholeNumber(1))
    .option("--minibatch <n>", "how many runs the proposer reads at a time (default: 4)", wholeNumber(1))
    .action(tuneAgent);
}

function tuneAgent(path: string, source: string, flags: TuneFlags): Promise<void> {
  const { maxDemos, candidates, holdOut, minScore, seed, rewrite, proposer, maxRuns, maxProposals, minibatch } = flags;
  const option = rewrite ? "tuned" : "demos";
  const { out = `${path.replace(/\.[^./\\]+$/, "")}.${option}.json` } = flags;
  return scoring(path, source, flags, async ({ loaded, records, options, begin }) => {
    await checkDestination(out, [path, source, storePath(flags), flags.metric ?? [], flags.tools ?? []].flat());
    const tuning = await tune(loaded.agent, records, {
      ...options,
      ...{ out, maxDemos, candidates, holdOut, minScore, seed, rewrite, proposer, maxRuns, maxProposals, minibatch },
      onStage: begin,
      onProposal: rewrite ? (proposal) => screen.line(`  ${outcomeText(proposal)}`) : undefined,
    });
    screen.status("");
    const { demos, tuned, search, before, after } = tuning;
    const saved = tuned || demos.length > 0 ? out : undefined;
    if (flags.json) {
      printJson({ saved, demos, tuned, search, before: summaryOf(before), after: after && summaryOf(after) });
      return EXIT.completed;
    }
    if (search) print(searchText(search));
    print(`As it is: ${scoreText(before)}`);
    if (after) print(`${rewrite ? "Rewritten" : "With demos"}: ${scoreText(after)}\nGain: ${gainText(after)}`);
    if (saved) {
      const near = relative(dirname(resolve(path)), resolve(saved)).replaceAll("\\", "/");
      const url = JSON.stringify(near.startsWith("../") ? near : `./${near}`);
      const what = rewrite ? "the new texts" : counted(demos.length, "demo");
      print(`Saved ${what} in ${saved}. Give the agent: ${option}: new URL(${url}, import.meta.url)`);
    } else if (rewrite)
      print(`${after ? "The new texts did not help" : "No proposal did better than the agent"}, so nothing was saved.`);
    else print(`${after ? "The demos did not help" : "No run was good enough to be a demo"}, so nothing was saved.`);
    return EXIT.completed;
  });
}

function outcomeText({ outcome, score = 0, problem = "" }: Proposal): string {
  return {
    kept: `Kept, with a mean score of ${score.toFixed(2)}.`,
    no_better: "Dropped: it did no better.",
    repeated: "Dropped: it had been tried already.",
    no_text: `The proposer gave no text: ${oneLine(problem)}`,
  }[outcome];
}

function searchText({ proposals, runs, usage }: NonNullable<Tuning["search"]>): string {
  const kept = proposals.filter(({ outcome }) => outcome === "kept").length;
  const tokens = `The agent's runs took ${counted(usage.agent.totalTokens, "token")} in all, and the proposer's ${usage.proposer.totalTokens}.`;
  return `Kept ${kept} of ${counted(proposals.length, "proposal")}, in ${counted(runs, "run")}. ${tokens}`;
}
