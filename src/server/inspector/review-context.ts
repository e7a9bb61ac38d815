// What a person needs to decide a request: what led to it, and whether an edit or an answer would be taken.
import type { ResolvedAgent } from "../../agents/resolve.ts";
import { problemWithDecision } from "../../core/decisions.ts";
import type { RunFact } from "../../core/facts.ts";
import { type JsonObject, toJson } from "../../core/json.ts";
import type { ToolSpec } from "../../core/model.ts";
import type { Decision } from "../../core/review.ts";
import { type Checked, jsonChecker } from "../../core/schema.ts";
import { type RunRow, threadOf } from "../../core/store.ts";
import type { Tool } from "../../core/tool.ts";
import { Log } from "../../engine/log.ts";
import type { ReactFact } from "../../react/facts.ts";
import type { KeptFrame } from "../../react/turn/frame.ts";
import { unknownArguments } from "../../replies/stray-keys.ts";
import type { Host } from "../../runtime/host.ts";
import { resolveAgent } from "../../runtime/runs.ts";
import { asGiven } from "../../tools/pipeline/edits.ts";
import { checkArguments } from "../../tools/pipeline/index.ts";
import { shapeOf } from "../../tools/tool.ts";
import type { Caller } from "../caller.ts";
import type { Service } from "../service.ts";
import type { Asked } from "./review-state.ts";
import type { Check, ReviewContext } from "./shapes.ts";

const EARLIER_CALLS = 5;
const EARLIER_RUNS = 3;

export async function contextOf(service: Service, caller: Caller, asked: Asked): Promise<ReviewContext> {
  const { host } = service;
  const { request, row, top } = asked;
  const all = (await host.storage.read(row.no)) as (RunFact & { at: number })[];
  const place = all.findIndex((fact) => fact.type === "review_requested" && fact.request.id === request.id);
  const facts = all.slice(0, place + 1);
  const log = Log.of(row, facts, host.engine.setup.readers);
  const topLog = top.no === row.no ? log : await host.engine.read(top);
  // A child that has no model, such as a script, was written or called by the run above it.
  const above = log.started.program === "react" ? [] : topLog.result().trace;
  const own = log.result().trace;
  const turn = above.findLast(({ endedAt }) => endedAt <= request.requestedAt) ?? own.at(-1);
  const ended = own.flatMap(({ calls }) => calls).filter(({ endedAt = Infinity }) => endedAt <= request.requestedAt);
  const tool = await toolOf(service, asked);
  const spec = tool ? shapeOf(tool).spec : await storedSpecOf(host, asked);
  return {
    request,
    mayDecide: caller.hasRole(request.role),
    input: topLog.started.input,
    child: top.no === row.no ? undefined : { agent: row.agent, input: log.started.input },
    conversation: await conversationBefore(host, top),
    steering: facts.flatMap((fact) => (fact.type === "steered" ? [fact.message] : [])),
    reasoning: turn?.reasoning ?? "",
    said: turn?.text ?? "",
    earlierCalls: ended
      .slice(-EARLIER_CALLS)
      .map(({ name, args, status, observation }) => ({ name, args, status, observation })),
    tool: spec && { description: spec.description, parameters: spec.parameters },
  };
}

async function conversationBefore(host: Host, { scope, key, no }: RunRow): Promise<ReviewContext["conversation"]> {
  if (key === null || !threadOf(key)) return [];
  const rows = await host.storage.list({ scope, key, before: no, newestFirst: true, limit: EARLIER_RUNS });
  const logs = await Promise.all(rows.reverse().map((row) => host.engine.read(row)));
  return logs.map((log) => ({ input: log.started.input, output: log.answer() }));
}

/** The tool as this server has it. One that a source offers only while the agent runs is not found. */
async function toolOf(service: Service, { request, row, top }: Asked): Promise<Tool | undefined> {
  const agent = service.agents.get(top.agent);
  const resolved = agent && (await resolveAgent(service.host, agent, service.call).catch(() => undefined));
  const family = new Set<ResolvedAgent>(resolved ? [resolved] : []);
  for (const member of family) for (const child of member.children.values()) family.add(child);
  const askers = [...family].filter(({ definition }) => definition.name === row.agent);
  const tools = (askers.length > 0 ? askers : [...family]).flatMap(({ tools }) => tools.known());
  return tools.find(({ tool }) => tool.name === request.tool)?.tool;
}

/** The tool as the model was last shown it. */
async function storedSpecOf({ storage }: Host, { request, row }: Asked): Promise<ToolSpec | undefined> {
  const facts = (await storage.read(row.no)) as unknown as ReactFact[];
  const frame = facts.flatMap((fact) => (fact.type === "asked" && fact.setup ? [fact.setup.frame] : [])).at(-1);
  const kept = frame === undefined ? undefined : ((await storage.value(frame)) as unknown as KeptFrame | undefined);
  return kept?.tools.find(({ name }) => name === request.tool);
}

export function checkOf(checked: Checked | undefined): Check {
  return checked?.problem === undefined ? {} : checked;
}

/** An edit of a tool whose schema is not known passes, and its run asks again if it is wrong. */
export async function problemsWith(service: Service, asked: Asked, decision: Decision): Promise<Check> {
  const { request } = asked;
  if (decision.decision === "answer" && request.schema)
    return checkOf(await jsonChecker(request.schema).check(toJson(decision.value)));
  const problem = await problemWithDecision(request, decision);
  if (problem !== undefined || decision.decision !== "edit") return { problem };

  const args = asGiven(decision.args as JsonObject, request.args, request.givenArgs ?? request.args);
  const tool = await toolOf(service, asked);
  if (tool) return checkOf(await checkArguments(tool, args, true));
  const spec = await storedSpecOf(service.host, asked);
  if (!spec) return {};
  const unknown = unknownArguments(args, spec.parameters, false);
  return unknown ? { problem: unknown } : checkOf(await jsonChecker(spec.parameters).check(args));
}
