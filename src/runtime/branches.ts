// A thread keeps all its runs. One that `replaces` another starts a branch, and the newest branch is the conversation.

import type { PastWrite } from "../core/facts.ts";
import { canonical } from "../core/json.ts";
import { eachRun, type RunRow } from "../core/store.ts";
import type { Engine } from "../engine/engine.ts";
import type { Log } from "../engine/log.ts";
import { threadKey } from "../engine/open.ts";
import type { State } from "../react/state.ts";
import { denialsIn, distinctWrites } from "../tools/pipeline/earlier-writes.ts";
import { writesOf } from "./stored-calls.ts";

/** The runs of the conversation, newest first. */
export async function* branchBackwards(engine: Engine, scope: string, thread: string): AsyncGenerator<Log> {
  let before = Infinity;
  for await (const row of eachRun(engine.storage, { scope, key: threadKey(thread), newestFirst: true }, 50)) {
    if (row.no >= before) continue;
    const log = await engine.read(row);
    before = log.started.replaces ?? before;
    yield log;
  }
}

/** The same, oldest first. */
export async function currentBranch(engine: Engine, scope: string, thread: string): Promise<Log[]> {
  const logs: Log[] = [];
  for await (const log of branchBackwards(engine, scope, thread)) logs.push(log);
  return logs.reverse();
}

/** This run and all that came after it on its thread, on any branch, newest first. */
export async function runsFrom({ storage }: Engine, { scope, key, no }: RunRow): Promise<RunRow[]> {
  const rows: RunRow[] = [];
  for await (const row of eachRun(storage, { scope, key: key as string, after: no - 1 })) rows.push(row);
  return rows.reverse();
}

/** The writes that a run in place of these would not know of: theirs, and those that they did not know of themselves. */
export async function writesLeftBehind(engine: Engine, rows: readonly RunRow[]): Promise<PastWrite[]> {
  const lists: PastWrite[][] = [];
  for (const row of rows) {
    const log = await engine.read(row);
    const calls = log.started.program === "react" ? (log.state as State).turns.flatMap((turn) => turn.calls) : [];
    lists.push(log.started.earlierWrites ?? [], await writesOf(engine, log), denialsIn(calls));
  }
  return distinctWrites(lists);
}

/** The writes of other branches that the run after this one still does not know of. */
export async function writesStillUnknown(engine: Engine, log: Log): Promise<PastWrite[] | undefined> {
  const { earlierWrites } = log.started;
  const madeAgain = new Set(earlierWrites && (await writesOf(engine, log)).map(canonical));
  return earlierWrites?.filter((write) => !madeAgain.has(canonical(write)));
}
