import type { Replay } from "../../core/facts.ts";
import { canonical } from "../../core/json.ts";
import type { Actor, Io } from "../../core/program.ts";
import { type CallState, type Calls, callsThatRan } from "../pipeline/calls.ts";
import { type CallCommand, isUnbegunWrite } from "../pipeline/due-calls.ts";
import { performCall } from "../pipeline/index.ts";
import { failure, type ToolSession } from "../pipeline/session.ts";
import type { Toolbox } from "../toolbox.ts";
import { type Command, decide } from "./decide.ts";
import { endingOf } from "./ending.ts";
import { ReplayOrder } from "./replay-order.ts";
import type { ScriptRunner } from "./runner.ts";
import type { ScriptFact, State } from "./state.ts";

/** In a replay: the recorded calls that the run has used, those of its earlier scripts included. */
function usedBy(calls: Calls, replay: Replay): number[] {
  const unused = new Map<string, number[]>();
  for (const [index, { name, args, edited = args, effect }] of replay.calls.entries()) {
    const key = canonical([name, edited]);
    if (effect) unused.set(key, [...(unused.get(key) ?? []), index]);
  }
  return callsThatRan(calls).flatMap(({ name, args }) => unused.get(canonical([name, args]))?.shift() ?? []);
}

/** A script's calls have their own log, and their parent's guards, secrets, context and steering. */
export function scriptActor(
  parent: ToolSession,
  io: Io<State, ScriptFact>,
  toolbox: Toolbox,
  runner: ScriptRunner,
): Actor<Command> {
  const { state } = io;
  const used = io.replay && usedBy(parent.calls, io.replay);
  const replayOrder = io.replay && new ReplayOrder(io.replay);
  let hasUnreadSteering = false;
  const isSteered = (): boolean => hasUnreadSteering || parent.isSteered?.() === true;
  const session: ToolSession = {
    ...parent,
    io,
    toolbox: () => toolbox,
    get calls() {
      const inspected = new Map([...parent.calls.inspected, ...state.calls.inspected]);
      return { ...state.calls, inspected, matched: used && new Set([...used, ...(state.calls.matched ?? [])]) };
    },
    inView: undefined,
    inScript: true,
    isSteered,
  };

  async function call(command: CallCommand): Promise<void> {
    const hadFailed = state.failure !== undefined;
    await runner.verify();
    if (state.failure && !hadFailed) return;
    if (parent.isSteered && isUnbegunWrite(command.call) && !isSteered()) {
      const mail = await parent.io.unreadMail();
      hasUnreadSteering ||= mail.some(({ type }) => type === "steered");
    }
    return performCall(session, command);
  }

  async function drop({ request, name, attempts, review, outcomeReview }: CallState, isRaced: boolean): Promise<void> {
    for (const asked of [review, outcomeReview])
      if (asked && !asked.decided) await io.withdrawRequest(asked.request, "The script ended before anyone decided.");
    const what = attempts === 0 ? "did not run" : "ran, and was waited for no longer";
    const observation = isRaced
      ? failure("raced_wait", `${name} ${what}, since it was in a race.`)
      : failure("cancelled", `${name} ${what}, since the script had ended.`);
    io.record({ type: "tool_settled", callId: request.id, ...observation });
  }

  return {
    decide() {
      const due = decide(state, isSteered());
      return replayOrder ? replayOrder.narrow(due, session.calls.matched) : due;
    },
    async perform(command) {
      if (command.type === "call") return call(command);
      if (command.type === "drop" || command.type === "refuse") return drop(command.call, command.type === "refuse");
      return command.type === "advance" ? runner.advance() : io.record(endingOf(state));
    },
  };
}
