// The flags that several commands share.

import { type Command, InvalidArgumentError, Option } from "commander";
import type { CallOptions } from "../agents/call-options.ts";
import type { ModelOption } from "../agents/model-option.ts";
import { invalidOption } from "../core/options.ts";
import type { Budget } from "../core/usage.ts";
import { encodingNamed } from "../platform/decode.ts";
import { type Locale, localeNamed } from "../records/cells/locale.ts";
import type { ResumeOptions } from "../runtime/run-options.ts";
import { budget } from "./flag-values.ts";
import { withLocalModelFlags } from "./local-flags.ts";

export const DEFAULT_STORE = ".treadle/runs.db";

export interface StoreFlags {
  store?: string;
  scope?: string;
  restate?: string;
}

export interface AgentFlags extends StoreFlags {
  model?: string;
  baseUrl?: string;
  fileRoot?: string;
  budget?: Budget;
  ask: boolean;
}

export interface ReadingFlags {
  locale?: Locale;
  encoding?: string;
}

export function withReadingFlags(command: Command): Command {
  return command
    .option(
      "--locale <tag>",
      "how numbers and dates are written where the file leaves doubt, such as de-DE or en-GB",
      (name) => known(localeNamed(name), "a language tag, such as en-US, en-GB or de-DE"),
    )
    .option(
      "--encoding <name>",
      "of a text file with no byte-order mark (default: UTF-8, or else windows-1252)",
      (name) => known(encodingNamed(name), "an encoding, such as utf-8, windows-1250, macintosh, shift_jis or gbk"),
    );
}

function known<T>(found: T | undefined, wanted: string): T {
  if (found === undefined) throw new InvalidArgumentError(`It must be ${wanted}.`);
  return found;
}

export function withStoreFlag(command: Command): Command {
  return command.option(
    "--store <path>",
    `a SQLite file, a postgres:// URL or "memory" (default: TREADLE_STORE, the store in the agent's runtimeOptions, or ${DEFAULT_STORE})`,
  );
}

export function withScopeFlag(command: Command): Command {
  return command.option("--scope <name>", "the tenant whose runs these are");
}

export function withStoreFlags(command: Command): Command {
  return withScopeFlag(withStoreFlag(command));
}

/** For the commands that take no agent. */
export function withExistingStoreFlags(command: Command): Command {
  const description = `a SQLite file, a postgres:// URL, or an agent's module whose runtimeOptions set a store (default: TREADLE_STORE, or ${DEFAULT_STORE})`;
  return withScopeFlag(command.option("--store <path>", description));
}

export function withFilterFlags(command: Command): Command {
  return command
    .option("--agent <name>", "only this agent's")
    .option("--job <name>", "only this job's")
    .option("--thread <name>", "only this thread's")
    .option("--all-scopes", "those of every tenant");
}

export function withClusterFlag(command: Command): Command {
  return command.addOption(new Option("--restate <url>", "the ingress of a cluster's Restate").env("TREADLE_RESTATE"));
}

export function withCallFlags(command: Command): Command {
  return withLocalModelFlags(command)
    .option("--model <model>", 'such as "local", "ollama:qwen3:8b", a resource\'s name, or a set-up as JSON')
    .option("--base-url <url>", "an OpenAI-compatible server; its key is read from TREADLE_API_KEY")
    .option("--file-root <folder>", "where the files that records name must lie");
}

export function withBudgetFlag(command: Command): Command {
  return command.option(
    "--budget <limits>",
    "for each run, such as tokens=50000,cost=0.5,toolCalls=20,activeMs=60000",
    budget,
  );
}

export function withAgentFlags(command: Command): Command {
  return withBudgetFlag(withCallFlags(withClusterFlag(withStoreFlags(command)))).option(
    "--no-ask",
    "leave reviews for later, even at a terminal",
  );
}

export function callOf({ model, baseUrl, fileRoot }: Omit<AgentFlags, "ask">): CallOptions {
  if (baseUrl === undefined) return { model, fileRoot };
  if (model === undefined)
    throw invalidOption("--base-url needs --model, the name that the server knows the model by.");
  const setup: ModelOption = {
    provider: "openai-compatible",
    baseURL: baseUrl,
    model,
    apiKey: process.env.TREADLE_API_KEY || undefined,
  };
  return { model: setup, fileRoot };
}

export function runOptionsOf(flags: AgentFlags): ResumeOptions {
  return { ...callOf(flags), scope: flags.scope, budget: flags.budget };
}
