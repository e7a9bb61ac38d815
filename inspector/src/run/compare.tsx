// Two runs side by side, turn by turn.
import type { VNode } from "preact";
import { useState } from "preact/hooks";
import { canonical } from "../../../src/core/json.ts";
import { api } from "../api.ts";
import { counted } from "../format.ts";
import { useLoaded } from "../hooks.ts";
import { RequestsOfRun } from "../reviews/of-run.tsx";
import { link } from "../router.ts";
import { Badge, StatusBadge } from "../ui/badge.tsx";
import { Await, Card, Heading } from "../ui/parts.tsx";
import { oneLine, Text } from "../ui/value.tsx";
import type { Turn } from "./state.ts";
import { SHOWN, TurnEntry } from "./steps.tsx";
import { RunStats, Summary } from "./summary.tsx";
import { useRun, type WatchedRun } from "./use-run.ts";
import { editOf, type View } from "./view.ts";

interface Side extends View {
  run: WatchedRun;
  role: string;
  turns: Turn[];
}

function sideOf(run: WatchedRun, role: string): Side | undefined {
  const { state, loaded, now } = run;
  const turns = state?.steps.filter((step) => step.kind === "turn") ?? [];
  return state && loaded.data && { run, role, state, detail: loaded.data, now, turns };
}

function contentOf({ turns, state, detail }: Side, index: number): string {
  const turn = turns[index];
  const calls = turn?.calls.map((call) => [
    call.tool,
    call.args,
    editOf(call, { state, detail })?.before,
    call.result,
    call.failure,
  ]);
  return canonical([turn?.reasoning, turn?.text, calls]);
}

export function ComparePage({ id, otherId }: { id: string; otherId: string }): VNode {
  const [first, second] = [useRun(id), useRun(otherId)];
  const origin = second.loaded.data?.origin;
  const kind = origin?.runId === id ? origin.kind : undefined;
  const left = sideOf(first, kind ? "Original" : "First run");
  const right = sideOf(second, kind === "fork" ? "Fork" : kind === "replay" ? "Replay" : "Second run");
  const missing = (left ? second : first).loaded;
  return (
    <>
      <Heading title={kind ? `A run and its ${kind}` : "Two runs"} above={<a href={link("runs")}>Runs</a>} />
      {kind === "replay" && second.isOver && <Differences id={otherId} />}
      {left && right ? (
        <Sides sides={[left, right]} />
      ) : (
        <Await loaded={{ ...missing, data: undefined }}>{() => null}</Await>
      )}
    </>
  );
}

function Sides({ sides }: { sides: [Side, Side] }): VNode {
  const [left, right] = sides;
  const [showsSame, setShowsSame] = useState(false);
  const [shown, setShown] = useState(SHOWN);
  const count = Math.max(left.turns.length, right.turns.length);
  const isSame = (index: number): boolean => contentOf(left, index) === contentOf(right, index);
  let same = 0;
  while (same < count && isSame(same)) same++;
  const from = showsSame ? 0 : same;
  const forked = right.state.steps.find((step) => step.kind === "forked");
  return (
    <>
      <RequestsOfRun state={right.state} />
      <div class="versus">
        {sides.map(({ run, role, state, detail, now }) => (
          <section key={role} class="stack" aria-label={role}>
            <header class="row">
              <h2>{role}</h2>
              <StatusBadge status={run.status} reason={state.result?.reason} halt={run.halt} />
              <a class="cut" href={link("runs", state.id)}>
                {oneLine(`${detail.agent} · ${state.id}`)}
              </a>
            </header>
            <Summary state={state} now={now} halt={run.halt} warning={detail.warning} />
            <RunStats state={state} now={now} />
          </section>
        ))}
      </div>
      <Card title="Turn by turn" aside={same === count ? "every turn is the same" : `they part at turn ${same + 1}`}>
        {from > 0 && (
          <button type="button" class="link" onClick={() => setShowsSame(true)}>
            Show the {same === 1 ? "turn" : counted(same, "turn")} that they share
          </button>
        )}
        {forked && right.detail.origin?.message && (
          <div class="well">
            <Text text={`Before turn ${forked.turn} the fork was told: ${right.detail.origin.message}`} />
          </div>
        )}
        {Array.from({ length: Math.min(shown, count - from) }, (_, offset) => from + offset).map((index) => (
          <div key={index} class={isSame(index) ? "versus turns" : "versus turns differs"}>
            {sides.map(({ role, turns, state, detail, now }) => {
              const turn = turns[index];
              return (
                <ol key={role} class="steps" aria-label={`${role}, turn ${index + 1}`} data-role={role}>
                  {turn ? (
                    <TurnEntry turn={turn} state={state} detail={detail} now={now} />
                  ) : (
                    <li class="faint">No turn {index + 1}</li>
                  )}
                </ol>
              );
            })}
          </div>
        ))}
        {from + shown < count && (
          <button type="button" class="link" onClick={() => setShown(shown + SHOWN)}>
            Show later turns
          </button>
        )}
      </Card>
    </>
  );
}

export function Differences({ id }: { id: string }): VNode {
  const loaded = useLoaded(`differences ${id}`, () => api.differences(id));
  return (
    <Card title="Differences" aside="from the original">
      <Await loaded={loaded}>
        {({ differences }) =>
          differences.length === 0 ? (
            <p>None. The replay made the same calls, and gave the same answer.</p>
          ) : (
            <ol class="differences">
              {differences.map(({ turn, message }, index) => (
                <li key={index}>
                  <Badge tone="retry" label={`Turn ${turn}`} />
                  <Text text={message} />
                </li>
              ))}
            </ol>
          )
        }
      </Await>
    </Card>
  );
}
