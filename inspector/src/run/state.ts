// A run's events, folded into what the page shows. Each event costs the same, however long the run is.
import type { RunEvent } from "../../../src/core/events.ts";
import type { Json, JsonObject } from "../../../src/core/json.ts";
import type { Reason } from "../../../src/core/reason.ts";
import { hasEnded, type Result, type Verdict } from "../../../src/core/result.ts";
import type { ReviewRequest } from "../../../src/core/review.ts";
import type { Usage } from "../../../src/core/usage.ts";

export interface Timed {
  startedAt: number;
  /** Absent while it goes on. */
  endedAt?: number;
}

export interface Call extends Partial<Timed> {
  callId: string;
  tool: string;
  args: JsonObject;
  attempts: number;
  result?: Json;
  failure?: Reason;
  child?: RunState;
  /** Its tool's latest report of progress. */
  progress?: Json;
  wait?: { startedAt: number; signal?: string; until?: number };
}

export interface Turn extends Timed {
  kind: "turn";
  turnId: string;
  /** Counts replies, so attempts that got none share a number with the one that did. */
  number: number;
  model: string;
  text: string;
  reasoning: string;
  calls: Call[];
  usage?: Usage;
  withdrawn?: Reason;
  /** It went in a provider's batch, so its time was spent waiting. */
  isBatched?: true;
}

/** The attempts at a turn that got no reply, with the waits between them. */
export interface Retries extends Timed {
  kind: "retries";
  number: number;
  failures: { turnId: string; reason: Reason }[];
  retryAt?: number;
}

export type Decided = Extract<RunEvent, { type: "REVIEW_DECIDED" }>;

export type Step =
  | Turn
  | Retries
  | (Timed &
      (
        | { kind: "call"; call: Call }
        | { kind: "child"; child: RunState }
        | { kind: "action"; action: string; sent?: { type: string; data: Json }[]; failure?: string }
        | { kind: "review"; reviews: ReviewRequest[]; decisions: Map<string, Decided> }
        | { kind: "compaction"; before: number; after: number; summary?: string }
        | { kind: "forked"; fromRunId: string; turn: number }
        | { kind: "escalated"; reason: Reason }
        | { kind: "steered"; message: string }
        | { kind: "signal"; name: string; value: Json }
        | { kind: "checkpoint"; verdict: Verdict }
        | { kind: "switch"; text: string }
        | { kind: "halt"; reason: Reason }
      ));

/** How full the window was after a turn or a compaction. */
export interface WindowUse {
  used: number;
  window?: number;
  compactedFrom?: number;
  turn?: number;
}

export interface RunState {
  id: string;
  agent: string;
  input: Json;
  startedAt: number;
  lastAt: number;
  steps: Step[];
  windowUses: WindowUse[];
  /** Those of its children included. */
  usage: Pick<Usage, "totalTokens" | "estimated">;
  /** Set while the run is paused or halted, and once it has ended. */
  result?: Result;
  parent?: RunState;
  turn?: Turn;
  replies: number;
  calls: Map<string, Call>;
  /** The ids of open requests, and the calls that wait for a signal or a time. A run shares both sets with its children. */
  undecided: Set<string>;
  waiting: Set<Call>;
}

type Of<Kind extends Step["kind"]> = Extract<Step, { kind: Kind }>;

export class RunStateBuilder {
  state: RunState | undefined;
  /** The `seq` of the last stored event. */
  seq = 0;
  readonly #states = new Map<string, RunState>();
  readonly #reviewSteps = new Map<string, Of<"review">>();
  /** The review or halt that the next event ends. */
  #pause: Step | undefined;

  add(event: RunEvent): void {
    if (event.seq !== undefined && event.seq <= this.seq) return;
    this.seq = event.seq ?? this.seq;
    if (event.type === "RUN_STARTED" || event.type === "CHILD_RUN_STARTED") this.#begin(event);
    const state = this.#states.get(event.runId);
    if (!state || !this.state) return;
    if (event.type !== "RUN_FINISHED") {
      this.#endPause(event.at);
      this.state.result = undefined;
    }
    // What came before is a copy, with the times of the original.
    if (event.type === "RUN_FORKED") state.startedAt = event.at;
    foldTurn(state, event);
    foldCall(state, event);
    foldOtherSteps(state, event);
    this.#foldPause(state, event);
    for (let above: RunState | undefined = state; above; above = above.parent) {
      above.lastAt = Math.max(above.lastAt, event.at);
      if (event.type !== "AGENT_TURN_COMPLETED") continue;
      const { totalTokens, estimated = event.usage.estimated } = above.usage;
      above.usage = { totalTokens: totalTokens + event.usage.totalTokens, estimated };
    }
  }

