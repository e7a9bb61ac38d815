// Warnings about the runs of a job's earlier passes.

import { definitionOf } from "../../agents/definition.ts";
import { eachRun } from "../../core/store.ts";
import { counted } from "../../core/text.ts";
import type { Host } from "../../runtime/host.ts";
import { quoted, screen } from "../output/screen.ts";
import { sameStore } from "../output/suggestions.ts";
import { type Job, placeOf } from "./job.ts";

const RUNS_LOOKED_AT = 20;

/** If a column is now converted, as to a date, or a field is new, then no record is the one that was stored. */
export async function warnOfChangedInput(host: Host, job: Job): Promise<void> {
  const { input } = definitionOf(job.loaded.agent);
  if (!input || job.flags.fresh || job.flags.id !== undefined) return;
  const rows = await host.storage.list({ ...(await placeOf(host, job)), newestFirst: true, limit: RUNS_LOOKED_AT });
  let problem: string | undefined;
  for (const row of rows.filter(({ summary }) => summary && summary.reason?.code !== "invalid_input")) {
    ({ problem } = await input.check((await host.engine.readHeader(row)).started.input));
    if (problem === undefined) return;
  }
  if (problem !== undefined)
    screen.line(
      `The job's stored runs do not fit the agent's input any more (${problem}). Records that are now read otherwise are new ones, so they run again, writes included.`,
      "yellow",
    );
}

/** Warns of unfinished runs whose record is no longer in the file. `unfinished` holds the ids of those that still have one. */
export async function warnOfOrphans(host: Host, job: Job, unfinished: ReadonlySet<string>): Promise<void> {
  const ids: string[] = [];
  for await (const { id } of eachRun(host.storage, { ...(await placeOf(host, job)), ended: false }))
    if (!unfinished.has(id)) ids.push(id);
  if (ids.length === 0) return;
  screen.line(
    `${counted(ids.length, "unfinished run belongs", "unfinished runs belong")} to no record of this pass, as after an edit. Approving or resuming such a run acts on the old values. To drop them:`,
    "yellow",
  );
  screen.line(
    `  treadle cancel ${ids.slice(0, RUNS_LOOKED_AT).map(quoted).join(" ")}${sameStore(job.flags, job.loaded)}`,
    "yellow",
  );
}
