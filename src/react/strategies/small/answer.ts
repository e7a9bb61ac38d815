// Finds what a small model's answer claims and no result supports: an id, a number or an action.
import { asText, isObject, type Json, type JsonSchema } from "../../../core/json.ts";
import { listed } from "../../../core/text.ts";
import type { Toolbox } from "../../../tools/toolbox.ts";
import type { ReactSession } from "../../session.ts";
import type { State } from "../../state.ts";
import { notGiven } from "../answer-ids.ts";
import { Evidence, isNamedAsId, type Leaf, leavesOf, looksLikeId, wordsOf } from "../evidence.ts";
import type { Objection } from "../strategy.ts";
import { foundNothing } from "./advice.ts";
import { changeWithoutWrites } from "./no-writes.ts";
import { canBeDerived, isOneStepFrom, numbersIn } from "./numbers.ts";
import { taskOf } from "./questions.ts";
import { isNamed, listedAs } from "./records.ts";
import { workOut } from "./working.ts";

/** A shorter word of a tool's name, such as "get", begins too many others. */
const SHORTEST_STEM = 4;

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
    return unknownValues(session, leaves, evidence) ?? changeWithoutWrites(session, leavesOf(answer), evidence);
  const working = await workOut(session, evidence);
  if (working === "halted") return working;
  const feedback = `You have now worked it through, and concluded: ${working.conclusion}\nFinish with that conclusion.`;
  return { claims: [], reason: "Its number was not worked out.", feedback, working: working.text };
}

/** Whether a number was to be computed, and neither a tool nor the model's thoughts have done that. */
function needsWorking(session: ReactSession, leaves: readonly Leaf[], evidence: Evidence): boolean {
  const { state, config } = session;
  if (state.setup?.protocol !== "guided" || state.working !== undefined || !config.output) return false;
  const given = numbersIn(taskOf(session));
  const stated = numbersIn(evidence.results.flatMap(({ text, failed }) => (failed ? [] : text)).join("\n"));
  const isShown = (value: number): boolean =>
    stated.includes(value) ||
    (!given.includes(value) && thoughtsOf(state).includes("=") && numbersIn(thoughtsOf(state)).includes(value));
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

/** A number on a closed scale is a judgement. */
function isRating(key: string, schema: JsonSchema | undefined): boolean {
  const field = key === "" ? schema : isObject(schema?.properties) && schema.properties[key];
  return isObject(field) && (field.enum !== undefined || (field.minimum !== undefined && Number(field.maximum) <= 100));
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

/** A call that was held back as needless takes nothing from what the model already knew. */
function endsInFailure({ turns }: State): boolean {
  const needless = ["repeated", "not_requested", "condition_not_met"];
  const calls = turns.findLast((turn) =>
    turn.calls.some(({ observation }) => !needless.includes(observation?.error ?? "")),
  )?.calls;
  return calls?.every((call) => call.observation?.error || foundNothing(call)) ?? false;
}

/** A true flag, or a word of the text, that is named after a write tool which has not succeeded: `refunded`, after `refund_order`. It stands if it is given again where it may be a denial in words, or a state that a result tells of. */
function actionNotTaken(
  { state, config }: ReactSession,
  toolbox: Toolbox,
  leaves: readonly Leaf[],
  evidence: Evidence,
): Objection | undefined {
  const said = leaves.flatMap(({ key, value }) =>
    config.output ? (value === true ? wordsOf(key) : []) : wordsOf(String(value)),
  );
  const done = state.calls.started.filter(({ observation }) => !observation?.error);
  // In a sentence the bare verb claims nothing, as in "nothing to refund". A model that is doubted for it goes looking for something to do.
  const claiming = (name: string): string[] =>
    config.output ? said : said.filter((word) => word !== wordsOf(name)[0]);
  const isClaimed = (name: string): boolean =>
    isNamedAfter(name, claiming(name)) && !done.some((call) => wordsOf(call.name)[0] === wordsOf(name)[0]);
  const found = evidence.results.flatMap(({ text, failed, call }) =>
    failed ? [] : `${text} ${toolbox.get(call?.name ?? "")?.description}`,
  );
  const mayStand = (name: string): boolean =>
    !config.output ||
    found
      .join()
      .toLowerCase()
      .includes(wordsOf(name)[0] ?? "");
  const claims = toolbox
    .tools()
    .filter(({ name, effect }) => effect !== "read" && isClaimed(name) && !(mayStand(name) && state.doubted.has(name)))
    .map(({ name }) => name);
  if (claims.length === 0) return undefined;
  return { claims, reason: `${listed(claims)} has not been run with success. Do not say that it has.` };
}

/** A false flag that is named after a write which succeeded. It stands if it is given again, since a result may have said no. */
function actionDenied({ calls, doubted }: State, leaves: readonly Leaf[]): Objection | undefined {
  for (const { key } of leaves.filter(({ key, value }) => value === false && !doubted.has(key))) {
    const done = calls.started.find(
      ({ name, effect, observation }) => effect === "write" && !observation?.error && isNamedAfter(name, wordsOf(key)),
    );
    if (!done) continue;
    const reason = `${done.name} has been run, and ${key} says that it has not.`;
    return { claims: [key], reason, feedback: `${reason} Finish again, with what its result shows.` };
  }
  return undefined;
}

function isNamedAfter(tool: string, words: readonly string[]): boolean {
  const [verb = ""] = wordsOf(tool);
  return verb.length >= SHORTEST_STEM && words.some((word) => word.startsWith(verb));
}
