// The life of a tool call, as facts and the state that they fold to. All programs hold their calls this way.

import type { EventBody } from "../../core/events.ts";
import type { Decided, RunFact, Stamped, Wait, WaitEnded } from "../../core/facts.ts";
import { asText, canonical, type Json, type JsonObject } from "../../core/json.ts";
import type { ProviderMetadata } from "../../core/messages.ts";
import type { TraceCall, Work } from "../../core/result.ts";
import type { ReviewRequest } from "../../core/review.ts";
import type { Target } from "../../core/tool.ts";
import { update } from "../../core/update.ts";
import type { FileRef } from "./attachments.ts";
import { asGiven } from "./edits.ts";

/** A call as it was asked for. */
export interface CallRequest {
  id: string;
  name: string;
  args: JsonObject;
  effect: "read" | "write";
  /** A write that may overlap others like it. */
  parallel?: true;
  /** The real call, when `name` is a hub. */
  inner?: { name: string; args: JsonObject };
  providerId?: string;
  meta?: ProviderMetadata;
  /** How many parts of the reply came before it, if not all. */
  after?: number;
}

export interface Todo {
  text: string;
  status: "pending" | "in_progress" | "completed";
}

/** What the model is told of a call. */
export interface Observation {
  result: Json;
  /** What the model is shown in place of `result`. */
  forModel?: Json;
  /** Why it failed, as a code. `result` then says it in words. */
  error?: string;
  files?: FileRef[];
  inspected?: Target[];
  todos?: Todo[];
  /** It only repeats what the run already held, and so is no sign of progress. */
  recalled?: true;
  /** An interrupted write of a script took effect, and `result` only says so in words. */
  resultUnknown?: true;
  /** The tool's `maxResultLength`. */
  show?: number;
  /** The calls that a script made, and whether any of them wrote. */
  calls?: TraceCall[];
  wrote?: boolean;
  /** Compaction keeps the result, under this label. If room is short, those that are `first` go before others. */
  keep?: { label: string; first: boolean };
}

export type CallFact =
  /** The call needs nobody's approval, and waits only for a write ahead of it. */
  | { type: "tool_screened"; callId: string }
  | { type: "tool_started"; callId: string; attempt: number; effect: "read" | "write"; edited?: JsonObject }
  /** In a replay: the recorded call at this index stands for it. */
  | { type: "tool_matched"; callId: string; index: number }
  | { type: "tool_interrupted"; callId: string; cause: string }
  /** A call whose outcome was unknown may be made again. */
  | { type: "tool_cleared"; callId: string }
  /** The tool has returned, and its result waits for a person. */
  | ({ type: "tool_held"; callId: string } & Observation)
  | ({ type: "tool_settled"; callId: string } & Observation);

export interface CallState {
  readonly request: CallRequest;
  /** The turn or event that asked for it. */
  readonly turnId: string;
  /** The real tool, and its arguments as last edited. */
  readonly name: string;
  args: JsonObject;
  /** Arguments that the model wrote and nobody had given, which are not among `args`. */
  leftOut?: string[];
  effect: "read" | "write";
  /** A call that is `running` with no command in flight was cut off by a crash. */
  phase: "new" | "screened" | "running" | "interrupted" | "waiting" | "held" | "settled";
  waitsFor?: "person" | "child" | "event";
  /** The signal or the time that it waits for. */
  wait?: Wait & { ended?: Stamped<WaitEnded> };
  /** For a tool that asked a question in mid-call: what it is run again with. It is `retried` after an interruption. */
  continuation?: { state: Json; decided?: Decided; retried?: true };
  attempts: number;
  /** Interruptions since a person was last asked. */
  interruptions: number;
  cause?: string;
  /** The last request to approve the call itself. */
  review?: CallReview;
  /** The last request for its result, about its result, or about its unknown outcome. */
  outcomeReview?: CallReview;
  held?: Observation;
  observation?: Observation;
  childRunId?: string;
  /** In a replay: the index of the recorded call that stands for it. */
  match?: number;
  startedAt?: number;
  endedAt?: number;
  key?: string;
}

export interface CallReview {
  request: ReviewRequest;
  binding?: string;
  toolVersion?: string;
  decided?: Decided;
  /** An earlier edit, when the person is asked again only because the tool changed. */
  carried?: JsonObject;
}

