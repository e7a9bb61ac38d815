// The facts of a run of events and actions, and what they fold to. They are a stored format: see core/facts.ts.
import type { RunFact, Stamped } from "../core/facts.ts";
import type { Json, JsonObject } from "../core/json.ts";
import type { Reason } from "../core/reason.ts";
import {
  type CallFact,
  type CallRequest,
  type CallState,
  type Calls,
  foldCall,
  noCalls,
  openCall,
  ranInScript,
  textOfObservation,
} from "../tools/pipeline/calls.ts";
import { events, type ToolResponse } from "./event.ts";

export interface Sent {
  id: string;
  type: string;
  data: Json;
}

export type ActionFact =
  | CallFact
  /** The run is a workflow's, and keeps its graph under this name. */
  | { type: "charted"; graph: string }
  | { type: "acting"; event: number; action: string }
  | { type: "stepped"; name: string; result?: Json }
  | { type: "acted"; sent: Sent[] }
  | { type: "action_failed"; reason: Reason }
  | { type: "calls_opened"; requestId: string; calls: CallRequest[] }
  /** `sent` ends with the response. Any tool events before it only tell of what the chat did. */
  | {
      type: "chat_answered";
      requestId: string;
      sent: Sent[];
      iterations: number;
      toolCalls: { name: string; args: JsonObject }[];
    };

/** A built-in request that has no response yet. */
export interface Request {
  event: Sent;
  /** The calls of a tool request, once they have been looked up. */
  round?: CallState[];
  /** Set while a chat waits for a person. */
  waiting?: boolean;
}

/** In a workflow, a call that was denied also has the reason that was given, for the approver's port. */
export type CallResult = ToolResponse["results"][number] & { denialReason?: string };

export interface State {
  /** In the order in which they are handled. */
  events: Sent[];
  /** Actions run one at a time, so this is all there is to know of which have run. */
  current: { event: number; done: Set<string> };
  /** The action that last started, and its finished steps. */
  acting?: { action: string; event: Sent; steps: Map<string, Json | undefined> };
  requests: Map<string, Request>;
  outputs: Json[];
  calls: Calls;
  iterations: number;
  toolCalls: { name: string; args: JsonObject }[];
  failure?: Reason;
  /** Set in a workflow's run. */
  graph?: string;
}

export function start(): State {
  return {
    events: [],
    current: { event: 0, done: new Set() },
    requests: new Map(),
    outputs: [],
    calls: noCalls(),
    iterations: 0,
    toolCalls: [],
  };
}

export function fold(state: State, fact: Stamped<ActionFact | RunFact>): void {
  const call = foldCall(state.calls, fact as Parameters<typeof foldCall>[1]);
  switch (fact.type) {
    case "started":
      state.events.push({ id: "input", type: events.input.name, data: fact.input });
      break;
    case "charted":
      state.graph = fact.graph;
      break;
    case "acting": {
      const event = state.events[fact.event] as Sent;
      const again = state.acting?.event === event && state.acting.action === fact.action;
      if (state.current.event !== fact.event) state.current = { event: fact.event, done: new Set() };
      if (!again) state.acting = { action: fact.action, event, steps: new Map() };
      break;
    }
    case "stepped":
      state.acting?.steps.set(fact.name, fact.result);
      break;
    case "acted":
      if (state.acting) state.current.done.add(state.acting.action);
      for (const event of fact.sent) deliver(state, event);
      break;
    case "action_failed":
      state.failure ??= fact.reason;
      break;
    case "calls_opened": {
      const request = state.requests.get(fact.requestId) as Request;
      request.round = fact.calls.map((each) => openCall(state.calls, each, fact.requestId));
      state.iterations++;
      respondIfSettled(state, request);
      break;
    }
    case "tool_started":
      if (call && fact.attempt === 1) state.toolCalls.push({ name: call.name, args: call.args });
      break;
    case "tool_settled":
      if (fact.calls) state.toolCalls.push(...ranInScript(fact.calls));
      if (call) respondIfSettled(state, state.requests.get(call.turnId) as Request);
      break;
    case "child_advanced": {
      const request = state.requests.get(fact.callId);
      if (request) request.waiting = fact.reviews !== undefined;
      break;
    }
    case "woken":
      for (const request of state.requests.values()) request.waiting = false;
      break;
    case "chat_answered":
      state.requests.delete(fact.requestId);
      state.iterations += fact.iterations;
      state.toolCalls.push(...fact.toolCalls);
      state.events.push(...fact.sent);
      break;
  }
}

function deliver(state: State, event: Sent): void {
  state.events.push(event);
  if (event.type === events.output.name) state.outputs.push(event.data);
  if (event.type === events.chatRequest.name || event.type === events.toolRequest.name)
    state.requests.set(event.id, { event });
}

/** The response follows from the calls' own facts, so it needs none. */
function respondIfSettled(state: State, { event, round = [] }: Request): void {
  if (round.some((call) => !call.observation)) return;
  const results = round.map((call) => resultOf(call, state.graph !== undefined));
  const { tag } = event.data as JsonObject;
  state.requests.delete(event.id);
  state.events.push({
    id: `${event.id}-response`,
    type: events.toolResponse.name,
    data: { requestId: event.id, ...(tag !== undefined && { tag }), results },
  });
}

function resultOf({ name, args, review, observation = { result: null } }: CallState, inWorkflow: boolean): CallResult {
  if (!observation.error) return { name, args, success: true, result: observation.result };
  const decision = review?.decided?.decision;
  const denialReason = inWorkflow && decision?.decision === "deny" && decision.reason;
  const error = textOfObservation(observation);
  return { name, args, success: false, code: observation.error, error, ...(denialReason && { denialReason }) };
}
