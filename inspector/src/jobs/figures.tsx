// The figures of a set of runs: all those of a scope, or a job's.
import type { VNode } from "preact";
import type { Status } from "../../../src/core/result.ts";
import type { Failure, Figures, History, JobInfo, Totals } from "../../../src/server/inspector/shapes.ts";
import { clock, cost, counted, duration, number, percent, STATUS_NAMES, tokens, tokensInAndOut } from "../format.ts";
import { link } from "../router.ts";
import { StatusBadge } from "../ui/badge.tsx";
import { Bars, Meter } from "../ui/bars.tsx";
import { Card, Notice, Stat } from "../ui/parts.tsx";
import { oneLine } from "../ui/value.tsx";
import { countOf, haltedNote, unsuccessful } from "./totals.ts";

export const STATUSES = Object.keys(STATUS_NAMES) as Status[];

const UNITS: Readonly<Record<number, string>> = { 1000: "second", 60000: "minute", 3600000: "hour", 86400000: "day" };

export function CountingNotice(): VNode {
  return <Notice tone="plain">The store is still being counted, so these figures will grow.</Notice>;
}

export function Progress({ totals, of }: { totals: Totals; of: number }): VNode {
  const present = STATUSES.filter((status) => countOf(totals, status) > 0);
  const label = present.map((status) => `${STATUS_NAMES[status]}: ${number(countOf(totals, status))}`).join(", ");
  const parts = present.flatMap((tone) => {
    const halted = tone === "failed" ? totals.halted : 0;
    return [
      { tone, value: countOf(totals, tone) - halted },
      { tone: "halt", value: halted },
    ];
  });
  return <Meter label={label} parts={parts} total={of} />;
}

export function Stats({ figures, noun = "run" }: { figures: Figures; noun?: "run" | "record" }): VNode {
  const { runs, usage, halted, retried } = figures;
  const notes = [
    halted > 0 && `${number(halted)} halted`,
    retried > 0 && `${counted(retried, "earlier run")} replaced`,
  ].filter(Boolean);
  const [completed, waiting] = [countOf(figures, "completed"), countOf(figures, "waiting_for_review")];
  return (
    <dl class="stats">
      <Stat
        label={noun === "run" ? "Runs" : "Records"}
        note={`${number(countOf(figures, "running"))} running, ${number(waiting)} in review`}
      >
        {number(runs)}
      </Stat>
      <Stat label="Completed" note={`${percent(completed, runs)} of ${noun}s`}>
        {number(completed)}
      </Stat>
      <Stat
        label="Did not complete"
        note={[`${percent(unsuccessful(figures), runs)} of ${noun}s`, ...notes].join(", ")}
      >
        {number(unsuccessful(figures))}
      </Stat>
      <Stat label="Tokens" note={tokensInAndOut(usage)}>
        {tokens(usage.totalTokens, usage)}
      </Stat>
      {usage.cost !== undefined && (
        <Stat label="Cost" note={`${cost(usage.cost / runs)} a ${noun}`}>
          {cost(usage.cost)}
        </Stat>
      )}
    </dl>
  );
}

export function Charts({ history: { from, stepMs, points } }: { history: History }): VNode {
  if (points.every(({ completed, others, halted }) => completed + others + halted === 0)) {
    return (
      <Card title="Throughput and tokens">
        <p class="none">No run ended in this time.</p>
      </Card>
    );
  }
  const timeOf = (index: number): string => clock(from + index * stepMs, stepMs);
  const ends: [string, string] = [timeOf(0), timeOf(points.length)];
  const each = `per ${UNITS[stepMs] ?? duration(stepMs)}`;
  return (
    <div class="pair">
      <Card title="Throughput" aside={`runs ${each}`}>
        <Bars
          label="Runs ended over time"
          ends={ends}
          legend={[
            ["completed", "Completed"],
            ["failed", "Did not complete"],
            ["halt", "Halted"],
          ]}
          bars={points.map(({ completed, others, halted }, index) => ({
            parts: [
              { tone: "completed", value: completed },
              { tone: "failed", value: others },
              { tone: "halt", value: halted },
            ],
            description: `${timeOf(index)}: ${number(completed)} completed, ${number(others)} did not, ${number(halted)} halted`,
          }))}
        />
      </Card>
      <Card title="Tokens" aside={each}>
        <Bars
          label="Tokens over time"
          ends={ends}
          legend={[
            ["soft", "Input"],
            ["model", "Output"],
          ]}
          bars={points.map(({ inputTokens, outputTokens }, index) => ({
            parts: [
              { tone: "soft", value: inputTokens },
              { tone: "model", value: outputTokens },
            ],
            description: `${timeOf(index)}: ${number(inputTokens)} in, ${number(outputTokens)} out`,
          }))}
        />
      </Card>
    </div>
  );
}

export function FailedCalls({ job: { failedCalls = [], warned = 0 } }: { job: JobInfo }): VNode | null {
  if (failedCalls.length === 0) return null;
  const note = `${counted(warned, "answer")} given over a failed call, and may be wrong`;
  return (
    <Card title="Failed tool calls" aside={warned > 0 ? note : "in the last pass"}>
      <ul class="rows">
        {failedCalls.map(({ name, count, example }) => (
          <li key={name} class="failure">
            <span class="lead">
              <span class="cut" title={oneLine(example)}>
                {oneLine(example)}
              </span>
              <code class="faint">{oneLine(name)}</code>
            </span>
            <span />
            <span class="amount">{counted(count, "call")}</span>
          </li>
        ))}
      </ul>
    </Card>
  );
}

export function Failures({ failures, job }: { failures: Failure[]; job?: string }): VNode | null {
  if (failures.length === 0) return null;
  return (
    <Card title="Failures by cause">
      <ul class="rows">
        {failures.map(({ status, code, pattern, count, halted, message }) => {
          const filter = { status, reason: code, cause: pattern };
          const href = job === undefined ? link("runs", undefined, filter) : link("jobs", job, filter);
          return (
            <li key={`${status} ${code} ${pattern}`}>
              {/* No filter picks out the causes that were counted together. */}
              <a class="failure" href={pattern === undefined ? undefined : href}>
                <span class="lead">
                  <span class="cut" title={oneLine(message)}>
                    {pattern === undefined && "Other causes, such as: "}
                    {oneLine(message)}
                  </span>
                  <code class="faint">
                    {oneLine(code)}
                    {halted < count && haltedNote({ halted })}
                  </code>
                </span>
                <StatusBadge status={status} halt={halted === count ? {} : undefined} />
                <span class="amount">{counted(count, job === undefined ? "run" : "record")}</span>
              </a>
            </li>
          );
        })}
      </ul>
    </Card>
  );
}
