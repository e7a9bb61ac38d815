import type { VNode } from "preact";
import { useContext, useEffect, useState } from "preact/hooks";
import type { Status } from "../../../src/core/result.ts";
import type { RunDetail } from "../../../src/server/inspector/shapes.ts";
import { api } from "../api.ts";
import { compact, cost, duration, number } from "../format.ts";
import { useAction, useLoaded, useNow } from "../hooks.ts";
import { Review } from "../pages/review.tsx";
import { link } from "../router.ts";
import { SharedContext } from "../shared.ts";
import { Await, Badge, Card, Heading, Loading, Notice, Stat, When } from "../ui/parts.tsx";
import { oneLine, Value } from "../ui/value.tsx";
import { useStory } from "./follow.ts";
import { Graph } from "./graph.tsx";
import { ContextUse, Timeline } from "./measures.tsx";
import { type Asked, RequestDialog } from "./request.tsx";
import { Steps } from "./steps.tsx";
import { isOver, type Story } from "./story.ts";

/** A graph's states are not among the events, so they are asked for more often. */
function pace({ ended, graph, status }: RunDetail): number | undefined {
  if (ended) return undefined;
  return status === "queued" || (graph && status === "running") ? 700 : 3000;
}

export function RunPage({ id }: { id: string }): VNode {
  const loaded = useLoaded(id, () => api.run(id), pace);
  const story = useStory(id);
  const result = story?.result;
  useEffect(() => {
    if (story) loaded.reload();
  }, [result, story?.steps[0]]);

  if (!loaded.data) {
    return (
      <>
        <Heading title={id} above={<a href={link("runs")}>Runs</a>} />
        <Await loaded={loaded}>{() => null}</Await>
      </>
    );
  }
  return <Run detail={loaded.data} story={story} reload={loaded.reload} />;
}

/** The events are ahead of the row, which is only asked for now and then. */
function statusOf(detail: RunDetail, story: Story | undefined): Status {
  if (!story || detail.ended) return detail.status;
  return story.result?.status ?? (story.steps.length > 0 ? "running" : detail.status);
}

function Run({ detail, story, reload }: { detail: RunDetail; story: Story | undefined; reload(): void }): VNode {
  const { id, agent, parent, job, thread, createdAt } = detail;
  const { agents } = useContext(SharedContext);
  const [asked, setAsked] = useState<Asked>();
  const [cancelling, setCancelling] = useState(false);
  const action = useAction();
  const over = story ? isOver(story) : detail.ended;
  const clock = useNow(!over);
  const now = story && (over ? story.lastAt : Math.max(clock, story.lastAt));
  const status = statusOf(detail, story);
  const served = agents?.some(({ name }) => name === agent);
  const stranded = status === "running" && detail.status === "running" && !detail.owned;
  const reviews = status === "waiting_for_review" ? detail.reviews : [];
  const act = (request: (id: string) => Promise<unknown>): void => action.run(() => request(id).then(reload));

  const about = (
    <>
      <a href={link("runs", undefined, { agent })}>{oneLine(agent)}</a> · started <When at={createdAt} />
      <Related label="child of" name={parent} href={link("runs", parent)} />
      <Related label="job" name={job} href={link("jobs", job)} />
      <Related label="thread" name={thread} href={link("runs", undefined, { thread })} />
    </>
  );
  const badge = (
    <span role="status" aria-label="Status">
      <Badge status={status} />
    </span>
  );

  return (
    <>
      <Heading title={id} above={<a href={link("runs")}>Runs</a>} badge={badge} about={about}>
        {over && thread && served && (
          <a class="button" href={link("try", undefined, { agent, thread })}>
            Reply on the thread
          </a>
        )}
        {!over && !parent && served && (status === "failed" || stranded) && (
          <button type="button" class="primary" onClick={() => act(api.resume)}>
            Resume
          </button>
        )}
        {!over && !parent && cancelling && (
          <button type="button" class="danger" onClick={() => act(api.cancel)}>
            Cancel it for good
          </button>
        )}
        {!over && !parent && (
          <button type="button" onClick={() => setCancelling(!cancelling)}>
            {cancelling ? "Keep it" : "Cancel run"}
          </button>
        )}
      </Heading>
      {action.problem && <Notice tone="bad">{oneLine(action.problem)}</Notice>}
      {stranded && (
        <Notice tone="warn">The process that had this run has stopped. It goes on when it is resumed.</Notice>
      )}
      {!over && !parent && served === false && (
        <Notice tone="plain">
          This server does not have the agent "{oneLine(agent)}", so it cannot take the run further itself.
        </Notice>
      )}
      {reviews.map((request) => (
        <Review key={request.id} request={request} onDecided={reload} />
      ))}
      {detail.graph && <Graph graph={detail.graph} />}
      {story && now ? (
        <div class="run">
          <Card title="Steps">
            <Steps story={story} now={now} onAsk={setAsked} />
          </Card>
          <aside>
            <Figures story={story} now={now} />
            <Timeline story={story} now={now} />
            <ContextUse fills={story.fills} />
            {detail.context && (
              <Card title="Run context" aside="not sent to the model">
                <Value value={detail.context} />
              </Card>
            )}
          </aside>
        </div>
      ) : (
        <Loading />
      )}
      {asked && <RequestDialog asked={asked} onAsk={setAsked} />}
    </>
  );
}

function Related({ label, name, href }: { label: string; name: string | undefined; href: string }): VNode | null {
  return name === undefined ? null : (
    <>
      {` · ${label} `}
      <a href={href}>{oneLine(name)}</a>
    </>
  );
}

function Figures({ story, now }: { story: Story; now: number }): VNode {
  const usage = story.result?.usage;
  const figures = [
    ["Time", duration(now - story.startedAt)],
    ["Calls", number(story.calls.size)],
    ["Tokens", `${usage?.estimated ? "≈" : ""}${compact(story.tokens)}`],
    ...(usage?.cost === undefined ? [] : [["Cost", cost(usage.cost)]]),
  ];
  return (
    <dl class="stats small">
      {figures.map(([label = "", figure]) => (
        <Stat key={label} label={label}>
          {figure}
        </Stat>
      ))}
    </dl>
  );
}
