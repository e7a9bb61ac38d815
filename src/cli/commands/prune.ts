import type { Command } from "commander";
import { invalidOption } from "../../core/options.ts";
import { counted } from "../../core/text.ts";
import type { PruneOptions } from "../../runtime/housekeeping.ts";
import { age } from "../flag-values.ts";
import { type StoreFlags, withExistingStoreFlags, withFilterFlags } from "../flags.ts";
import { print } from "../output/screen.ts";
import { withExistingStore } from "../store.ts";

export function registerPrune(program: Command): void {
  const command = program
    .command("prune")
    .description("delete ended runs, whole threads and run trees at a time")
    .option("--older-than <age>", "only runs that ended so long ago, such as 30d or 12h; 0 for all", age)
    .option("--dry-run", "count them, and delete nothing");
  withExistingStoreFlags(withFilterFlags(command)).action(
    async (flags: StoreFlags & PruneOptions & { olderThan?: number }) => {
      const { store: _, olderThan: olderThanMs, ...options } = flags;
      if (olderThanMs === undefined && options.job === undefined)
        throw invalidOption("Say what to delete, with --older-than or --job.");
      const count = await withExistingStore(flags, (app) => app.prune({ ...options, olderThanMs }));
      print(`${flags.dryRun ? "Would delete" : "Deleted"} ${counted(count, "run")}.`);
    },
  );
}
