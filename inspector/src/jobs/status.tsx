// Where a job stands, in a word and in a sentence.
import type { VNode } from "preact";
import type { Status } from "../../../src/core/result.ts";
import type { JobInfo } from "../../../src/server/inspector/shapes.ts";
import { counted, number, percent } from "../format.ts";
import { Badge, Notice } from "../ui/parts.tsx";
import { countOf, unsuccessful } from "./figures.tsx";

export const pollMs = ({ counting }: { counting: boolean }): number => (counting ? 200 : 2000);
export const counting = <Notice tone="plain">The store is still being counted, so these figures will grow.</Notice>;

export const sizeOf = ({ records = 0, runs }: JobInfo): number => Math.max(records, runs);
export const doneOf = (job: JobInfo): number => countOf(job, "completed") + unsuccessful(job);

export function JobBadge({ job }: { job: JobInfo }): VNode {
  const [status, label] = badgeOf(job);
  return <Badge status={status} label={label} />;
}

function badgeOf(job: JobInfo): [Status, string] {
  if (job.state === "working") return ["running", "Running"];
  if (job.state === "stopped") return ["failed", "Stopped early"];
  if (job.state === "idle") return ["queued", "Idle"];
  if (countOf(job, "waiting_for_review") > 0) return ["waiting_for_review", "Needs review"];
  if (doneOf(job) < sizeOf(job)) return ["queued", "Unfinished"];
  return job.state === "finished" ? ["completed", "Finished"] : ["queued", "Not running"];
}

export function stateText(job: JobInfo): string {
  const { state, records, runs, stoppedBy } = job;
  const [done, size] = [doneOf(job), sizeOf(job)];
  const isSized = records !== undefined;
  const progress = `${number(done)} of ${isSized ? "" : "the "}${counted(size, "record")}${isSized ? "" : " read"} ${done === 1 ? "is" : "are"} done`;
  const again = "Run the job again to go on.";
  switch (state) {
    case "working":
      return `Running: ${progress}${isSized ? ` (${percent(done, size)})` : ""}.`;
    case "stopped":
      return `Stopped early: ${progress}. ${stoppedBy?.code === "interrupted" ? `It was interrupted. ${again}` : stoppedBy?.message}`;
    case "idle":
      return `Nothing is working on this job: its process has stopped, or waits for more records or a provider's batch. So far ${progress}.`;
    case "unknown":
      return `${progress}.`;
    case "finished": {
      const earlier = runs - (records ?? runs);
      const note = earlier > 0 ? ` Its last pass had ${number(records ?? 0)}; the others are from earlier passes.` : "";
      if (done === size)
        return `Finished: ${size === 1 ? "its one record is" : `all ${number(size)} records are`} done.${note}`;
      return `Every record has been read, and ${progress}. The others are waiting or under way.${note}`;
    }
  }
}
