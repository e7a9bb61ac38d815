import { actionAgent, events, on, react, reactAgent } from "treadle";
import { scriptedModel } from "treadle/testing";
import { expect, test } from "vitest";
import { z } from "zod";
import { Causes } from "../../src/core/causes.ts";
import { collect, testRuntime } from "../support/agents.ts";

const model = scriptedModel([]);
const row = { item: "string", price: "number" } as const;

test.each([
  ["a Zod object", reactAgent({ model, input: z.object({ item: z.string(), price: z.number() }) })],
  ["a flat row", reactAgent({ model, input: row })],
  ["a signature", react("item, price: float -> answer", { model })],
  ["an action agent's input", actionAgent({ input: row, actions: { take: on(events.input, () => {}) } })],
])("a record that does not fit %s fails with the cell that is wrong", async (_, agent) => {
  const records = ["n/a", "12 kg", "x".repeat(5000)].map((price) => ({ item: "lamp", price }));
  const reasons = (await collect(testRuntime().runAll(agent as never, records))).map(({ reason }) => reason!);
  expect(reasons[0]).toEqual({ code: "invalid_input", message: expect.stringContaining('(given price: "n/a")') });
  expect(reasons[2]?.message.length).toBeLessThan(300);
  const causes = new Causes();
  for (const reason of reasons) causes.add(reason);
  expect(causes.list()).toHaveLength(1);
});
