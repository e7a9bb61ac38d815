import type { VNode } from "preact";
import { useState } from "preact/hooks";
import type { Result, Status } from "../../../src/core/result.ts";
import { isDraft, withdrawalNote } from "../../../src/core/withdrawals.ts";
import { counted, dueText, duration, number, STATUS_NAMES, tokens, tokensInAndOut } from "../format.ts";
import { link } from "../router.ts";
import { Badge, StatusBadge } from "../ui/badge.tsx";
import { Icon } from "../ui/icons.tsx";
import { oneLine, Text, Value } from "../ui/value.tsx";
import { waitText } from "./current-step.ts";
import { Entry } from "./entry.tsx";
import { DecisionLine, DowntimeEntry, RetriesEntry } from "./pauses.tsx";
import { timeTaken, turnName } from "./spans.ts";
import { type Call, isOver, isSkipped, type Step, type Turn } from "./state.ts";
import { editOf, type View } from "./view.ts";

/** How many steps are drawn at first, and added by each "Show" button. */
export const SHOWN = 150;

/** The indexes of the steps that are drawn. It never moves by itself, so what is being read stays put. */
export type Range = [from: number, to: number];

export function Steps({ range, onRange, ...view }: View & { range: Range; onRange(range: Range): void }): VNode {
  const { state, detail } = view;
  const { steps, input, result } = state;
  const [from, to] = range;
  const isTop = state.id === detail.id;
  const downtimesAfter = (place: number): VNode[] =>
    (isTop ? detail.downtimes : [])
      .filter(
        (time) => time.to > (steps[place]?.startedAt ?? 0) && time.to <= (steps[place + 1]?.startedAt ?? Infinity),
      )
      .map((time) => <DowntimeEntry key={`down ${time.from}`} {...time} />);
  const more = (count: number, which: string, wider: Range): VNode => (
    <Entry icon="runs" title={counted(count, `${which} step`)}>
      <button type="button" class="link" onClick={() => onRange(wider)}>
        Show {which} steps
      </button>
    </Entry>
  );
  return (
    <ol class="steps">
      <Entry icon="input" title="Input">
        <Value value={input} />
        {isTop && detail.files && (
          <p class="faint">{oneLine(`With ${detail.files.map((file) => file.name ?? file.mediaType).join(", ")}`)}</p>
        )}
      </Entry>
      {from > 0 ? more(from, "earlier", [Math.max(0, from - SHOWN), to]) : downtimesAfter(-1)}
      {steps
        .slice(from, to)
        .flatMap((step, index) => [
          <StepEntry key={from + index} step={step} {...view} />,
          ...downtimesAfter(from + index),
        ])}
      {to < steps.length && more(steps.length - to, "later", [from, to + SHOWN])}
      {result && isOver(state) && <Ending result={result} brief={isTop} />}
    </ol>
  );
}

