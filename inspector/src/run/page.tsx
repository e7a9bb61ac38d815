import type { VNode } from "preact";
import { useContext, useState } from "preact/hooks";
import type { RunDetail } from "../../../src/server/inspector/shapes.ts";
import { useAction } from "../hooks.ts";
import { RequestsOfRun } from "../reviews/of-run.tsx";
import { link } from "../router.ts";
import { SharedContext } from "../shared.ts";
import { StatusBadge } from "../ui/badge.tsx";
import { Await, Card, Heading, Loading, Notice, Problem, When } from "../ui/parts.tsx";
import { oneLine, Value } from "../ui/value.tsx";
import { ExportDialog, ForkDialog, ReplayDialog } from "./branch-dialogs.tsx";
import { ContextUse, Timeline } from "./charts.tsx";
import { Differences } from "./compare.tsx";
import { CancelDialog, SignalDialog, SteerDialog } from "./control-dialogs.tsx";
import { Graph } from "./graph.tsx";
import { RequestDialog, type TurnRef } from "./request-dialog.tsx";
import { StepList } from "./step-list.tsx";
import { RunStats, Summary } from "./summary.tsx";
import { useRun, type WatchedRun } from "./use-run.ts";

export function RunPage({ id }: { id: string }): VNode {
  const run = useRun(id);
  if (run.loaded.data) return <Run run={run} detail={run.loaded.data} />;
  return (
    <>
      <Heading title={id} above={<a href={link("runs")}>Runs</a>} />
      <Await loaded={run.loaded}>{() => null}</Await>
    </>
  );
}

function Run({ run, detail }: { run: WatchedRun; detail: RunDetail }): VNode {
  const { state, status, halt, isOver, now } = run;
  const { id, agent, parent, job, thread, origin, createdAt } = detail;
  const { agents, viewer } = useContext(SharedContext);
  const [shownRequest, setShownRequest] = useState<TurnRef>();
  const [dialog, setDialog] = useState<VNode>();
  const action = useAction();
  const served = agents?.some(({ name }) => name === agent);
  const isStranded = status === "running" && detail.status === "running" && !detail.owned;
  const isRecorded = viewer?.isOperator && (state?.replies ?? 0) > 0 && origin?.kind !== "replay";
  const isReplayable = isRecorded && isOver && status !== "cancelled";
  const signals = new Set([...(state?.waiting ?? [])].flatMap(({ wait }) => wait?.signal ?? []));
  const common = {
    runId: id,
    detail,
    onClose() {
      setDialog(undefined);
      run.loaded.reload();
    },
  };
  const dialogButton = (label: string, dialog: VNode, tone?: string): VNode => (
    <button key={label} type="button" class={tone} onClick={() => setDialog(dialog)}>
      {label}
    </button>
  );

  const about = (
    <>
      <a href={link("runs", undefined, { agent })}>{oneLine(agent)}</a> · started <When at={createdAt} />
      <Related label="child of" name={parent} href={link("runs", parent)} />
      <Related label={`${origin?.kind} of`} name={origin?.runId} href={link("runs", origin?.runId)} />
      <Related label="job" name={job} href={link("jobs", job)} />
      <Related label="thread" name={thread} href={link("runs", undefined, { thread })} />
    </>
  );
  const badge = (
    <span role="status" aria-label="Status">
      <StatusBadge status={status} reason={state?.result?.reason ?? detail.reason} halt={halt} />
    </span>
  );
  let note = run.isResuming ? "Resuming." : undefined;
  if (isStranded) note = "The process that had this run has stopped. It goes on when another takes it up.";

  return (
    <>
      <Heading title={id} above={<a href={link("runs")}>Runs</a>} badge={badge} about={about}>
        {origin && (
          <a class="button" href={link("compare", origin.runId, { with: id })}>
            Compare with the original
          </a>
        )}
        {isReplayable && dialogButton("Replay", <ReplayDialog {...common} />)}
        {isReplayable && dialogButton("Export as a test", <ExportDialog {...common} />)}
        {thread && served && (
          <a class="button" href={link("try", undefined, { agent, thread })}>
            Open the conversation
          </a>
        )}
        {!isOver && !parent && served && (status === "failed" || isStranded) && (
          <button type="button" class="primary" onClick={() => action.run(run.resume)}>
            {halt?.retryAt === undefined ? "Resume" : "Resume now"}
          </button>
        )}
        {!isOver &&
          viewer?.isOperator &&
          [...signals].map((name) =>
            dialogButton(oneLine(`Send "${name}"`), <SignalDialog {...common} name={name} />, "primary"),
          )}
        {!isOver && state?.turn && dialogButton("Steer", <SteerDialog {...common} />)}
        {!isOver && !parent && dialogButton("Cancel run", <CancelDialog {...common} />)}
      </Heading>
      <Problem of={action} />
      {!isOver && !parent && served === false && origin?.kind !== "replay" && (
        <Notice tone="plain">
          This server does not have the agent "{oneLine(agent)}", so it cannot take the run further itself.
        </Notice>
      )}
      {state ? (
        <>
          <RequestsOfRun state={state} />
          {status !== "waiting_for_review" && (
            <Summary state={state} now={now} halt={halt} warning={detail.warning} note={note} />
          )}
          {origin?.kind === "replay" && isOver && viewer?.isOperator && <Differences id={id} />}
          {detail.graph && <Graph graph={detail.graph} values={detail.nodeValues} />}
          <div class="run">
            <StepList
              state={state}
              detail={detail}
              now={now}
              onShowRequest={viewer?.isOperator ? setShownRequest : undefined}
              onFork={isRecorded ? ({ number }) => setDialog(<ForkDialog {...common} turn={number} />) : undefined}
            />
            <aside>
              <RunStats state={state} now={now} />
              <Timeline state={state} now={now} downtimes={detail.downtimes} />
              <ContextUse windowUses={state.windowUses} />
              {detail.context && (
                <Card title="Run context" aside="not sent to the model">
                  <Value value={detail.context} />
                </Card>
              )}
            </aside>
          </div>
        </>
      ) : (
        <Loading />
      )}
      {shownRequest && <RequestDialog turn={shownRequest} onShowRequest={setShownRequest} />}
      {dialog}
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
