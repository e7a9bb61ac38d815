// A workflow as it is written, and as it is once it has been read.

import type { ChatFailure, ChatRequest, ChatResponse } from "../actions/event.ts";
import type { CallResult } from "../actions/state.ts";
import { TreadleError } from "../core/errors.ts";
import type { Json, JsonObject } from "../core/json.ts";
import type { Reason } from "../core/reason.ts";
import { counted } from "../core/text.ts";
import type { Tool } from "../core/tool.ts";
import type { Ports } from "./ports.ts";

export const MAX_NODES = 500;
export const MAX_EDGES = 5000;

/** The form of a node's id and of a port's name. */
export const NAME = /^\p{L}[\p{L}\d_-]{0,63}$/u;
export const NAME_IN_WORDS = "a letter and then up to 63 letters, digits, _ or -";

/** Something that is wrong with a workflow. */
export interface WorkflowFault {
  /** Stable, and meant for programs; docs/reference/errors.md lists the codes. */
  code: string;
  node?: string;
  port?: string;
  /** The edge's place in `edges`, from 0. */
  edge?: number;
  /** Starts with where the fault is. */
  message: string;
}

export type Place = Pick<WorkflowFault, "node" | "port" | "edge">;

export type Report = (code: string, place: Place, message: string) => void;

/**
 * The values of a node's output ports. A port that is left out has none, so the nodes that depend on it are skipped.
 */
export interface Outcome {
  values: Readonly<Record<string, Json | undefined>>;
  failure?: Reason;
}

/** A kind of node. Make one with `nodeType`. */
export interface NodeType {
  readonly kind: "nodeType";
  readonly name: string;
  readonly description: string;
}

/** What every node type holds. It is private. */
export interface NodeLogic extends NodeType {
  readonly inputs: Ports;
  readonly outputs: Ports;
  /** The ports that depend on how the node is set. The config has not been checked yet. */
  portsFor?(config: JsonObject): { inputs?: Ports; outputs?: Ports };
  /** Reports the faults that only this kind of node can have. */
  check?(node: Node, report: Report): void;
  /** The tool that `start` calls, if it is the node's own. */
  toolFor?(node: Node): Tool;
  /** Does no I/O. A node that takes time asks for a chat or a call, which run beside those of other nodes. */
  start(values: JsonObject, node: Node): Outcome | { chat: ChatRequest } | { call: { name: string; args: JsonObject } };
  afterChat?(response: ChatResponse | ChatFailure): Outcome;
  afterCall?(result: CallResult): Outcome;
}

export interface Node {
  id: string;
  label: string;
  type: NodeLogic;
  config: JsonObject;
  inputs: Ports;
  outputs: Ports;
  incoming: Edge[];
  outgoing: Edge[];
}

export interface Edge {
  index: number;
  /** `path` leads into the port's value. */
  from: { node: Node; port: string; path: string[] };
  /** With a `field`, the edge fills that field of the port's object. */
  to: { node: Node; port: string; field: string | undefined };
}

export interface Flow {
  document: JsonObject;
  nodes: ReadonlyMap<string, Node>;
}

export const isUsed = ({ outgoing }: Node, port: string): boolean => outgoing.some(({ from }) => from.port === port);

export const isFed = ({ incoming }: Node, port: string): boolean => incoming.some(({ to }) => to.port === port);

/** The nodes that depend on this one directly, each once. */
export const successorsOf = ({ outgoing }: Node): Node[] => [...new Set(outgoing.map(({ to }) => to.node))];

export const predecessorsOf = ({ incoming }: Node): Node[] => [...new Set(incoming.map(({ from }) => from.node))];

export function reportTo(faults: WorkflowFault[]): Report {
  return (code, place, message) => {
    const { node, port, edge } = place;
    const where = [
      edge !== undefined && `edges[${edge}]`,
      node !== undefined && `node "${node}"`,
      port !== undefined && `port "${port}"`,
    ];
    faults.push({ code, ...place, message: `${where.filter(Boolean).join(", ") || "workflow"}: ${message}` });
  };
}

export function invalidWorkflow(faults: readonly WorkflowFault[]): TreadleError {
  const lines = faults.map(({ message }) => `\n  ${message}`).join("");
  return new TreadleError("invalid_workflow", `The workflow has ${counted(faults.length, "fault")}:${lines}`);
}
