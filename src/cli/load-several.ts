import type { CallOptions } from "../agents/call-options.ts";
import type { Resources } from "../agents/resources.ts";
import type { Agent, Runtime } from "../api/agent.ts";
import { hostOf } from "../api/runtime.ts";
import type { RuntimeOptions } from "../api/runtime-options.ts";
import { invalidOption } from "../core/options.ts";
import { resolveAgent } from "../runtime/runs.ts";
import { loadAgent } from "./load.ts";
import type { Loaded } from "./loaded.ts";

export async function loadAgents(
  paths: readonly string[],
): Promise<{ agents: Agent<unknown>[]; options: RuntimeOptions }> {
  const loaded: Loaded[] = [];
  for (const path of paths) loaded.push(await loadAgent(path));
  return { agents: loaded.map(({ agent }) => agent), options: merged(loaded) };
}

/** A missing model, or a store that cannot be opened, is better told at the start than to the first client. */
export async function checkReady(app: Runtime, agents: readonly Agent<unknown>[], call: CallOptions): Promise<void> {
  for (const agent of agents) await resolveAgent(hostOf(app), agent, call);
  await app.runs({ limit: 1 });
}

/** The agents share one runtime. Resources and prices add up, and any other option has to be the same wherever it is given. */
function merged(loaded: readonly Loaded[]): RuntimeOptions {
  const add = (into: Record<string, unknown>, from: object, path: string, within = ""): void => {
    for (const [name, value] of Object.entries(from)) {
      const known = into[name];
      if (known === undefined || known === value) into[name] = value;
      else if (Array.isArray(known) && Array.isArray(value)) into[name] = [...new Set([...known, ...value])];
      else if (/^(resources(\.\w+)?|prices)$/.test(within + name) && !Array.isArray(known) && !Array.isArray(value)) {
        into[name] = { ...(known as Resources) };
        add(into[name] as Record<string, unknown>, value, path, `${within}${name}.`);
      } else if (value !== undefined) {
        throw invalidOption(
          `${path} and an earlier module both set "${within}${name}" in runtimeOptions. Set it in one, or import it into both.`,
        );
      }
    }
  };
  const options = {};
  for (const module of loaded) add(options, module.options, module.path);
  return options;
}
