import { z } from "zod";
import type { RunRow } from "../../core/store.ts";
import { exportRun } from "../../runtime/recorded/export.ts";
import { launchFork } from "../../runtime/recorded/fork.ts";
import { replayRun, reportOf, resolveForReplay } from "../../runtime/recorded/replay.ts";
import { refusal } from "../refusals.ts";
import { type RouteRequest, route } from "../route.ts";
import { name, newRunId, object, result, scopeQuery } from "../schemas.ts";
import { advance, advanced, respond } from "./runs.ts";

/** These show a run's prompts and context, or make its calls again. */
function runForOperator({
  service,
  caller,
  params,
  query,
}: RouteRequest<"id", { scope?: string }, unknown>): Promise<RunRow> {
  if (!caller.isOperator) throw refusal("forbidden", "Only an operator may fork, replay or export a run.");
  return service.host.mustFind(params.id, caller.scope(query.scope));
}

const agent = name.optional().describe("The default is the run's own.");
const refused = {
  400: "The run cannot be used in this way, and the message says why.",
  404: "There is no such run, or the agent is not served.",
};

const fork = route({
  method: "POST",
  path: "/api/runs/{id}/fork",
  name: "forkRun",
  summary: "Make a new run of the turns before one, and go on from there. Only an operator may",
  query: scopeQuery,
  body: z.strictObject({
    turn: z.int().min(1).optional().describe("The first turn that is made anew."),
    message: z.string().min(1).optional(),
    id: newRunId.describe("The fork's id."),
    agent,
    respond,
  }),
  answers: { ...advanced, ...refused },
  async handle(call) {
    const { service, body } = call;
    const row = await runForOperator(call);
    const { turn, message, id } = body;
    const options = { ...service.call, budget: service.options.budget, scope: row.scope, turn, message, id };
    return advance(call, body.respond, () =>
      launchFork(service.host, service.agent(body.agent ?? row.agent), row.id, options),
    );
  },
});

const difference = z.looseObject({
  kind: z.string().describe("`extra_call`, `missing_call`, `order`, `status` or `answer`. More may be added."),
  turn: z.number(),
  message: z.string(),
});
const report = z
  .object({ runId: z.string(), result, differences: z.array(difference), recordedUsage: object })
  .meta({ id: "ReplayReport" });

const replay = route({
  method: "POST",
  path: "/api/runs/{id}/replay",
  name: "replayRun",
  summary: "Run an ended run again, with its calls answered from the record. Only an operator may",
  query: scopeQuery,
  body: z.strictObject({ id: newRunId.describe("The replay's id."), liveReads: z.boolean().optional(), agent }),
  answers: { 200: { description: "The replay has ended.", schema: report }, ...refused },
  async handle(call) {
    const { service, body } = call;
    const { host } = service;
    const row = await runForOperator(call);
    const resolved = await resolveForReplay(host, service.agent(body.agent ?? row.agent), service.call);
    return replayRun(host, resolved, row.id, { scope: row.scope, id: body.id, liveReads: body.liveReads });
  },
});

const differences = route({
  method: "GET",
  path: "/api/runs/{id}/differences",
  name: "readDifferences",
  summary: "Read how a stored replay differs from its original. Only an operator may",
  query: scopeQuery,
  answers: { 200: { description: "Its report.", schema: report }, 404: "There is no such run, or it is no replay." },
  async handle(call) {
    const { engine } = call.service.host;
    const log = await engine.read(await runForOperator(call));
    if (!log.started.replay) throw refusal("not_found", `Run "${log.row.id}" is no replay.`);
    return reportOf(engine, log);
  },
});

const exported = route({
  method: "GET",
  path: "/api/runs/{id}/export",
  name: "exportRun",
  summary: "Get an ended run as a file for a test. Only an operator may",
  query: scopeQuery,
  answers: {
    200: { description: "The file.", schema: z.looseObject({ format: z.number(), warning: z.string() }) },
    ...refused,
  },
  handle: async (call) => exportRun(call.service.host.engine, await runForOperator(call)),
});

export const recordedRoutes = [fork, replay, differences, exported];
