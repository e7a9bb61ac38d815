import type { Actor, Io } from "../core/program.ts";
import type { Scrub } from "../core/redact.ts";
import { textOfObservation } from "../tools/pipeline/calls.ts";
import { performCall } from "../tools/pipeline/index.ts";
import type { RunSession } from "../tools/pipeline/session.ts";
import type { Toolbox } from "../tools/toolbox.ts";
import { checkAnswer } from "./answer/check-answer.ts";
import type { ReactConfig } from "./config.ts";
import { History } from "./context/history.ts";
import { threadSystem } from "./context/thread-system.ts";
import { shownLength } from "./context/transcript.ts";
import { readerOf } from "./context/window.ts";
import { type Command, decide } from "./decide.ts";
import { escalate } from "./escalate.ts";
import type { ReactFact, StepChoice } from "./facts.ts";
import { close, pause } from "./limits.ts";
import { todoList, traceReader } from "./long/built-in-tools.ts";
import { checkpoint } from "./long/checkpoint.ts";
import type { ReactSession } from "./session.ts";
import { roundOf, type State } from "./state.ts";
import { strategyFor } from "./strategies/index.ts";
import { checkRound } from "./turn/check-calls.ts";
import { haltForHook } from "./turn/hook-errors.ts";
import { plan } from "./turn/plan.ts";
import { prompt } from "./turn/prompt.ts";

const HANDLERS = { prompt, plan, checkRound, checkAnswer, checkpoint };
const HANDLERS_WITH_REASON = { pause, close, escalate };

export async function reactActor(config: ReactConfig, runSession: RunSession): Promise<Actor<Command>> {
  const session = await sessionOf(config, runSession);
  const { io } = session;
  const hasHooks = Boolean(
    config.prepareStep || config.stopWhen || config.middleware.length || session.middleware.length,
  );
  return {
    decide: () => decide(io.state, config),
    async perform(command) {
      if (command.type === "call") {
        // The trace reader needs the history, which a run resumed in mid-round has not read yet.
        if (command.call.name === traceReader.name) await session.history.catchUp();
        return performCall(session, command);
      }
      if (command.type === "end") return io.record(command.ending);
      if (command.type === "halt") return io.halt(command.reason);
      if ("reason" in command) return HANDLERS_WITH_REASON[command.type](session, command.reason);
      const done = HANDLERS[command.type](session);
      return hasHooks ? done.catch((error) => haltForHook(session, error)) : done;
    },
  };
}

async function sessionOf(config: ReactConfig, runSession: RunSession): Promise<ReactSession> {
  const io = runSession.io as Io<State, ReactFact>;
  const { state } = io;
  const instructions =
    typeof config.instructions === "function" ? await config.instructions(runSession.run.context) : config.instructions;
  const inherited = io.started.origin?.system ?? (await threadSystem(io, io.run));
  const systemText = systemTextOf(state, [instructions, ...config.toolInstructions, ...inherited], runSession.scrub);
  // With the last claim's history, each message is converted only once.
  const last = io.cache.value as ReactSession | undefined;
  const kept = last?.config === config ? last : undefined;
  const session: ReactSession = {
    ...runSession,
    io,
    state,
    config,
    calls: state.calls,
    history: kept?.history.continueWith(io) ?? new History(io),
    transcript: kept?.transcript,
    systemText,
    isSteered: () => state.steering.length > 0,
    ownToolbox: runSession.toolbox,
    toolbox() {
      const own = runSession.toolbox();
      return own instanceof Promise
        ? own.then((toolbox) => withBuiltins(session, toolbox))
        : withBuiltins(session, own);
    },
    strategyFor: async (name, traits) => strategyFor(session, name, traits, (await session.toolbox()).specs.length > 0),
    inView: (observation) =>
      textOfObservation(observation).length <= shownLength({ room: state.setup?.show ?? Infinity }, observation.show),
  };
  io.cache.value = session;
  return session;
}

/** Gives a function for the system text, which is made anew only when the step or the prompt's system messages change. */
function systemTextOf(state: State, [instructions, ...added]: (string | undefined)[], scrub: Scrub): () => string {
  let made: { messages: number; step: StepChoice; text: string } | undefined;
  return () => {
    const { step, system } = state;
    if (made?.messages !== system.length || made.step !== step) {
      const parts = new Set([step.instructions ?? instructions, ...added, ...system]);
      made = { messages: system.length, step, text: scrub([...parts].filter(Boolean).join("\n\n")) };
    }
    return made.text;
  };
}

function withBuiltins(session: ReactSession, all: Toolbox): Toolbox {
  const { config, state, transcript } = session;
  const own = state.step.tools ? all.only(state.step.tools) : all;
  const toolbox = config.todos ? own.plus(todoList) : own;
  // With no transcript yet, the run was resumed in mid-round, and the call may be to a reader that it was offered.
  const needed =
    config.traceReader === undefined &&
    (transcript?.abridged ?? roundOf(state) !== undefined) &&
    !own.get(traceReader.name);
  return config.traceReader || needed
    ? toolbox.plus(traceReader, readerOf(session) === "listed" ? "listed" : "unlisted")
    : toolbox;
}
