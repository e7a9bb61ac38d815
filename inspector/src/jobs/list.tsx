import type { VNode } from "preact";
import { useRef, useState } from "preact/hooks";
import type { Period } from "../../../src/server/inspector/shapes.ts";
import { api } from "../api.ts";
import { compact, counted, number } from "../format.ts";
import { useLoaded } from "../hooks.ts";
import { link } from "../router.ts";
import { Await, Card, Choice, Empty, Heading, When } from "../ui/parts.tsx";
import { oneLine } from "../ui/value.tsx";
import { Charts, Failures, Progress, Stats, unsuccessful } from "./figures.tsx";
import { counting, doneOf, JobBadge, pollMs, sizeOf } from "./status.tsx";

const [FEW_JOBS, MANY_JOBS] = [10, 500];
const PERIODS = [
  ["hour", "Last hour"],
  ["day", "Last day"],
  ["all", "All time"],
] as const;

export function JobsPage(): VNode {
  const [period, setPeriod] = useState<Period>("all");
  const figures = useLoaded(`figures ${period}`, () => api.figures(period), pollMs);
  // The figures of the last period stay up until the next have come, so the page does not jump.
  const last = useRef(figures.data);
  last.current = figures.data ?? (figures.error ? undefined : last.current);
  return (
    <>
      <Heading title="Jobs" about="Batches of records, and the figures of all runs." />
      <Await loaded={{ ...figures, data: last.current }}>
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
              {figures.counting && counting}
              <Stats figures={figures} />
              <JobList />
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

function JobList(): VNode {
  const [limit, setLimit] = useState(FEW_JOBS);
  const loaded = useLoaded(`jobs ${limit}`, () => api.jobs(limit), pollMs);
  return (
    <Card title="Latest jobs" aside={loaded.data && counted(loaded.data.total, "job")}>
      <Await loaded={loaded}>
        {({ jobs, total }) => (
          <>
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
                    <JobBadge job={job} />
                    <span class="progress">
                      <Progress totals={job} of={sizeOf(job)} />
                      <span class="faint">
                        {number(doneOf(job))} of {number(sizeOf(job))} done
                        {unsuccessful(job) > 0 && `, ${number(unsuccessful(job))} did not complete`}
                      </span>
                    </span>
                    <span class="amount wide">{compact(job.usage.totalTokens)} tokens</span>
                  </a>
                </li>
              ))}
            </ul>
            {total > limit && limit < MANY_JOBS && (
              <button type="button" class="link" onClick={() => setLimit(MANY_JOBS)}>
                Show more jobs
              </button>
            )}
          </>
        )}
      </Await>
    </Card>
  );
}
