// Places a graph in columns, so that every edge runs from left to right and passes behind no node.
import type { GraphEdge, GraphNode, WorkflowGraph } from "../../../src/workflows/graph.ts";

export const SIZE = { width: 168, head: 50, port: 18, foot: 6, across: 48, down: 16 };

interface Box {
  /** Absent for the lane that an edge takes through a column. */
  node?: GraphNode;
  /** The ports that an edge joins. */
  inputs: string[];
  outputs: string[];
  x: number;
  y: number;
  height: number;
}

interface Layout {
  width: number;
  height: number;
  boxes: (Box & { node: GraphNode })[];
  wires: { edge: GraphEdge; path: string }[];
}

/** Each node follows all that feed it. One that nothing feeds stands just before the first that needs it. */
function columnsOf({ nodes, edges }: WorkflowGraph): Map<string, number> {
  const columns = new Map(nodes.map(({ id }) => [id, 0]));
  const at = (id: string): number => columns.get(id) ?? 0;
  for (let moved = true, passes = 0; moved && passes < nodes.length; passes++) {
    moved = false;
    for (const { from, to } of edges) {
      if (at(to.node) > at(from.node)) continue;
      columns.set(to.node, at(from.node) + 1);
      moved = true;
    }
  }
  for (const { id } of nodes.filter(({ id }) => at(id) === 0)) {
    const next = edges.filter(({ from }) => from.node === id).map(({ to }) => at(to.node));
    if (next.length > 0) columns.set(id, Math.min(...next) - 1);
  }
  return columns;
}

function boxOf(node: GraphNode, edges: readonly GraphEdge[]): Box & { node: GraphNode } {
  const joined = (end: "from" | "to", ports: GraphNode["ports"]["inputs"]): string[] => {
    const used = new Set(edges.filter((edge) => edge[end].node === node.id).map((edge) => edge[end].port));
    return [...new Set([...ports.map(({ name }) => name), ...used])].filter((name) => used.has(name));
  };
  const [inputs, outputs] = [joined("to", node.ports.inputs), joined("from", node.ports.outputs)];
  const height = SIZE.head + Math.max(inputs.length, outputs.length) * SIZE.port + SIZE.foot;
  return { node, inputs, outputs, x: 0, y: 0, height };
}

const portY = (box: Box, side: "inputs" | "outputs", port: string): number =>
  box.node ? box.y + SIZE.head + (box[side].indexOf(port) + 0.5) * SIZE.port : box.y;

export function layOut(graph: WorkflowGraph): Layout {
  const columnOf = columnsOf(graph);
  const boxes = new Map(graph.nodes.map((node) => [node.id, boxOf(node, graph.edges)]));
  const columns = Array.from({ length: Math.max(0, ...columnOf.values()) + 1 }, (): Box[] => []);
  for (const [id, box] of boxes) columns[columnOf.get(id) ?? 0]?.push(box);

  const sources = new Map<Box, { box: Box; port: string }[]>();
  const routes = graph.edges.map((edge) => {
    const between = columns.slice((columnOf.get(edge.from.node) ?? 0) + 1, columnOf.get(edge.to.node));
    const lanes = between.map((column) => {
      const lane: Box = { inputs: [], outputs: [], x: 0, y: 0, height: 0 };
      column.push(lane);
      return lane;
    });
    const stops = [boxes.get(edge.from.node), ...lanes, boxes.get(edge.to.node)] as Box[];
    for (const [index, box] of stops.slice(1).entries())
      sources.set(box, [...(sources.get(box) ?? []), { box: stops[index] as Box, port: edge.from.port }]);
    return { edge, stops };
  });

  const heightOf = (column: Box[]): number => column.reduce((sum, box) => sum + box.height + SIZE.down, -SIZE.down);
  const height = Math.max(0, ...columns.map(heightOf));
  for (const [index, column] of columns.entries()) {
    // Boxes are ordered by the mean height of their sources, which keeps crossings few.
    const sourceY = (box: Box): number => {
      const ys = (sources.get(box) ?? []).map(({ box, port }) => portY(box, "outputs", port));
      return ys.length > 0 ? ys.reduce((sum, y) => sum + y) / ys.length : height;
    };
    let y = (height - heightOf(column)) / 2;
    for (const box of column.sort((a, b) => sourceY(a) - sourceY(b))) {
      Object.assign(box, { x: index * (SIZE.width + SIZE.across), y });
      y += box.height + SIZE.down;
    }
  }

  const width = columns.length * (SIZE.width + SIZE.across) - SIZE.across;
  const wires = routes.map(({ edge, stops }) => ({ edge, path: pathOf(edge, stops) }));
  return { width, height, boxes: columns.flat().filter((box): box is Layout["boxes"][number] => !!box.node), wires };
}

function pathOf({ from, to }: GraphEdge, stops: readonly Box[]): string {
  const hops = stops.slice(1).map((box, index) => {
    const last = stops[index] as Box;
    const [start, end] = [portY(last, "outputs", from.port), portY(box, "inputs", to.port)];
    const middle = box.x - SIZE.across / 2;
    return `${index === 0 ? "M" : "L"}${last.x + SIZE.width} ${start}C${middle} ${start} ${middle} ${end} ${box.x} ${end}`;
  });
  return hops.join("");
}
