// Product reviews: treadle run examples/reviews/agent.ts examples/reviews/reviews.csv
import { reactAgent, tool } from "treadle";
import { z } from "zod";

const notifyShippingManager = tool({
  name: "notify_shipping_manager",
  description: "For a review that complains about delivery: a late, lost or crushed parcel.",
  input: z.object({ problem: z.enum(["late", "lost", "damaged"]) }),
  run({ problem }) {
    console.error(`To the shipping manager: a customer's parcel was ${problem}.`);
    return "Notified.";
  },
});

// A small model that has one tool calls it for every review. Given two, it chooses between them.
const fileReview = tool({
  name: "file_product_review",
  description: "For a review about the product itself, good or bad.",
  effect: "read",
  run: () => "Filed.",
});

export default reactAgent({
  name: "reviews",
  model: "local",
  instructions: "You handle a shop's reviews. Route each with one tool. Then score it from 1 (angry) to 5 (delighted).",
  input: z.object({ review: z.string() }),
  prompt: "Review: {review}",
  tools: [fileReview, notifyShippingManager],
  toolChoice: "required",
  output: z.object({ reasons: z.array(z.string()).min(1).max(2), score: z.number().int().min(1).max(5) }),
  demos: [
    {
      input: { review: "My order never came." },
      steps: [{ tool: "notify_shipping_manager", args: { problem: "lost" }, observation: "Notified." }],
      output: { reasons: ["never came"], score: 1 },
    },
    {
      input: { review: "Sturdy and pretty. I love it." },
      steps: [{ tool: "file_product_review", observation: "Filed." }],
      output: { reasons: ["sturdy", "pretty"], score: 5 },
    },
    {
      input: { review: "It stopped working after two days." },
      steps: [{ tool: "file_product_review", observation: "Filed." }],
      output: { reasons: ["stopped working"], score: 1 },
    },
  ],
});
