// Scores reviews, keeps a tally for each product, and asks for suggestions at every tenth review of it:
// treadle run examples/product-tally/agent.ts examples/product-tally/reviews.csv --key product
import { actionAgent, event, events, on } from "treadle";
import { z } from "zod";

const Review = event("input", z.object({ product: z.string(), review: z.string() }));
const Score = z.object({ reason: z.string(), score: z.number().int().min(1).max(5) });
const Suggestions = z.object({ suggestions: z.array(z.string()).min(1).max(3) });

type Tally = { reviews: number; points: number; complaints: string[] };

export default actionAgent({
  name: "product-tally",
  model: "local",
  input: Review,
  resources: {
    prompts: {
      score: "Score this review from 1 (angry) to 5 (delighted): {review}",
      suggest: "Customers made these complaints about a product: {complaints}. Suggest how to improve it.",
    },
  },
  actions: {
    score: on(Review, (review, ctx) => {
      ctx.send(events.chatRequest, { prompt: "score", input: review, output: Score, tag: "score" });
    }),

    count: on(events.chatResponse, async ({ tag, output }, ctx) => {
      if (tag !== "score") return;
      const { score, reason } = Score.parse(output);
      const before = (await ctx.memory.get<Tally>("tally")) ?? { reviews: 0, points: 0, complaints: [] };
      const complaints = score <= 3 ? [...before.complaints, reason].slice(-10) : before.complaints;
      const tally = { reviews: before.reviews + 1, points: before.points + score, complaints };
      ctx.memory.set("tally", tally);
      ctx.send(events.output, { score, reviews: tally.reviews, average: tally.points / tally.reviews });
      if (tally.reviews % 10 === 0) {
        ctx.send(events.chatRequest, { prompt: "suggest", input: { complaints }, output: Suggestions, tag: "suggest" });
      }
    }),

    suggest: on(events.chatResponse, ({ tag, output }, ctx) => {
      if (tag === "suggest") ctx.send(events.output, output);
    }),
  },
});
