import type { ModelRequest } from "treadle";
import { scriptedModel } from "treadle/testing";
import { z } from "zod";
import { lastText, spy } from "./agents.ts";

export const step = (action: string, ...args: object[]) =>
  JSON.stringify({ thought: "Next.", action, arguments: args });
export const finish = (answer: unknown, thought = "Done.") => JSON.stringify({ thought, action: "finish", answer });
export const giveUp = (reason: string) => JSON.stringify({ thought: "No way.", action: "unable", reason });

/** The actions that a request's grammar allows. */
export const actionsOf = (request: ModelRequest | undefined): string[] =>
  ((request?.format?.anyOf ?? []) as any[]).map(({ properties }) => properties.action.const);

/**
 * A small model with a grammar, which takes these steps. Asked about a write, it gives the first of `picks` that is on
 * offer, or else agrees with it. A pick such as `tool:refund` is for that field alone.
 * The tools that `picks` names are those that it takes for lookups. Asked for a step apart from the conversation, it gives `freshStep`.
 */
export function guidedModel(steps: readonly any[], picks: string[] = [], freshStep = giveUp("I see none.")) {
  const turns: ModelRequest[] = [];
  const questions: ModelRequest[] = [];
  const model = scriptedModel(
    (request) => {
      const isFresh = lastText(request).startsWith("These calls have been made");
      if (request.format?.anyOf && !isFresh) return steps[Math.min(turns.push(request), steps.length) - 1];
      questions.push(request);
      if (isFresh) return freshStep;
      if (!request.format) return "It cost 31.9.";
      const fields = Object.entries<any>(request.format!.properties as object);
      if (fields[0]![1].enum?.includes("reads"))
        return {
          output: Object.fromEntries(fields.map(([name]) => [name, picks.includes(name) ? "reads" : "writes"])),
        };
      const [field, { enum: choices }] = fields.at(-1)!;
      if (!choices)
        return {
          output: { [field]: picks.find((pick) => pick.startsWith(`${field}:`))?.slice(field.length + 1) ?? "John" },
        };
      const offered = picks.map((pick) => pick.replace(`${field}:`, ""));
      const usual = choices.includes("action") ? "action" : choices[0];
      return { output: { [field]: offered.find((pick) => choices.includes(pick)) ?? usual } };
    },
    { small: true, grammar: true },
  );
  return Object.assign(model, { turns, questions });
}

export function shop(refundOptions = {}) {
  const orders = [
    { order_id: "O-71", item: "desk lamp", price: 42.5 },
    { order_id: "O-52", item: "kettle", price: 31.9 },
  ];
  const find = spy("find_customer", {
    effect: "read",
    input: z.object({ name: z.string(), city: z.string().optional(), tier: z.enum(["gold", "basic"]).optional() }),
    run: ({ name, tier }) => (name === "Mara" && !tier ? [{ customer_id: "C-48", name }] : []),
  });
  const list = spy("list_orders", { effect: "read", input: z.object({ customer_id: z.string() }), run: () => orders });
  const refund = spy("refund_order", {
    input: z.object({ order_id: z.string(), amount: z.number().optional() }),
    run: () => ({ refund_id: "RF-90" }),
    ...refundOptions,
  });
  const lookups = [step("find_customer", { name: "Mara" }), step("list_orders", { customer_id: "C-48" })];
  return { find, list, refund, tools: [find, list, refund], lookups };
}
