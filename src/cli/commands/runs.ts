import { type Command, Option } from "commander";
import { STATUSES } from "../../core/result.ts";
import { oneLine } from "../../platform/terminal.ts";
import type { RunFilter } from "../../runtime/listings.ts";
import { wholeNumber } from "../flag-values.ts";
import { type StoreFlags, withExistingStoreFlags, withFilterFlags } from "../flags.ts";
import { duration, print, printJson, screen, table } from "../output/screen.ts";
import { withExistingStore } from "../store.ts";

export function registerRuns(program: Command): void {
  const command = program
    .command("runs")
    .description("list or search runs, newest first")
    .argument("[words...]", "only those with all these words in their input, answer or record id")
    .addOption(new Option("--status <status>", "only those with this status").choices(STATUSES))
    .option("--limit <n>", "how many to list", wholeNumber(1), 50)
    .option("--json", "print JSON Lines");
  withExistingStoreFlags(withFilterFlags(command)).action(
    async (words: string[], flags: StoreFlags & RunFilter & { limit: number; json?: boolean }) => {
      const { store: _, json, limit, ...filter } = flags;
      const q = words.join(" ").trim();
      const found = await withExistingStore(flags, (app) => app.runs({ ...filter, q, limit: limit + 1 }));
      const runs = found.slice(0, limit);
      if (json) runs.forEach(printJson);
      else if (runs.length === 0) screen.line(q ? "No run matches." : "There are no runs.");
      else {
        const rows = runs.map(({ id, agent, status, usage, updatedAt, reason, scope }) =>
          [
            id,
            agent,
            status,
            String(usage.totalTokens),
            `${duration(Date.now() - updatedAt)} ago`,
            reason?.code ?? "",
            ...(filter.allScopes ? [scope ?? ""] : []),
          ].map(oneLine),
        );
        print(
          table([
            ["ID", "AGENT", "STATUS", "TOKENS", "UPDATED", "REASON", ...(filter.allScopes ? ["SCOPE"] : [])],
            ...rows,
          ]),
        );
      }
      if (found.length > limit) screen.line(`These are the newest ${limit}. --limit shows more.`, "dim");
    },
  );
}