function StepEntry({ step, ...view }: View & { step: Step }): VNode {
  const took = duration((step.endedAt ?? view.now) - step.startedAt);
  switch (step.kind) {
    case "turn":
      return <TurnEntry turn={step} {...view} />;
    case "retries": {
      const aside = requestButton(view, step.failures.at(-1)?.turnId ?? "", `the last attempt at turn ${step.number}`);
      return <RetriesEntry step={step} now={view.now} aside={aside} />;
    }
    case "call":
      return (
        <Entry icon="tool" tone="tool" title="Tool call">
          <CallBox call={step.call} {...view} />
        </Entry>
      );
    case "child": {
      const node = view.detail.graph?.nodes.find(({ childRunId }) => childRunId === step.child.id);
      return (
        <Entry icon="child" tone="model" title={node ? oneLine(`Run of ${node.label}`) : "Child run"}>
          <Child {...view} state={step.child} />
        </Entry>
      );
    }
    case "action": {
      const title = oneLine(step.action);
      if (isSkipped(step)) return <Entry icon="minus" tone="skipped" title={title} note="skipped" />;
      const isNode = view.state.id === view.detail.id && view.detail.graph !== undefined;
      const values = isNode ? view.detail.nodeValues?.[step.action] : undefined;
      return (
        <Entry icon="try" tone={step.failure ? "failed" : "other"} title={title} note={isNode ? "node" : took}>
          {step.failure && <Text text={step.failure} />}
          {values && Object.keys(values).length > 0 && <Value value={values} />}
          {step.sent?.map(
            ({ type, data }, index) =>
              isNode || isBookkeeping(type) || <Folded key={index} label={`Sent ${type}`} value={data} />,
          )}
        </Entry>
      );
    }
    case "review":
      return (
        <Entry
          icon="person"
          tone="person"
          title={step.endedAt ? "Paused for review" : "Waiting for review"}
          note={took}
        >
          {step.reviews.map((request) => (
            <DecisionLine key={request.id} request={request} decided={step.decisions.get(request.id)} />
          ))}
        </Entry>
      );
    case "forked":
      return (
        <Entry icon="fork" tone="wait" title="Forked" note="the steps above are a copy">
          {step.fromRunId === view.detail.origin?.runId && view.detail.origin.message && (
            <Text text={view.detail.origin.message} />
          )}
          <a href={link("runs", step.fromRunId)}>{oneLine(step.fromRunId)}</a>
        </Entry>
      );
    case "escalated":
      return (
        <Entry icon="flag" tone="retry" title="Handed to a stronger model" note={step.reason.code}>
          <Text text={step.reason.message} />
        </Entry>
      );
    case "steered":
      return (
        <Entry icon="person" tone="person" title="Steered">
          <Text text={step.message} />
        </Entry>
      );
    case "signal":
      return (
        <Entry icon="input" tone="wait" title={oneLine(`Signal "${step.name}"`)}>
          {step.value !== null && <Value value={step.value} />}
        </Entry>
      );
    case "compaction":
      return (
        <Entry
          icon="compact"
          title="History compacted"
          note={`from ${number(step.before)} to ${number(step.after)} tokens`}
        >
          {step.summary && <Folded label="The summary that the model reads in its place" value={step.summary} />}
        </Entry>
      );
    case "checkpoint":
      return (
        <Entry icon="flag" title="Checkpoint" note={step.verdict.kind}>
          {step.verdict.reason && <Text text={step.verdict.reason} />}
        </Entry>
      );
    case "switch":
      return (
        <Entry icon="flag" title="Tools moved into the prompt">
          <Text text={step.text} />
        </Entry>
      );
    case "halt":
      return (
        <Entry icon="alert" tone="retry" title="Halted" note={`${step.reason.code} · ${took}`}>
          <Text text={step.reason.message} />
        </Entry>
      );
  }
}

/** A workflow's internal events, which its graph already shows. */
const isBookkeeping = (type: string): boolean => type === "node_settled" || type.startsWith("ready:");

function Folded({ label, value }: { label: string; value: unknown }): VNode {
  return (
    <details>
      <summary>{oneLine(label)}</summary>
      <Value value={value} whole />
    </details>
  );
}

function requestButton({ state, onShowRequest }: View, turnId: string, of: string): VNode | undefined {
  return (
    onShowRequest && (
      <button
        type="button"
        class="link"
        aria-label={`Request of ${of}`}
        onClick={() => onShowRequest({ state, turnId })}
      >
        Request
      </button>
    )
  );
}

export function TurnEntry({ turn, ...view }: View & { turn: Turn }): VNode {
  const { state, detail, now, onFork } = view;
  const { turnId, model, reasoning, text, calls, usage, withdrawn, startedAt, endedAt } = turn;
  const [title, isTop] = [turnName(turn.number), state.id === detail.id];
  if (startedAt > now && endedAt === undefined && !text && !reasoning)
    return (
      <Entry icon="clock" tone="retry" title="Waiting to retry" note={`the next attempt is ${dueText(startedAt)}`} />
    );

  const note = [
    oneLine(model),
    turn.isBatched && "in a batch",
    duration(timeTaken(turn, now, detail.downtimes)),
    usage && tokensInAndOut(usage),
  ]
    .filter(Boolean)
    .join(" · ");
  const aside = (
    <>
      {requestButton(view, turnId, title)}
      {onFork && isTop && endedAt !== undefined && (
        <button type="button" class="link" aria-label={`Fork from ${title}`} onClick={() => onFork(turn)}>
          Fork
        </button>
      )}
    </>
  );
  const isAnswer = state.turn === turn && state.result?.status === "completed" && calls.length === 0;
  const isStruck = withdrawn !== undefined && !isDraft(withdrawn);
  return (
    <Entry
      id={isTop ? `turn-${turn.number}` : undefined}
      icon="model"
      tone={isStruck ? "other" : "model"}
      title={title}
      note={note}
      aside={aside}
    >
      {reasoning && (
        <div class="thought">
          <Text text={reasoning} whole={endedAt === undefined} />
        </div>
      )}
      {text && (isTop || !(isAnswer && text === state.result?.output)) && (
        <div class={isStruck ? "withdrawn" : undefined}>
          <Text text={text} whole={endedAt === undefined} />
        </div>
      )}
      {endedAt === undefined && !state.result && detail.owned && (
        <span class="working" role="img" aria-label="The model is working" />
      )}
      {withdrawn && <p class="faint">{oneLine(withdrawalNote(withdrawn, text))}</p>}
      {calls.map((call) => (
        <CallBox key={call.callId} call={call} {...view} />
      ))}
    </Entry>
  );
}

