// The inspector's own routes. They store nothing, and change with the page, so the OpenAPI document leaves them out.

import { Readable } from "node:stream";
import { z } from "zod";
import { definitionOf } from "../../agents/definition.ts";
import { toJson } from "../../core/json.ts";
import { requestAt } from "../../react/turn/past-request.ts";
import { refusal } from "../refusals.ts";
import { type Route, route } from "../route.ts";
import { afterRun, MAX_PAGE, name, scopeQuery, status, words } from "../schemas.ts";
import type { Service } from "../service.ts";
import { Statistics } from "./figures.ts";
import { pageRoutes } from "./page.ts";
import { csvOf, type JobTable, jsonLinesOf, recordPage, scoredRecords } from "./records.ts";
import { checkOf } from "./review-context.ts";
import { reviewRoutes } from "./review-routes.ts";
import { detailOf, RunFinder } from "./runs.ts";
import { PERIODS, type Viewer } from "./shapes.ts";

const readers = new WeakMap<Service, { statistics: Statistics; runs: RunFinder }>();

function readersOf(service: Service): { statistics: Statistics; runs: RunFinder } {
  const known = readers.get(service) ?? { statistics: new Statistics(service.host), runs: new RunFinder(service) };
  readers.set(service, known);
  return known;
}

async function tableOf(service: Service, scope: string | undefined = "", job: string): Promise<JobTable> {
  return { service, scope, job, firstRuns: await readersOf(service).statistics.firstRuns(scope, job) };
}

const reading = { method: "GET", answers: {} } as const;
const limit = z.coerce.number().int().min(1).max(MAX_PAGE).default(50);
const filters = scopeQuery.extend({
  status: status.optional(),
  q: words.optional(),
  reason: name.optional(),
  cause: z.string().optional(),
  after: afterRun,
  limit,
});

const viewer = route({
  ...reading,
  path: "/api/inspector/viewer",
  summary: "Who the caller is, and what they may choose",
  async handle({ service, caller }): Promise<Viewer> {
    const name = caller.by();
    const scopes = caller.choosesScope ? await readersOf(service).statistics.scopes() : [];
    return {
      name,
      scope: caller.scope(undefined),
      isOperator: caller.isOperator,
      choosesName: caller.isOperator && name === undefined,
      choosesContext: caller.choosesContext,
      scopes,
    };
  },
});

const overview = ["figures", "jobs"].map((path) =>
  route({
    ...reading,
    path: `/api/inspector/${path}`,
    summary: "Totals, failures and history of a scope's runs, and the jobs that were worked on last",
    query: scopeQuery.extend({ period: z.enum(PERIODS).default("all"), limit }),
    handle: ({ service, caller, query }) =>
      readersOf(service).statistics.ofScope(caller.scope(query.scope) ?? "", query.period, query.limit),
  }),
);

const job = route({
  ...reading,
  path: "/api/inspector/jobs/{job}",
  summary: "Totals, failures and history of a job",
  query: scopeQuery,
  async handle({ service, caller, params, query }) {
    const found = await readersOf(service).statistics.ofJob(caller.scope(query.scope) ?? "", params.job);
    if (!found) throw refusal("not_found", `There is no job "${params.job}".`);
    return found;
  },
});

const records = route({
  ...reading,
  path: "/api/inspector/jobs/{job}/records",
  summary: "A page of a job's records, with their answers",
  query: filters,
  handle: async ({ service, caller, params, query: { scope, ...search } }) =>
    recordPage(await tableOf(service, caller.scope(scope), params.job), search),
});

const scores = route({
  ...reading,
  path: "/api/inspector/jobs/{job}/scores",
  summary: "An evaluation's score, and its worst rows",
  query: scopeQuery,
  handle: async ({ service, caller, params, query }) => ({
    scores: await scoredRecords(await tableOf(service, caller.scope(query.scope), params.job)),
  }),
});

const download = route({
  ...reading,
  path: "/api/inspector/jobs/{job}/download",
  summary: "All of a job's records, as a file",
  query: scopeQuery.extend({ format: z.enum(["csv", "jsonl"]) }),
  handle({ service, caller, params, query: { scope, format } }) {
    const [linesOf, type] = format === "csv" ? [csvOf, "text/csv"] : [jsonLinesOf, "application/jsonl"];
    const lines = Readable.from(linesOf(service.host, caller.scope(scope) ?? "", params.job), { objectMode: false });
    const headers = { "content-type": `${type}; charset=utf-8`, "content-disposition": "attachment" };
    return new Response(Readable.toWeb(lines) as ReadableStream, { headers });
  },
});

const runs = route({
  ...reading,
  path: "/api/inspector/runs",
  summary: "A page of runs, with the start of each input",
  query: filters.extend({ agent: name.optional(), job: name.optional(), thread: name.optional() }),
  handle: ({ service, caller, query: { scope, ...search } }) =>
    readersOf(service).runs.page(caller.scope(scope) ?? "", search),
});

const run = route({
  ...reading,
  path: "/api/inspector/runs/{id}",
  summary: "What a run's events do not tell",
  query: scopeQuery,
  async handle({ service, caller, params, query }) {
    const row = await service.host.mustFind(params.id, caller.scope(query.scope));
    const detail = await detailOf(service, row);
    return caller.isOperator ? detail : { ...detail, context: undefined };
  },
});

const request = route({
  ...reading,
  path: "/api/inspector/runs/{id}/requests/{turnId}",
  summary: "What the model was sent at a turn",
  query: scopeQuery,
  async handle({ service: { host }, caller, params: { id, turnId }, query }) {
    // The API's other routes tell a tenant neither the instructions nor the tools.
    if (!caller.isOperator) throw refusal("forbidden", "Only an operator may read what the model was sent.");
    const sent = await requestAt(host.storage, await host.mustFind(id, caller.scope(query.scope)), turnId);
    if (!sent) throw refusal("not_found", `Run "${id}" has no turn "${turnId}".`);
    return sent;
  },
});

const checkInput = route({
  method: "POST",
  path: "/api/inspector/agents/{agent}/check",
  summary: "What is wrong with an input. Nothing is stored",
  body: z.strictObject({ input: z.unknown() }),
  answers: {},
  handle: async ({ service, params, body }) =>
    checkOf(await definitionOf(service.agent(params.agent)).input?.check(toJson(body.input))),
});

export const inspectorRoutes: readonly Route[] = [
  ...[viewer, ...overview, job, records, scores, download, runs, run, request, checkInput],
  ...reviewRoutes,
  ...pageRoutes,
];
