// Holds back the calls of a small model that would do harm, or rest on values that it made up.
import type { JsonObject } from "../../../core/json.ts";
import { listed } from "../../../core/text.ts";
import type { Tool } from "../../../core/tool.ts";
import { isScriptTool } from "../../../tools/pipeline/agent-tool.ts";
import type { CallState, Observation } from "../../../tools/pipeline/calls.ts";
import { failure } from "../../../tools/pipeline/session.ts";
import { shapeOf } from "../../../tools/tool.ts";
import type { ReactSession } from "../../session.ts";
import { ownTurns, type Turn } from "../../state.ts";
import { notGiven } from "../answer-ids.ts";
import { Evidence, isNamedAsId, mentions } from "../evidence.ts";
import type { Finding } from "../strategy.ts";
import { foundNothing } from "./advice.ts";
import {
  type Argument,
  argumentsOf,
  describesItself,
  inventedOptions,
  labelAndId,
  otherKindOfId,
} from "./arguments.ts";
import { type CheckedCall, isSame, untried, wasRefused } from "./checked-call.ts";
import { otherWeekday } from "./date-checks.ts";
import { numbersIn } from "./numbers.ts";
import { isLookup, sortTools } from "./tool-kinds.ts";
import { checkWrite } from "./write-check.ts";

/** A failure may pass, so a call that failed may be made once more. */
const MAX_FAILURES = 2;

export async function checkCalls(session: ReactSession, round: Turn): Promise<Map<CallState, Finding> | "halted"> {
  const [toolbox, evidence] = [await session.toolbox(), await Evidence.of(session)];
  const isGuided = round.setup.protocol === "guided";
  if (isGuided && (await sortTools(session, toolbox.tools()))) return "halted";
  const findings = new Map<CallState, Finding>();
  for (const call of round.calls) {
    const tool = toolbox.find(call.request);
    if (!tool) continue;
    const all = isScriptTool(tool) ? [] : argumentsOf(call.args, shapeOf(tool).spec.parameters, evidence);
    // A search without a filter finds more. A write without an argument may do something else, so that is only questioned.
    const leftOut = call.effect === "read" ? filtersToLeaveOut(call, all, evidence, round) : [];
    const args = all.filter(({ name }) => !leftOut.includes(name));
    const checked: CheckedCall = { state: session.state, toolbox, evidence, call, tool, args };
    let refusal =
      repeated(checked) ??
      nestedCall(checked) ??
      unknownIds(checked) ??
      mistakenId(checked) ??
      labelledId(checked) ??
      extraArguments(checked) ??
      otherWeekday(session, checked);
    // A person's review is the better check.
    if (!refusal && isGuided && tool.requiresReview !== true && !isScriptTool(tool)) {
      const verdict = await checkWrite(session, checked);
      if (verdict === "halted") return verdict;
      if (verdict !== "allowed") refusal = verdict;
    }
    if (refusal) findings.set(call, { refusal });
    else if (leftOut.length > 0) findings.set(call, { leftOut });
  }
  return findings;
}

/** A choice from a list may be rightly inferred, and then the model has thought of it. A search for nothing at all is not what it meant. */
function filtersToLeaveOut(call: CallState, args: readonly Argument[], evidence: Evidence, { reply }: Turn): string[] {
  const blank = args.filter(({ name, optional }) => optional && call.args[name] === "");
  const isInferred = ({ isChoice, value }: Argument): boolean =>
    isChoice && (!reply.thought || mentions(reply.thought, value));
  const invented = inventedOptions(args, evidence).filter((each) => !isInferred(each));
  const names = [...new Set([...blank, ...invented].map(({ name }) => name))];
  return names.length < Object.keys(call.args).length ? names : [];
}

/** Once a write has come between, the same read is news, and the same write may be wanted if the model insists. */
function repeated({ state, toolbox, call, tool }: CheckedCall): Observation | undefined {
  const { started } = state.calls;
  const last = started.findLastIndex((earlier) => isSame(earlier, call));
  if (last < 0 || tool.repeatable) return undefined;
  const hasFailed = ({ observation }: CallState): boolean => observation?.error !== undefined;
  const isOvertaken = started
    .slice(last)
    .some((later) => !isLookup(state, later) && later.name !== call.name && !hasFailed(later));
  if (hasFailed(started[last] as CallState)) {
    if (isOvertaken || started.filter((earlier) => isSame(earlier, call)).length < MAX_FAILURES) return undefined;
    return failure("repeated", `Not run again: this call keeps failing.${untried(state, toolbox)}`);
  }
  // The pipeline knows best whether the model still has a read's result before it.
  if (call.effect === "read" && (isOvertaken || state.compaction || state.calls.reads.size > 0)) return undefined;
  if (isOvertaken && wasRefused(state, call, "repeated")) return undefined;
  if (foundNothing(started[last] as CallState))
    return failure("repeated", `Not run again: this found nothing.${untried(state, toolbox)}`);
  return failure(
    "repeated",
    "Not run again: you have done this already, and it worked. Take the next step, or finish with its result.",
  );
}

