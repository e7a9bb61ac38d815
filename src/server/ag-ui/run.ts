// One AG-UI run: from a request to the point where a run of ours ends or has to wait. An AG-UI thread is a chat.

import type { RunEvent } from "../../core/events.ts";
import type { Result } from "../../core/result.ts";
import { type Launched, relaunch } from "../../runtime/runs.ts";
import { advanceWithEvents } from "../advance.ts";
import { type Chat, latestRun } from "../chat/chat.ts";
import { applyAnswers } from "../chat/decide.ts";
import { launchFor } from "../chat/user-message.ts";
import { problemOf, refusal } from "../refusals.ts";
import { frame } from "../streams.ts";
import { readAnswers } from "./answers.ts";
import { hasRun, newUserMessage, type RunAgentInput, unusedFields } from "./input.ts";
import { interruptOf, toolCallIdOf, waitOf } from "./interrupts.ts";
import { type AgUiEvent, Transcript } from "./transcript.ts";

interface AdvancingRun {
  events: AsyncIterable<RunEvent>;
  /** The requests that have just been answered. The client has had the run up to where they were asked. */
  answered: Set<string>;
}

/** What is refused is thrown before anything is stored. The run is advanced whether or not the frames are read. */
export async function runAgent(chat: Chat, request: Request, input: RunAgentInput): Promise<AsyncGenerator<string>> {
  const { service } = chat;
  const { messages } = input;
  const transcript = new Transcript(messages);
  const advance = (launched: Launched, answered: readonly string[] = []): AdvancingRun => ({
    events: advanceWithEvents(service, launched),
    answered: new Set(answered),
  });
  const start = async (open: () => Promise<Launched>): Promise<AdvancingRun> =>
    advance(await service.worker.admit(open));
  const framesOf = (...runs: (AdvancingRun | Promise<AdvancingRun>)[]) =>
    frames(chat, request, input, transcript, runs);

  const resumed = await readAnswers(chat, input);
  const last = messages.at(-1);
  const saysMore = last?.role === "user" && !(resumed && (await hasRun(chat, last)));
  const message = saysMore && (await newUserMessage(chat, messages));
  const say = message && (() => start(() => launchFor(chat, message, "edit")));
  if (!resumed) return framesOf(await (say ? say() : start(() => reopenLatest(chat))));

  const launched = await applyAnswers(chat, resumed);
  const answering = advance(launched, resumed.requestIds);
  if (!say) return framesOf(answering);
  // The new message would cancel the run that has just been answered, so it waits until that run ends or pauses.
  const saying = service.worker.advance(launched).then(say);
  service.host.inBackground(`The message after run "${resumed.row.id}" could not be taken`, saying);
  return framesOf(answering, saying);
}

/** A client that has nothing new to say has lost its connection, or wants to know how the thread stands. */
async function reopenLatest(chat: Chat): Promise<Launched> {
  const { service, agent } = chat;
  const row = await latestRun(chat);
  if (row?.agent === agent.name) return relaunch(service.host, agent, row, service.call);
  throw refusal("invalid_request", "The last message must be the user's, since this thread has no run to go on with.");
}

async function* frames(
  chat: Chat,
  request: Request,
  input: RunAgentInput,
  transcript: Transcript,
  runs: (AdvancingRun | Promise<AdvancingRun>)[],
): AsyncGenerator<string> {
  const { threadId, runId } = input;
  yield frame({ type: "RUN_STARTED", threadId, runId, protocolVersion: "1.0" });
  const unused = unusedFields(input);
  if (unused.length > 0) yield frame({ type: "CUSTOM", name: "treadle.unused", value: unused });
  try {
    let result: Result | undefined;
    for (const run of runs) {
      const { events, answered } = await run;
      for await (const event of events) {
        if (event.type === "RUN_FINISHED") result = event.result;
        for (const each of transcript.add(event)) if (answered.size === 0) yield frame(each);
        if (event.type === "AGENT_PAUSED_FOR_REVIEW") for (const { id } of event.reviews) answered.delete(id);
      }
      for (const each of transcript.finish(result as Result)) yield frame(each);
    }
    yield frame(endingOf(chat, input, result as Result));
  } catch (error) {
    chat.service.report(request, error);
    for (const each of transcript.stopWriting()) yield frame(each);
    yield frame({ type: "RUN_ERROR", ...problemOf(error) });
  }
}

function endingOf({ caller }: Chat, { threadId, runId, tools }: RunAgentInput, result: Result): AgUiEvent {
  const finished = { type: "RUN_FINISHED", threadId, runId, metadata: { runId: result.id } };
  if (result.success) return { ...finished, outcome: { type: "success" }, result: result.output ?? undefined };
  if (result.status === "cancelled") return { ...finished, outcome: { type: "cancelled" } };
  if (result.status === "failed" || result.status === "stopped")
    return { type: "RUN_ERROR", code: result.reason.code, message: result.reason.message, metadata: finished.metadata };

  const requests = result.reviews ?? [];
  const forClient = requests.filter(
    ({ external, tool, role, childRunId }) =>
      external && !childRunId && caller.hasRole(role) && tools?.some(({ name }) => name === tool),
  );
  // The protocol ends a run that waits only for the client's own tools as a success with calls pending.
  if (requests.length > 0 && forClient.length === requests.length) {
    const pendingToolCallIds = requests.map(({ callId = "" }) => toolCallIdOf(result.id, callId));
    return { ...finished, outcome: { type: "success", pendingToolCallIds } };
  }
  const interrupts = requests.map((each) => interruptOf(each, caller.hasRole(each.role)));
  return {
    ...finished,
    outcome: { type: "interrupt", interrupts: interrupts.length > 0 ? interrupts : [waitOf(result)] },
  };
}
