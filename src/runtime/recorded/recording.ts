// What a replay needs of its original: how it began, the calls that it made, and what a person told it.

import type { RecordedCall, Replay } from "../../core/facts.ts";
import { type JsonObject, toJson } from "../../core/json.ts";
import { textOf } from "../../core/messages.ts";
import { invalidOption } from "../../core/options.ts";
import type { RunRow } from "../../core/store.ts";
import type { Engine } from "../../engine/engine.ts";
import { Log } from "../../engine/log.ts";
import { todoList, traceReader } from "../../react/long/built-in-tools.ts";
import type { State } from "../../react/state.ts";
import type { State as ScriptState } from "../../tools/code/state.ts";
import type { CallState } from "../../tools/pipeline/calls.ts";
import { editOf } from "../../tools/pipeline/calls.ts";
import { callsOf } from "../../tools/pipeline/earlier-writes.ts";

import { type Facts, readReactRun, startOfCopy } from "./copy.ts";

/** A call with one of these errors was up to a person or to the world. Any other that did not run was refused by the agent itself. */
const NOT_THE_AGENTS_DOING = new Set(["denied", "not_inspected", "steered", "not_recorded"]);

export interface TurnCall {
  turn: number;
  call: CallState;
  delegated: boolean;
  order?: number;
}

/** The facts that a replay of the run starts with. That of a fork starts where the fork did. */
export async function startOfReplay(
  engine: Engine,
  row: RunRow,
  how: Pick<Replay, "liveReads" | "skipsChildren">,
  verb: string,
): Promise<{ facts: Facts; original: Facts }> {
  const original = await readReactRun(engine.storage, row, verb);
  if (!row.ended || row.status === "cancelled")
    throw invalidOption(
      `Run "${row.id}" cannot be ${verb}, since it ${row.ended ? "was cancelled" : "has not ended"}.`,
    );
  if (original[0].replay)
    throw invalidOption(
      `Run "${row.id}" is a replay, and cannot be ${verb}. Its original is "${original[0].origin?.runId}".`,
    );
  const log = Log.of(row, original, engine.setup.readers);
  const copied = original.slice(1, Math.max(1, original.findLastIndex(({ type }) => type === "forked") + 1));
  const calls = (await callsMade(engine, log, copied.length, !how.skipsChildren)).map(recordOf);
  const needed = [...copied, ...calls.map(({ observation }) => observation)];
  const { memoryKey: _key, ...started } = await startOfCopy(engine.storage, row, original[0], needed);
  const { status, output, usage } = log.result();
  const outcome = { status, usage, ...(output !== undefined && { output: toJson(output) }) };
  // A fork's own message, and those that it copied, are in the facts.
  const waiting = (Log.of(row, original.slice(0, copied.length + 1), engine.setup.readers).state as State).steering;
  const steering = steeringOf(log.state as State, copied.length).slice(waiting.length > 0 ? 1 : 0);
  const at = copied.length > 0 ? started.at : Date.now();
  return {
    facts: [{ ...started, at, budget: log.budget, replay: { calls, steering, outcome, ...how } }, ...copied],
    original,
  };
}

function steeringOf({ entries }: State, after: number): Replay["steering"] {
  let turns = 0;
  return entries.flatMap((entry) => {
    if (entry.kind === "turn") turns++;
    return entry.kind === "person" && entry.position > after
      ? [{ after: turns, message: textOf(entry.messages[0]?.content ?? []) }]
      : [];
  });
}

/** The calls of the turns after a position, each child's right after the call that started it. */
export async function callsMade(engine: Engine, log: Log, after: number, withChildren: boolean): Promise<TurnCall[]> {
  const made: TurnCall[] = [];
  async function add(owner: Log, call: CallState, turn: number, order?: number): Promise<void> {
    const { observation, attempts, name } = call;
    if (!observation || name === todoList.name || name === traceReader.name) return;
    if (attempts === 0 && !NOT_THE_AGENTS_DOING.has(observation.error ?? "")) return;
    const no = withChildren ? owner.children.get(call.request.id)?.no : undefined;
    const row = no === undefined ? undefined : await engine.storage.find(no);
    const child = row && (await engine.read(row));
    const delegated = child !== undefined && child.started.program !== "actions";
    made.push({ turn, call, delegated, order });
    if (!delegated) return;
    const settled = child.started.program === "script" ? (child.state as ScriptState).settled : [];
    const orders = new Map(settled.map((inner, place) => [inner, place]));
    for (const inner of allCallsOf(child)) await add(child, inner, turn, orders.get(inner));
  }
  let turn = 0;
  for (const entry of (log.state as State).entries) {
    if (entry.kind !== "turn") continue;
    turn++;
    if (entry.position > after) for (const call of entry.turn.calls) await add(log, call, turn);
  }
  return made;
}

function allCallsOf(log: Log): CallState[] {
  if (log.started.program === "script") return [...(log.state as ScriptState).made.keys()];
  return log.started.program === "react"
    ? (log.state as State).turns.flatMap(({ calls }) => calls)
    : callsOf(log).started;
}

/** Without a person's edit, and without what a small model's check left out. */
export function argsAsGiven({ request, leftOut = [] }: CallState): JsonObject {
  return Object.fromEntries(
    Object.entries((request.inner ?? request).args).filter(([name]) => !leftOut.includes(name)),
  );
}

function recordOf({ turn, call, delegated, order }: TurnCall): RecordedCall {
  const { type: _type, callId: _id, at: _at, ...observation } = call.observation as unknown as JsonObject;
  const recorded: RecordedCall = { turn, name: call.name, args: argsAsGiven(call), observation };
  if (call.attempts > 0) recorded.effect = call.effect;
  if (call.attempts > 0 && editOf(call)) recorded.edited = call.args;
  if (delegated) recorded.delegated = true;
  else if (order !== undefined) recorded.order = order;
  return recorded;
}
