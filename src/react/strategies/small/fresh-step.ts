// A small model that is stuck copies its own last steps. Shown only the request and the results, it often finds the next one.
import { canonical, type JsonObject } from "../../../core/json.ts";
import { textParts } from "../../../core/messages.ts";
import { clip } from "../../../core/text.ts";
import { memo } from "../../../platform/memo.ts";
import { type CallState, keyOf, textOfObservation } from "../../../tools/pipeline/calls.ts";
import type { Block } from "../../context/history.ts";
import type { ReactSession } from "../../session.ts";
import { ownTurns, type State } from "../../state.ts";
import { sideRequestToAny } from "../../turn/side-request.ts";
import { guidedSteps } from "../guided/index.ts";
import type { Advice } from "../strategy.ts";
import type { Offer } from "../turn-format.ts";
import { TEXT_LENGTH, taskOf } from "./questions.ts";

const MAX_RESULTS = 6;
const VETOES = [
  "blocked",
  "no_change",
  "not_requested",
  "other_change",
  "condition_not_met",
  "no_such_record",
  "other_owner",
  "other_period",
  "unknown_time",
];

/** With no newer result, the model would only choose the same step again. */
const resultsSeen = memo((_: ReactSession): { last?: CallState } => ({}));

/** Whether the last round only repeated earlier calls, or was the second in a row in which all failed. */
export function isStuck(state: State): boolean {
  const [last = [], before = []] = ownTurns(state)
    .filter(({ calls }) => calls.length > 0)
    .slice(-2)
    .reverse()
    .map(({ calls }) => calls.map(({ observation }) => observation?.error));
  return before.length > 0 && (last.every((code) => code === "repeated") || [...last, ...before].every(Boolean));
}

/** What a person, a guard or a check on a write has said would be missing from the question, and may forbid the step. */
function hasOnlyTaskAndResults({ history, state }: ReactSession): boolean {
  const isOwn = ({ kind, place }: Block): boolean => place[0] === history.runNo && kind !== "person" && kind !== "seed";
  const wasJudged = ({ review, outcomeReview, observation }: CallState): boolean =>
    review !== undefined || outcomeReview !== undefined || VETOES.includes(observation?.error ?? "");
  return (
    state.steering.length === 0 &&
    history.blocks.every(isOwn) &&
    !state.turns.some(({ calls }) => calls.some(wasJudged))
  );
}

/** Resolves to advice that holds the model to the step, if that is a call which it has not made. */
export async function freshStep(session: ReactSession): Promise<Advice | "halted" | undefined> {
  const { state, config } = session;
  const systemText = session.systemText();
  await session.history.catchUp();
  if (!hasOnlyTaskAndResults(session)) return undefined;
  const { listed: tools, specs: callable } = await session.toolbox();
  const offer: Offer = { systemText, tools, callable, keepsTools: false, output: config.output?.json, without: [] };
  const steps = guidedSteps(true);
  const { system, format } = steps.shape(offer);
  const results = state.turns
    .flatMap(({ calls }) => calls)
    .filter(({ observation }) => !observation?.error)
    .slice(-MAX_RESULTS);
  const seen = resultsSeen(session);
  if (seen.last === results.at(-1)) return undefined;
  seen.last = results.at(-1);
  const task = clip(taskOf(session), TEXT_LENGTH);
  const question = [
    "These calls have been made:",
    ...results.map(lineOf),
    "",
    `Take the next step for this request: ${task}`,
  ];
  const said = await sideRequestToAny(session, {
    purpose: "fresh_step",
    system,
    question: question.join("\n"),
    format,
  });
  if (said === "halted") return said;

  const step = steps.read({ content: textParts(said.text) }, offer);
  const call = step.kind === "calls" ? step.calls[0] : undefined;
  return call && callNext(state, call.name, call.args);
}

/** Advice that holds the model to this call, unless it has made it before. */
export function callNext({ turns }: State, tool: string, args: JsonObject): Advice | undefined {
  const key = canonical(args);
  if (turns.some(({ calls }) => calls.some((call) => call.name === tool && keyOf(call) === key))) return undefined;
  return { feedback: `Call ${tool} with ${JSON.stringify(args)} next.`, retry: { tool, choices: [args] } };
}

function lineOf({ name, args, observation }: CallState): string {
  return `${name} ${JSON.stringify(args)} gave: ${observation && clip(textOfObservation(observation), TEXT_LENGTH)}`;
}
