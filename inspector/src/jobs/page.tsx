import type { VNode } from "preact";
import { api, asApiError } from "../api.ts";
import { number, STATUS_NAMES } from "../format.ts";
import { useAction, useLastData, useLoaded } from "../hooks.ts";
import { link, type Query, search } from "../router.ts";
import { Badge } from "../ui/badge.tsx";
import { Icon } from "../ui/icons.tsx";
import { Await, Card, Empty, Heading, Problem, When } from "../ui/parts.tsx";
import { save } from "../ui/save.ts";
import { oneLine } from "../ui/value.tsx";
import { Charts, CountingNotice, FailedCalls, Failures, Progress, STATUSES, Stats } from "./figures.tsx";
import { Records, WorstRows } from "./records.tsx";
import { badgeOf, sizeOf, statusLines } from "./status.ts";
import { countOf, pollMs } from "./totals.ts";

const FORMATS = [
  ["csv", "CSV"],
  ["jsonl", "JSON Lines"],
] as const;

export function JobPage({ job: name, query }: { job: string; query: Query }): VNode {
  const { q, status, reason, cause, after } = query;
  const filter: Query = { q, status, reason, cause };
  // The figures and the table are loaded together, so that they show the same moment.
  async function load() {
    const [job, table] = await Promise.all([api.job(name), api.records(name, { ...filter, after }).catch(asApiError)]);
    return { ...job, table };
  }
  const loaded = useLastData(useLoaded(`job ${name}${search({ ...filter, after })}`, load, pollMs));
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
      <Heading
        title={name}
        above={<a href={link("jobs")}>Jobs</a>}
        badge={job && !job.counting ? <Badge {...badgeOf(job)} /> : undefined}
        about={about}
      >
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
              <Card>
                {job.counting ? (
                  <CountingNotice />
                ) : (
                  <div role="status">
                    {statusLines(job).map((line, index) => (
                      <p key={index} class={index > 0 ? "faint" : undefined}>
                        {oneLine(line)}
                      </p>
                    ))}
                  </div>
                )}
                <Progress totals={job} of={sizeOf(job)} />
                <p class="legend">
                  {STATUSES.filter((status) => countOf(job, status) > 0).map((status) => (
                    <a key={status} href={link("jobs", name, { status })}>
                      <i class={`tone-${status}`} />
                      {STATUS_NAMES[status]} <b>{number(countOf(job, status))}</b>
                      {status === "failed" && job.halted > 0 && (
                        <span class="part">
                          of which <i class="tone-halt" />
                          halted <b>{number(job.halted)}</b>
                        </span>
                      )}
                    </a>
                  ))}
                </p>
              </Card>
              <Stats figures={job} noun="record" />
              <WorstRows job={name} />
              <Failures failures={job.failures} job={name} />
              <FailedCalls job={job} />
              <Records job={name} filter={filter} after={after} page={job.table} />
              <Charts history={job.history} />
            </>
          )}
        </Await>
      )}
    </>
  );
}
