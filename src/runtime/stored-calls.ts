// The tool calls of stored runs, whatever their program.
import type { PastWrite } from "../core/facts.ts";
import type { Engine } from "../engine/engine.ts";
import type { Log } from "../engine/log.ts";
import type { CallState } from "../tools/pipeline/calls.ts";
import { callsOf, writesIn } from "../tools/pipeline/earlier-writes.ts";

/** The writes among these calls of the run, with those of their child runs. One that failed may have taken effect, so it counts. */
export function writesOf(
  engine: Engine,
  log: Log,
  calls: readonly CallState[] = callsOf(log).started,
): Promise<PastWrite[]> {
  return writesIn(engine.view(log), calls);
}
