// Finds what a small model's answer claims and no result supports: an id, a number or an action.
import { asText, type Json } from "../../../core/json.ts";
import type { ReactSession } from "../../session.ts";
import type { State } from "../../state.ts";
import { notGiven } from "../answer-ids.ts";
import { Evidence, isNamedAsId, type Leaf, leavesOf, looksLikeId } from "../evidence.ts";
import type { Objection } from "../strategy.ts";
import { actionDenied, actionNotTaken } from "./action-claims.ts";
import { endsInFailure, fillerIn, isRating } from "./fillers.ts";
import { changeWithoutWrites } from "./no-writes.ts";
import { canBeDerived, isOneStepFrom, numbersIn } from "./numbers.ts";
import { taskOf } from "./questions.ts";
import { isNamed, listedAs } from "./records.ts";
import { feedbackOn, workOut } from "./working.ts";

export async function unsupportedClaims(
  session: ReactSession,
  answer: Json,
): Promise<Objection | "halted" | undefined> {
  const toolbox = await session.toolbox();
  if (toolbox.specs.length === 0) return undefined;
  const evidence = await Evidence.of(session);
  const leaves = session.config.output ? leavesOf(answer) : tokensOf(asText(answer));
  const action = actionNotTaken(session, toolbox, leaves, evidence) ?? actionDenied(session.state, leaves);
  if (action || evidence.hasFiles) return action;
  const ids = unknownIds(session, leaves, evidence);
  if (ids) return ids;
  if (!needsWorking(session, leaves, evidence))
    return (
      (await fillerIn(session, leaves, evidence)) ??
      unknownValues(session, leaves, evidence) ??
      changeWithoutWrites(session, leavesOf(answer), evidence)
    );
  const working = await workOut(session, evidence.results);
  if (working === "halted") return working;
  return { claims: [], reason: "Its number was not worked out.", feedback: feedbackOn(working), working: working.text };
}

/** Whether a number was to be computed, and neither a tool nor the model's thoughts have done that. */
function needsWorking(session: ReactSession, leaves: readonly Leaf[], evidence: Evidence): boolean {
  const { state, config } = session;
  if (state.setup?.protocol !== "guided" || state.working !== undefined || !config.output) return false;
  const given = numbersIn(taskOf(session));
  const stated = numbersIn(evidence.results.flatMap(({ text, failed }) => (failed ? [] : text)).join("\n"));
  // A thought is room enough for a sum of results or of two numbers, and not for a longer problem.
  const thoughts = stated.length > 0 || given.length <= 2 ? thoughtsOf(state) : "";
  const isShown = (value: number): boolean =>
    stated.includes(value) || (!given.includes(value) && thoughts.includes("=") && numbersIn(thoughts).includes(value));
  // With no number in the task, a plain sum of results stands, and what no arithmetic gives was made up.
  const isComputed = (value: number): boolean =>
    given.length > 0 || (!isOneStepFrom(value, evidence.text) && canBeDerived(value, evidence.text, thoughtsOf(state)));
  // One record's figure, where the task names none of the several that were listed, may stand for their sum or their largest.
  const isPicked = (value: number): boolean => {
    const listed = listedAs(value, evidence);
    return listed !== undefined && listed.others.length > 0 && !isNamed(listed, taskOf(session));
  };
  return leaves.some(
    ({ key, value }) =>
      typeof value === "number" &&
      !isRating(key, config.output?.json) &&
      (isShown(Math.abs(value)) ? isPicked(value) : isComputed(value)),
  );
}

function thoughtsOf({ turns }: State): string {
  return turns.map(({ reply, text, calls }) => `${reply.thought ?? ""} ${calls.length > 0 ? text : ""}`).join("\n");
}

function tokensOf(text: string): Leaf[] {
  return (text.match(/[\p{L}\d](?:[\p{L}\d@._-]*[\p{L}\d])?/gu) ?? []).map((value) => ({ key: "", value }));
}

/** An id cannot be inferred, so a field that holds one never passes. In prose, what looks like one may be a name. */
function unknownIds(
  { state, config }: ReactSession,
  leaves: readonly Leaf[],
  evidence: Evidence,
): Objection | undefined {
  const ids = leaves.filter(
    ({ key, value }) =>
      typeof value !== "boolean" &&
      (isNamedAsId(key) || (looksLikeId(value) && (config.output || !state.doubted.has(String(value))))),
  );
  const claims = ids.map(({ value }) => String(value)).filter((id) => id === "" || !evidence.holds(id));
  return claims.length > 0 ? { claims, reason: notGiven(claims) } : undefined;
}

/** A value may be inferred, and so stands if it is given again. It does not if all that the model last learnt was a failure. */
function unknownValues(
  { state, config }: ReactSession,
  leaves: readonly Leaf[],
  evidence: Evidence,
): Objection | undefined {
  if (!config.output) return undefined;
  const working = `${state.working ?? ""}\n${thoughtsOf(state)}`;
  const failed = endsInFailure(state);
  const claims = leaves
    .filter(({ key }) => !isRating(key, config.output?.json))
    .filter(({ value }) => typeof value === "number" && !canBeDerived(value, evidence.text, working))
    .map(({ value }) => String(value))
    .filter((number) => failed || !state.doubted.has(number));
  if (claims.length > 0) {
    const reason = `${notGiven(claims.map(Number))} If you worked it out, show the calculation.`;
    return { claims, reason };
  }
  if (!failed || state.doubted.has("")) return undefined;
  return { claims: [""], reason: "Your last call failed or found nothing, so the answer may have nothing to rest on." };
}