/** `to: "find_owner('A-7')"`, as if the call would be made for it. */
function nestedCall({ toolbox, evidence, args }: CheckedCall): Observation | undefined {
  for (const { key, value } of args) {
    const name = /^\W*([\w-]+)\(.*\)\S*$/.exec(String(value))?.[1];
    if (name && toolbox.get(name) && !mentions(evidence.given, value))
      return failure(
        "unknown_id",
        `Not run: ${key} has to be a value, not a call. Call ${name} first, and use its result.`,
      );
  }
  return undefined;
}

/** A write never runs on an id from nowhere. A read is questioned once, and so is a write on what may be a new name. */
function unknownIds({ state, toolbox, evidence, call, args }: CheckedCall): Observation | undefined {
  if (evidence.hasFiles) return undefined;
  // "150000" may be an amount, which was given as 150,000.
  const isAmount = ({ key, value }: Argument): boolean =>
    !isNamedAsId(key) && /^[1-9]\d*$/.test(String(value)) && numbersIn(evidence.text).includes(Number(value));
  const isUnknown = (each: Argument): boolean =>
    each.value === "" ? !each.optional : !evidence.holds(each.value) && !isAmount(each);
  const isKey = ({ key, value, isChoice }: Argument): boolean =>
    !isChoice &&
    /^\p{L}\S*$/u.test(String(value)) &&
    toolbox.tools().some((tool) => isLookup(state, tool) && takes(tool, key));
  const isFirstTry = !ownTurns(state).some(({ calls }) => calls.some((each) => each !== call && isSame(each, call)));
  const isDoubted = (each: Argument): boolean =>
    call.effect === "write"
      ? each.isId || (isFirstTry && (each.value === "" || isKey(each) || describesItself(each)))
      : isFirstTry && (each.isId || describesItself(each));
  const ids = args.filter((each) => isDoubted(each) && isUnknown(each)).map(({ value }) => value);
  if (ids.length === 0) return undefined;
  return failure(
    "unknown_id",
    `Not run: ${notGiven(ids)} Do not guess: find the real value first.${untried(state, toolbox)}`,
  );
}

/** A pet's id where a visit's belongs. It is questioned once, since a user's id may rightly be an owner's. */
function mistakenId({ state, toolbox, evidence, call, args }: CheckedCall): Observation | undefined {
  if (wasRefused(state, call, "mistaken_id")) return undefined;
  for (const argument of args) {
    const kind = otherKindOfId(argument, evidence);
    const takers = toolbox.tools().filter((tool) => isLookup(state, tool) && kind && takes(tool, kind));
    if (takers.length === 0) continue;
    const how = `Get the ${argument.key} first, with ${takers.map(({ name }) => name).join(" or ")}.`;
    return failure(
      "mistaken_id",
      `Not run: ${JSON.stringify(argument.value)} is the ${kind}, not the ${argument.key}. ${how}`,
    );
  }
  return undefined;
}

/** "Order 9" for the argument `order`. It is questioned once, since a room may really be called "Room 4". */
function labelledId({ state, evidence, call, args }: CheckedCall): Observation | undefined {
  if (wasRefused(state, call, "mistaken_id")) return undefined;
  for (const { key, value, isChoice } of args) {
    const { label, id } = labelAndId({ key, value }) ?? {};
    if (isChoice || !label) continue;
    const isName = evidence.resultsWith(value).some(({ text }) => text.includes(JSON.stringify(value)));
    if (!isName) return failure("mistaken_id", `Not run yet: give the ${key} as "${id}", without the word "${label}".`);
  }
  return undefined;
}

function extraArguments({ state, evidence, call, args }: CheckedCall): Observation | undefined {
  const isSecondTry = ownTurns(state)
    .at(-2)
    ?.calls.some(({ observation }) => observation?.error === "extra_arguments");
  const names = new Set(inventedOptions(args, evidence).map(({ name }) => name));
  if (call.effect === "read" || isSecondTry || names.size === 0) return undefined;
  const rest: JsonObject = Object.fromEntries(Object.entries(call.args).filter(([name]) => !names.has(name)));
  const advice = `Unless it follows from the request, call ${call.name} again with only ${JSON.stringify(rest)}.`;
  return failure("extra_arguments", `Not run yet: nobody gave a value for ${listed(names)}. ${advice}`);
}

function takes(tool: Tool, argument: string): boolean {
  return Object.hasOwn(shapeOf(tool).spec.parameters.properties ?? {}, argument);
}