  #begin({ runId: id, parentRunId, agent, input, at }: RunEvent & { agent: string; input: Json }): void {
    const parent = this.#states.get(parentRunId ?? "");
    const child: RunState = {
      id,
      agent,
      input,
      parent,
      startedAt: at,
      lastAt: at,
      steps: [],
      windowUses: [],
      usage: { totalTokens: 0 },
      replies: 0,
      calls: new Map(),
      undecided: parent?.undecided ?? new Set(),
      waiting: parent?.waiting ?? new Set(),
    };
    this.#states.set(id, child);
    this.state ??= child;
    const call = parent?.calls.get(id.slice(parent.id.length + 1));
    if (call) call.child = child;
    else parent?.steps.push({ kind: "child", child, startedAt: at });
  }

  #endPause(at: number): void {
    if (this.#pause) this.#pause.endedAt = at;
    this.#pause = undefined;
  }

  #foldPause(state: RunState, event: RunEvent): void {
    if (event.type === "AGENT_PAUSED_FOR_REVIEW") {
      // After one of several requests is decided, the run waits on for the rest.
      const last = state.steps.at(-1);
      const step: Of<"review"> =
        last?.kind === "review" && event.reviews.some(({ id }) => this.#reviewSteps.get(id) === last)
          ? last
          : { kind: "review", startedAt: event.at, reviews: [], decisions: new Map() };
      if (step !== last) state.steps.push(step);
      for (const review of event.reviews) {
        if (this.#reviewSteps.get(review.id) !== step) step.reviews.push(review);
        this.#reviewSteps.set(review.id, step);
        state.undecided.add(review.id);
      }
      step.endedAt = undefined;
      this.#pause = step;
    } else if (event.type === "REVIEW_DECIDED") {
      this.#reviewSteps.get(event.reviewId)?.decisions.set(event.reviewId, event);
      state.undecided.delete(event.reviewId);
    } else if (event.type === "RUN_FINISHED" || event.type === "CHILD_RUN_FINISHED") {
      const { result } = event;
      state.result = result;
      state.usage = result.usage;
      if (result.status === "waiting_for_review") return;
      this.#endPause(event.at);
      if (result.status !== "failed" || !result.resumable) return;
      // An outage is one step, however often the run halts and is resumed during it.
      const last = state.steps.at(-1);
      const isOutage = last?.kind === "retries" && last.failures.at(-1)?.reason.code === result.reason.code;
      this.#pause = isOutage ? last : { kind: "halt", startedAt: event.at, reason: result.reason };
      this.#pause.endedAt = undefined;
      if (!isOutage) state.steps.push(this.#pause);
    }
  }
}

function foldTurn(state: RunState, event: RunEvent): void {
  if (event.type === "AGENT_TURN_STARTED") {
    const { turnId, model } = event;
    const last = state.steps.at(-1);
    // An attempt is stored before the wait for it.
    const startedAt = Math.max(event.at, (last?.kind === "retries" && last.retryAt) || 0);
    if (last?.kind === "retries") last.endedAt = startedAt;
    state.turn = {
      kind: "turn",
      turnId,
      number: state.replies + 1,
      model,
      startedAt,
      text: "",
      reasoning: "",
      calls: [],
    };
    state.steps.push(state.turn);
  }
  const { turn } = state;
  if (turn && event.type === "WAIT_STARTED" && event.batch) turn.isBatched = true;
  if (!turn || !("turnId" in event) || event.turnId !== turn.turnId) return;
  if (event.type === "TEXT_DELTA" && turn.endedAt === undefined) turn.text += event.text;
  else if (event.type === "REASONING_DELTA" && turn.endedAt === undefined) turn.reasoning += event.text;
  else if (event.type === "AGENT_TURN_WITHDRAWN") {
    const { reason, at, retryAt } = event;
    if (reason.code === "unreadable_reply") state.replies++;
    else if (turn.endedAt === undefined && reason.code !== "cancelled") foldFailure(state, turn, reason, at, retryAt);
    turn.withdrawn = reason;
    turn.endedAt ??= at;
  } else if (event.type === "AGENT_TURN_COMPLETED") {
    const { text, reasoning, usage, at: endedAt } = event;
    const calls = event.calls.map((call): Call => ({ ...call, attempts: 0 }));
    Object.assign(turn, { text, reasoning, usage, endedAt, calls });
    for (const call of calls) state.calls.set(call.callId, call);
    state.replies++;
  }
}

function foldFailure({ steps }: RunState, turn: Turn, reason: Reason, at: number, retryAt: number | undefined): void {
  const place = steps.lastIndexOf(turn);
  const before = steps[place - 1];
  const { turnId, number, startedAt } = turn;
  const retries: Retries = before?.kind === "retries" ? before : { kind: "retries", number, startedAt, failures: [] };
  retries.failures.push({ turnId, reason });
  Object.assign(retries, { endedAt: at, retryAt });
  steps.splice(place, 1, ...(retries === before ? [] : [retries]));
}

function foldCall(state: RunState, event: RunEvent): void {
  if (!("callId" in event)) return;
  if (event.type === "TOOL_PROGRESS" || event.type === "WAIT_STARTED") {
    const call = state.calls.get(event.callId ?? "");
    if (call && event.type === "TOOL_PROGRESS") call.progress = event.data;
    else if (call && event.type === "WAIT_STARTED") {
      call.wait = { startedAt: event.at, signal: event.signal, until: event.until };
      state.waiting.add(call);
    }
    return;
  }
  const { callId, tool, args, at } = event;
  let call = state.calls.get(callId);
  if (!call) {
    call = { callId, tool, args, attempts: 0 };
    state.calls.set(callId, call);
    state.steps.push({ kind: "call", call, startedAt: at });
  }
  call.args = args;
  if (event.type === "TOOL_EXECUTION_STARTED") Object.assign(call, { startedAt: at, attempts: call.attempts + 1 });
  else call.endedAt = at;
  state.waiting.delete(call);
  if (event.type === "TOOL_EXECUTION_COMPLETED") call.result = event.result;
  if (event.type === "TOOL_EXECUTION_FAILED") call.failure = { code: event.code, message: event.text };
}

function foldOtherSteps({ steps, windowUses, turn, lastAt }: RunState, event: RunEvent): void {
  const instant: Timed = { startedAt: event.at, endedAt: event.at };
  // A summary or a checkpoint has an event only at its end, so it is taken to start at the event before.
  const since: Timed = { startedAt: lastAt, endedAt: event.at };
  switch (event.type) {
    case "CONTEXT_WINDOW_STATUS_UPDATED": {
      const { usedTokens: used, windowTokens: window, compactedFrom, summary } = event;
      windowUses.push({ used, window, compactedFrom, turn: turn?.number });
      if (compactedFrom !== undefined)
        steps.push({ kind: "compaction", before: compactedFrom, after: used, summary, ...since });
      break;
    }
    case "AGENT_CHECKPOINT_COMPLETED":
      steps.push({ kind: "checkpoint", verdict: event.verdict, ...since });
      break;
    case "AGENT_PROTOCOL_SWITCHED":
      steps.push({ kind: "switch", text: event.text, ...since });
      break;
    case "RUN_FORKED":
      steps.push({ kind: "forked", fromRunId: event.fromRunId, turn: event.turn, ...instant });
      break;
    case "AGENT_ESCALATED":
      steps.push({ kind: "escalated", reason: event.reason, ...instant });
      break;
    case "RUN_STEERED":
      steps.push({ kind: "steered", message: event.message, ...instant });
      break;
    case "SIGNAL_RECEIVED":
      steps.push({ kind: "signal", name: event.name, value: event.value, ...instant });
      break;
    case "ACTION_STARTED":
      steps.push({ kind: "action", action: event.action, startedAt: event.at });
      break;
    case "ACTION_COMPLETED":
    case "ACTION_FAILED": {
      const step = steps.findLast((step) => step.kind === "action" && step.action === event.action && !step.endedAt);
      if (!step) break;
      Object.assign(step, { endedAt: event.at }, "sent" in event ? { sent: event.sent } : { failure: event.text });
      // A workflow's own bookkeeping has its names in brackets.
      if ("sent" in event && event.action.startsWith("(")) steps.splice(steps.lastIndexOf(step), 1);
      break;
    }
  }
}

/** A workflow's node is an action even when it is skipped. That action then only says so. */
export function isSkipped({ sent = [] }: Of<"action">): boolean {
  return sent.some(({ type, data }) => type === "node_settled" && (data as JsonObject).state === "skipped");
}

/** Whether nothing more can happen in the run. */
export function isOver({ result }: RunState): boolean {
  return result !== undefined && hasEnded(result);
}
