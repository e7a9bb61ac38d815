import type { EventBody } from "../core/events.ts";
import type { RunFact, Stamped } from "../core/facts.ts";
import { textOf } from "../core/messages.ts";
import type { Reader } from "../core/program.ts";
import type { TraceTurn } from "../core/result.ts";
import { addUsage, noUsage } from "../core/usage.ts";
import { callEvents, callsThatRan, traceOfCall } from "../tools/pipeline/calls.ts";
import type { ReactFact } from "./facts.ts";
import { fold } from "./fold.ts";
import { roundOf, type State, start, type Turn, uncheckedAnswerOf } from "./state.ts";

export const reactReader: Reader<State, ReactFact> = {
  start,
  fold,
  progress: new Set(["prompted", "replied", "consulted", "checkpointed", "tool_held", "tool_settled"]),
  // A batch's reply may be read by a later version than the one that asked for it.
  work: new Set(["prompted", "asked", "consulted", "tool_started"]),
  events,
  report: ({ iterations, calls, turns, escalation }) => ({
    iterations,
    toolCalls: callsThatRan(calls),
    trace: turns.map(traceOfTurn),
    escalated: escalation && { reason: escalation.reason, turn: escalation.turn },
    output: turns.at(-1)?.text,
  }),
};

export function traceOfTurn(turn: Turn): TraceTurn {
  const { reply, setup, verdict } = turn;
  const traced: TraceTurn = {
    turnId: reply.turnId,
    model: setup.model,
    protocol: setup.protocol,
    reasoning: reasoningOf(turn),
    text: turn.text,
    calls: turn.calls.map(traceOfCall),
    usage: addUsage(noUsage(), reply.charge),
    startedAt: turn.askedAt,
    endedAt: reply.at,
  };
  if (verdict) traced.verdict = verdict;
  return traced;
}

function reasoningOf({ reply }: Turn): string {
  const native = textOf(reply.content, "reasoning");
  return native && reply.thought ? `${native}\n${reply.thought}` : (reply.thought ?? native);
}

function events(state: State, fact: Stamped<ReactFact | RunFact>): EventBody[] {
  const turn = state.turns.at(-1) as Turn;
  switch (fact.type) {
    case "asked":
      return [{ type: "AGENT_TURN_STARTED", turnId: fact.turnId, model: state.setup?.model ?? "" }];
    case "withdrawn": {
      const { turnId, reason, retryAt } = fact;
      return [{ ...withdrawal(turnId, reason.code, reason.message), ...(retryAt !== undefined && { retryAt }) }];
    }
    case "replied":
      return replyEvents(turn);
    case "rejected":
      return [
        withdrawal(
          turn.reply.turnId,
          fact.by === "format" || fact.by === "working" ? "invalid_output" : "answer_rejected",
          fact.reason,
        ),
      ];
    case "ended":
      return (uncheckedAnswerOf(state) || state.phase.name === "given_up") && fact.status === "failed" && fact.reason
        ? [withdrawal(turn.reply.turnId, fact.reason.code, fact.reason.message)]
        : [];
    case "tool_started":
      return callEvents(state.calls, fact);
    case "tool_settled": {
      const done: EventBody = {
        type: "AGENT_ITERATION_COMPLETED",
        turnId: turn.reply.turnId,
        iteration: state.iterations,
      };
      return [...callEvents(state.calls, fact), ...(roundOf(state) ? [] : [done])];
    }
    case "checkpointed":
      return [{ type: "AGENT_CHECKPOINT_COMPLETED", verdict: fact.verdict ?? { kind: "unreadable" } }];
    case "escalated": {
      const { code, message } = fact.reason;
      const gaveUp = turn.reply.gaveUp && !turn.reply.problem;
      return [
        ...(gaveUp ? [withdrawal(turn.reply.turnId, code, message)] : []),
        { type: "AGENT_ESCALATED", reason: fact.reason },
      ];
    }
    case "switched":
      return [{ type: "AGENT_PROTOCOL_SWITCHED", model: fact.model, protocol: fact.protocol, text: fact.why }];
    case "compacted": {
      const { tokens: usedTokens, window: windowTokens, tokensBefore: compactedFrom, summary } = fact;
      return [
        { type: "CONTEXT_WINDOW_STATUS_UPDATED", usedTokens, windowTokens, compactedFrom, ...(summary && { summary }) },
      ];
    }
    default:
      return [];
  }
}

function replyEvents(turn: Turn): EventBody[] {
  const { turnId, charge, problem } = turn.reply;
  const usage = addUsage(noUsage(), charge);
  const { window } = turn.setup;
  const status: EventBody = {
    type: "CONTEXT_WINDOW_STATUS_UPDATED",
    usedTokens: usage.totalTokens,
    ...(window && { windowTokens: window }),
  };
  if (problem && turn.calls.length === 0) return [withdrawal(turnId, "unreadable_reply", problem), status];
  const calls = turn.calls.map(({ request, name, args }) => ({ callId: request.id, tool: name, args }));
  return [
    { type: "AGENT_TURN_COMPLETED", turnId, text: turn.text, reasoning: reasoningOf(turn), calls, usage },
    status,
  ];
}

function withdrawal(turnId: string, code: string, message: string): EventBody {
  return { type: "AGENT_TURN_WITHDRAWN", turnId, reason: { code, message } };
}
