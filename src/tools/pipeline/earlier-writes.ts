// Writes that were made before a fork, a new branch of a thread or an escalation, and must not be repeated unnoticed.

import type { PastWrite } from "../../core/facts.ts";
import { canonical, type JsonObject, toJson } from "../../core/json.ts";
import type { RunView } from "../../core/program.ts";
import type { Tool } from "../../core/tool.ts";
import { shapeOf } from "../tool.ts";
import { type CallState, type Calls, editOf, keyOf } from "./calls.ts";
import type { ToolSession } from "./session.ts";

/** Every program keeps its calls under this name. */
export function callsOf({ state }: Pick<RunView, "state">): Calls {
  return (state as { calls: Calls }).calls;
}

/** Each of these calls that wrote, and each write of the child runs that they started. */
export async function writesIn(
  run: Pick<RunView, "readChild">,
  calls: readonly CallState[],
  counts = (_: CallState): boolean => true,
): Promise<PastWrite[]> {
  const writes: PastWrite[][] = [];
  for (const call of calls) {
    const { name, args, request } = call;
    const child = await run.readChild(request.id);
    // An action is the user's own code, which may write without a tool.
    const mayWrite = call.effect === "write" && (!child || child.program === "actions");
    if (mayWrite && counts(call)) {
      writes.push([{ name, args, outcome: "ran" }]);
      const asked = (request.inner ?? request).args;
      if (editOf(call) && canonical(asked) !== keyOf(call)) writes.push([{ name, args: asked, outcome: "edited" }]);
    }
    if (child) writes.push(await writesIn(child, callsOf(child).started, counts));
  }
  return distinctWrites(writes);
}

export function distinctWrites(lists: readonly (readonly PastWrite[])[]): PastWrite[] {
  return [...new Map(lists.flat().map((write) => [canonical(write), write])).values()];
}

/** `args` are the call's validated arguments. */
export async function isAmong(
  writes: readonly PastWrite[],
  call: CallState,
  tool: Tool,
  args: unknown,
): Promise<boolean> {
  for (const write of writes)
    if (write.name === call.name && (await hasSameArguments(write.args, call, tool, args))) return true;
  return false;
}

/** Arguments that are written differently, such as with a default spelt out, are the same if the tool would get the same. */
export async function hasSameArguments(
  other: JsonObject,
  call: CallState,
  tool: Tool,
  args: unknown,
): Promise<boolean> {
  if (canonical(other) === keyOf(call)) return true;
  const checked = await shapeOf(tool).input.check(toJson(other));
  return checked.problem === undefined && canonical(toJson(checked.value)) === canonical(toJson(args));
}

/** The calls that a person denied. A new branch must not hide that from the next reviewer. */
export function denialsIn(calls: readonly CallState[]): PastWrite[] {
  const denied = calls.filter(({ review }) => review?.decided?.decision.decision === "deny" && !review.decided.expired);
  return denied.map(({ name, args }) => ({ name, args, outcome: "denied" }));
}

/**
 * What became of the same call in the run that this one branches from. A child that acts only through tools is let start,
 * since each of its own writes is asked about.
 */
export async function earlierWrite(
  { io }: ToolSession,
  call: CallState,
  tool: Tool,
  args: unknown,
): Promise<PastWrite["outcome"] | undefined> {
  if (tool.effect === "read" || actsOnlyThroughTools(tool)) return undefined;
  const original = await io.readUnendedOriginal();
  const since = original ? await writesIn(original, callsOf(original).started) : [];
  const all = [...(io.earlierWrites ?? []), ...since];
  for (const outcome of ["ran", "edited", "denied"] as const) {
    const writes = all.filter((write) => write.outcome === outcome);
    if (await isAmong(writes, call, tool, args)) return outcome;
  }
  return undefined;
}

/** Whether it can do nothing but call other tools, each through the pipeline. A replay can then let it run. */
export function actsOnlyThroughTools(tool: Tool): boolean {
  return "runsInReplay" in tool && tool.runsInReplay === true;
}

/** What a reviewer is asked about a call that has such a past. */
export function questionAfter(outcome: PastWrite["outcome"], name: string): string {
  const where = "in the run that this one branches from";
  if (outcome === "edited") return `This call of ${name} already ran ${where}, after a person edited it. Run it again?`;
  if (outcome === "denied") return `${name} was denied with these arguments ${where}. Run it?`;
  return `${name} already ran with these arguments ${where}. Run it again?`;
}
