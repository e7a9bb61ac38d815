import type { VNode } from "preact";
import { useState } from "preact/hooks";
import type { Overview, Period } from "../../../src/server/inspector/shapes.ts";
import { api } from "../api.ts";
import { counted, number, tokens } from "../format.ts";
import { useLastData, useLoaded } from "../hooks.ts";
import { link } from "../router.ts";
import { Badge } from "../ui/badge.tsx";
import { Await, Card, Choice, Empty, Heading, When } from "../ui/parts.tsx";
import { oneLine } from "../ui/value.tsx";
import { Charts, CountingNotice, Failures, Progress, Stats } from "./figures.tsx";
import { badgeOf, sizeOf } from "./status.ts";
import { countOf, haltedNote, pollMs, unsuccessful } from "./totals.ts";

const [FEW_JOBS, MANY_JOBS] = [10, 500];
const PERIODS = [
  ["hour", "Last hour"],
  ["day", "Last day"],
  ["all", "All time"],
] as const;

export function JobsPage(): VNode {
  const [period, setPeriod] = useState<Period>("all");
  const [limit, setLimit] = useState(FEW_JOBS);
  const loaded = useLastData(useLoaded(`overview ${period} ${limit}`, () => api.overview(period, limit), pollMs));
  return (
    <>
      <Heading title="Jobs" about="Batches of records, and the figures of all runs." />
      <Await loaded={loaded}>
        {(figures) =>
          figures.runs === 0 && !figures.counting ? (
            <Empty icon="jobs" title="Nothing has run yet">
              <p>
                Run an agent over a file with <code>treadle run agent.ts records.csv</code> on this store, or start one
                run here.
              </p>
              <a class="button primary" href={link("try")}>
                Try an agent
              </a>
            </Empty>
          ) : (
            <>
              {figures.counting && <CountingNotice />}
              <Stats figures={figures} />
              <JobList {...figures} onMore={limit < MANY_JOBS ? () => setLimit(MANY_JOBS) : undefined} />
              <div class="row apart">
                <h2>Over time</h2>
                <Choice label="Period" options={PERIODS} value={period} onChange={setPeriod} />
              </div>
              <Charts history={figures.history} />
              <Failures failures={figures.failures} />
            </>
          )
        }
      </Await>
    </>
  );
}

function JobList({ jobs, total, onMore }: Overview & { onMore?(): void }): VNode {
  return (
    <Card title="Latest jobs" aside={counted(total, "job")}>
      {total === 0 && (
        <p class="none">
          No run here belongs to a job. <code>treadle run agent.ts records.csv</code> makes one.
        </p>
      )}
      <ul class="rows">
        {jobs.map((job) => (
          <li key={job.job}>
            <a class="job" href={link("jobs", job.job)}>
              <span class="lead">
                <b class="cut">{oneLine(job.job)}</b>
                <span class="faint cut">
                  {oneLine(job.agent)} · <When at={job.updatedAt} />
                </span>
              </span>
              <Badge {...badgeOf(job)} />
              <span class="progress">
                <Progress totals={job} of={sizeOf(job)} />
                <span class="faint">
                  {number(countOf(job, "completed"))} of {number(sizeOf(job))} completed
                  {unsuccessful(job) > 0 && `, ${number(unsuccessful(job))} did not${haltedNote(job)}`}
                </span>
              </span>
              <span class="amount wide">{tokens(job.usage.totalTokens, job.usage)} tokens</span>
            </a>
          </li>
        ))}
      </ul>
      {total > jobs.length && onMore && (
        <button type="button" class="link" onClick={onMore}>
          Show more jobs
        </button>
      )}
    </Card>
  );
}
