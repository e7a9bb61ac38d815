import { reactAgent, tool } from "treadle";
import { orderOf, ordersOf, payBack } from "./lib/shop";

// A run's scope is the customer who is signed in, so no tool takes the model's word for who is asking.
const listOrders = tool({
  name: "list_orders",
  description: "List the customer's orders.",
  effect: "read",
  run: (_, { scope }) => ordersOf(scope),
});

const refund = tool({
  name: "refund",
  description: "Refund one of the customer's orders in full. Staff approve it first.",
  input: { order: "string", reason: "string" },
  reviewRole: "staff",
  run: ({ order }, { scope, idempotencyKey }) => payBack(orderOf(scope, order), idempotencyKey),
});

// The page answers this one: see app/chat/[id]/client.ts.
const timeZone = tool({
  name: "time_zone",
  description: "Get the customer's time zone from their browser, to give times of delivery in it.",
  effect: "read",
  external: true,
});

export default reactAgent({
  name: "support",
  model: { model: process.env.MODEL ?? "ollama:qwen3:8b", baseURL: process.env.MODEL_URL },
  instructions:
    "You help the customers of a lamp shop with their orders. Look an order up before you speak of it. Be brief.",
  tools: [listOrders, refund, timeZone],
});
