import type { ClusterOptions } from "../cluster/restate.ts";
import type { Notice } from "../core/model.ts";
import { either, is, type Rules } from "../core/options.ts";
import { isStore, type Store } from "../core/store.ts";
import type { Awaitable, Context, Deps, Guard } from "../core/tool.ts";
import type { Price } from "../core/usage.ts";
import { type Agent, isAgent } from "./agent.ts";
import { commonRules } from "./definition.ts";
import type { ModelOption } from "./model-option.ts";
import type { Resources } from "./resources.ts";
import type { SecretResolver } from "./secrets.ts";

/** The options of `runtime`. An agent's module gives them to the command line as its export `runtimeOptions`. */
export interface RuntimeOptions {
  /** The default is `memory()`. */
  store?: Store;
  /** Restate's ingress. Runs are then advanced by `treadle worker`, on the same PostgreSQL store, and not here. */
  cluster?: string | ClusterOptions;
  /** For agents that have none. */
  model?: ModelOption;
  /** What every agent can refer to by name. */
  resources?: Resources;
  /** Makes a run's live handles, each time a process takes the run up. */
  deps?(context: Context, run: { scope: string | undefined; runId: string }): Awaitable<Deps>;
  /** Takes the place of the environment and the `.env` file. */
  secrets?: SecretResolver;
  /** The default is `.env` in the working directory. */
  envFile?: string;
  /** By model name. */
  prices?: Readonly<Record<string, Price>>;
  /** They see every agent's calls, before the agent's own guards do. */
  guards?: readonly Guard[];
  /** Runs of these agents go on by themselves when a deadline passes, also those that an earlier process parked. */
  agents?: readonly Agent[];
  /** Takes the lines that would go to standard error, such as a download's progress. */
  onNotice?(notice: Notice): void;
}

export const runtimeRules: Rules<RuntimeOptions> = {
  store: [isStore, "a store, such as sqlite(path) or memory()"],
  cluster: either(is.name, is.object),
  model: commonRules.model,
  resources: is.object,
  deps: is.function,
  secrets: is.function,
  envFile: is.name,
  prices: is.object,
  guards: commonRules.guards,
  agents: [(value) => Array.isArray(value) && value.every(isAgent), "a list of agents"],
  onNotice: is.function,
};
