import type { VNode } from "preact";
import { useRef } from "preact/hooks";
import { type AgentInfo, api } from "../api.ts";
import { useLoaded } from "../hooks.ts";
import { RequestsOfRun } from "../reviews/of-run.tsx";
import { link } from "../router.ts";
import { currentStep, haltText } from "../run/current-step.ts";
import { useRun } from "../run/use-run.ts";
import { StatusBadge } from "../ui/badge.tsx";
import { Icon } from "../ui/icons.tsx";
import { Notice } from "../ui/parts.tsx";
import { oneLine, Text, Value } from "../ui/value.tsx";
import { Composer } from "./composer.tsx";

const SHOWN = 30;
/** A run that has not ended holds a connection, and a browser has only a few. */
const FOLLOWED = 2;

export function Conversation({ agent, thread }: { agent: AgentInfo; thread: string }): VNode {
  const loaded = useLoaded(
    `thread ${thread}`,
    () => api.runs({ thread, limit: String(SHOWN) }),
    () => 2000,
  );
  const runs = loaded.data?.runs.toReversed() ?? [];
  const unfollowed = runs
    .filter(({ status }) => ["queued", "running", "waiting_for_review"].includes(status))
    .slice(FOLLOWED);
  const end = useRef<HTMLDivElement>(null);
  function onStarted(): void {
    loaded.reload();
    end.current?.scrollIntoView({ block: "nearest" });
  }
  return (
    <>
      {loaded.data?.next && <a href={link("runs", undefined, { thread })}>See the earlier messages among the runs</a>}
      {runs.map((run) =>
        unfollowed.includes(run) ? (
          <div key={run.id} class="exchange">
            <div class="asked">{oneLine(run.preview ?? "")}</div>
            <p class="faint">Queued behind the messages above.</p>
          </div>
        ) : (
          <Exchange key={run.id} id={run.id} />
        ),
      )}
      <Composer agent={agent} thread={thread} onStarted={onStarted} />
      <div ref={end} />
    </>
  );
}

/** One message, and the run that answers it. */
function Exchange({ id }: { id: string }): VNode | null {
  const { state, loaded, status, halt, isOver, now } = useRun(id);
  if (!state) return null;
  const { input, result, turn, calls } = state;
  const writing = !result && turn?.endedAt === undefined ? turn?.text : undefined;
  const tools = [...new Set([...calls.values()].map(({ tool }) => tool))];
  return (
    <section class="exchange" aria-label="Exchange">
      <div class="asked">
        <Value value={input} />
        {loaded.data?.files?.map(({ name, mediaType }, index) => (
          <span key={index} class="chip">
            <Icon name="file" />
            <span class="cut">{oneLine(name ?? mediaType)}</span>
          </span>
        ))}
      </div>
      <RequestsOfRun state={state} />
      <div class="answered stack">
        {result?.output !== undefined && <Value value={result.output} whole />}
        {isOver && result?.reason && <Text text={result.reason.message} />}
        {!isOver && (writing ? <Text text={writing} whole /> : <p class="faint">{oneLine(currentStep(state, now))}</p>)}
        {loaded.data?.warning && <Notice tone="warn">{oneLine(loaded.data.warning)}</Notice>}
        {halt && <p class="faint">{haltText(halt)}</p>}
        <p class="row faint">
          {status !== "completed" && <StatusBadge status={status} reason={result?.reason} halt={halt} />}
          {tools.length > 0 && <code>{oneLine(tools.join(", "))}</code>}
          <a href={link("runs", id)}>See its steps</a>
        </p>
      </div>
    </section>
  );
}
