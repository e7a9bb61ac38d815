import type { Command } from "commander";
import { asText, toJson } from "../../core/json.ts";
import { clip, counted } from "../../core/text.ts";
import { evaluate } from "../../evaluation/evaluate.ts";
import type { Evaluation } from "../../evaluation/options.ts";
import { oneLine } from "../../platform/terminal.ts";
import { EXIT } from "../exit.ts";
import { decimal, wholeNumber } from "../flag-values.ts";
import { gainText, scoreText, summaryOf } from "../output/scores.ts";
import { print, printJson, quoted, screen } from "../output/screen.ts";
import { sameStore } from "../output/suggestions.ts";
import { usageText } from "../output/tally.ts";
import { type ScoringFlags, scoring, withScoringFlags } from "../scoring.ts";

interface EvalFlags extends ScoringFlags {
  against?: string;
  worst: number;
  failUnder?: number;
}

export function registerEval(program: Command): void {
  withScoringFlags(
    program.command("eval").description("score an agent on labelled records; no tool that writes is run unasked"),
  )
    .option("--against <job>", "compare with an earlier job, of eval or of run")
    .option("--worst <n>", "how many of the worst rows to show", wholeNumber(0), 5)
    .option("--fail-under <score>", "exit with 1 if the score is lower, such as 0.8", decimal)
    .action((path: string, source: string, flags: EvalFlags) =>
      scoring(path, source, flags, async ({ loaded, records, options, begin }) => {
        begin("Scoring", records.length);
        const startedAt = Date.now();
        const evaluation = await evaluate(loaded.agent, records, { ...options, against: flags.against });
        screen.status("");
        if (flags.json) printJson(summaryOf(evaluation));
        else report(evaluation, flags, sameStore(flags, loaded), startedAt);
        return evaluation.score < (flags.failUnder ?? -Infinity) ? EXIT.incomplete : EXIT.completed;
      }),
    );
}

function report(evaluation: Evaluation<unknown>, flags: EvalFlags, store: string, startedAt: number): void {
  const { job, rows, notCompleted, usage, worst } = evaluation;
  const cell = (value: unknown): string => clip(oneLine(asText(toJson(value))), 200);
  print(`Score: ${scoreText(evaluation)}`);
  if (flags.against) print(`Against ${flags.against}: ${gainText(evaluation)}`);
  print(
    `${notCompleted > 0 ? `${counted(notCompleted, "run")} did not complete. ` : ""}The runs took ${usageText(usage)}.`,
  );
  const reused = rows.filter(({ result }) => (result.trace.at(-1)?.endedAt ?? Infinity) < startedAt).length;
  if (reused > 0)
    print(`${counted(reused, "run")} had been stored. If the model or a tool's data has changed, add --fresh.`);
  for (const { input, expected, result, score, feedback } of worst.slice(0, flags.worst)) {
    print(`\nScored ${Number(score.toPrecision(3))}: treadle show ${quoted(result.id)}${store}`);
    print(`  input     ${cell(input)}`);
    if (expected !== undefined) print(`  expected  ${cell(expected)}`);
    print(
      result.success
        ? `  output    ${cell(result.output)}`
        : `  ended     ${result.reason.code}: ${cell(result.reason.message)}`,
    );
    if (feedback) print(`  feedback  ${cell(feedback)}`);
  }
  print(`\nTo compare a later version with this one, add: --against ${quoted(job)}`);
}
