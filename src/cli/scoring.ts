// What `eval` and `tune` share: their flags, and the labelled file.

import type { Command } from "commander";
import { definitionOf } from "../agents/definition.ts";
import type { Runtime } from "../api/agent.ts";
import { TreadleError } from "../core/errors.ts";
import { isObject } from "../core/json.ts";
import { invalidOption } from "../core/options.ts";
import { fieldsOf, jsonOf } from "../core/schema.ts";
import { counted } from "../core/text.ts";
import type { Context } from "../core/tool.ts";
import { update } from "../core/update.ts";
import { collect } from "../evaluation/evaluate.ts";
import type { EvalOptions } from "../evaluation/options.ts";
import { matchesReviews } from "../evaluation/reviewed.ts";
import { Unreadable } from "../jobs/run-all.ts";
import { EXIT, onInterrupt } from "./exit.ts";
import { jsonObject, wholeNumber } from "./flag-values.ts";
import {
  type AgentFlags,
  callOf,
  type ReadingFlags,
  withBudgetFlag,
  withCallFlags,
  withReadingFlags,
  withStoreFlags,
} from "./flags.ts";
import { labelTypes } from "./input/labels.ts";
import { openInputs } from "./input/records.ts";
import { defaultJobName } from "./job/job.ts";
import { loadAgent, loadModule } from "./load.ts";
import type { Loaded } from "./loaded.ts";
import { screen } from "./output/screen.ts";
import { sourcesVersion } from "./sources.ts";
import { withRuntime } from "./store.ts";

export interface ScoringFlags extends Omit<AgentFlags, "ask">, ReadingFlags {
  label?: string;
  field?: string;
  metric?: string;
  tools?: string;
  allow?: string[];
  job?: string;
  fresh?: boolean;
  limit?: number;
  concurrency?: number;
  context?: Context;
  json?: boolean;
}

export function withScoringFlags(command: Command): Command {
  command
    .argument("<agent>", "a module whose default export is an agent")
    .argument("<records>", "a file of records with their right answers, in any format that run reads")
    .option(
      "--label <column>",
      "the column of right answers (default: expected, or those named as the output's fields)",
    )
    .option("--field <name>", "the field of the output that the label is for")
    .option("--metric <file>", 'a module whose default export scores a run, or "reviews" (default: an exact match)')
    .option("--tools <file>", "a module whose default export lists stand-ins for the agent's tools")
    .option(
      "--allow <names>",
      "tools that may run although they write, with commas between",
      (names, earlier: string[] = []) => [...earlier, ...names.split(",").map((name) => name.trim())],
    )
    .option("--job <name>", "what the runs are stored under (default: named by the agent and the file)")
    .option("--fresh", "reuse no stored run")
    .option("--limit <n>", "take only the first records", wholeNumber(1))
    .option("--concurrency <n>", "runs at once (default: 4)", wholeNumber(1))
    .option("--context <json>", "the context that tools and guards see", jsonObject)
    .option("--json", "print the result as JSON");
  return withBudgetFlag(withCallFlags(withStoreFlags(withReadingFlags(command))));
}

export interface Scoring {
  loaded: Loaded;
  records: unknown[];
  options: EvalOptions<unknown>;
  /** Shows progress through so many records. */
  begin(stage: string, records: number): void;
}

export async function scoring(
  agentPath: string,
  source: string,
  flags: ScoringFlags,
  use: (scoring: Scoring) => Promise<number>,
): Promise<void> {
  const loaded = await loadAgent(agentPath);
  const records = await labelledRecords(loaded, source, flags);
  const { label, field, allow, fresh, concurrency, context, budget, scope } = flags;
  const metric = (
    flags.metric === "reviews" ? matchesReviews : await defaultOf(flags.metric, "--metric")
  ) as EvalOptions<unknown>["metric"];
  const tools = (await defaultOf(flags.tools, "--tools")) as EvalOptions["tools"];
  const job = flags.job ?? `eval:${defaultJobName(loaded, source, flags)}`;
  const version = sourcesVersion(flags.tools ? [agentPath, flags.tools] : [agentPath]);
  const progress = { done: 0, total: 0 };
  const begin = (stage: string, total: number): void => {
    update(progress, { done: 0, total });
    screen.line(`${stage}: ${counted(total, "record")}`);
  };
  const onRow = (): void => screen.status(`${++progress.done}/${progress.total} scored`);

  const work = async (runtime: Runtime): Promise<number> => {
    const signal = onInterrupt(runtime);
    const given = { label, field, allow, fresh, concurrency, context, budget, scope };
    const options = { ...callOf(flags), ...given, metric, tools, runtime, job, version, signal, onRow };
    try {
      return await use({ loaded, records, options, begin });
    } catch (error) {
      if (!signal.aborted) throw error;
      screen.line(`Run the same command${fresh ? ", without --fresh," : ""} to go on from here.`);
      return EXIT.interrupted;
    }
  };
  process.exitCode = await withRuntime(flags, { ...loaded.options, cluster: undefined }, work);
}

async function labelledRecords({ agent }: Loaded, source: string, flags: ScoringFlags): Promise<unknown[]> {
  const { label = "expected", field, metric, limit, locale, encoding } = flags;
  const definition = definitionOf(agent);
  const columns = [label, ...fieldsOf(jsonOf(definition.output))];
  // A metric of the user's own gets its labels as they are written.
  const types = metric ? new Map() : labelTypes(definition, label, field);
  const { records } = await openInputs(source, definition, { labels: { columns, types }, locale, encoding });
  async function* inputs(): AsyncGenerator<unknown> {
    let count = 0;
    for await (const { input } of records) {
      // A score over some of the rows would pass for one over all.
      if (input instanceof Unreadable) throw new TreadleError("bad_input", `${source}: ${input.problem}`);
      yield input;
      if (++count === limit) return;
    }
  }
  return collect(inputs());
}

async function defaultOf(path: string | undefined, flag: string): Promise<unknown> {
  if (path === undefined) return undefined;
  const { default: exported } = await loadModule(path);
  if (exported === undefined)
    throw invalidOption(`${flag} takes a module with a default export, and ${path} has none.`);
  return isObject(exported) && exported.kind === "tool" ? [exported] : exported;
}
