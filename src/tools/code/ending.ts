// How a script's run ends, and what the model is told of it.
import type { Ended } from "../../core/facts.ts";
import { asText, type Json, type JsonObject } from "../../core/json.ts";
import { clip, counted } from "../../core/text.ts";
import type { Target } from "../../core/tool.ts";
import type { CallState } from "../pipeline/calls.ts";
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

function failureText({ code, made, logs }: State, { message, line }: Failure): string {
  const lines = code.split("\n");
  // An error at the end of the code is found in the line that closes its function.
  const number = line === undefined ? undefined : Math.min(line, lines.length);
  const cause =
    number === undefined
      ? `The script failed. ${message}`
      : `The script failed at line ${number}: ${message}\n${number} | ${clip(lines[number - 1]?.trim() ?? "", 200)}`;
  const calls = [...made.keys()];
  const done = calls.filter(({ effect, observation }) => effect === "write" && !observation?.error);
  const effects = section(
    "These calls had already taken effect, so do not make them again",
    done,
    (call) => `${callText(call)} → ${outcomeText(call, 100)}`,
    Infinity,
  );
  const changedNothing = calls.length > 0 && !calls.some(isBegunWrite);
  return [
    cause,
    ...(changedNothing ? ["No call that writes had begun."] : effects),
    ...failures(calls),
    ...edits(calls),
    ...logged(logs),
  ].join("\n\n");
}

function failures(calls: readonly CallState[]): string[] {
  const failed = calls.filter(({ observation }) => observation?.error);
  const [begun, others] = [failed.filter(isBegunWrite), failed.filter((call) => !isBegunWrite(call))];
  const lineOf = (call: CallState): string => `${callText(call)}: ${outcomeText(call, 300)}`;
  return [
    ...section("These writes began and did not succeed", begun, lineOf, Infinity),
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

export function callText({ name, args }: { name: string; args: JsonObject }): string {
  return `${clip(name, 100)}(${clip(JSON.stringify(args), 200)})`;
}

function outcomeText({ observation }: CallState, length: number): string {
  return clip(asText(observation?.result ?? null), length).replaceAll("\n", " ");
}
