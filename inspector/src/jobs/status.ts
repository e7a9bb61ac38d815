// Where a job stands, in a word and in sentences.
import type { Status } from "../../../src/core/result.ts";
import type { JobInfo } from "../../../src/server/inspector/shapes.ts";
import { counted, number, percent } from "../format.ts";
import { countOf, unsuccessful } from "./totals.ts";

export const sizeOf = ({ records = 0, runs }: JobInfo): number => Math.max(records, runs);

/** A halted record has failed, but is not done. */
const doneOf = (job: JobInfo): number => countOf(job, "completed") + unsuccessful(job) - job.halted;

export function badgeOf(job: JobInfo): { tone: Status; label: string } {
  if (job.state === "working") return { tone: "running", label: "Running" };
  if (job.state === "idle") return { tone: "queued", label: "Idle" };
  if (job.state === "finished" && doneOf(job) === sizeOf(job)) return { tone: "completed", label: "Finished" };
  if (job.state === "stopped") return { tone: "failed", label: "Stopped early" };
  if (countOf(job, "waiting_for_review") > 0) return { tone: "waiting_for_review", label: "Needs review" };
  return { tone: "queued", label: doneOf(job) < sizeOf(job) ? "Unfinished" : "Not running" };
}

function progressText(job: JobInfo): string {
  const [done, size] = [doneOf(job), sizeOf(job)];
  const records = `${counted(size, "record")}${job.records === undefined ? " read so far" : ""}`;
  if (done === size && size > 0) return size === 1 ? `its ${records} is done` : `all ${records} are done`;
  return `${number(done)} of ${records} ${done === 1 ? "is" : "are"} done`;
}

/** Where it stands, why, and what to do next: a line for each that applies. */
export function statusLines(job: JobInfo): string[] {
  const { state, records, runs, stoppedBy } = job;
  const progress = progressText(job);
  const goOn = "Run the job again to go on and to complete its output. Records that are done are not run again.";
  switch (state) {
    case "working":
      return [`Running: ${progress}${records === undefined ? "" : ` (${percent(doneOf(job), sizeOf(job))})`}.`];
    case "stopped": {
      const cause = stoppedBy?.code === "interrupted" ? "It was interrupted." : stoppedBy?.message;
      // The stored size may be that of an earlier pass, so a job that stopped is never called finished.
      if (doneOf(job) < sizeOf(job)) return [`Stopped early: ${progress}.`, `Cause: ${cause}`, goOn];
      const read = progressText({ ...job, records: undefined });
      return [`Stopped early: ${read}, but its input may hold more.`, `Cause: ${cause}`, goOn];
    }
    case "idle":
      return [
        `Nothing is working on this job: ${progress}.`,
        "Its process waits for more records or a provider's batch, or has stopped. If it has stopped, run the job again.",
      ];
    case "unknown":
      return [`So far, ${progress}.`];
    case "finished": {
      const earlier =
        runs > (records ?? runs)
          ? [`Its last pass had ${counted(records ?? 0, "record")}; the others are from earlier passes.`]
          : [];
      if (doneOf(job) === sizeOf(job)) return [`Finished: ${progress}.`, ...earlier];
      return [`Every record has been read, and ${progress}. The others are waiting, halted or under way.`, ...earlier];
    }
  }
}
