// A run's graph as it is kept with its log, and where each of its nodes stands.
import { event } from "../actions/event.ts";
import { type ActionFact, fold, type Request, type State, start } from "../actions/state.ts";
import type { RunFact, Stamped } from "../core/facts.ts";
import type { JsonObject } from "../core/json.ts";
import type { RunRow, Storage } from "../core/store.ts";
import type { Flow } from "./document.ts";
import type { Ports } from "./ports.ts";

export type NodeState = "pending" | "running" | "waiting" | "completed" | "skipped" | "failed";

interface GraphPort {
  name: string;
  type: string;
}

export interface GraphNode {
  id: string;
  type: string;
  label: string;
  /** The ports that an edge may join, whether or not one does. */
  ports: { inputs: GraphPort[]; outputs: GraphPort[] };
  state: NodeState;
  /** The run of a model call, an agent, or an agent that was called as a tool. */
  childRunId?: string;
}

export interface GraphEdge {
  from: { node: string; port: string };
  to: { node: string; port: string };
}

export interface WorkflowGraph {
  nodes: GraphNode[];
  edges: GraphEdge[];
}

/** A stored format. The nodes and edges are there for readers that lack the user's node types. */
export interface KeptGraph {
  document: JsonObject;
  nodes: Omit<GraphNode, "state" | "childRunId">[];
  edges: GraphEdge[];
}

interface Settled {
  node: string;
  state: "completed" | "skipped" | "failed";
}

export const settledEvent = event<Settled>("node_settled");

/** The name under which a run's memory holds what a node gave: the values of its ports that an edge takes. */
export const valuesName = (node: string): string => `values:${node}`;

export function keptGraphOf({ document, nodes }: Flow): KeptGraph {
  const open = (ports: Ports): GraphPort[] =>
    Object.entries(ports).flatMap(([name, { type, fixed }]) => (fixed ? [] : [{ name, type }]));
  const all = [...nodes.values()];
  return {
    document,
    nodes: all.map(({ id, type, label, inputs, outputs }) => ({
      id,
      type: type.name,
      label,
      ports: { inputs: open(inputs), outputs: open(outputs) },
    })),
    edges: all
      .flatMap(({ incoming }) => incoming)
      .sort((a, b) => a.index - b.index)
      .map(({ from, to }) => ({
        from: { node: from.node.id, port: from.port },
        to: { node: to.node.id, port: to.port },
      })),
  };
}

/** Needs no agent. Resolves to `undefined` for a run that is not a workflow's, or that no process has taken up yet. */
export async function workflowGraphOf(storage: Storage, row: RunRow): Promise<WorkflowGraph | undefined> {
  const facts = (await storage.read(row.no)) as Stamped<ActionFact | RunFact>[];
  const charted = facts.find((fact) => fact.type === "charted");
  const kept = charted && ((await storage.value(charted.graph)) as unknown as KeptGraph | undefined);
  if (!kept) return undefined;

  const state = start();
  const children = new Map<string, string>();
  for (const fact of facts) {
    fold(state, fact);
    if (fact.type !== "child_advanced") continue;
    const request = state.requests.get(state.calls.open.get(fact.callId)?.turnId ?? fact.callId);
    if (request) children.set(nodeIdOf(request), fact.id);
  }
  const states = statesOf(state, row);
  const nodes = kept.nodes.map((node): GraphNode => {
    const childRunId = children.get(node.id);
    return {
      ...node,
      state: states.get(node.id) ?? (row.ended ? "skipped" : "pending"),
      ...(childRunId && { childRunId }),
    };
  });
  return { nodes, edges: kept.edges };
}

const nodeIdOf = ({ event: { data } }: Request): string => (data as JsonObject).tag as string;

function statesOf({ events, requests, failure }: State, { ended, status }: RunRow): Map<string, NodeState> {
  const states = new Map<string, NodeState>();
  for (const { id, type, data } of events) {
    if (type === settledEvent.name) {
      const { node, state } = data as unknown as Settled;
      states.set(node, state);
    } else if (id.endsWith("-response")) {
      // The run may end, by another node's failure, before the response is handled.
      const { tag, reason, results } = data as { tag: string; reason?: object; results?: { success: boolean }[] };
      states.set(tag, reason || results?.[0]?.success === false ? "failed" : "completed");
    }
  }
  for (const request of requests.values()) {
    const waits = request.waiting || request.round?.some((call) => call.waitsFor);
    states.set(nodeIdOf(request), ended ? "skipped" : waits ? "waiting" : status === "failed" ? "failed" : "running");
  }
  if (typeof failure?.detail?.node === "string") states.set(failure.detail.node, "failed");
  return states;
}
