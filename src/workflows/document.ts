// A workflow as it is written, and as it is once it has been read.
import { TreadleError } from "../core/errors.ts";
import type { JsonObject } from "../core/json.ts";
import { counted } from "../core/text.ts";
import type { NodeLogic } from "./node-type.ts";
import type { Ports } from "./ports.ts";

export const MAX_NODES = 500;
export const MAX_EDGES = 5000;

/** The form of a node's id and of a port's name. */
export const NAME = /^\p{L}[\p{L}\d_-]{0,63}$/u;
export const NAME_IN_WORDS = "a letter and then up to 63 letters, digits, _ or -";

/** Something that is wrong with a workflow. */
export interface WorkflowFault {
  /** Stable, and meant for programs; docs/workflows.md lists the codes. */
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

/** The nodes that hang on this one directly, each once. */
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
