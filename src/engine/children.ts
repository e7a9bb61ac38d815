import { TreadleError } from "../core/errors.ts";
import type { Stamped, Started } from "../core/facts.ts";
import type { Json } from "../core/json.ts";
import type { InlineProgram } from "../core/program.ts";
import type { Result } from "../core/result.ts";
import type { RunRow } from "../core/store.ts";
import { eachRun } from "../core/store.ts";
import type { Binding, Engine } from "./engine.ts";
import { requestCancel } from "./inbox.ts";
import type { ChildAdvancer, NestedOptions, RunIo } from "./io.ts";
import type { Log } from "./log.ts";

const MAX_DEPTH = 16;

type Settle = (engine: Engine, row: RunRow, options: NestedOptions) => Promise<Log>;

export interface ChildRuns {
  advance: ChildAdvancer;
  /** Asks every unended child to cancel. With `andWait`, also ends those that nobody is advancing. */
  cancel(parent: RunIo, andWait: boolean): Promise<void>;
}

/** A child is settled as any run is. That is the engine's one recursion, so the function is passed in. */
export function childRuns(settle: Settle): ChildRuns {
  return {
    advance: (...call) => advanceChild(settle, ...call),
    cancel: (parent, andWait) => cancelChildren(settle, parent, andWait),
  };
}

/** A child is advanced by the command that it serves, so it needs no key, slot or lookup by name of its own. */
async function advanceChild(
  settle: Settle,
  io: RunIo,
  callId: string,
  agent: object,
  input: Json,
  { messages }: Pick<Started, "messages"> = {},
): Promise<Result | "unfinished"> {
  const { engine, run, started } = io;
  if (io.lineage().length > MAX_DEPTH) {
    throw new TreadleError("too_deep", `Agents may call one another ${MAX_DEPTH} levels deep, and no more.`);
  }
  const binding = await childBinding(io, agent);
  const first: Stamped<Started> = {
    type: "started",
    at: Date.now(),
    program: binding.program,
    uid: `${started.uid}-${callId}`,
    input: binding.scrub(input),
    context: started.context,
    messages,
  };
  const id = `${run.id}~${callId}`;
  const child = { scope: run.scope, id, agent: binding.name, job: null, key: null, parent: run.no };
  const { row } = await engine.storage.admit(child, [first]);
  if (row.parent !== run.no)
    throw new TreadleError("id_conflict", `The id "${id}" is needed for a child run, and is taken.`);
  if (row.agent !== binding.name) {
    throw new TreadleError("wrong_agent", `Run "${id}" belongs to the agent "${row.agent}", not "${binding.name}".`);
  }
  if (io.log.cancellation) await requestCancel(engine, row, { cause: io.log.cancellation.cause });

  for (;;) {
    const { wakes } = io.log;
    const { yieldSignal, stopSignal } = io.options;
    const log = await settle(engine, row, { binding, parent: { io, callId }, yieldSignal, stopSignal });
    const waiting = !log.ended && log.paused !== undefined && log.paused.status !== "failed";
    // Mail that came just as the child parked must not be left unread.
    if (waiting && io.log.wakes !== wakes) continue;
    io.recordChild(callId, log, log.length, waiting ? { reviews: log.reviews(), waits: log.waits() } : undefined);
    if (log.ended) return log.result();
    // One that has not paused has yielded, and goes on when its parent does.
    if (log.paused && !waiting) io.halt(log.paused.reason);
    return "unfinished";
  }
}

export async function childBinding(parent: RunIo, agent: object | InlineProgram): Promise<Binding> {
  const own = parent.options.binding as Binding;
  return "createActor" in agent ? { ...own, ...agent, budget: undefined } : own.child(agent, parent);
}

async function cancelChildren(settle: Settle, io: RunIo, andWait: boolean): Promise<void> {
  const { engine, run, log } = io;
  for await (const row of eachRun(engine.storage, { parent: run.no })) {
    if (row.ended) continue;
    await requestCancel(engine, row, log.cancellation);
    if (!andWait) continue;
    const { reader, state } = await settle(engine, row, {});
    const served = [...log.children.values()].find(({ no }) => no === row.no);
    if (served && reader.cancelledCall && !log.ended) io.record(reader.cancelledCall(state, served.callId));
  }
}
