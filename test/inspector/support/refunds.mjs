// An agent for a server that is killed. Its model stops in mid-thought until the file "go" exists.
import { appendFileSync, existsSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { reactAgent, tool } from "treadle";
import { scriptedModel } from "treadle/testing";
import { z } from "zod";

const refund = tool({
  name: "refund",
  input: z.object({ order: z.string() }),
  requiresReview: true,
  run({ order }) {
    appendFileSync("refunds.txt", `${order}\n`);
    return "The money is on its way.";
  },
});

const scripted = scriptedModel(({ messages }) =>
  messages.at(-1).role === "tool"
    ? "Your order has been refunded."
    : { reasoning: "The lamp is broken, so a refund is due.", calls: [{ name: "refund", args: { order: "A-1042" } }] },
);

const stream = (request, onDelta) =>
  scripted.stream(request, async (delta) => {
    while (delta.text === " so" && !existsSync("go")) await sleep(10);
    await onDelta(delta);
  });

// The first words wait for "begin", so that the page is following the run when they are written.
const model = {
  name: "hesitant",
  generate: scripted.generate,
  async stream(request, onDelta) {
    while (!existsSync("begin")) await sleep(10);
    return stream(request, onDelta);
  },
};

export default reactAgent({
  name: "refunds",
  model,
  instructions: "Settle the ticket.",
  input: z.object({ ticket: z.string() }),
  tools: [refund],
});
