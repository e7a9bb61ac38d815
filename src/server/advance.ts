import type { RunEvent } from "../core/events.ts";
import type { Result } from "../core/result.ts";
import { streamOf } from "../runtime/events.ts";
import type { Launched } from "../runtime/runs.ts";
import type { Service } from "./service.ts";

/** Advances a run and gives its events after the `seq` `after`. The run goes on whether or not they are read. */
export function advanceWithEvents(
  { host, worker }: Service,
  launched: Launched,
  after = 0,
  options?: { withDraft: boolean },
): AsyncIterable<RunEvent> {
  const advance = (): Promise<Result> => {
    const advancing = worker.advance(launched);
    host.inBackground(`Run "${launched.row.id}" could not go on`, advancing);
    return advancing;
  };
  const events = streamOf(host, launched, after, advance, options);
  const first = events.next();
  first.catch(() => {});
  return (async function* () {
    try {
      for (let next = await first; !next.done; next = await events.next()) {
        if ((next.value.seq ?? Infinity) > after) yield next.value;
      }
    } finally {
      await events.return(undefined);
    }
  })();
}
