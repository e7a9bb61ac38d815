// The ways in which a run ends or pauses without an answer.
import { textOf } from "../core/messages.ts";
import type { Reason } from "../core/result.ts";
import { clip, counted, listed } from "../core/text.ts";
import { todoLines } from "./builtins.ts";
import { MAX_STRIKES } from "./decide.ts";
import { formatInstruction } from "./frame.ts";
import type { Session } from "./session.ts";
import type { State } from "./state.ts";

/** The output of a run that was stopped. */
export function stoppedResponse(calls: number | undefined): string {
  const when = calls === undefined ? "at its limit" : `after ${counted(calls, "tool call")}`;
  return `The agent was stopped ${when}, before it reached an answer.`;
}

/** The model has called a tool with its iterations spent. */
export function atLimit(session: Session): void {
  const { io, script } = session;
  const reason: Reason = {
    code: "max_iterations",
    message: `The run reached its limit of ${counted(script.maxIterations, "round")} of tool calls without an answer.`,
  };
  switch (script.onLimit) {
    case "pause":
      pause(session, reason);
      break;
    case "error":
      io.record({ type: "ended", status: "failed", reason });
      break;
    case "stop":
      stop(session, reason);
      break;
    case "finalize": {
      const format = script.output ? ` To do so, ${formatInstruction(script.output.json)}` : "";
      io.record({
        type: "closing",
        reason,
        feedback: `No more tools can be called. Give your best final answer now, from what you have.${format}`,
      });
    }
  }
}

export function pause({ io, state }: Session, reason: Reason): void {
  io.askPerson({ kind: "limit", reason, message: `${reason.message}\n${report(state)}\nGo on?` });
}

export function stop({ io, state }: Session, reason: Reason): void {
  io.record({ type: "ended", status: "stopped", reason, output: stoppedResponse(state.calls.started.length) });
}

/** A person has said not to go on. */
export function stopAsTold(session: Session): void {
  const { reason, denied } = session.state.pause as NonNullable<State["pause"]>;
  stop(session, {
    ...reason,
    message: `${reason.message} Going on was denied${denied === true ? "." : `: ${denied}`}`,
  });
}

/** The model's replies cannot be read. */
export function giveUp(session: Session): void {
  const { io, state } = session;
  const last = state.turns.at(-1)?.reply;
  const why = state.entries.at(-1);
  const problem = why?.kind === "feedback" ? textOf(why.messages[0]?.content ?? []) : "";
  let reason: Reason = {
    code: "unreadable_replies",
    message: `${MAX_STRIKES} replies in a row could not be read. The model was last told: ${problem}`,
  };
  if (state.strikes < MAX_STRIKES)
    reason = {
      code: "invalid_output",
      message: `No answer that fits the output schema could be read. The model was last told: ${problem}`,
    };
  if (last?.cut)
    reason = {
      code: "output_cut_off",
      message: "The model's replies keep being cut off at the token limit. Raise sampling.maxTokens, or ask for less.",
    };
  if (state.closing) stop(session, state.closing);
  else io.record({ type: "ended", status: "failed", reason });
}

function report({ calls, iterations, round, todos }: State): string {
  const counts = new Map<string, number>();
  for (const { name } of calls.started) counts.set(name, (counts.get(name) ?? 0) + 1);
  const made = listed([...counts].map(([name, count]) => `${name} ×${count}`));
  const next = round?.calls.map(({ name, args }) => `${name} ${clip(JSON.stringify(args), 200)}`);
  const lines = [
    `So far: ${counted(iterations, "round")}. Calls: ${made}.`,
    todoLines(todos),
    next && `Next it would call: ${listed(next, 5)}.`,
  ];
  return lines.filter(Boolean).join("\n");
}
