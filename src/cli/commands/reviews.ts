import type { Command } from "commander";
import type { Runtime } from "../../api/agent.ts";
import { hostOf } from "../../api/runtime.ts";
import { asText } from "../../core/json.ts";
import { DECISIONS, type ReviewRequest } from "../../core/review.ts";
import { clip } from "../../core/text.ts";
import { oneLine } from "../../platform/terminal.ts";
import type { ReviewFilter } from "../../runtime/listings.ts";
import { describeRequest } from "../ask.ts";
import { wholeNumber } from "../flag-values.ts";
import { type StoreFlags, withExistingStoreFlags, withFilterFlags } from "../flags.ts";
import { duration, print, printJson, screen } from "../output/screen.ts";
import { withExistingStore } from "../store.ts";

type Flags = StoreFlags & ReviewFilter & { limit: number; json?: boolean };

/** `treadle show` has the rest. */
const INPUT_LENGTH = 300;

export function registerReviews(program: Command): void {
  const command = program
    .command("reviews")
    .description("list the requests that wait for a person, oldest first")
    .option("--limit <n>", "how many to list", wholeNumber(1), 100)
    .option("--json", "print JSON Lines");
  withExistingStoreFlags(withFilterFlags(command)).action((flags: Flags) =>
    withExistingStore(flags, (app) => list(app, flags)),
  );
}

async function list(app: Runtime, { store: _, json, ...filter }: Flags): Promise<void> {
  const requests = await app.reviews(filter);
  if (requests.length === 0 && !json) screen.line("Nothing waits for review.");
  for (const request of requests) {
    if (json) printJson(request);
    else print(await entryOf(app, request));
  }
  if (requests.length >= filter.limit) screen.line("There may be more. --limit shows them.", "dim");
}

async function entryOf(app: Runtime, request: ReviewRequest): Promise<string> {
  const { id, kind, runId, scope, agent, requestedAt } = request;
  const host = hostOf(app);
  const row = await host.find(runId, scope);
  const input = row && asText((await host.engine.read(row)).started.input);
  const body = [
    ...(input ? [`Input: ${oneLine(clip(input, INPUT_LENGTH))}`] : []),
    describeRequest(request),
    `Decisions: ${DECISIONS[kind].join(", ")}`,
  ];
  const head = `${id}  ${kind}, in run ${oneLine(runId)} of ${oneLine(agent)}, ${duration(Date.now() - requestedAt)} ago`;
  return `${head}\n${body.join("\n").replace(/^/gm, "  ")}\n`;
}
