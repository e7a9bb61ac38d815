import { z } from "zod";
import type { DecisionOutcome } from "../../core/review.ts";
import { decideAs, visibleRequest } from "../decisions.ts";
import { refusal } from "../refusals.ts";
import { route } from "../route.ts";
import { decision, listQuery, name, next, review } from "../schemas.ts";

const list = route({
  method: "GET",
  path: "/api/reviews",
  name: "listReviews",
  summary: "List the requests that wait for a person, oldest first",
  query: listQuery.extend({ runId: name.optional() }),
  answers: {
    200: {
      description: "A page. One run's requests stay together, so it may hold a few more than `limit`.",
      schema: z.object({ reviews: z.array(review), next }),
    },
  },
  async handle({ service, caller, query }) {
    const reviews = await service.app.reviews({ ...query, ...caller.scopes(query) });
    return { reviews, next: reviews.length >= query.limit ? reviews.at(-1)?.id : undefined };
  },
});

function refusalOf(outcome: DecisionOutcome): Error {
  if (outcome === "already_decided") return refusal(outcome, "This request has already been decided.");
  return refusal("expired", "This request's deadline has passed, or its run has ended.");
}

const answer = route({
  method: "POST",
  path: "/api/reviews/{id}/decision",
  name: "decide",
  summary: "Decide a request. Its run then goes on by itself",
  body: decision,
  answers: {
    200: { description: "It is stored.", schema: z.object({ outcome: z.literal("applied"), runId: z.string() }) },
    403: "The request names a role that the caller lacks.",
    404: "There is no such request.",
    409: "It had already been decided.",
    410: "Its deadline has passed, or its run has ended.",
    422: "The decision does not answer this kind of request, or the answer does not fit its schema.",
  },
  async handle(call) {
    const { service, params, body } = call;
    const { host, worker } = service;
    const request = await visibleRequest(call, params.id);
    const outcome = await decideAs(call, request, body);
    if (outcome !== "applied") throw refusalOf(outcome);
    const row = await host.find(request.runId, request.scope);
    if (row?.status === "waiting_for_review" && worker.hasRoom) worker.takeUp(row);
    return { outcome, runId: request.runId };
  },
});

export const reviewRoutes = [list, answer];
