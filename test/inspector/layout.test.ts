import fc from "fast-check";
import { expect, test } from "vitest";
import { layOut, SIZE } from "../../inspector/src/run/layout.ts";

const index = fc.nat(11);

test("in any graph without cycles, edges run from left to right and no two nodes overlap", () => {
  const check = (pairs: [number, number][]): void => {
    const ports = { inputs: [], outputs: [] };
    const nodes = Array.from({ length: 12 }, (_, n) => ({
      id: `${n}`,
      type: "",
      label: "",
      ports,
      state: "pending" as const,
    }));
    const edges = pairs
      .filter(([from, to]) => from > to)
      .map(([from, to]) => ({ from: { node: `${from}`, port: "out" }, to: { node: `${to}`, port: `in${from}` } }));
    const { boxes, wires, width, height } = layOut({ nodes, edges });
    const boxOf = (id: string) => boxes.find(({ node }) => node.id === id)!;

    expect([boxes.length, wires.length]).toEqual([12, edges.length]);
    expect(edges.every(({ from, to }) => boxOf(from.node).x + SIZE.width < boxOf(to.node).x)).toBe(true);
    expect(boxes.every((box) => box.x + SIZE.width <= width && box.y >= 0 && box.y + box.height <= height)).toBe(true);
    expect(boxes.some((a) => boxes.some((b) => a !== b && a.x === b.x && a.y <= b.y && b.y < a.y + a.height))).toBe(
      false,
    );
  };
  fc.assert(fc.property(fc.array(fc.tuple(index, index), { maxLength: 40, size: "max" }), check), {
    seed: 8,
    numRuns: 100,
  });
});
