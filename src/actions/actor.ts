import type { Actor } from "../core/program.ts";
import { type CallCommand, dueCalls } from "../tools/pipeline/due-calls.ts";
import { act } from "./act.ts";
import type { Action } from "./action.ts";
import type { ActionsSession } from "./config.ts";
import { events } from "./event.ts";
import { callTool, chat, openCalls, unhandledChatFailure } from "./requests.ts";
import type { Request, Sent } from "./state.ts";

type Command =
  | CallCommand
  | { type: "act"; id: "act"; event: number; name: string; action: Action }
  | { type: "chat" | "open"; id: string; event: Sent }
  | { type: "end"; id: "end" };

const END: Command[] = [{ type: "end", id: "end" }];

/** Actions run one at a time, in the order of their events. Chats and tool requests run beside them. */
export function actionsActor(session: ActionsSession): Actor<Command> {
  const { io, config } = session;
  const { state } = io;
  let cursor = state.current.event;
  let inFlight = 0;

  function nextAction(): Command[] {
    for (; cursor < state.events.length; cursor++) {
      const done = cursor === state.current.event ? state.current.done : undefined;
      const due = config.listeners.get((state.events[cursor] as Sent).type)?.find(([name]) => !done?.has(name));
      if (due) return [{ type: "act", id: "act", event: cursor, name: due[0], action: due[1] }];
    }
    return [];
  }

  function perform(command: Command): Promise<void> | void {
    if (command.type === "call") return callTool(session, command);
    if (command.type === "act") return act(session, command.event, command.name, command.action);
    if (command.type !== "end") return (command.type === "chat" ? chat : openCalls)(session, command.event);
    const reason = state.failure ?? unhandledChatFailure(session);
    io.record(reason ? { type: "ended", status: "failed", reason } : { type: "ended", status: "completed" });
  }

  return {
    decide() {
      if (state.failure) return inFlight === 0 ? END : [];
      const due = [...nextAction(), ...[...state.requests.values()].flatMap(commandsOf)];
      return due.length === 0 && state.requests.size === 0 ? END : due;
    },
    async perform(command) {
      inFlight++;
      try {
        await perform(command);
      } finally {
        inFlight--;
      }
    },
  };
}

function commandsOf({ event, round, waiting }: Request): Command[] {
  if (round) return dueCalls(round);
  return waiting ? [] : [{ type: event.type === events.chatRequest.name ? "chat" : "open", id: event.id, event }];
}
