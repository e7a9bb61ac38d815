import type { VNode } from "preact";
import { useRef, useState } from "preact/hooks";
import type { JobInfo, Period } from "../../../src/server/inspector/shapes.ts";
import { api } from "../api.ts";
import { compact, counted, duration, number, percent, STATUS_NAMES } from "../format.ts";
import { useLoaded } from "../hooks.ts";
import { link } from "../router.ts";
import { Await, Card, Choice, Empty, Heading, Notice, When } from "../ui/parts.tsx";
import { oneLine } from "../ui/value.tsx";
import { Charts, countOf, Failures, ORDER, Progress, Stats, unsuccessful } from "./figures.tsx";

const [FEW_JOBS, MANY_JOBS] = [10, 500];
const PERIODS = [
  ["hour", "Last hour"],
  ["day", "Last day"],
  ["all", "All time"],
] as const;

const pace = ({ counting }: { counting: boolean }): number => (counting ? 200 : 2000);
const sizeOf = ({ records = 0, runs }: JobInfo): number => Math.max(records, runs);
const doneOf = (job: JobInfo): number => countOf(job, "completed") + unsuccessful(job);
const counting = <Notice tone="plain">The store is still being counted, so these figures will grow.</Notice>;

export function JobsPage(): VNode {
  const [period, setPeriod] = useState<Period>("all");
  const figures = useLoaded(period, () => api.figures(period), pace);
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
  const loaded = useLoaded(String(limit), () => api.jobs(limit), pace);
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

export function JobPage({ job: name }: { job: string }): VNode {
  const loaded = useLoaded(name, () => api.job(name), pace);
  const job = loaded.data;
  const about = job && (
    <>
      {oneLine(job.agent)} · started <When at={job.startedAt} /> · last worked on{" "}
      {duration(job.updatedAt - job.startedAt)} later
    </>
  );
  return (
    <>
      <Heading title={name} above={<a href={link("jobs")}>Jobs</a>} about={about}>
        <a class="button" href={link("runs", undefined, { job: name })}>
          See its runs
        </a>
      </Heading>
      <Await loaded={loaded}>
        {(job) => (
          <>
            {job.counting && counting}
            <Card
              title="Progress"
              aside={`${percent(doneOf(job), sizeOf(job))} of ${counted(sizeOf(job), "record")}${job.records ? "" : " read so far"}`}
            >
              <Progress totals={job} of={sizeOf(job)} />
              <p class="legend">
                {ORDER.filter((status) => countOf(job, status) > 0).map((status) => (
                  <a key={status} href={link("runs", undefined, { job: name, status })}>
                    <i class={`tone-${status}`} />
                    {STATUS_NAMES[status]} <b>{number(countOf(job, status))}</b>
                  </a>
                ))}
              </p>
            </Card>
            <Stats figures={job} />
            <Charts history={job.history} />
            <Failures failures={job.failures} job={name} />
          </>
        )}
      </Await>
    </>
  );
}
