// A job's records as a table, and those that an evaluation scored worst.
import type { VNode } from "preact";
import { useEffect, useRef } from "preact/hooks";
import { isObject } from "../../../src/core/json.ts";
import type { JobRecord, RecordPage } from "../../../src/server/inspector/shapes.ts";
import { ApiError, api } from "../api.ts";
import { counted, dueText, number } from "../format.ts";
import { useLoaded } from "../hooks.ts";
import { go, link, type Query, search } from "../router.ts";
import { StatusBadge } from "../ui/badge.tsx";
import { SearchField, StatusFilter } from "../ui/filters.tsx";
import { Pager } from "../ui/pager.tsx";
import { Card, Problem } from "../ui/parts.tsx";
import { brief, oneLine } from "../ui/value.tsx";

const MAX_COLUMNS = 8;
/** A cell of so few characters stays on one line. */
const SHORT = 16;

interface Props {
  job: string;
  filter: Query;
  after: string | undefined;
  page: RecordPage | ApiError;
}

export function Records({ job, filter, after, page }: Props): VNode {
  const { q, status, reason } = filter;
  const key = search({ ...filter, after });
  const box = useRef<HTMLDivElement>(null);
  const shown = useRef(key);
  useEffect(() => {
    if (shown.current !== key) box.current?.scrollIntoView({ block: "start" });
    shown.current = key;
  }, [key]);
  const set = (changes: Query): void => go(link("jobs", job, { ...filter, ...changes }));
  return (
    <div ref={box}>
      <Card title="Records" aside={<a href={link("runs", undefined, { job })}>See every run, with retries</a>}>
        <search class="filters compact">
          <SearchField label="Search the records" value={q} set={(q) => set({ q: q.trim() })} />
          <StatusFilter value={status} set={(status) => set({ status, reason: undefined, cause: undefined })} />
          {reason && <code class="faint">{oneLine(reason)}</code>}
          {search(filter) !== "" && <a href={link("jobs", job)}>Clear</a>}
        </search>
        {page instanceof ApiError ? (
          <Problem of={{ problem: page.message }} />
        ) : (
          <>
            {page.records.length > 0 ? (
              <Table label="Records" records={page.records} />
            ) : (
              <p class="none">No record matches.</p>
            )}
            <Pager
              after={after}
              next={page.next}
              labels={["First", "Next"]}
              linkTo={(after) => link("jobs", job, { ...filter, after })}
            />
          </>
        )}
      </Card>
    </div>
  );
}

export function WorstRows({ job }: { job: string }): VNode | null {
  const { scores } =
    useLoaded(
      `scores ${job}`,
      () => api.scores(job),
      () => 5000,
    ).data ?? {};
  if (!scores) return null;
  const { score, interval, rows, belowBest, worst } = scores;
  const range = interval ? ` (95% interval: ${interval.map((end) => end.toFixed(2)).join(" to ")})` : "";
  return (
    <Card title="Worst rows" aside={`Score ${score.toFixed(2)}${range} over ${counted(rows, "record")}`}>
      {worst.length > 0 ? (
        <Table label="Worst rows" records={worst} />
      ) : (
        <p class="none">Every record has the best score.</p>
      )}
      {belowBest > worst.length && (
        <p class="faint">These are the worst of {number(belowBest)} below the best score.</p>
      )}
    </Card>
  );
}

type Row = JobRecord & { score?: number; expected?: unknown };

/** The fields that the values have, or none if there are too many to give each a column. */
function columnsOf(values: unknown[]): string[] {
  const names = [...new Set(values.flatMap((value) => (isObject(value) ? Object.keys(value) : [])))];
  return names.length <= MAX_COLUMNS ? names : [];
}

/** A value that has no fields, such as a line that could not be read, takes all the columns. */
function Cells({ value, columns, label }: { value: unknown; columns: string[]; label: string }): VNode {
  if (columns.length === 0 || !isObject(value)) return <Cell label={label} text={brief(value)} span={columns.length} />;
  return (
    <>
      {columns.map((name) => (
        <Cell key={name} label={name} text={Object.hasOwn(value, name) ? brief(value[name]) : ""} />
      ))}
    </>
  );
}

function Cell({ label, text, span, tone }: { label: string; text: string; span?: number; tone?: string }): VNode {
  return (
    <td colSpan={span || 1} data-label={oneLine(label)} class={tone}>
      {text && (
        <span title={text} class={text.length <= SHORT ? "short" : undefined}>
          {text}
        </span>
      )}
    </td>
  );
}

function Table({ label, records }: { label: string; records: Row[] }): VNode {
  const [inputs, outputs] = [
    columnsOf(records.toReversed().map(({ input }) => input)),
    columnsOf(records.map(({ output }) => output)),
  ];
  const isScored = records[0]?.score !== undefined;
  const heads = (names: string[], whole: string, tone?: string): VNode[] =>
    (names.length > 0 ? names : [whole]).map((name) => (
      <th key={name} class={tone}>
        {oneLine(name)}
      </th>
    ));
  return (
    <div class="table">
      <table aria-label={label}>
        <thead>
          <tr>
            <th>Record</th>
            {heads(inputs, "Input")}
            {heads(outputs, "Answer", "output")}
            {isScored ? heads(["Expected", "Score"], "") : <th>Status</th>}
          </tr>
        </thead>
        <tbody>
          {records.map((record, index) => (
            <TableRow key={index} row={record} inputs={inputs} outputs={outputs} />
          ))}
        </tbody>
      </table>
    </div>
  );
}

function TableRow({ row, inputs, outputs }: { row: Row; inputs: string[]; outputs: string[] }): VNode {
  const { id, hasRun, status, halt, input, output, reason, warning, score, expected } = row;
  const name = row.number === undefined ? oneLine(row.record) : `#${number(row.number)}`;
  return (
    <tr>
      <th scope="row" title={oneLine(id)}>
        <span class="cut">{hasRun ? <a href={link("runs", id)}>{name}</a> : name}</span>
      </th>
      <Cells value={input} columns={inputs} label="Input" />
      {output === undefined ? (
        <Cell
          label="Reason"
          text={brief(reason?.message)}
          span={outputs.length}
          tone={`reason is-${halt ? "retry" : status}`}
        />
      ) : (
        <Cells value={output} columns={outputs} label="Answer" />
      )}
      {score !== undefined && <Cell label="Expected" text={brief(expected)} />}
      <td class="last">
        {score === undefined ? (
          <StatusBadge status={status} reason={reason} halt={halt} />
        ) : (
          <b>{Number(score.toFixed(2))}</b>
        )}
        {halt?.retryAt !== undefined && <p class="next-attempt">{dueText(halt.retryAt)}</p>}
        {warning && (
          <p class="warning" title={oneLine(warning)}>
            A tool failed
          </p>
        )}
      </td>
    </tr>
  );
}