export interface Calls {
  /** Those without an observation yet. */
  open: Map<string, CallState>;
  /** The call that the last fact was about. */
  last?: CallState;
  /** Those that have run, in the order they started. */
  started: CallState[];
  /** Those whose observation is an error, each with the number of calls that had started by then. */
  failed: { call: CallState; startedBefore: number }[];
  /** Successful reads since the last write, pause or compaction, by tool and then by arguments. */
  reads: Map<string, Map<string, CallState>>;
  /** The version last seen of each target. */
  inspected: Map<string, string | undefined>;
  /** The turn that first read that version. The model had not seen it when it wrote that turn's other calls. */
  firstReadIn: Map<string, string>;
  /** In a replay: the indexes of the recorded calls that have been used. */
  matched?: Set<number>;
}

export function noCalls(): Calls {
  return { open: new Map(), started: [], failed: [], reads: new Map(), inspected: new Map(), firstReadIn: new Map() };
}

export function openCall(calls: Calls, request: CallRequest, turnId: string): CallState {
  const { name, args } = request.inner ?? request;
  const call: CallState = {
    request,
    turnId,
    name,
    args,
    effect: request.effect,
    phase: "new",
    attempts: 0,
    interruptions: 0,
  };
  calls.open.set(request.id, call);
  return call;
}

export function keyOf(call: Pick<CallState, "args" | "key">): string {
  call.key ??= canonical(call.args);
  return call.key;
}

/** The arguments that a person has put in place of the model's. */
export function editOf({ review, args }: CallState): JsonObject | undefined {
  const decision = review?.decided?.decision;
  if (!review || decision?.decision !== "edit") return review?.carried;
  // A request of the first release has no `givenArgs`, even where they differ.
  const given = review.request.givenArgs ?? (review.carried ? undefined : args);
  return asGiven(decision.args as JsonObject, review.request.args, given);
}

/** Folds a fact of any type. Returns the call that it is about, if any. */
export function foldCall(calls: Calls, fact: Stamped<CallFact | RunFact>): CallState | undefined {
  const call = callOf(calls, fact);
  calls.last = call;
  if (fact.type === "paused" || fact.type === "review_requested" || fact.type === "steered") calls.reads.clear();
  // A script that has parked on a write has to hear of steering.
  if (fact.type === "woken" || fact.type === "steered")
    for (const open of calls.open.values()) if (open.waitsFor === "child") open.waitsFor = undefined;
  if (!call) return undefined;
  switch (fact.type) {
    case "tool_screened":
      call.phase = "screened";
      break;
    case "review_requested":
      call.waitsFor = "person";
      if (fact.request.kind === "call") {
        const carried = call.review?.binding === fact.binding ? undefined : editOf(call);
        call.review = { request: fact.request, binding: fact.binding, toolVersion: fact.toolVersion, carried };
      } else call.outcomeReview = { request: fact.request };
      if (fact.request.kind === "input") {
        call.phase = "waiting";
        call.continuation = fact.continuation === undefined ? undefined : { state: fact.continuation };
      }
      call.interruptions = 0;
      break;
    case "decided":
      call.waitsFor = undefined;
      (askedAbout(call, fact.reviewId) as CallReview).decided = fact;
      if (call.phase === "waiting" && call.continuation) {
        call.continuation.decided = fact;
        // Left in place, the answer would be taken for a decision on a later interruption.
        update(call, { phase: "new", outcomeReview: undefined });
      }
      break;
    case "wait_started":
      update(call, { phase: "waiting", waitsFor: "event", wait: { ...fact.wait } });
      break;
    case "wait_ended":
      update(call, { waitsFor: undefined, wait: { ...(call.wait as Wait), ended: fact } });
      break;
    case "tool_started":
      call.phase = "running";
      call.attempts = fact.attempt;
      call.effect = fact.effect;
      call.startedAt = fact.at;
      if (fact.edited) update(call, { args: fact.edited, key: undefined });
      if (fact.attempt === 1) calls.started.push(call);
      if (fact.effect === "write") calls.reads.clear();
      break;
    case "tool_matched":
      call.match = fact.index;
      calls.matched = (calls.matched ?? new Set()).add(fact.index);
      break;
    case "tool_interrupted":
      update(call, { phase: "interrupted", cause: fact.cause, interruptions: call.interruptions + 1 });
      break;
    case "tool_cleared":
      update(call, { phase: "new", cause: undefined, outcomeReview: undefined });
      if (call.continuation) call.continuation.retried = true;
      break;
    case "child_advanced":
      call.childRunId = fact.id;
      call.waitsFor = fact.reviews && "child";
      break;
    case "tool_held":
      update(call, { phase: "held", held: fact });
      break;
    case "tool_settled":
      settle(calls, call, fact);
      break;
  }
  return call;
}

