import { actionAgent, type JsonObject, nodeType, type RunContext, type Tool, type ToolContext, tool } from "treadle";
import { z } from "zod";
import { outputOf, typeOf } from "./support.ts";

const input = z.object({ order: z.string(), amount: z.number().optional() });
const name = "work";

typeOf(tool({ name, input: { id: "string" }, run: async ({ id }) => id })).is<Tool<{ id: string }, string, never>>();
tool({ name, input, run: (args: { order: string }) => args.order });
tool({ name, input, run: (args) => args.ordr }); // error: Did you mean 'order'?
tool({ name, input, run: (args: { order: number }) => args }); // error: 'string' is not assignable to type 'number'
tool({ name, input, run: (args: { order: string; user: string }) => args }); // error: 'user' is missing
tool({ name, input, run: (args: { order: string; amount: number }) => args }); // error: 'undefined' is not assignable
tool({ name, input: { type: "object" }, run: (args: { order: string }) => args.order });
tool({ name, input: { type: "object" }, run: (args) => typeOf(args).is<JsonObject>() });

export function logged<Input extends z.ZodObject>(schema: Input): Tool {
  return tool({ name, input: schema, run: (args, ctx) => [args, ctx.callId] });
}

const ports = { name, inputs: { order: "integer" }, outputs: { euros: "number" } } as const;
nodeType({ ...ports, run: ({ order }) => ({ euros: order }) });
nodeType({ ...ports, run: ({ id }) => ({ euros: id }) }); // error: 'id' does not exist on type '{ order: number; }'
nodeType({ ...ports, run: () => ({ euro: 1 }) }); // error: { euros: number; }

const tally = actionAgent({ output: z.object({ at: z.string().transform((text) => new Date(text)) }) });
typeOf(outputOf(tally)).is<{ at: string }[]>();

// Programs written for version 0.1.0 take types from `tool`, and make a context to test a tool with.
const settings: Parameters<typeof tool>[0] = { name, run: () => "Done." };
export const toolList: ReturnType<typeof tool>[] = [tool(settings), tool({ name, secrets: ["KEY"], run: () => 1 })];
declare const released: RunContext &
  Pick<ToolContext, "callId" | "idempotencyKey" | "signal" | "secrets" | "memory" | "markInspected">;
tool({ name, input, run: (args) => args.order }).run({ order: "7" }, released);
tool({ name, run: (_, ctx) => ctx.progress("half") });
typeOf(tool({ name, input: { id: "string" }, external: true }).name).is<string>();
