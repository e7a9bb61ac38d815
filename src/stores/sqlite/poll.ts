import type { Storage } from "../../core/store.ts";
import { Watchers } from "../watchers.ts";
import type { OpenFile, StoreFile } from "./file.ts";

const POLL_MS = 50;

export interface Changes {
  watch: Storage["watch"];
  notify(no: number, mail: boolean): void;
  stop(): void;
}

/** Notices other processes' writes to watched runs. There is one timer, and only while something is watched. */
export function pollChanges(file: StoreFile): Changes {
  const watchers = new Watchers();
  let timer: NodeJS.Timeout | undefined;
  let fileVersion: number | undefined;
  let states = new Map<number, string>();

  function look({ db }: OpenFile): void {
    const version = db.get<{ data_version: number }>("PRAGMA data_version")?.data_version;
    if (version === fileVersion) return;
    const runs = watchers.runs();
    const before = states;
    const rows = db.all<{ no: number; state: string }>(
      "SELECT no, printf('%d %d %s', length, posted, status) AS state FROM runs WHERE no IN (SELECT value FROM json_each(?))",
      JSON.stringify(runs),
    );
    fileVersion = version;
    states = new Map(rows.map(({ no, state }) => [no, state]));
    for (const no of runs) if (!states.has(no) || states.get(no) !== before.get(no)) watchers.notify(no, true);
  }

  function stop(): void {
    clearInterval(timer);
    timer = undefined;
    fileVersion = undefined;
    states.clear();
  }

  return {
    watch(no, listener) {
      const remove = watchers.add(no, listener);
      // A store that cannot be read tells its watchers, whose own reads then fail with the cause.
      timer ??= setInterval(() => file.read(look).catch(() => watchers.notifyAll()), POLL_MS);
      return () => {
        remove();
        if (watchers.size === 0) stop();
      };
    },
    notify: (no, mail) => watchers.notify(no, mail),
    stop,
  };
}
