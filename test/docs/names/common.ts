// What the samples take for granted. A sample that uses a name that is only declared here is compiled, and not run.
import { type Json, type Message, type Model, memory, reactAgent, runtime, tool } from "treadle";
import { z } from "zod";
import { standIn } from "../stand-in.ts";

export { z };

export const model: Model = standIn();
export const store = memory();
export const app = runtime();

const order = z.object({ order: z.string() });
export const findOrder = tool({ name: "find_order", effect: "read", input: order, run: () => "Shipped." });
export const refund = tool({ name: "refund", input: order, requiresReview: true, run: () => "Refunded." });

export const agent = reactAgent({ model });
export const input = "Where is order 7?";
export const support = reactAgent({
  name: "support",
  model,
  input: z.object({ customer: z.string(), text: z.string() }),
  tools: [findOrder, refund],
  output: z.object({ reply: z.string() }),
});
export const ticket = { id: "t-81", customer: "Ada", text: input };
export const tickets = [ticket];

/** The default export of "./agent.ts". */
export const reviewer = reactAgent({ model, prompt: "Score this review: {review}", output: { score: "integer" } });

// The reader's own code.
export interface Database {
  search(query: string, user: string, limit: number): Promise<string[]>;
}
export const db: Database = { search: async () => [] };
export const connectAs = (_user: string): Database => db;
export const pay = { refund: async (_order: string, _key: string, _idempotencyKey: string) => "Refunded." };
export const vault = { read: async (_path: string): Promise<string | undefined> => undefined };
export const save = (..._values: unknown[]): void => {};
export const perform = async (_tool: string, _args: Record<string, Json>) => "Shipped.";
export const ask = async (_system: string | undefined, _messages: readonly Message[], _signal: AbortSignal) => "Done.";
export const maskCardNumbers = (value: Json): Json => value;
export const priceOf = (_order: number): number => 5;
