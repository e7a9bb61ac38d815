import type { VNode } from "preact";
import { api } from "../api.ts";
import { number, STATUS_NAMES } from "../format.ts";
import { useAction, useLoaded } from "../hooks.ts";
import { link, type Query } from "../router.ts";
import { Icon } from "../ui/icons.tsx";
import { Await, Card, Empty, Heading, Problem, When } from "../ui/parts.tsx";
import { save } from "../ui/save.ts";
import { oneLine } from "../ui/value.tsx";
import { Charts, countOf, FailedCalls, Failures, Progress, STATUSES, Stats } from "./figures.tsx";
import { Records, WorstRows } from "./records.tsx";
import { counting, JobBadge, pollMs, sizeOf, stateText } from "./status.tsx";

const FORMATS = [
  ["csv", "CSV"],
  ["jsonl", "JSON Lines"],
] as const;

export function JobPage({ job: name, query }: { job: string; query: Query }): VNode {
  const loaded = useLoaded(`job ${name}`, () => api.job(name), pollMs);
  const download = useAction();
  const job = loaded.data;
  const about = job && (
    <>
      {oneLine(job.agent)} · started <When at={job.startedAt} /> · updated <When at={job.updatedAt} />
    </>
  );
  const saveAs = (format: string): void =>
    download.run(async () => save(`${name}.${format}`, await api.download(name, format)));
  return (
    <>
      <Heading title={name} above={<a href={link("jobs")}>Jobs</a>} badge={job && <JobBadge job={job} />} about={about}>
        {job &&
          FORMATS.map(([format, label]) => (
            <button
              key={format}
              type="button"
              aria-label={`Download ${label}`}
              aria-disabled={download.busy}
              onClick={() => saveAs(format)}
            >
              <Icon name="download" /> {label}
            </button>
          ))}
      </Heading>
      <Problem of={download} />
      {loaded.error?.status === 404 ? (
        <Empty icon="jobs" title="This job has not started">
          <p>This store has no job of this name. If one starts, it appears here.</p>
        </Empty>
      ) : (
        <Await loaded={loaded}>
          {(job) => (
            <>
              {job.counting && counting}
              <Card>
                <p role="status">{oneLine(stateText(job))}</p>
                <Progress totals={job} of={sizeOf(job)} />
                <p class="legend">
                  {STATUSES.filter((status) => countOf(job, status) > 0).map((status) => (
                    <a key={status} href={link("jobs", name, { status })}>
                      <i class={`tone-${status}`} />
                      {STATUS_NAMES[status]} <b>{number(countOf(job, status))}</b>
                    </a>
                  ))}
                </p>
              </Card>
              <Stats figures={job} noun="record" />
              <WorstRows job={name} />
              <Failures failures={job.failures} job={name} />
              <FailedCalls job={job} />
              <Records job={name} query={query} />
              <Charts history={job.history} />
            </>
          )}
        </Await>
      )}
    </>
  );
}
