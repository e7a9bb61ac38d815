// The five tools and the scripted conversation that every adapter gets.
import { z } from "zod";

const specs = [
  ["search", z.object({ query: z.string(), limit: z.number().int() }), (i) => ({ query: `q${i}`, limit: 5 })],
  [
    "read_file",
    z.object({ path: z.string(), lines: z.array(z.number()) }),
    (i) => ({ path: `f${i}.txt`, lines: [1, 9] }),
  ],
  ["calc", z.object({ op: z.enum(["add", "mul"]), a: z.number(), b: z.number() }), (i) => ({ op: "add", a: i, b: 2 })],
  ["weather", z.object({ at: z.object({ lat: z.number(), lon: z.number() }) }), (i) => ({ at: { lat: i, lon: 4 } })],
  ["note", z.object({ text: z.string(), pinned: z.boolean() }), (i) => ({ text: `n${i}`, pinned: false })],
];

export const makeTools = (execute) =>
  specs.map(([name, schema]) => ({
    name,
    schema,
    description: `The ${name} tool.`,
    jsonSchema: z.toJSONSchema(schema),
    execute: async (args) => execute(name, args),
  }));

/** Turn i (from 0) of a run of `steps` model calls: one tool call each, then the answer. */
export function turn(i, steps) {
  if (i >= steps - 1) return { text: "done" };
  const [name, , args] = specs[i % specs.length];
  return { calls: [{ id: `call_${i}`, name, args: JSON.stringify(args(i)) }] };
}
