// The result of an interrupted write that took effect, as a person or `onInterrupted` reports it.
import { asText, toJson } from "../../core/json.ts";
import { type Checker, checkerOf, type Schema } from "../../core/schema.ts";
import type { Tool } from "../../core/tool.ts";
import { quoteLongIntegers } from "../../replies/numbers.ts";
import { unpack } from "../returns.ts";
import type { CallState } from "./calls.ts";
import type { ContextChanges } from "./context.ts";
import { recordResult } from "./result.ts";
import type { CallOutcome, ToolSession } from "./session.ts";

/**
 * A model can read any words in place of a result. A script would take them for the result and act on them, so it gets
 * only what fits the tool's `output`. `readings` are the values that the report may mean, the likeliest first.
 */
export async function recordReported(
  session: ToolSession,
  call: CallState,
  tool: Tool,
  readings: readonly unknown[],
  notes: ContextChanges = {},
): Promise<CallOutcome> {
  const record = (result: unknown, changes = notes): Promise<CallOutcome> =>
    recordResult(session, call, tool, result, changes);
  if (!session.inScript) return record(readings[0] ?? "Done.");
  let why = "No result was given for it.";
  for (const reading of readings) {
    const { result, wait } = unpack(reading);
    if (wait) return record(reading);
    if (result === undefined || (result === null && !tool.output)) continue;
    const problem = tool.output && (await problemWith(result, tool.output));
    if (problem === undefined) return record(reading);
    why = `What was given for it does not fit its output (${problem}): ${asText(toJson(result))}`;
  }
  return record(why, { ...notes, resultUnknown: true });
}

/** A person at a terminal or a form can only write text. As in an answer, that of an object or a list is read as JSON. */
export function readingsOf(given: unknown): unknown[] {
  if (typeof given !== "string") return [given];
  try {
    const parsed: unknown = JSON.parse(quoteLongIntegers(given));
    return typeof parsed === "object" ? [parsed, given] : [given, parsed];
  } catch {
    return [given];
  }
}

async function problemWith(result: unknown, output: Schema): Promise<string | undefined> {
  return (await asDeclared(output).check(toJson(result))).problem;
}

/** The JSON form is what the script was written against, and it coerces nothing. Some schemas have none. */
function asDeclared(output: Schema): Checker {
  const checker = checkerOf(output, "The output");
  try {
    return checkerOf(checker.json, "The output");
  } catch {
    return checker;
  }
}
