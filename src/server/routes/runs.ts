import { z } from "zod";
import { checkAll } from "../../agents/call-options.ts";
import { infoOf } from "../../runtime/listings.ts";
import { type RunOptions, runRules } from "../../runtime/run-options.ts";
import { type Launched, launch, relaunch, storedResult } from "../../runtime/runs.ts";
import { advanceWithEvents } from "../advance.ts";
import { cancelAs } from "../decisions.ts";
import { refusal } from "../refusals.ts";
import { type RouteRequest, route } from "../route.ts";
import {
  budget,
  listQuery,
  name,
  newRunId,
  next,
  object,
  result,
  runInfo,
  scopeQuery,
  status,
  words,
} from "../schemas.ts";
import { eventStream, framesOf, lastEventHeader, lastEventId } from "./events.ts";

export const respond = z
  .enum(["wait", "stream", "detach"])
  .default("wait")
  .describe("`wait` answers when the run has ended or has to wait, `stream` with its events, and `detach` at once.");

export const advanced = {
  200: [{ description: "For `wait`, the result, whatever its status.", schema: result }, eventStream],
  202: { description: "For `detach`: the run is stored, and goes on.", schema: z.object({ id: z.string() }) },
};

export async function advance(
  call: RouteRequest,
  how: z.infer<typeof respond>,
  open: () => Promise<Launched>,
): Promise<object> {
  const { request, service } = call;
  const { host, worker, streams, basePath } = service;
  if (how === "stream") {
    const after = lastEventId(request);
    return streams.respond(request, async () =>
      framesOf(call, advanceWithEvents(service, await worker.admit(open), after)),
    );
  }
  const launched = await worker.admit(open);
  if (how === "wait") return worker.advance(launched);
  const { id, scope } = launched.row;
  host.inBackground(`Run "${id}" could not go on`, worker.advance(launched));
  const location = `${basePath}/api/runs/${encodeURIComponent(id)}${scope && `?scope=${encodeURIComponent(scope)}`}`;
  return Response.json({ id }, { status: 202, headers: { location } });
}

const start = route({
  method: "POST",
  path: "/api/runs",
  name: "startRun",
  summary: "Start a run. The same id again goes on with it, or gives its result",
  query: scopeQuery,
  headers: lastEventHeader,
  body: z.strictObject({
    agent: name.optional().describe("May be left out if only one is served."),
    input: z.unknown().refine((input) => input !== undefined, "A run needs an input."),
    id: newRunId,
    respond,
    key: z.union([z.string(), z.number()]).optional(),
    thread: name.optional(),
    supersede: z.boolean().optional().describe("Cancels the thread's earlier runs, instead of queueing behind them."),
    files: z
      .array(z.strictObject({ mediaType: z.string().min(1), data: z.base64(), name: z.string().optional() }))
      .optional(),
    memoryKey: name.optional().describe("Only an operator may choose it."),
    context: object.optional().describe("Only an operator may give it."),
    messages: z.array(object).optional().describe("Earlier messages. Only an operator may give them."),
    budget: budget.optional().describe("Only an operator may give it."),
  }),
  answers: { ...advanced, 404: "The agent is not served.", 409: "The id belongs to a run with another input." },
  handle(call) {
    const { service, caller, query, body } = call;
    const { agent: named, input, respond: how, ...given } = body;
    const [only, another] = service.agents.keys();
    if (named === undefined && (another !== undefined || only === undefined))
      throw refusal("invalid_request", 'Name the "agent" to run. /api/agents lists them.');
    const agent = service.agent(named ?? (only as string));
    const options: RunOptions = {
      ...given,
      ...service.call,
      scope: caller.scope(query.scope),
      memoryKey: caller.memoryKey(given.memoryKey),
      context: caller.context(given.context),
      messages: caller.asOperator("messages", given.messages) as RunOptions["messages"],
      budget: caller.asOperator("budget", given.budget) ?? service.options.budget,
    };
    checkAll("A run", options, runRules);
    return advance(call, how, () => launch(service.host, agent, input, options));
  },
});

const list = route({
  method: "GET",
  path: "/api/runs",
  name: "listRuns",
  summary: "List or search runs, newest first",
  query: listQuery.extend({ status: status.optional(), q: words.optional() }),
  answers: { 200: { description: "A page of runs.", schema: z.object({ runs: z.array(runInfo), next }) } },
  async handle({ service, caller, query }) {
    const found = await service.app.runs({ ...query, ...caller.scopes(query), limit: query.limit + 1 });
    const runs = found.slice(0, query.limit);
    return { runs, next: found.length > runs.length ? runs.at(-1)?.cursor : undefined };
  },
});

const read = route({
  method: "GET",
  path: "/api/runs/{id}",
  name: "readRun",
  summary: "Read what a run has come to so far",
  query: scopeQuery,
  answers: {
    200: { description: "The run.", schema: runInfo.extend(result.shape).meta({ id: "Run" }) },
    404: "There is no such run.",
  },
  async handle({ service: { host }, caller, params, query }) {
    const row = await host.mustFind(params.id, caller.scope(query.scope));
    return { ...infoOf(row), reason: undefined, ...(await storedResult(host, row)) };
  },
});

const resume = route({
  method: "POST",
  path: "/api/runs/{id}/resume",
  name: "resumeRun",
  summary: "Go on with a run now, such as one that is out of budget",
  query: scopeQuery,
  headers: lastEventHeader,
  body: z.strictObject({
    respond,
    budget: budget.optional().describe("Replaces the run's. Only an operator may give it."),
  }),
  answers: { ...advanced, 404: "There is no such run, or its agent is not served.", 409: "It is a child run." },
  async handle(call) {
    const { service, caller, params, query, body } = call;
    const options = { ...service.call, budget: caller.asOperator("budget", body.budget) };
    const row = await service.host.mustFind(params.id, caller.scope(query.scope));
    if (row.parent !== null)
      throw refusal("not_resumable", `Run "${row.id}" is a child run. Resume the one at the top.`);
    return advance(call, body.respond, () => relaunch(service.host, service.agent(row.agent), row, options));
  },
});

const cancel = route({
  method: "POST",
  path: "/api/runs/{id}/cancel",
  name: "cancelRun",
  summary: "Cancel a run. One that has ended stays as it was",
  query: scopeQuery,
  body: z.strictObject({ reason: z.string().optional() }),
  answers: { 200: { description: "The run has ended.", schema: result }, 404: "There is no such run." },
  async handle(call) {
    const { service, caller, params, query, body } = call;
    return cancelAs(call, await service.host.mustFind(params.id, caller.scope(query.scope)), body.reason);
  },
});

export const runRoutes = [start, list, read, resume, cancel];
