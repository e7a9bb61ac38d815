import type { VNode } from "preact";
import { useMemo } from "preact/hooks";
import type { NodeState, WorkflowGraph } from "../../../src/workflows/graph.ts";
import { link } from "../router.ts";
import { Card } from "../ui/parts.tsx";
import { oneLine } from "../ui/value.tsx";
import { layOut, SIZE } from "./layout.ts";

const TONES: Readonly<Record<NodeState, string>> = {
  pending: "queued",
  running: "running",
  waiting: "person",
  completed: "completed",
  skipped: "other",
  failed: "failed",
};

const px = (sizes: Record<string, number>): Record<string, string> =>
  Object.fromEntries(Object.entries(sizes).map(([name, size]) => [name, `${size}px`]));

export function Graph({ graph }: { graph: WorkflowGraph }): VNode {
  const { width, height, boxes, wires } = useMemo(() => layOut(graph), [graph]);
  const states = new Map(graph.nodes.map(({ id, state }) => [id, state]));
  const settled = graph.nodes.filter(({ state }) => ["completed", "skipped", "failed"].includes(state));
  const wasTaken = (from: string, to: string): boolean =>
    ["completed", "failed"].includes(states.get(from) ?? "") && states.get(to) !== "skipped";
  return (
    <Card title="Workflow" aside={`${settled.length} of ${graph.nodes.length} nodes settled`}>
      {/* biome-ignore lint/a11y/noNoninteractiveTabindex: it scrolls, which a keyboard can only do to what has focus */}
      <div class="graph" tabIndex={0}>
        <div style={px({ width, height, "--head": SIZE.head, "--port": SIZE.port })}>
          <svg width={width} height={height} aria-hidden="true">
            {wires.map(({ edge: { from, to }, path }, index) => (
              <path key={index} d={path} class={wasTaken(from.node, to.node) ? "taken" : undefined} />
            ))}
          </svg>
          <ul>
            {boxes.map(({ node: { id, type, label, state, childRunId }, inputs, outputs, x, y, height }) => (
              <li
                key={id}
                class={`node ${state} is-${TONES[state]}`}
                aria-label={oneLine(`${label}: ${state}`)}
                style={px({ left: x, top: y, width: SIZE.width, height })}
              >
                <header title={oneLine(label)}>
                  <b class="cut">
                    {childRunId ? <a href={link("runs", childRunId)}>{oneLine(label)}</a> : oneLine(label)}
                  </b>
                  <span class="faint cut">{oneLine(type)}</span>
                  <span class="state">{state}</span>
                </header>
                <Ports side="in" names={inputs} />
                <Ports side="out" names={outputs} />
              </li>
            ))}
          </ul>
        </div>
      </div>
    </Card>
  );
}

function Ports({ side, names }: { side: "in" | "out"; names: string[] }): VNode {
  return (
    <div class={`ports ${side}`}>
      {names.map((name) => (
        <span key={name}>
          <span class="cut">{oneLine(name)}</span>
        </span>
      ))}
    </div>
  );
}
