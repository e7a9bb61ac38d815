import { scriptedModel } from "treadle/testing";
import { app, ticket, support as unscripted } from "./common.ts";

export const support = unscripted.with({
  model: scriptedModel([{ calls: [{ name: "refund", args: { order: "7" } }] }, { output: { reply: "Refunded." } }]),
});
await app.run(support, ticket);
