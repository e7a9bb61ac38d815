import type { Command } from "commander";
import { DECISIONS } from "../../core/review.ts";
import { oneLine } from "../../platform/terminal.ts";
import type { ReviewFilter } from "../../runtime/listings.ts";
import { describeRequest } from "../ask.ts";
import { wholeNumber } from "../flag-values.ts";
import { type StoreFlags, withExistingStoreFlags, withFilterFlags } from "../flags.ts";
import { duration, print, printJson, screen } from "../output/screen.ts";
import { withExistingStore } from "../store.ts";

export function registerReviews(program: Command): void {
  const command = program
    .command("reviews")
    .description("list the requests that wait for a person, oldest first")
    .option("--limit <n>", "how many to list", wholeNumber(1), 100)
    .option("--json", "print JSON Lines");
  withExistingStoreFlags(withFilterFlags(command)).action(
    async (flags: StoreFlags & ReviewFilter & { limit: number; json?: boolean }) => {
      const { store: _, json, ...filter } = flags;
      const requests = await withExistingStore(flags, (app) => app.reviews(filter));
      if (requests.length === 0 && !json) screen.line("Nothing waits for review.");
      for (const request of requests) {
        const { id, kind, runId, agent, requestedAt } = request;
        const body = `${describeRequest(request)}\nDecisions: ${DECISIONS[kind].join(", ")}`.replace(/^/gm, "  ");
        if (json) printJson(request);
        else
          print(
            `${id}  ${kind}, in run ${oneLine(runId)} of ${oneLine(agent)}, ${duration(Date.now() - requestedAt)} ago\n${body}\n`,
          );
      }
      if (requests.length >= filter.limit) screen.line("There may be more. --limit shows them.", "dim");
    },
  );
}
