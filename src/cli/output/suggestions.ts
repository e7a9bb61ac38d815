// The commands that a user is told to run next.

import type { Runtime } from "../../api/agent.ts";
import { hostOf } from "../../api/runtime.ts";
import type { ReviewRequest } from "../../core/review.ts";
import { jobBatchName } from "../../react/turn/batch.ts";
import { isPostgresUrl, withoutPassword } from "../../stores/postgres/address.ts";
import type { AgentFlags, StoreFlags } from "../flags.ts";
import { isAgentFile } from "../load.ts";
import type { Loaded } from "../loaded.ts";
import { usesOwnStore } from "../store.ts";
import { quoted, screen } from "./screen.ts";

/** For after something has been stored for a run. `given` is the command's --store. */
export async function sayHowToGoOn(
  app: Runtime,
  run: Pick<ReviewRequest, "runId" | "scope">,
  given: string | undefined,
): Promise<void> {
  const host = hostOf(app);
  const { scope, job } = await host.mustFind(run.runId, run.scope);
  // Only a pass over the job sends and collects its batches.
  if (job !== null && (await host.storage.value(jobBatchName(scope, job))) !== undefined)
    screen.line("Its job uses batches, so it goes on only in a pass over that job.");
  else if (host.cluster) screen.line(`The cluster goes on with ${quoted(run.runId)}.`);
  else screen.line(`To go on, run its job again, or: ${resumeCommand(run, given)}`);
}

function resumeCommand({ runId, scope }: Pick<ReviewRequest, "runId" | "scope">, given: string | undefined): string {
  const [agent, store] = given !== undefined && isAgentFile(given) ? [quoted(given), undefined] : ["AGENT", given];
  return `treadle resume ${agent} ${quoted(runId)}${sameStore({ store, scope })}`;
}

/** The flags that a suggested command needs to use the same model. One that may hold a key is not repeated. */
export function sameCall({ model, baseUrl, fileRoot }: Pick<AgentFlags, "model" | "baseUrl" | "fileRoot">): string {
  const flags = { model, "base-url": baseUrl, "file-root": fileRoot };
  const shown = (value: string): string => (/^\s*[[{]|\/\/[^/]*@|\?/.test(value) ? "AS_BEFORE" : quoted(value));
  return Object.entries(flags)
    .map(([name, value]) => (value === undefined ? "" : ` --${name} ${shown(value)}`))
    .join("");
}

/** The flags that a suggested command needs to reach the same runs. For one that takes no agent, give `loaded`. */
export function sameStore(flags: StoreFlags, loaded?: Loaded): string {
  const { scope } = flags;
  const store = loaded && usesOwnStore(flags, loaded.options) ? loaded.path : flags.store;
  const path = store !== undefined && isPostgresUrl(store) ? withoutPassword(store) : store;
  return `${path === undefined ? "" : ` --store ${quoted(path)}`}${scope === undefined ? "" : ` --scope ${quoted(scope)}`}`;
}
