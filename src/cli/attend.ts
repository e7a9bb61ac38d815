// A single run, followed at the terminal.

import type { Runtime } from "../api/agent.ts";
import { hostOf } from "../api/runtime.ts";
import type { Result } from "../core/result.ts";
import type { Output } from "../records/write.ts";
import { streamOf } from "../runtime/events.ts";
import type { ResumeOptions, RunOptions } from "../runtime/run-options.ts";
import { relaunch, resume } from "../runtime/runs.ts";
import { askAbout } from "./ask.ts";
import { type AgentFlags, runOptionsOf } from "./flags.ts";
import { isAttended, Keyboard } from "./keyboard.ts";
import type { Loaded } from "./loaded.ts";
import { narrate } from "./output/narrate.ts";
import { storedRowOf } from "./output/results.ts";

/** A run to start, or a stored one. */
export type AttendedRun = { input: unknown; options: RunOptions } | { id: string };

/** Shows a run as it goes, asks about its reviews if there is a keyboard, and goes on for as long as they are decided. */
export async function attend(
  app: Runtime,
  { agent }: Loaded,
  run: AttendedRun,
  options: ResumeOptions,
  keyboard: (() => Keyboard) | undefined,
): Promise<Result> {
  const host = hostOf(app);
  const goOn = async (id: string, after: number): ReturnType<typeof narrate> =>
    narrate(
      streamOf(host, await relaunch(host, agent, await host.mustFind(id, options.scope), options), after, resume),
    );
  let { result, seq } =
    "id" in run ? await goOn(run.id, 0) : await narrate(app.stream(agent, run.input, { ...options, ...run.options }));
  while (keyboard && result.status === "waiting_for_review" && !host.engine.closing) {
    if ((await askAbout(app, keyboard(), result.reviews)) === 0) break;
    ({ result, seq } = await goOn(result.id, seq));
  }
  return result;
}

/** Attends a run, and writes its row to `output`. */
export async function attendAndWrite(
  app: Runtime,
  loaded: Loaded,
  run: AttendedRun,
  { flags, output, interrupted }: { flags: AgentFlags; output: Output; interrupted: AbortSignal },
): Promise<Result> {
  let keyboard: Keyboard | undefined;
  const open = flags.ask && isAttended() ? (): Keyboard => (keyboard ??= new Keyboard(interrupted)) : undefined;
  const result = await attend(app, loaded, run, runOptionsOf(flags), open).finally(() => keyboard?.close());
  await output.write(await storedRowOf(app, result, flags.scope));
  return result;
}
