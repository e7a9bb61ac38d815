// How a script's run ends, and what the model is told of it.
import type { Ended } from "../../core/facts.ts";
import { asText, type Json, type JsonObject } from "../../core/json.ts";
import { clip, counted } from "../../core/text.ts";
import type { Target } from "../../core/tool.ts";
import type { CallState, Observation } from "../pipeline/calls.ts";
import { isUnbegunWrite } from "../pipeline/due-calls.ts";
import { wasCut } from "../pipeline/result.ts";
import type { Failure, State } from "./state.ts";

/** The output of a script's run. */
export type ScriptOutput = {
  value: Json;
  /** What the model is shown, if there is more to tell than the value. */
  text?: string;
  /** What its calls have read, for the tools of later turns that require an inspection. */
  inspected?: Target[];
  wrote: boolean;
};

/** Of the calls that changed nothing, so many are named. */
const MAX_LISTED = 20;

/** The errors of a call that ran to its end. */
const HIDDEN = new Set(["withheld", "bad_result"]);

/** The wait that lost a race would stay open, and take what a later one is for. */
const NO_RACES =
  "A call that waits for a signal, a time or an answer cannot be under way during Promise.race or Promise.any. Await it by itself. To limit the wait, use the tool's own deadline if it has one, and catch the error whose code is deadline_passed.";

const STUCK: Failure = { code: "script_error", message: "It waits for a promise that nothing will settle." };

export function endingOf(state: State): Ended {
  const { returned, failure = returned ? undefined : STUCK } = state;
  if (failure) {
    const reason = { code: failure.code, message: failureText(state, failure) };
    return { type: "ended", status: "failed", reason };
  }
  const output: ScriptOutput = { value: returned?.value ?? null, wrote: state.calls.started.some(isBegunWrite) };
  const text = successText(state);
  if (text !== undefined) output.text = text;
  const inspected = Array.from(state.calls.inspected, ([name, version]) =>
    version === undefined ? name : { name, version },
  );
  if (inspected.length > 0) output.inspected = inspected;
  return { type: "ended", status: "completed", output };
}

/** A script may catch an error and return as if all were well, so failed calls are named. They come first, since a long text is cut. */
function successText({ made, returned, logs }: State): string | undefined {
  const calls = [...made.keys()];
  const files = calls.flatMap(({ observation }) => observation?.files ?? []).length;
  const warnings = [
    returned?.early && "The script returned before all its calls had ended, so its value may leave some out.",
    ...failures(calls),
    ...edits(calls),
    files > 0 && `Its calls returned ${counted(files, "file")}, which neither a script nor you can be shown this way.`,
  ].filter(Boolean);
  const value = returned?.value;
  if (warnings.length === 0 && logs === "" && value !== undefined) return undefined;
  const result =
    value === undefined
      ? `The script made ${counted(calls.length, "call")} and returned nothing. You see only what it returns or logs.`
      : `The script returned:\n${asText(value)}`;
  return [...warnings, result, ...logged(logs)].join("\n\n");
}

function failureText(state: State, { message, line }: Failure): string {
  const lines = state.code.split("\n");
  // An error at the end of the code is found in the line that closes its function.
  const number = line === undefined ? undefined : Math.min(line, lines.length);
  const cause =
    number === undefined
      ? `The script failed. ${message}`
      : `The script failed at line ${number}: ${message}\n${number} | ${clip(lines[number - 1]?.trim() ?? "", 200)}`;
  return withWhatWasDone(cause, state);
}

export function cancelledText(state: State): string {
  return withWhatWasDone("The script was cancelled.", state);
}

function withWhatWasDone(cause: string, { made, logs }: State): string {
  const calls = [...made.keys()];
  const open = calls.filter(({ observation }) => !observation);
  const effects = section(
    "These calls had already taken effect, so do not make them again",
    calls.filter(tookEffect),
    (call) => `${callText(call)} → ${outcomeText(call, 100)}`,
    Infinity,
  );
  const changedNothing = calls.length > 0 && !calls.some(isBegunWrite);
  return [
    cause,
    ...(changedNothing ? ["No call that writes had begun."] : effects),
    ...section("These writes had begun, and may have taken effect", open.filter(isBegunWrite), callText, Infinity),
    ...section("These writes did not run", open.filter(isUnbegunWrite), callText, MAX_LISTED),
    ...failures(calls),
    ...edits(calls),
    ...logged(logs),
  ].join("\n\n");
}

function failures(calls: readonly CallState[]): string[] {
  const failed = calls.filter((call) => call.observation?.error && !tookEffect(call));
  const [begun, others] = [failed.filter(isBegunWrite), failed.filter((call) => !isBegunWrite(call))];
  const inDoubt = ({ observation }: CallState): boolean => observation?.error === "outcome_unknown";
  const refused = begun.filter((call) => !inDoubt(call));
  const lineOf = (call: CallState): string => `${callText(call)}: ${outcomeText(call, 300)}`;
  return [
    ...section("These writes may or may not have taken effect", begun.filter(inDoubt), lineOf, Infinity),
    ...section("These writes began and did not succeed", refused, lineOf, Infinity),
    ...section("These calls failed or did not run", others, lineOf, MAX_LISTED),
  ];
}

function edits(calls: readonly CallState[]): string[] {
  const edited = calls.filter(({ args, request }) => args !== request.args);
  const lineOf = (call: CallState): string => `${callText(call.request)} ran as ${callText(call)}`;
  return section("A person changed the arguments of these calls", edited, lineOf, Infinity);
}

function logged(logs: string): string[] {
  return logs === "" ? [] : [`It logged:\n${logs.trimEnd()}`];
}

function section(
  heading: string,
  calls: readonly CallState[],
  lineOf: (call: CallState) => string,
  most: number,
): string[] {
  if (calls.length === 0) return [];
  const lines = calls.slice(0, most).map((call) => `- ${lineOf(call)}`);
  if (calls.length > most) lines.push(`- and ${calls.length - most} more`);
  return [`${heading} (${calls.length}):\n${lines.join("\n")}`];
}

function isBegunWrite({ effect, attempts }: CallState): boolean {
  return effect === "write" && attempts > 0;
}

function tookEffect({ effect, observation }: CallState): boolean {
  return effect === "write" && observation !== undefined && (!observation.error || HIDDEN.has(observation.error));
}

/**
 * Why a script cannot go on past this call, if so. An error that it could catch would let it make a write again that has
 * taken effect, or may have.
 */
export function failureAt(call: CallState): Failure | undefined {
  const { error, result, resultUnknown } = call.observation as Observation;
  const stopped = (why: string): Failure => ({
    code: "script_error",
    message: `It was stopped at ${callText(call)}, ${why}`,
  });
  if (error === "raced_wait") return stopped(`since that waits. ${NO_RACES}`);
  if (call.effect !== "write") return undefined;
  if (error === "outcome_unknown") return stopped("which may or may not have taken effect. Find out before you go on.");
  if (!resultUnknown && !HIDDEN.has(error ?? "") && !wasCut(result)) return undefined;
  const why = wasCut(result) ? "It is too long to be kept." : outcomeText(call, 1000);
  return stopped(`which took effect, but whose result is unknown. ${why}\nGo on from there with a new script.`);
}

export function callText({ name, args }: { name: string; args: JsonObject }): string {
  return `${clip(name, 100)}(${clip(JSON.stringify(args), 200)})`;
}

function outcomeText({ observation }: CallState, length: number): string {
  return clip(asText(observation?.result ?? null), length).replaceAll("\n", " ");
}
