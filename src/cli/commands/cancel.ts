import type { Command } from "commander";
import { invalidOption } from "../../core/options.ts";
import { counted } from "../../core/text.ts";
import { EXIT } from "../exit.ts";
import { type AgentFlags, callOf, withCallFlags, withClusterFlag, withExistingStoreFlags } from "../flags.ts";
import { isAgentFile, loadAgent } from "../load.ts";
import { print } from "../output/screen.ts";
import { withExistingStore, withRuntimeOnExistingStore } from "../store.ts";

type Flags = AgentFlags & { reason?: string; job?: string };

export function registerCancel(program: Command): void {
  const command = program
    .command("cancel")
    .description("cancel runs, whichever process has them")
    .argument("<ids...>", "their ids, from treadle runs; or with --job, the agent's module")
    .option("--reason <text>", "is stored with the run")
    .option("--job <name>", "cancel this job's unfinished runs, and its batches at the provider");
  withCallFlags(withClusterFlag(withExistingStoreFlags(command))).action((ids: string[], flags: Flags) =>
    flags.job === undefined ? cancelRuns(ids, flags) : cancelJob(ids, flags.job, flags),
  );
}

function cancelRuns(ids: string[], flags: Flags): Promise<void> {
  return withExistingStore(flags, async (app) => {
    for (const id of ids) {
      const { status } = await app.cancel(id, { scope: flags.scope, reason: flags.reason });
      print(status === "cancelled" ? `${id} is cancelled.` : `${id} had already ended: ${status}.`);
      if (status !== "cancelled") process.exitCode = EXIT.incomplete;
    }
  });
}

async function cancelJob([path = "", ...more]: string[], job: string, flags: Flags): Promise<void> {
  if (more.length > 0 || !isAgentFile(path))
    throw invalidOption("With --job, give the agent's module and no ids: treadle cancel AGENT --job NAME.");
  const { agent, options } = await loadAgent(path);
  const count = await withRuntimeOnExistingStore(flags, options, (app) =>
    app.cancelJob(agent, job, { ...callOf(flags), scope: flags.scope }),
  );
  print(`Cancelled ${counted(count, "run")}.`);
}
