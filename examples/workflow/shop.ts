// treadle run examples/workflow/support.json examples/workflow/tickets.csv
import { nodeType, tool, type WorkflowOptions } from "treadle";
import { z } from "zod";

const orders = new Map([
  [101, { item: "kettle", euros: 35, status: "delivered on Monday" }],
  [102, { item: "lamp", euros: 60, status: "arriving on Friday" }],
]);

function orderOf(number: number): { item: string; euros: number; status: string } {
  const order = orders.get(number);
  if (!order) throw new Error(`There is no order ${number}.`);
  return order;
}

const findOrder = tool({
  name: "find_order",
  description: "Finds an order by its number.",
  effect: "read",
  input: z.object({ order: z.number().int() }),
  run: ({ order }) => orderOf(order),
});

const refund = tool({
  name: "refund",
  description: "Refunds an order in full.",
  input: z.object({ order: z.number().int() }),
  run: ({ order }) => `We have refunded your ${orderOf(order).item}.`,
});

const price = nodeType({
  name: "price",
  description: "Gives the price of an order.",
  effect: "read",
  inputs: { order: "integer" },
  outputs: { text: "string" },
  run: ({ order }) => ({ text: `€${orderOf(order).euros}` }),
});

export default { tools: [findOrder, refund], nodeTypes: [price] } satisfies WorkflowOptions;