function CallBadge({ call: { failure, wait, startedAt, endedAt }, state, detail }: View & { call: Call }): VNode {
  if (failure) return <Badge tone="failed" label={oneLine(failure.code)} />;
  if (endedAt !== undefined) return <Badge tone="completed" label="Done" />;
  if (isOver(state) || detail.ended) return <Badge tone="queued" label="No result" />;
  const isRunning = startedAt !== undefined && !wait && !state.result && detail.owned;
  return isRunning ? <StatusBadge status="running" /> : <Badge tone="queued" label={wait ? "Waiting" : "Pending"} />;
}

function CallBox({ call, ...view }: View & { call: Call }): VNode {
  const { tool, args, result, failure, child, attempts, progress, wait, startedAt, endedAt } = call;
  const took = startedAt !== undefined && duration(timeTaken({ startedAt, endedAt }, view.now, view.detail.downtimes));
  const edit = editOf(call, view);
  const section = (label: string, value: unknown): VNode => (
    <section>
      <h4>{label}</h4>
      <Value value={value} />
    </section>
  );
  return (
    <div class="call">
      <header>
        <Icon name="tool" />
        <code>{oneLine(tool)}</code>
        <span class="faint">
          {[attempts > 1 && `attempt ${attempts}`, took && (wait ? `waited ${took}` : took)]
            .filter(Boolean)
            .join(" · ")}
        </span>
        {edit && <Badge tone="person" label={oneLine(edit.by ? `Edited by ${edit.by}` : "Edited by a person")} />}
        <CallBadge call={call} {...view} />
      </header>
      {edit && section(view.state.turn ? "Model gave" : "Original", edit.before)}
      {edit ? section("Edited to", edit.after) : Object.keys(args).length > 0 && section("Arguments", args)}
      {child && <Child {...view} state={child} />}
      {endedAt === undefined && progress !== undefined && section("Progress", progress)}
      {wait && section("Wait", waitText(wait))}
      {endedAt !== undefined && (failure ? section("Error", failure.message) : section("Result", result))}
    </div>
  );
}

function Child(view: View): VNode {
  const { id, agent, result, usage, steps } = view.state;
  // A child without turns, such as a script, is nothing but its calls.
  const [open, setOpen] = useState(!result || !steps.some(({ kind }) => kind === "turn"));
  const [range, setRange] = useState<Range>([0, SHOWN]);
  const status: Status = result?.status ?? view.detail.children[id] ?? "running";
  return (
    <details class="child" open={open} onToggle={({ currentTarget }) => setOpen(currentTarget.open)}>
      <summary>
        Child run of <b>{oneLine(agent)}</b>
        <span class="faint">
          {" "}
          · {STATUS_NAMES[status].toLowerCase()} · {tokens(usage.totalTokens, usage)} tokens
        </span>
      </summary>
      {open && <Steps {...view} range={range} onRange={setRange} />}
      <a href={link("runs", id)}>Open it on its own page</a>
    </details>
  );
}

/** The page has the answer of the run at the top above the steps, so `brief` leaves it out here. */
function Ending({ result: { status, output, reason }, brief }: { result: Result; brief: boolean }): VNode {
  return (
    <Entry
      icon={status === "completed" ? "check" : "cross"}
      tone={status}
      title={STATUS_NAMES[status]}
      note={reason?.code}
    >
      {reason && !brief && <Text text={reason.message} />}
      {output !== undefined && !brief && (
        <div class="well">
          <Value value={output} whole />
        </div>
      )}
    </Entry>
  );
}
