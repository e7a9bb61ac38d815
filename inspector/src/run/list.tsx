import type { VNode } from "preact";
import { useContext } from "preact/hooks";
import type { ListedRun } from "../../../src/server/inspector/shapes.ts";
import { api } from "../api.ts";
import { dueText, duration, tokens } from "../format.ts";
import { useLoaded } from "../hooks.ts";
import { go, link, type Query, search } from "../router.ts";
import { SharedContext } from "../shared.ts";
import { StatusBadge } from "../ui/badge.tsx";
import { FilterField, SearchField, StatusFilter } from "../ui/filters.tsx";
import { Pager } from "../ui/pager.tsx";
import { Await, Card, Empty, Heading, When } from "../ui/parts.tsx";
import { oneLine } from "../ui/value.tsx";

const TEXT_FILTERS = [
  ["agent", "Agent"],
  ["job", "Job"],
  ["thread", "Thread"],
  ["reason", "Reason code"],
] as const;

export function RunsPage({ query: { q, status, agent, job, thread, reason, cause, after } }: { query: Query }): VNode {
  const filter: Query = { q, status, agent, job, thread, reason, cause };
  const query = { ...filter, after };
  const loaded = useLoaded(
    `runs${search(query)}`,
    () => api.runs(query),
    () => (q ? 5000 : 2000),
  );
  const filtered = search(query) !== "";

  return (
    <>
      <Heading title="Runs" about="Newest first." />
      <Filters filter={filter} />
      <Await loaded={loaded}>
        {({ runs, next }) => (
          <>
            {runs.length > 0 ? (
              <Card>
                <ul class="rows" aria-label="Runs">
                  {runs.map((run) => (
                    <Row key={run.id} run={run} />
                  ))}
                </ul>
              </Card>
            ) : (
              <Empty icon="runs" title={filtered ? "No run matches" : "No runs yet"}>
                <p>
                  {next
                    ? "Older runs have not been searched yet."
                    : q
                      ? "A search finds words, and the starts of words."
                      : "Runs appear here as they start."}
                </p>
                <a class="button" href={link(filtered ? "runs" : "try")}>
                  {filtered ? "Clear the filters" : "Try an agent"}
                </a>
              </Empty>
            )}
            <Pager
              after={after}
              next={next}
              labels={["Newest", "Older"]}
              linkTo={(after) => link("runs", undefined, { ...filter, after })}
            />
          </>
        )}
      </Await>
    </>
  );
}

function Filters({ filter }: { filter: Query }): VNode {
  const { agents = [] } = useContext(SharedContext);
  const set = (name: string, value: string): void =>
    go(link("runs", undefined, { ...filter, ...(name === "reason" && { cause: undefined }), [name]: value.trim() }));
  return (
    <search class="filters">
      <SearchField label="Search by words or id" value={filter.q} set={(value) => set("q", value)} />
      <StatusFilter value={filter.status} set={(value) => set("status", value)} />
      {TEXT_FILTERS.map(([name, label]) => (
        <FilterField
          key={name}
          label={label}
          list={name === "agent" ? "agents" : undefined}
          value={filter[name]}
          set={(value) => set(name, value)}
        />
      ))}
      <datalist id="agents">
        {agents.map(({ name }) => (
          <option key={name} value={name} />
        ))}
      </datalist>
      {search(filter) !== "" && <a href={link("runs")}>Clear</a>}
    </search>
  );
}

function Row({ run }: { run: ListedRun }): VNode {
  const { id, agent, status, halt, reason, preview, answer, usage, createdAt, updatedAt } = run;
  const underway = status === "running" || status === "queued";
  return (
    <li>
      <a class="listed" href={link("runs", id)}>
        <StatusBadge status={status} reason={reason} halt={halt} />
        <span class="lead">
          <span class="cut">{oneLine(preview || id)}</span>
          {answer && <span class="answer cut">{oneLine(answer)}</span>}
          <span class="faint cut">
            {oneLine(agent)} · {oneLine(id)}
            {reason && status !== "waiting_for_review" && ` · ${oneLine(reason.code)}`}
            {halt?.retryAt !== undefined && ` · next attempt ${dueText(halt.retryAt)}`}
          </span>
        </span>
        <span class="amount wide">{!underway && `${tokens(usage.totalTokens, usage)} tokens`}</span>
        <span class="amount wide">{!underway && duration(updatedAt - createdAt)}</span>
        <span class="amount">
          <When at={createdAt} />
        </span>
      </a>
    </li>
  );
}