function callOf({ open }: Calls, fact: CallFact | RunFact): CallState | undefined {
  if ("callId" in fact) return open.get(fact.callId);
  if (fact.type === "review_requested") return open.get(fact.request.callId ?? "");
  if (fact.type === "wait_started") return open.get(fact.wait.callId ?? "");
  if (fact.type === "wait_ended") for (const call of open.values()) if (call.wait?.id === fact.waitId) return call;
  if (fact.type === "decided") for (const call of open.values()) if (askedAbout(call, fact.reviewId)) return call;
  return undefined;
}

function askedAbout({ review, outcomeReview }: CallState, reviewId: string): CallReview | undefined {
  return [review, outcomeReview].find((asked) => asked?.request.id === reviewId);
}

function settle(calls: Calls, call: CallState, observation: Stamped<Observation>): void {
  call.phase = "settled";
  call.observation = observation;
  call.endedAt = observation.at;
  calls.open.delete(call.request.id);
  // The model has just been told to read again, so that read is no repeat.
  if (observation.error === "not_inspected") calls.reads.clear();
  if (observation.error) return void calls.failed.push({ call, startedBefore: calls.started.length });
  for (const target of observation.inspected ?? []) {
    const { name, version } = typeof target === "string" ? { name: target, version: undefined } : target;
    const isNews = !calls.inspected.has(name) || calls.inspected.get(name) !== version;
    if (isNews && call.effect === "read") calls.firstReadIn.set(name, call.turnId);
    calls.inspected.set(name, version);
  }
  // A question or a wait may well be made twice.
  const hasWaited =
    call.wait !== undefined || call.continuation !== undefined || call.outcomeReview?.request.kind === "input";
  if (call.effect === "read" && !hasWaited)
    calls.reads.set(call.name, (calls.reads.get(call.name) ?? new Map()).set(keyOf(call), call));
}

export function textOfObservation({ result, forModel = result }: Observation): string {
  return forModel === null || forModel === "" ? "(no output)" : asText(forModel);
}

/** The events of a fact that `foldCall` has just folded. */
export function callEvents({ last: call }: Calls, fact: CallFact | RunFact): EventBody[] {
  if (!call || (fact.type !== "tool_started" && fact.type !== "tool_settled")) return [];
  const about = { turnId: call.turnId, callId: call.request.id, tool: call.name, args: call.args };
  if (fact.type === "tool_started") return [{ type: "TOOL_EXECUTION_STARTED", ...about }];
  const text = textOfObservation(fact);
  return fact.error
    ? [{ type: "TOOL_EXECUTION_FAILED", ...about, code: fact.error, text }]
    : [{ type: "TOOL_EXECUTION_COMPLETED", ...about, result: fact.result, text }];
}

export function traceOfCall({
  request,
  name,
  args,
  observation,
  childRunId,
  startedAt,
  endedAt,
}: CallState): TraceCall {
  const traced: TraceCall = { callId: request.id, name, args, status: "pending" };
  if (request.providerId !== undefined) traced.providerId = request.providerId;
  if (observation)
    update(traced, {
      status: observation.error ? "failed" : "completed",
      observation: observation.result,
      endedAt,
    });
  if (childRunId !== undefined) traced.childRunId = childRunId;
  if (observation?.calls) traced.calls = observation.calls;
  if (startedAt !== undefined) traced.startedAt = startedAt;
  return traced;
}

/** In the order in which they started, each script followed by its own calls. */
export function callsThatRan({ started }: Calls): Work["toolCalls"] {
  const ran: Work["toolCalls"] = [];
  for (const { name, args, observation } of started) {
    ran.push({ name, args });
    if (observation?.calls) for (const inner of ranInScript(observation.calls)) ran.push(inner);
  }
  return ran;
}

export function ranInScript(calls: readonly TraceCall[]): Work["toolCalls"] {
  return calls.flatMap(({ name, args, startedAt, calls = [] }) =>
    startedAt === undefined ? [] : [{ name, args }, ...ranInScript(calls)],
  );
}
