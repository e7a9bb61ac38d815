// A replay is a stored run of its own, with a live model and its calls answered from the record.
import { bind } from "../../agents/binding.ts";
import { type CallOptions, callRules } from "../../agents/call-options.ts";
import type { ResolvedAgent } from "../../agents/resolve.ts";
import { resultOf } from "../../agents/result.ts";
import { TreadleError } from "../../core/errors.ts";
import type { Replay } from "../../core/facts.ts";
import { randomId } from "../../core/ids.ts";
import { invalidOption, is, type Rules } from "../../core/options.ts";
import type { Result } from "../../core/result.ts";
import type { RunRow } from "../../core/store.ts";
import type { Usage } from "../../core/usage.ts";
import { Engine } from "../../engine/engine.ts";
import { decide, requestCancel } from "../../engine/inbox.ts";
import type { Log } from "../../engine/log.ts";
import { isName, MAX_NAME_LENGTH } from "../../engine/open.ts";
import { settle } from "../../engine/settle.ts";
import type { State } from "../../react/state.ts";
import type { Host } from "../host.ts";
import { type ScopeOptions, scopeRules } from "../run-options.ts";
import type { Facts } from "./copy.ts";
import { type Difference, differencesOf } from "./differences.ts";
import { startOfReplay } from "./recording.ts";

/** The options of `replay`. */
export interface ReplayOptions extends CallOptions, ScopeOptions {
  /** The replay's own id. The same id again goes on with it, or gives its report. */
  id?: string;
  /** Runs a read that was not recorded. It is still a difference. */
  liveReads?: boolean;
}

export const replayRules: Rules<ReplayOptions> = { ...callRules, ...scopeRules, id: isName, liveReads: is.flag };

/** What came of a replay. */
export interface ReplayReport<Output = unknown> {
  /** The id of the original. */
  runId: string;
  result: Result<Output>;
  /** The first is where the two diverged. It is empty if they made the same calls and gave the same answer. */
  differences: Difference[];
  /** That of the original. */
  recordedUsage: Usage;
}

export async function resolveForReplay(
  host: Host,
  agent: object,
  { model, sampling, fileRoot }: CallOptions,
): Promise<ResolvedAgent> {
  const resolved = await host.resolver.resolve(agent, { model, sampling, fileRoot });
  if (resolved.definition.program !== "react") throw invalidOption("A run can be replayed only under a ReAct agent.");
  return resolved;
}

/** It names the original, so that a listing shows which run was replayed. */
export function idOfReplay(prefix: string, original: RunRow): string {
  const id = `${prefix}/${original.id}`;
  return id.length <= MAX_NAME_LENGTH ? id : `${prefix}/${original.no}`;
}

export async function replayRun(
  host: Host,
  resolved: ResolvedAgent,
  runId: string,
  options: ReplayOptions & { job?: string },
): Promise<ReplayReport> {
  const { scope = "", job = null, liveReads } = options;
  const id = options.id ?? idOfReplay(`replay-${randomId(8)}`, await host.mustFind(runId, scope));
  let row = await host.find(id, scope);
  if (!row) {
    const how = liveReads ? { liveReads } : {};
    const { facts } = await startOfReplay(host.engine, await host.mustFind(runId, scope), how, "replayed");
    row = await admitReplay(host, resolved, { scope, id, job }, facts);
  }
  const { started } = await host.engine.readHeader(row);
  if (!started.replay || started.origin?.runId !== runId)
    throw new TreadleError("id_conflict", `The id "${id}" belongs to a run that is not a replay of "${runId}".`);
  const log = await advanceReplay(host, resolved, row);
  return { ...(await reportOf(host.engine, log)), result: await resultOf(log, resolved.definition) };
}

/** It is stored under a name of its own, so that no server or worker goes on with it under other code. */
export async function admitReplay(
  { storage }: Host,
  { definition }: ResolvedAgent,
  run: Pick<RunRow, "scope" | "id" | "job">,
  facts: Facts,
): Promise<RunRow> {
  return (await storage.admit({ ...run, agent: `${definition.name} (replay)`, key: null, parent: null }, facts)).row;
}

export async function reportOf(engine: Engine, log: Log): Promise<ReplayReport> {
  const { origin, replay } = log.started;
  const differences = await differencesOf(engine, log);
  return {
    runId: origin?.runId as string,
    result: log.result(),
    differences,
    recordedUsage: (replay as Replay).outcome.usage,
  };
}

/** Advances it in this process, even where a cluster has the other runs. An outage throws, since it says nothing of the agent. */
export async function advanceReplay(host: Host, resolved: ResolvedAgent, row: RunRow): Promise<Log> {
  const engine = new Engine(host.storage, host.engine.setup);
  const unlisten = host.engine.whenClosing(() => engine.drain());
  try {
    const { started } = await engine.readHeader(row);
    const binding = await bind(resolved, { scope: row.scope, context: started.context });
    for (;;) {
      const log = await settle(engine, row, { binding });
      const { status, reason } = log.standing();
      if (log.ended) return log;
      if (engine.closing)
        throw new TreadleError("runtime_closed", "The runtime was closed before the replay had ended.");
      if (status === "failed" && reason?.code !== "budget_exceeded")
        throw new TreadleError(reason?.code as string, `The replay stopped: ${reason?.message}`);
      const [request] = log.reviews();
      if (request?.kind === "limit")
        await decide(engine, request.id, { decision: wentFurther(log) ? "approve" : "deny" });
      else await requestCancel(engine, row, { reason: reason?.message });
    }
  } finally {
    unlisten();
    engine.shared.users--;
  }
}

/** Whether the original made calls after this turn, as it could if a person let it pass a limit. */
function wentFurther({ started, state }: Log): boolean {
  const { turns, iterations } = state as State;
  return (
    new Set(started.replay?.calls.map(({ turn }) => turn)).size > iterations ||
    (started.replay?.calls.at(-1)?.turn ?? 0) >= turns.length
  );
}
