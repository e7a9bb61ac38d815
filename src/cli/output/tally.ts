import { Causes } from "../../core/causes.ts";
import type { Reason } from "../../core/reason.ts";
import type { Status } from "../../core/result.ts";
import { clip, counted } from "../../core/text.ts";
import { addUsage, noUsage, type Usage } from "../../core/usage.ts";
import { type CallCounts, countFailedCalls } from "../../jobs/failed-calls.ts";
import type { RowOrigin } from "../../jobs/options.ts";
import type { Row } from "../../jobs/schedule.ts";
import { warnsOfFailedCall } from "../../jobs/warnings.ts";
import { oneLine } from "../../platform/terminal.ts";
import { duration, screen } from "./screen.ts";

const BAR_WIDTH = 20;
export const REDRAW_MS = 200;

export function usageText({ totalTokens, estimated, cost }: Usage): string {
  return `${estimated ? "about " : ""}${counted(totalTokens, "token")}${cost === undefined ? "" : `, cost ${Number(cost.toPrecision(4))}`}`;
}

/** Counts a job's rows, for its progress bar and its closing summary. */
export class Tally {
  readonly statuses = new Map<Status, number>();
  total: number | undefined;
  stoppedBy: Reason | undefined;
  readonly #startedAt = Date.now();
  readonly #usage = noUsage();
  readonly #failures = new Causes();
  readonly #failedCalls: CallCounts = new Map();
  #overFailedCalls = 0;
  #doubted = 0;
  #withEarlier = 0;
  #edited = 0;
  #done = 0;
  #reused = 0;
  #stale = 0;
  #resumed = 0;
  #begunEarlier = 0;

  add(row: Row, { reused, agentChanged, edited }: RowOrigin): void {
    this.#done++;
    this.statuses.set(row.status, (this.statuses.get(row.status) ?? 0) + 1);
    if (reused) this.#reused++;
    else addUsage(this.#usage, row.usage);
    if (!reused && (row.trace[0]?.startedAt ?? Infinity) < this.#startedAt) this.#resumed++;
    if (agentChanged && !reused) this.#begunEarlier++;
    if (agentChanged && reused && this.#stale++ === 0)
      screen.line(
        "The agent has changed since some stored results were made. They are reused all the same; --redo changed runs those again, and --fresh starts a new job.",
        "yellow",
      );
    if (edited) this.#edited++;
    if (row.earlier) this.#withEarlier++;
    countFailedCalls(this.#failedCalls, row.failedCalls);
    if (row.warning) {
      const before = warnsOfFailedCall(row) ? this.#overFailedCalls++ : this.#doubted++;
      if (before === 0) screen.line(`Warning, first for ${row.id}: ${row.warning}`, "yellow");
    }
    if (row.status === "failed" || row.status === "stopped") this.#failures.add(row.reason);
  }

  draw(): void {
    if (Date.now() < screen.busyUntil) return;
    const { total } = this;
    const perSecond = (this.#done - this.#reused) / ((Date.now() - this.#startedAt) / 1000 || 1);
    const filled = total ? Math.min(BAR_WIDTH, Math.round((this.#done / total) * BAR_WIDTH)) : 0;
    const parts = [
      total
        ? `${"█".repeat(filled)}${"░".repeat(BAR_WIDTH - filled)} ${this.#done}/${total} done`
        : `${this.#done} done`,
      `${this.statuses.get("failed") ?? 0} failed`,
      perSecond >= 1 ? `${perSecond.toFixed(perSecond < 10 ? 1 : 0)}/s` : `${(perSecond * 60).toFixed(1)}/min`,
      counted(this.#usage.totalTokens, "token"),
      total && perSecond > 0 && `${duration((Math.max(0, total - this.#done) / perSecond) * 1000)} left`,
    ];
    screen.status(parts.filter(Boolean).join(" · "));
  }

  summarise(job: string): void {
    const causes = this.#failures.list();
    const interrupted = causes.reduce((sum, { code, count }) => sum + (code === "interrupted" ? count : 0), 0);
    const failed = (this.statuses.get("failed") ?? 0) - interrupted;
    const counts = Object.entries({ ...Object.fromEntries(this.statuses), failed, interrupted })
      .filter(([, count]) => count > 0)
      .map(([status, count]) => `${count.toLocaleString("en-US")} ${status.replaceAll("_", " ")}`);
    const what = `${counted(this.#done, "record")}${counts.length > 0 ? `: ${counts.join(", ")}` : ""}`;
    screen.line(`${what}. Used ${usageText(this.#usage)} in ${duration(Date.now() - this.#startedAt)}.`, "bold");
    if (this.#resumed > 0) screen.line(`That counts what ${counted(this.#resumed, "resumed run")} had used before.`);
    if (this.#begunEarlier > 0)
      screen.line(
        `Another version of the agent had begun ${counted(this.#begunEarlier, "run")} that this pass finished. --redo changed runs those again.`,
        "yellow",
      );
    if (this.#reused > 0) {
      const since =
        this.#stale > 0
          ? `The agent has changed since ${this.#stale} of them were made`
          : "The agent has not changed since";
      screen.line(
        `Reused ${counted(this.#reused, "stored result")} of the job "${job}". ${since}; --fresh starts a new job.`,
      );
    }
    if (this.#edited > 0)
      screen.line(
        `For ${counted(this.#edited, "record")} the stored one differs in columns that the agent does not read. Only --id can tell a new record from such an edit.`,
      );
    for (const { code, count, message, pattern } of causes) {
      const example = pattern === undefined ? `other causes, such as: ${message}` : message;
      if (code !== this.stoppedBy?.code && code !== "interrupted")
        screen.line(`  ${count} × ${code}: ${clip(oneLine(example), 300)}`, "red");
    }
    if (this.#withEarlier > 0)
      screen.line(
        `The new run has not completed for ${counted(this.#withEarlier, "redone record")}. Such a row also holds its earlier output.`,
        "yellow",
      );
    this.#summariseFailedCalls();
    if (this.#doubted > 0)
      screen.line(
        `Warning: ${counted(this.#doubted, "answer")} may tell of a change that was not made. Each such row has a warning.`,
        "yellow",
      );
    if (this.stoppedBy && this.stoppedBy.code !== "interrupted")
      screen.line(`The job stopped early: ${oneLine(this.stoppedBy.message)}`, "red");
  }

  #summariseFailedCalls(): void {
    const total = [...this.#failedCalls.values()].reduce((sum, { count }) => sum + count, 0);
    if (total === 0) return;
    screen.line(`${counted(total, "tool call")} failed:`, "yellow");
    for (const [name, { count, example }] of this.#failedCalls)
      screen.line(`  ${count} × ${name}: ${oneLine(example)}`, "yellow");
    if (this.#overFailedCalls > 0)
      screen.line(
        `Warning: ${counted(this.#overFailedCalls, "answer was", "answers were")} given over a failed call, and may be wrong. To run such records again, add --redo failed-tool.`,
        "yellow",
      );
  }
}
