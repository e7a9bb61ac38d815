import { z } from "zod";
import { findRequest } from "../../engine/inbox.ts";
import { refusal } from "../refusals.ts";
import { type RouteRequest, route } from "../route.ts";
import { decision } from "../schemas.ts";
import { contextOf, problemsWith } from "./review-context.ts";
import { type Asked, stateOf } from "./review-state.ts";
import type { ReviewState } from "./shapes.ts";

const MAX_IDS = 100;

const idsQuery = z.strictObject({
  ids: z
    .string()
    .transform((ids) => ids.split(","))
    .pipe(z.array(z.string()).max(MAX_IDS)),
});

/** A request of another scope is as unknown as one that was never made. */
async function find({ service: { host }, caller }: RouteRequest, id: string): Promise<Asked | undefined> {
  const found = await findRequest(host.engine, id);
  if (!found || !caller.sees(found.row.scope)) return undefined;
  const { request, row } = found;
  const top = row.parent === null ? row : await host.find(request.runId, row.scope);
  return top && { request, row, top };
}

const states = route({
  method: "GET",
  path: "/api/inspector/reviews/states",
  summary: "Where these requests stand, and what came of their calls",
  query: idsQuery,
  answers: {},
  handle: (call) =>
    Promise.all(
      call.query.ids.map(async (id): Promise<ReviewState> => {
        const asked = await find(call, id);
        return asked ? stateOf(call.service, asked) : { id, state: "closed", final: true };
      }),
    ),
});

const contexts = route({
  method: "GET",
  path: "/api/inspector/reviews/contexts",
  summary: "What led to these requests",
  query: idsQuery,
  answers: {},
  async handle(call) {
    const found = await Promise.all(call.query.ids.map((id) => find(call, id)));
    return Promise.all(found.flatMap((asked) => (asked ? [contextOf(call.service, call.caller, asked)] : [])));
  },
});

const check = route({
  method: "POST",
  path: "/api/inspector/reviews/{id}/check",
  summary: "What is wrong with a decision. Nothing is stored",
  body: decision,
  answers: {},
  async handle(call) {
    const asked = await find(call, call.params.id);
    if (!asked) throw refusal("review_not_found", `There is no request "${call.params.id}".`);
    return problemsWith(call.service, asked, call.body);
  },
});

export const reviewRoutes = [states, contexts, check];
