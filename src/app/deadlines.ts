import type { RunRow } from "../core/store.ts";
import { expireOverdue } from "../engine/inbox.ts";
import { Alarm } from "./alarm.ts";
import type { Host } from "./host.ts";
import { relaunch, resume } from "./runs.ts";

const AT_ONCE = 16;

/** Denies requests as their deadlines pass, and goes on with their runs if the agent is known here. */
export function keepDeadlines(host: Host): void {
  const { engine, storage, known } = host;
  /** Runs that could not be resumed, which would otherwise be tried without end. */
  const stuck = new Set<number>();
  let checking = false;
  const alarm = new Alarm(() => {
    if (checking) alarm.set(Date.now() + 100);
    else if (!engine.closing) host.inBackground("Deadlines could not be checked", check());
  });

  async function check(): Promise<void> {
    checking = true;
    try {
      for (const agent of known.keys()) {
        const rows = (await storage.list({ agent, waking: true, limit: stuck.size + AT_ONCE })).filter(
          ({ no }) => !stuck.has(no),
        );
        const due = rows.filter(({ wakeAt }) => (wakeAt as number) <= Date.now());
        await Promise.all(due.map(wake));
        if (rows[0]) alarm.set(rows[0].wakeAt as number);
      }
    } finally {
      checking = false;
    }
  }

  function wake(row: RunRow): Promise<unknown> {
    const { agent, call } = known.get(row.agent) as NonNullable<ReturnType<typeof known.get>>;
    const work = expireOverdue(engine, row).then(async () => resume(host, await relaunch(host, agent, row, call)));
    host.inBackground(`Run "${row.id}" could not go on after its deadline`, work);
    return work.catch(() => stuck.add(row.no));
  }

  engine.onDeadline = (at) => alarm.set(at);
  engine.whenClosing(() => alarm.clear());
  if (known.size > 0) alarm.set(0);
}
