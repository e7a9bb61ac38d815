// Which store a command uses, and the runtime that it opens on it.

import { existsSync } from "node:fs";
import type { Runtime } from "../api/agent.ts";
import { runtime } from "../api/runtime.ts";
import type { RuntimeOptions } from "../api/runtime-options.ts";
import { isTreadleError, TreadleError } from "../core/errors.ts";
import { invalidOption } from "../core/options.ts";
import type { Store } from "../core/store.ts";
import { memory } from "../stores/memory.ts";
import { isPostgresUrl } from "../stores/postgres/address.ts";
import { postgres } from "../stores/postgres/index.ts";
import { sqlite } from "../stores/sqlite/index.ts";
import { DEFAULT_STORE, type StoreFlags } from "./flags.ts";
import { isAgentFile, loadAgent } from "./load.ts";
import { screen } from "./output/screen.ts";

export function storePath(flags: StoreFlags): string {
  return flags.store ?? (process.env.TREADLE_STORE || DEFAULT_STORE);
}

export function isInMemory(flags: StoreFlags): boolean {
  return ["memory", ":memory:"].includes(storePath(flags));
}

function storeOf(flags: StoreFlags): Store {
  const path = storePath(flags);
  if (isPostgresUrl(path)) return postgres(path, { onNotice: screen.notice });
  if (isUrl(path)) throw invalidOption('--store takes the path of a SQLite file, a postgres:// URL, or "memory".');
  if (isAgentFile(path))
    throw invalidOption(`${path} is no store. This command uses its own agent's store if you leave --store out.`);
  return isInMemory(flags) ? memory() : sqlite(path);
}

export function usesOwnStore(flags: StoreFlags, options: RuntimeOptions): options is { store: Store } {
  return flags.store === undefined && !process.env.TREADLE_STORE && options.store !== undefined;
}

/** `options` are those of the agent's module. */
export function storeFor(flags: StoreFlags, options: RuntimeOptions): Store {
  return usesOwnStore(flags, options) ? options.store : storeOf(flags);
}

/** Opens a runtime for the length of a command. `options` are those of the agent's module. */
export function withRuntime<T>(
  flags: StoreFlags,
  options: RuntimeOptions,
  use: (app: Runtime) => Promise<T>,
): Promise<T> {
  return using({ ...options, store: storeFor(flags, options), cluster: flags.restate || options.cluster }, use);
}

async function using<T>(options: RuntimeOptions, use: (app: Runtime) => Promise<T>): Promise<T> {
  const app = runtime({ onNotice: screen.notice, ...options });
  try {
    return await use(app);
  } finally {
    await app.close();
  }
}

/** As `withRuntime`, for commands that work on stored runs. A new, empty store would pass for one with nothing to report. */
export function withRuntimeOnExistingStore<T>(
  flags: StoreFlags,
  options: RuntimeOptions,
  use: (app: Runtime) => Promise<T>,
): Promise<T> {
  const path = storePath(flags);
  if (!usesOwnStore(flags, options) && !mayExist(path))
    throw new TreadleError("bad_input", `There is no store at ${path}.`);
  return withRuntime(flags, options, use);
}

const isUrl = (path: string): boolean => /^\S+:\/\//.test(path);
const mayExist = (path: string): boolean => isUrl(path) || existsSync(path);

/** For commands that take no agent. A mistyped path must not create a store. */
export async function withExistingStore<T>(flags: StoreFlags, use: (app: Runtime) => Promise<T>): Promise<T> {
  const path = storePath(flags);
  if (isAgentFile(path)) {
    const { store, cluster } = (await loadAgent(path)).options;
    if (!store) throw invalidOption(`${path} sets no store in its runtimeOptions. Leave --store out.`);
    return using({ store, cluster: flags.restate || cluster }, use);
  }
  if (mayExist(path)) return withRuntime(flags, {}, use);
  if (path !== DEFAULT_STORE) throw new TreadleError("bad_input", `There is no store at ${path}.`);
  const advice = `There is no store at ${path}. If the runs are elsewhere, give --store their store or their agent's module.`;
  const found = await using({}, use).catch((cause) => {
    throw isTreadleError(cause) ? new TreadleError(cause.code, `${cause.message} ${advice}`, { cause }) : cause;
  });
  screen.line(advice, "dim");
  return found;
}
