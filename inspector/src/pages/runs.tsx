import type { VNode } from "preact";
import { useContext, useEffect, useRef } from "preact/hooks";
import type { ListedRun } from "../../../src/server/inspector/shapes.ts";
import { api } from "../api.ts";
import { compact, duration, STATUS_NAMES } from "../format.ts";
import { useLoaded } from "../hooks.ts";
import { go, link, type Query, search } from "../router.ts";
import { SharedContext } from "../shared.ts";
import { Icon } from "../ui/icons.tsx";
import { Await, Badge, Card, Empty, Heading, When } from "../ui/parts.tsx";
import { oneLine } from "../ui/value.tsx";

const TYPED = [
  ["agent", "Agent"],
  ["job", "Job"],
  ["thread", "Thread"],
  ["reason", "Reason code"],
] as const;

export function RunsPage({ query: { status, agent, job, thread, reason, after } }: { query: Query }): VNode {
  const filter: Query = { status, agent, job, thread, reason };
  const query = { ...filter, after };
  const loaded = useLoaded(
    search(query),
    () => api.runs(query),
    () => 2000,
  );
  const filtered = search(query) !== "";

  function open(event: SubmitEvent): void {
    event.preventDefault();
    go(link("runs", String(new FormData(event.target as HTMLFormElement).get("id")).trim()));
  }

  return (
    <>
      <Heading title="Runs" about="Newest first.">
        <form onSubmit={open}>
          <input
            name="id"
            type="search"
            required
            aria-label="Open a run by its id"
            placeholder="Open a run by its id"
          />
        </form>
      </Heading>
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
                <p>{next ? "Older runs have not been searched yet." : "Runs appear here as they start."}</p>
                <a class="button" href={link(filtered ? "runs" : "try")}>
                  {filtered ? "Clear the filters" : "Try an agent"}
                </a>
              </Empty>
            )}
            <nav class="row apart" aria-label="More runs">
              <span>
                {after && (
                  <a class="button" href={link("runs", undefined, filter)}>
                    Newest
                  </a>
                )}
              </span>
              {next && (
                <a class="button" href={link("runs", undefined, { ...filter, after: next })}>
                  Older <Icon name="chevron" />
                </a>
              )}
            </nav>
          </>
        )}
      </Await>
    </>
  );
}

function Filters({ filter }: { filter: Query }): VNode {
  const { agents = [] } = useContext(SharedContext);
  const set = (name: string, value: string): void => go(link("runs", undefined, { ...filter, [name]: value.trim() }));
  return (
    <search class="filters">
      <select
        aria-label="Status"
        value={filter.status ?? ""}
        onChange={({ currentTarget }) => set("status", currentTarget.value)}
      >
        <option value="">Any status</option>
        {Object.entries(STATUS_NAMES).map(([status, name]) => (
          <option key={status} value={status}>
            {name}
          </option>
        ))}
      </select>
      {TYPED.map(([name, label]) => (
        <Typed
          key={name}
          label={label}
          list={name === "agent" ? "agents" : undefined}
          value={filter[name] ?? ""}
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

/** What is typed counts on Enter or on leaving the field, and lasts while the list refreshes. */
function Typed({
  label,
  list,
  value,
  set,
}: {
  label: string;
  list?: string;
  value: string;
  set(value: string): void;
}): VNode {
  const field = useRef<HTMLInputElement>(null);
  useEffect(() => {
    if (field.current) field.current.value = value;
  }, [value]);
  return (
    <input
      ref={field}
      type="text"
      aria-label={label}
      placeholder={label}
      list={list}
      onChange={({ currentTarget }) => set(currentTarget.value)}
    />
  );
}

function Row({ run }: { run: ListedRun }): VNode {
  const { id, agent, status, reason, preview, usage, createdAt, updatedAt } = run;
  const underway = status === "running" || status === "queued";
  return (
    <li>
      <a class="listed" href={link("runs", id)}>
        <Badge status={status} />
        <span class="lead">
          <span class="cut">{oneLine(preview || id)}</span>
          <span class="faint cut">
            {oneLine(agent)} · {oneLine(id)}
            {reason && status !== "waiting_for_review" && ` · ${oneLine(reason.code)}`}
          </span>
        </span>
        <span class="amount wide">{!underway && `${compact(usage.totalTokens)} tokens`}</span>
        <span class="amount wide">{!underway && duration(updatedAt - createdAt)}</span>
        <span class="amount">
          <When at={createdAt} />
        </span>
      </a>
    </li>
  );
}
