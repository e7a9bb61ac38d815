// `signal` and `steer`.

import type { Command } from "commander";
import type { Runtime } from "../../api/agent.ts";
import { hostOf } from "../../api/runtime.ts";
import { isParked } from "../../core/store.ts";
import { EXIT } from "../exit.ts";
import type { StoreFlags } from "../flags.ts";
import { withClusterFlag, withExistingStoreFlags } from "../flags.ts";
import { print, screen } from "../output/screen.ts";
import { sayHowToGoOn } from "../output/suggestions.ts";
import { withExistingStore } from "../store.ts";
import { typedJson } from "../typed-json.ts";

export function registerMessages(program: Command): void {
  const toRun = (name: string, description: string): Command =>
    withClusterFlag(
      withExistingStoreFlags(
        program.command(name).description(description).argument("<run>", "its id, from treadle runs"),
      ),
    );
  toRun("signal", "send a run a signal, which it may be waiting for")
    .argument("<name>", "the signal's name")
    .argument("[value]", "what the waiting tool returns, as JSON or as text")
    .option("--id <id>", "signals of one name and id count once")
    .action((runId: string, name: string, value: string | undefined, flags: StoreFlags & { id?: string }) =>
      tell(runId, flags, async (app) => {
        const awaited = (await app.result(runId, { scope: flags.scope }))?.reason?.detail?.signal;
        if (awaited !== undefined && awaited !== name)
          screen.line(`The run is waiting for the signal "${awaited}".`, "yellow");
        return app.signal(runId, name, valueOfText(value), { scope: flags.scope, id: flags.id });
      }),
    );
  toRun("steer", "give a run a message, which the model reads at its next turn")
    .argument("<message>", "the message")
    .action((runId: string, message: string, flags: StoreFlags) =>
      tell(runId, flags, (app) => app.steer(runId, message, { scope: flags.scope })),
    );
}

function tell(runId: string, flags: StoreFlags, send: (app: Runtime) => Promise<string>): Promise<void> {
  return withExistingStore(flags, async (app) => {
    const outcome = await send(app);
    print(outcome);
    if (outcome === "ended") {
      screen.line("The run has ended, and takes nothing more.", "yellow");
      process.exitCode = EXIT.incomplete;
    } else if (isParked(await hostOf(app).mustFind(runId, flags.scope)))
      await sayHowToGoOn(app, { runId, scope: flags.scope }, flags.store);
  });
}

function valueOfText(text: string | undefined): unknown {
  const value = typedJson(text);
  return value === undefined ? text : value;
}
