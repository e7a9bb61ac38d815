// Product reviews: treadle run examples/reviews/agent.ts examples/reviews/reviews.csv
import { reactAgent, tool } from "treadle";
import { z } from "zod";

const notifyShippingManager = tool({
  name: "notify_shipping_manager",
  description: "For a review that complains about delivery: a late, lost or crushed parcel.",
  input: z.object({ problem: z.enum(["late", "lost", "damaged"]) }),
  run({ problem }) {
    console.error(`To the shipping manager: a customer's parcel was ${problem}.`);
    return "The shipping manager has been notified.";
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
  instructions: "You handle a shop's reviews. Route each with one tool. Then say how the customer feels, and why.",
  input: z.object({ review: z.string() }),
  prompt: "Review: {review}",
  tools: [fileReview, notifyShippingManager],
  toolChoice: "required",
  output: z.object({
    reasons: z.array(z.string()).min(1).max(2).describe("Quotes from the review"),
    mood: z.enum(["unhappy", "mixed", "happy"]),
    score: z.number().int().min(1).max(5).describe("1 if unhappy, 5 if happy"),
  }),
});
