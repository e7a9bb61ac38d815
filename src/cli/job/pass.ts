// One pass over a job's records, with its output and its progress.

import { definitionOf } from "../../agents/definition.ts";
import type { ResolvedReact } from "../../agents/react-definition.ts";
import { hasEnded } from "../../core/result.ts";
import { update } from "../../core/update.ts";
import { hasNoRun } from "../../jobs/record-run.ts";
import { isRedisUrl } from "../../jobs/redis/address.ts";
import { redisSource } from "../../jobs/redis/source.ts";
import { closeRedos, type Redo } from "../../jobs/redo.ts";
import { noteJobSize, runAll } from "../../jobs/run-all.ts";
import type { RecordFile } from "../../records/read.ts";
import { InputChanged } from "../../records/version.ts";
import type { Host } from "../../runtime/host.ts";
import { resolveAgent } from "../../runtime/runs.ts";
import { CarriedCells } from "../output/carried-cells.ts";
import { Escalations } from "../output/escalations.ts";
import { backUpOutput, dropBackupIfReplaced } from "../output/old-output.ts";
import { outputFor, rowOf } from "../output/results.ts";
import { screen } from "../output/screen.ts";
import { ResultsTable, showSteps } from "../output/steps.ts";
import { REDRAW_MS, Tally } from "../output/tally.ts";
import { isInMemory } from "../store.ts";
import { warnOfChangedInput, warnOfOrphans } from "./earlier-passes.ts";
import { type Job, jobOptionsOf, jobRecords, openJobInputs, placeOf } from "./job.ts";

/** Counting the records reads the file a second time, so only a job that lasts this long does it. */
const LONG_JOB_MS = 3000;

export async function pass(host: Host, job: Job, interrupted: AbortSignal, redo?: Redo): Promise<Tally> {
  const { loaded, source, flags, name } = job;
  const { limit } = flags;
  const inputs = isRedisUrl(source) ? undefined : await openJobInputs(job, flags.follow ? interrupted : undefined);
  const file = inputs?.file;
  const carried = new CarriedCells(
    inputs?.reads ?? (() => true),
    /\.xlsx$/i.test(flags.out ?? "") && !isRedisUrl(flags.out),
  );
  const { records, formerInputOf } = inputs
    ? jobRecords(host, job, inputs, (record) => carried.add(record))
    : { records: redisSource<unknown>(source, { follow: flags.follow }), formerInputOf: undefined };
  const protect = source === "-" ? [loaded.path] : [loaded.path, source];
  const table = flags.steps && !flags.out && file ? new ResultsTable() : undefined;
  const output = table ? undefined : await outputFor(definitionOf(loaded.agent), flags, protect, file);
  if (file) await warnOfChangedInput(host, job);
  const unfinished = new Set<string>();
  const tally = new Tally();
  const options = jobOptionsOf(job, file, tally);
  const { config } = (await resolveAgent(host, loaded.agent, options)) as Partial<ResolvedReact>;
  const escalations = config?.strongerModels?.[0] && new Escalations(config.strongerModels[0], Boolean(flags.batch));

  if (screen.isTerminal && file) {
    const counting = limit === undefined ? file.count().catch(() => undefined) : Promise.resolve(limit);
    counting.then((total) => update(tally, { total }));
  }
  const sizing = setTimeout(() => file && noteSize(host, job, file).catch(() => {}), LONG_JOB_MS);
  const redraw = screen.isTerminal ? setInterval(() => tally.draw(), REDRAW_MS) : undefined;
  const sharesScreen = !flags.out && process.stdout.isTTY;
  const rows = runAll(host, loaded.agent, records, options, { formerInputOf, ownRedo: { redo } });
  let written = false;
  try {
    for await (const row of interrupted.aborted ? [] : rows) {
      if (sharesScreen) screen.status("");
      if (!written && file) backUpOutput(flags.out);
      written = true;
      if (flags.steps) showSteps(row);
      escalations?.add(row);
      if (!hasEnded(row)) unfinished.add(row.id);
      const outputRow = carried.restore(rowOf(row));
      table?.add(outputRow, hasNoRun(row) || isInMemory(flags) ? undefined : row.id);
      await output?.write(outputRow);
    }
    written ||= !interrupted.aborted;
    // The last records may have been read before a change, and run after it.
    if (!interrupted.aborted && !tally.stoppedBy) await file?.checkUnchanged();
  } catch (error) {
    if (!(error instanceof InputChanged)) throw error;
    tally.stoppedBy = { code: error.code, message: error.message };
  } finally {
    clearInterval(redraw);
    clearTimeout(sizing);
    // A job that never began leaves an earlier output file as it was.
    if (written) await output?.close();
    if (written) table?.print();
  }
  tally.summarise(name);
  escalations?.summarise();
  const isWhole = !interrupted.aborted && !tally.stoppedBy;
  if (file && isWhole && limit === undefined) await warnOfOrphans(host, job, unfinished);
  if (file) dropBackupIfReplaced(flags.out, isWhole);
  // Last of all, so that after a kill while the output is written, the same command redoes nothing twice.
  if (isWhole) await closeRedos(host.storage, await placeOf(host, job), redo, limit);
  return tally;
}

/** For the inspector's progress bar. */
async function noteSize(host: Host, job: Job, file: RecordFile): Promise<void> {
  const { limit = Infinity, follow } = job.flags;
  const count = follow ? undefined : await file.count();
  if (count === undefined) return;
  await host.use(async () => {
    const place = await placeOf(host, job);
    await noteJobSize(host, place.scope, place.job, Math.min(count, limit));
  });
}
