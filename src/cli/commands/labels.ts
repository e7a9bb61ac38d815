import type { Command } from "commander";
import { counted } from "../../core/text.ts";
import { reviewedRecords } from "../../evaluation/reviewed.ts";
import { type StoreFlags, withStoreFlags } from "../flags.ts";
import { loadAgent } from "../load.ts";
import { printJson, screen } from "../output/screen.ts";
import { withRuntimeOnExistingStore } from "../store.ts";

export function registerLabels(program: Command): void {
  const command = program
    .command("labels")
    .description("print reviewers' decisions on an agent's calls as labelled records, in JSON Lines")
    .argument("<agent>", "a module whose default export is an agent")
    .option("--job <name>", "only this job's")
    .option("--thread <name>", "only this thread's")
    .option("--all-scopes", "those of every tenant");
  withStoreFlags(command).action(
    async (path: string, flags: StoreFlags & { job?: string; thread?: string; allScopes?: boolean }) => {
      const { store: _, ...filter } = flags;
      const { agent, options } = await loadAgent(path);
      let count = 0;
      await withRuntimeOnExistingStore(flags, { store: options.store }, async (runtime) => {
        for await (const record of reviewedRecords(agent, { ...filter, runtime })) {
          printJson(record);
          count++;
        }
      });
      screen.line(
        count === 0
          ? `Nobody has decided on a call of the agent "${agent.name}" in this store.`
          : `${counted(count, "record")}. Give eval or tune --metric reviews to score by them.`,
      );
    },
  );
}
