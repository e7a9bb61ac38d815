import type { Command } from "commander";
import { invalidOption } from "../../core/options.ts";
import { counted } from "../../core/text.ts";
import { oneLine } from "../../platform/terminal.ts";
import type { ReplayReport } from "../../runtime/recorded/replay.ts";
import { EXIT, onInterrupt } from "../exit.ts";
import { wholeNumber } from "../flag-values.ts";
import { type AgentFlags, callOf, withCallFlags, withStoreFlags } from "../flags.ts";
import { loadAgent } from "../load.ts";
import { print, printJson, screen } from "../output/screen.ts";
import { withRuntimeOnExistingStore } from "../store.ts";

type Flags = AgentFlags & {
  job?: string;
  liveReads?: boolean;
  ignoreAnswers?: boolean;
  concurrency?: number;
  limit?: number;
  json?: boolean;
};

export function registerReplay(program: Command): void {
  const command = program
    .command("replay")
    .description("run ended runs again with a live model and recorded tool results, and say what changed")
    .argument("<agent>", "a module whose default export is an agent")
    .argument("[runs...]", "their ids, from treadle runs")
    .option("--job <name>", "replay each run of this job; the same command again goes on where it stopped")
    .option("--live-reads", "run a read that was not recorded; a write never runs")
    .option("--ignore-answers", "do not count a changed answer, as for one in free text")
    .option("--concurrency <n>", "with --job: runs at once (default: 4)", wholeNumber(1))
    .option("--limit <n>", "with --job: take only the first runs", wholeNumber(1))
    .option("--json", "print each run's report as a line of JSON");
  withCallFlags(withStoreFlags(command)).action(async (path: string, ids: string[], flags: Flags) => {
    const { job, scope, liveReads, concurrency, limit } = flags;
    if (ids.length > 0 === (job !== undefined)) throw invalidOption("Give either the ids of runs, or --job.");
    const { agent, options: ofModule } = await loadAgent(path);
    const options = { ...callOf(flags), scope, liveReads };
    process.exitCode = await withRuntimeOnExistingStore(flags, ofModule, async (app) => {
      const interrupted = onInterrupt(app);
      const tally = new ReplayTally(flags);
      try {
        for (const id of ids) tally.add(await app.replay(agent, id, options));
        const onSkip = (): number => tally.skipped++;
        if (job !== undefined)
          for await (const report of app.replayJob(agent, job, { ...options, concurrency, limit, onSkip }))
            tally.add(report);
      } catch (error) {
        if (interrupted.aborted) return EXIT.interrupted;
        throw error;
      }
      tally.conclude();
      return tally.changed > 0 || tally.runs === 0 ? EXIT.incomplete : EXIT.completed;
    });
  });
}

class ReplayTally {
  runs = 0;
  changed = 0;
  skipped = 0;
  readonly #flags: Flags;
  readonly #kinds = { calls: 0, answer: 0, status: 0 };
  readonly #tokens = { recorded: 0, now: 0 };

  constructor(flags: Flags) {
    this.#flags = flags;
  }

  add({ runId, result, differences: all, recordedUsage }: ReplayReport): void {
    const differences = all.filter(({ kind }) => kind !== "answer" || !this.#flags.ignoreAnswers);
    this.runs++;
    this.#tokens.recorded += recordedUsage.totalTokens;
    this.#tokens.now += result.usage.totalTokens;
    for (const kind of new Set(differences.map((each) => ("tool" in each ? "calls" : each.kind)))) this.#kinds[kind]++;
    if (differences.length > 0) this.changed++;
    if (this.#flags.json) printJson({ runId, replayId: result.id, differences, usage: result.usage, recordedUsage });
    else if (differences[0]) {
      print(`${runId} diverges at turn ${differences[0].turn}, in the run ${result.id}:`);
      for (const { turn, message } of differences) print(`  Turn ${turn}: ${oneLine(message)}`);
    }
    screen.status(`${counted(this.runs, "run")} replayed, ${this.changed} changed`);
  }

  conclude(): void {
    const { calls, answer, status } = this.#kinds;
    const { recorded, now } = this.#tokens;
    const how =
      this.changed > 0 ? ` (${calls} in their calls, ${answer} in their answer, ${status} in their status)` : "";
    const change = recorded > 0 ? ` (${now >= recorded ? "+" : ""}${Math.round((now / recorded - 1) * 100)}%)` : "";
    screen.line(`${counted(this.runs, "run")} replayed: ${this.changed} changed${how}.`);
    screen.line(`${counted(now, "token")}, against ${counted(recorded, "token")} recorded${change}.`);
    if (this.skipped > 0)
      screen.line(`Left out, as unfinished or cancelled: ${counted(this.skipped, "run")}.`, "yellow");
  }
}
