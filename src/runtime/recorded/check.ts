// What would become of the unfinished runs under new code. Each is folded in memory, with every request approved, and its
// calls go through the real pipeline up to the moment at which they would start. Nothing is stored.

import { bind } from "../../agents/binding.ts";
import type { CallOptions } from "../../agents/call-options.ts";
import type { ResolvedAgent } from "../../agents/resolve.ts";
import { codeOf, messageOf } from "../../core/errors.ts";
import type { Decided, Fact, RunFact } from "../../core/facts.ts";
import type { Json } from "../../core/json.ts";
import type { Actor, Command } from "../../core/program.ts";
import { eachRun, type RunRow } from "../../core/store.ts";
import { childBinding } from "../../engine/children.ts";
import type { Binding, Engine } from "../../engine/engine.ts";
import { RunIo } from "../../engine/io.ts";
import type { Log } from "../../engine/log.ts";
import { brokenCalls, isScriptProgram } from "../../tools/code/named-tools.ts";
import type { ScriptFact, State as ScriptState } from "../../tools/code/state.ts";
import type { CallState } from "../../tools/pipeline/calls.ts";
import { callsOf } from "../../tools/pipeline/earlier-writes.ts";
import { isApproved } from "../../tools/pipeline/review.ts";
import { isScored } from "../evaluation-jobs.ts";
import type { Host } from "../host.ts";
import type { ScopeOptions } from "../run-options.ts";

/** Why an unfinished run would not go on as promised. */
export interface CheckFinding {
  runId: string;
  scope?: string;
  code: "asks_again" | "cannot_run" | "cannot_resume";
  message: string;
}

/** The options of `check`. Without a `scope` it looks at every one. */
export type CheckOptions = CallOptions & ScopeOptions;

type Problem = Pick<CheckFinding, "code" | "message">;

export async function checkRuns(host: Host, agent: object, { scope, ...call }: CheckOptions): Promise<CheckFinding[]> {
  const resolved = await host.resolver.resolve(agent, call);
  const findings: CheckFinding[] = [];
  for await (const row of eachRun(host.storage, {
    scope,
    agent: resolved.definition.name,
    ended: false,
    parent: null,
  })) {
    if (await isScored(host.storage, row)) continue;
    for (const problem of await problemsOf(host.engine, resolved, row))
      findings.push({ runId: row.id, ...(row.scope && { scope: row.scope }), ...problem });
  }
  return findings;
}

async function problemsOf(engine: Engine, resolved: ResolvedAgent, row: RunRow): Promise<Problem[]> {
  const problems: Problem[] = [];
  try {
    const log = await engine.read(row);
    const binding = await bind(resolved, { scope: row.scope, context: log.started.context });
    const hasBegun = log.length > 1;
    await new DryRun(engine, log, binding, problems).go();
    if (!hasBegun && resolved.definition.input) {
      const { problem } = await resolved.definition.input.check(log.started.input);
      if (problem)
        problems.push({ code: "cannot_resume", message: `It has not begun, and its input is not valid: ${problem}.` });
    }
  } catch (error) {
    if (codeOf(error)?.startsWith("store_")) throw error;
    problems.push({ code: "cannot_resume", message: messageOf(error) });
  }
  return problems;
}

/** A run that stores nothing and starts nothing. */
class DryRun extends RunIo {
  readonly #binding: Binding;
  readonly #problems: Problem[];
  /** The last that the pipeline would have recorded of each call. */
  readonly #facts = new Map<string, ScriptFact | RunFact>();
  #childCall: string | undefined;

  constructor(engine: Engine, log: Log, binding: Binding, problems: Problem[]) {
    super(engine, log, { binding }, async () => "unfinished");
    this.#binding = binding;
    this.#problems = problems;
  }

  async go(): Promise<void> {
    const { log, engine, run } = this;
    const { program, name } = this.#binding;
    if (log.started.program !== program)
      throw new Error(`Run "${run.id}" was begun by another kind of agent than "${name}" now is.`);
    for (const { fact } of await engine.storage.inbox(run.no, run.taken))
      if (!engine.setup.unrecordedLetters.has(fact.type)) log.fold(fact);
    if (log.cancellation || log.ended) return;
    const actor = await this.#binding.createActor(this);
    for (const { id: reviewId, kind } of log.reviews())
      if (kind === "call" || kind === "limit")
        this.record<Decided>({ type: "decided", reviewId, decision: { decision: "approve" }, decidedAt: 0 });
    this.record({ type: "woken" });
    for (const call of [...callsOf(log).open.values()]) await this.#try(actor, call);
  }

  async #try(actor: Actor, call: CallState): Promise<void> {
    const callId = call.request.id;
    const hasBegun = call.phase !== "new" && call.phase !== "screened";
    // A child is taken up again, while any other call that has begun needs nothing of the new code.
    if (
      hasBegun ? !call.childRunId : call.attempts > 0 || (call.review ? !isApproved(call) : call.phase !== "screened")
    )
      return;
    await actor.perform({ type: "call", id: callId, call, screenOnly: false } as Command);
    const last = this.#facts.get(callId);
    if (hasBegun && this.#childCall !== callId)
      this.#problems.push({
        code: "cannot_resume",
        message: `It waits in ${call.name}, which the agent no longer has.`,
      });
    else if (last?.type === "review_requested" && call.review) {
      const { message, reason } = last.request;
      const cause = reason
        ? message
        : `${call.name} would be asked about again, since its version or the arguments that it would get have changed.`;
      this.#problems.push({ code: reason ? "cannot_run" : "asks_again", message: cause });
    } else if (last?.type === "tool_settled" && last.error !== "steered")
      this.#problems.push({ code: "cannot_run", message: String(last.result) });
  }

  override record<Body extends { type: string }>(body: Body): void {
    const fact = body as unknown as ScriptFact | RunFact;
    const callId = fact.type === "review_requested" ? fact.request.callId : "callId" in fact ? fact.callId : undefined;
    if (fact.type === "script_advanced" && fact.failure)
      this.#problems.push({ code: "cannot_resume", message: `Its script would fail. ${fact.failure.message}` });
    // The call stays open, so that its round does too.
    if (callId) this.#facts.set(callId, fact);
    else this.log.fold({ ...body, at: Date.now() } as Fact);
  }

  override async commit(): Promise<void> {}

  override async withdrawRequest(): Promise<void> {}

  override spend(): boolean {
    return false;
  }

  override async child(callId: string, agent: object, _input: Json): Promise<"unfinished"> {
    this.#childCall = callId;
    const row = await this.engine.storage.find(this.log.children.get(callId)?.no ?? 0);
    const binding = await childBinding(this, agent);
    if (row && row.agent !== binding.name)
      throw new Error(`It waits in a run of the agent "${row.agent}", which is now "${binding.name}".`);
    if (!row) return "unfinished";
    const log = await this.engine.read(row);
    await new DryRun(this.engine, log, binding, this.#problems).go();
    if (isScriptProgram(agent) && !log.ended)
      for (const message of brokenCalls(log.state as ScriptState, agent.toolbox))
        this.#problems.push({ code: "cannot_run", message });
    return "unfinished";
  }
}
