import { parse, resolve } from "node:path";
import { type Command, Option } from "commander";
import { definitionOf } from "../../agents/definition.ts";
import { messageOf } from "../../core/errors.ts";
import { invalidOption } from "../../core/options.ts";
import { readInputFile } from "../../prompts/input-file.ts";
import type { FileInput } from "../../tools/returns.ts";
import { attendAndWrite } from "../attend.ts";
import { dryRun } from "../dry-run.ts";
import { EXIT, exitCodeOf, onInterrupt } from "../exit.ts";
import { budget, jsonObject, wholeNumber } from "../flag-values.ts";
import { runOptionsOf, withAgentFlags, withReadingFlags } from "../flags.ts";
import { inputOfArgument } from "../input/inputs.ts";
import { DEFAULT_SAMPLE, MIN_SAMPLE } from "../job/estimate.ts";
import type { RunFlags } from "../job/job.ts";
import { redoSelection } from "../job/redo.ts";
import { runJob } from "../job/run-job.ts";
import { loadAgent } from "../load.ts";
import type { Loaded } from "../loaded.ts";
import { conclude, outputFor } from "../output/results.ts";
import { withRuntime } from "../store.ts";

const ONLY_FOR_RECORDS = [
  "job",
  "id",
  "key",
  "follow",
  "encoding",
  "limit",
  "retryFailed",
  "redo",
  "estimate",
  "jobBudget",
  "onFailure",
  "order",
  "concurrency",
  "batch",
];

export function registerRun(program: Command): void {
  const command = program
    .command("run")
    .description("run an agent over records, or on one input; the same command again goes on where it stopped")
    .argument("<agent>", "a module whose default export is an agent")
    .argument(
      "[records]",
      "a CSV, TSV, JSON Lines, JSON, xlsx or text file, redis://HOST:PORT/STREAM, or - for standard input",
    )
    .addOption(
      new Option("--input <text>", "one input, as text or as a JSON object; always a new run").conflicts(
        ONLY_FOR_RECORDS,
      ),
    )
    .option(
      "--out <file>",
      "write the results here, as .jsonl, .json, .csv, .tsv or .xlsx, or to redis://HOST:PORT/STREAM (default: JSON Lines on standard output)",
    )
    .option("--run-ids", "end a table of results with a column of run ids, for `treadle show` and the inspector")
    .option("--file <paths...>", "with --input: images or PDFs that the model gets with it")
    .option("--memory-key <key>", "with --input: shares one memory among the runs that have this key")
    .option("--job <name>", "the job to go on with (default: named by the agent and the file)")
    .option("--fresh", "start a new job, and reuse no stored result")
    .option("--id <field>", "the field that identifies a record (default: its content)")
    .option("--key <field>", "records with the same value in this field run in order, and share their memory")
    .option("--concurrency <n>", "runs at once (default: 4, and 256 on a cluster)", wholeNumber(1))
    .addOption(
      new Option("--order <order>", "the order of the results (default: input)").choices(["input", "completed"]),
    )
    .addOption(
      new Option("--on-failure <what>", "what to do when a record fails (default: record)").choices([
        "record",
        "retry",
        "stop",
      ]),
    )
    .option("--retry-failed", "run again the records that failed before")
    .addOption(
      new Option(
        "--redo <which>",
        "run again the records with these: failed-tool[=NAMES], changed, status=STATUSES, reason=CODES or id=IDS; may be repeated",
      )
        .argParser(redoSelection)
        .conflicts("fresh"),
    )
    .addOption(
      new Option("--estimate [n]", "run a sample of so many records, keep the results, and estimate the whole job")
        .preset(String(DEFAULT_SAMPLE))
        .argParser(wholeNumber(MIN_SAMPLE))
        .conflicts(["redo", "retryFailed", "follow", "dryRun"]),
    )
    .option("--limit <n>", "take only the first records", wholeNumber(0))
    .option("--follow", "keep reading as the file or stream grows, and write results as they complete")
    .addOption(
      new Option(
        "--batch",
        "send the requests in OpenAI's or Anthropic's batches, at about half the price; each turn may take a day",
      ).conflicts(["follow", "estimate"]),
    )
    .option("--steps", "show each record's steps, and without --out the results as a table")
    .option("--dry-run", "show the first prompt, or what --redo would do, and call no model")
    .option("--context <json>", "the context that tools and guards see", jsonObject)
    .option("--job-budget <limits>", "like --budget, for the whole job", budget);
  withAgentFlags(withReadingFlags(command)).action(
    async (path: string, records: string | undefined, flags: RunFlags) => {
      if (flags.input !== undefined && records !== undefined)
        throw invalidOption("Give either a file of records or --input, not both.");
      if (flags.input === undefined && records === undefined && process.stdin.isTTY) {
        throw invalidOption("Give a file of records, or --input TEXT, or pipe records in.");
      }
      if (flags.input === undefined && (flags.file || flags.memoryKey !== undefined))
        throw invalidOption("--file and --memory-key go with --input.");
      const loaded = await loadAgent(path);
      process.exitCode = await (flags.input === undefined
        ? runJob(loaded, records ?? "-", flags)
        : runOne(loaded, flags.input, flags));
    },
  );
}

async function runOne(loaded: Loaded, text: string, flags: RunFlags): Promise<number> {
  const definition = definitionOf(loaded.agent);
  const input = inputOfArgument(definition, text, { locale: flags.locale, takesLocale: true });
  const files = await Promise.all((flags.file ?? []).map(fileAt));
  const options = { context: flags.context, memoryKey: flags.memoryKey, files };
  if (flags.dryRun) return dryRun(loaded, input, { ...runOptionsOf(flags), ...options }).then(() => EXIT.completed);
  const output = await outputFor(definition, flags, [loaded.path]);
  return withRuntime(flags, loaded.options, async (app) => {
    const interrupted = onInterrupt(app);
    const result = await attendAndWrite(app, loaded, { input, options }, { flags, output, interrupted });
    await output.close();
    conclude(result, loaded, flags);
    return interrupted.aborted ? EXIT.interrupted : exitCodeOf([result.status]);
  });
}

async function fileAt(path: string): Promise<FileInput> {
  const { mediaType, name, data } = await readInputFile(resolve(path), parse(resolve(path)).root).catch((error) => {
    throw invalidOption(messageOf(error));
  });
  return { mediaType, name, data };
}
