import type { Fact, Forked, Stamped, Started } from "../../core/facts.ts";
import { asText, isObject, type Json } from "../../core/json.ts";
import { eachRun, type RunRow, type Storage } from "../../core/store.ts";
import { clip } from "../../core/text.ts";
import { failedCallsOf } from "../../jobs/failed-calls.ts";
import { warningFor } from "../../jobs/warnings.ts";
import { infoOf } from "../../runtime/listings.ts";
import { readRunMemory } from "../../tools/memory.ts";
import { valuesName, type WorkflowGraph, workflowGraphOf } from "../../workflows/graph.ts";
import type { Service } from "../service.ts";
import { editsIn } from "./edits.ts";
import { findRuns, type RunFilters } from "./finding.ts";
import { haltOf } from "./halts.ts";
import type { ListedRun, RunDetail, RunPage } from "./shapes.ts";

const PREVIEW_LENGTH = 160;
/** A store reads a log to its end, so a longer one is not worth fetching for a list. */
const PREVIEWED_FACTS = 400;
const PREVIEWS_KEPT = 2000;
/** A cluster hands a run from one slice to the next in less time than this. */
const SHORTEST_DOWNTIME_MS = 250;

type Preview = Pick<ListedRun, "preview" | "answer">;

export class RunFinder {
  readonly #service: Service;
  readonly #previews = new Map<string, Preview>();

  constructor(service: Service) {
    this.#service = service;
  }

  /** Newest first. */
  async page(scope: string, filters: RunFilters): Promise<RunPage> {
    const lastTries = filters.status !== undefined || filters.reason !== undefined;
    const { rows, next } = await findRuns(this.#service.host, scope, filters, { newestFirst: true, lastTries });
    const runs = rows.map(async (row) => ({
      ...infoOf(row),
      halt: await haltOf(this.#service, row),
      ...(await this.#preview(row)),
    }));
    return { runs: await Promise.all(runs), next };
  }

  async #preview(row: RunRow): Promise<Preview> {
    const key = `${row.no} ${row.ended}`;
    if (this.#previews.has(key) || row.length > PREVIEWED_FACTS) return this.#previews.get(key) ?? {};
    // It may have been deleted since it was listed.
    const log = await this.#service.host.engine.read(row).catch(() => undefined);
    if (!log) return {};
    if (this.#previews.size >= PREVIEWS_KEPT) this.#previews.clear();
    const preview = { preview: previewOf(log.started.input), answer: previewOf(log.answer()) };
    this.#previews.set(key, preview);
    return preview;
  }
}

function previewOf(value: Json | undefined): string | undefined {
  if (value === undefined) return undefined;
  const parts = isObject(value) ? (Object.values(value) as Json[]) : [value];
  return clip(parts.map((part) => clip(asText(part), PREVIEW_LENGTH)).join(" · "), PREVIEW_LENGTH);
}

export async function detailOf(service: Service, row: RunRow): Promise<RunDetail> {
  const { storage, engine } = service.host;
  const facts = await storage.read(row.no);
  const started = facts[0] as Stamped<Started> | undefined;
  const graph = started?.program === "actions" ? await workflowGraphOf(storage, row) : undefined;
  const answered = row.status === "completed" ? await engine.read(row) : undefined;
  const children = await childrenOf(storage, row);
  const childEdits = children
    .filter(({ posted }) => posted > 0)
    .map(async ({ id, no }) => editsIn(id, await storage.read(no)));
  return {
    ...infoOf(row),
    halt: await haltOf(service, row),
    origin: started && originOf(started, facts),
    context: started?.context,
    files: started?.files?.map(({ name, mediaType }) => ({ name, mediaType })),
    graph,
    nodeValues: graph && (await nodeValuesOf(storage, row, graph)),
    ended: row.ended,
    warning: answered && warningFor(answered, await failedCallsOf(engine, answered)),
    owned: await storage.isOwned(row.no),
    parent: row.parent === null ? undefined : (await storage.find(row.parent))?.id,
    children: Object.fromEntries(children.map(({ id, status }) => [id, status])),
    edits: [editsIn(row.id, facts), ...(await Promise.all(childEdits))].flat(),
    downtimes: downtimesOf(facts),
  };
}

function originOf({ origin, replay }: Started, facts: readonly Fact[]): RunDetail["origin"] {
  if (!origin || replay) return origin && { runId: origin.runId, kind: "replay" };
  const forked = facts.findLast(({ type }) => type === "forked") as Stamped<Forked> | undefined;
  return { runId: origin.runId, kind: "fork", message: forked?.message };
}

async function nodeValuesOf(storage: Storage, row: RunRow, { nodes }: WorkflowGraph): Promise<Record<string, Json>> {
  const settled = nodes.filter(({ state }) => state === "completed" || state === "failed");
  const entries = settled.map(async ({ id }) => [id, await readRunMemory(storage, row, valuesName(id))]);
  return Object.fromEntries(await Promise.all(entries));
}

/** A child that completed without any mail has nothing to add to its events, and is left out with all that is below it. */
async function childrenOf(storage: Storage, top: RunRow): Promise<RunRow[]> {
  const rows = [top];
  // The loop also visits the rows that it adds.
  for (const { no } of rows)
    for await (const child of eachRun(storage, { parent: no }))
      if (child.status !== "completed" || child.posted > 0) rows.push(child);
  return rows.slice(1);
}

/** A process that puts a run down says so. A later claim that follows anything else has taken the run from one that died. */
function downtimesOf(facts: readonly Fact[]): RunDetail["downtimes"] {
  const firstClaim = facts.findIndex(({ type }) => type === "claimed");
  return facts.flatMap(({ type, at }, index) => {
    const last = facts[index - 1];
    if (type !== "claimed" || !last || index === firstClaim || last.type === "paused") return [];
    return at - last.at < SHORTEST_DOWNTIME_MS ? [] : [{ from: last.at, to: at }];
  });
}
