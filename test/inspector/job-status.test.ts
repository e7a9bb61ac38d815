import { expect, test } from "vitest";
import { badgeOf, statusLines } from "../../inspector/src/jobs/status.ts";
import { noUsage } from "../../src/core/usage.ts";
import type { JobInfo } from "../../src/server/inspector/shapes.ts";

const stopped: JobInfo = {
  ...{ job: "march", agent: "sorter", state: "stopped", stoppedBy: { code: "unavailable", message: "It is down." } },
  ...{
    runs: 6,
    statuses: { completed: 5, failed: 1 },
    halted: 0,
    retried: 0,
    usage: noUsage(),
    startedAt: 0,
    updatedAt: 0,
  },
};

test.each([
  [{ halted: 1, records: 6 }, "Stopped early: 5 of 6 records are done."],
  [{ records: 20 }, "Stopped early: 6 of 20 records are done."],
  [{}, "Stopped early: all 6 records read so far are done, but its input may hold more."],
  [{ records: 6 }, "Stopped early: all 6 records read so far are done, but its input may hold more."],
])("a job that stopped, with %o, says where it stands, why, and what to do", (changes, headline) => {
  const job = { ...stopped, ...changes };
  expect(badgeOf(job).label).toBe("Stopped early");
  expect(statusLines(job)).toEqual([
    headline,
    expect.stringContaining("It is down."),
    expect.stringMatching(/run the job again/i),
  ]);
});
