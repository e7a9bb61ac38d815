import type { Command } from "commander";
import { definitionOf } from "../../agents/definition.ts";
import { hostOf } from "../../api/runtime.ts";
import { launchFork } from "../../runtime/recorded/fork.ts";
import { attendAndWrite } from "../attend.ts";
import { EXIT, exitCodeOf, onInterrupt } from "../exit.ts";
import { wholeNumber } from "../flag-values.ts";
import { type AgentFlags, runOptionsOf, withAgentFlags } from "../flags.ts";
import { loadAgent } from "../load.ts";
import { conclude, outputFor } from "../output/results.ts";
import { withRuntimeOnExistingStore } from "../store.ts";

type Flags = AgentFlags & { turn?: number; message?: string; id?: string };

export function registerFork(program: Command): void {
  const command = program
    .command("fork")
    .description("make a new run of a run's first turns, and go on from there under this agent")
    .argument("<agent>", "a module whose default export is an agent")
    .argument("<run>", "its id, from treadle runs")
    .option("--turn <n>", "the first turn that is made anew (default: 1)", wholeNumber(1))
    .option("--message <text>", "what the model is told before that turn")
    .option("--id <id>", "the fork's id; the same command then goes on where it stopped");
  withAgentFlags(command).action(async (path: string, runId: string, flags: Flags) => {
    const loaded = await loadAgent(path);
    const output = await outputFor(definitionOf(loaded.agent), flags, []);
    process.exitCode = await withRuntimeOnExistingStore(flags, loaded.options, async (app) => {
      const interrupted = onInterrupt(app);
      const options = { ...runOptionsOf(flags), turn: flags.turn, message: flags.message || undefined, id: flags.id };
      const { row } = await launchFork(hostOf(app), loaded.agent, runId, options);
      const result = await attendAndWrite(app, loaded, { id: row.id }, { flags, output, interrupted });
      await output.close();
      conclude(result, loaded, flags);
      return interrupted.aborted ? EXIT.interrupted : exitCodeOf([result.status]);
    });
  });
}
