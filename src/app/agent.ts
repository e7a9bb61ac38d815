import type { RunEvent } from "../core/events.ts";
import { isObject } from "../core/json.ts";
import type { Result } from "../core/result.ts";
import type { Tool } from "../core/tool.ts";
import type { Definition } from "./definition.ts";
import type { EventOptions, RunOptions, StreamOptions } from "./run-options.ts";
import type { Runtime } from "./runtime.ts";

export const DEFINITION: unique symbol = Symbol.for("treadle.agent");

/** Something that a runtime can run. It also runs by itself, in memory. */
export interface Agent<Input = never, Output = unknown> {
  /** Stored with each run, which only an agent of this name can resume. */
  readonly name: string;
  /** The in-memory runtime that the methods below use, made on first use. */
  readonly runtime: Runtime;
  /** Resolves when the run has ended or has to wait. */
  run: (input: Input, options?: RunOptions) => Promise<Result<Output>>;
  /** Runs, and tells what happens. The last event is `RUN_FINISHED`. */
  stream: (input: Input, options?: StreamOptions) => AsyncIterable<RunEvent<Output>>;
  /** Resolves to the run's id, without waiting for the run. */
  start: (input: Input, options?: RunOptions) => Promise<string>;
  /** Follows a run across its pauses, until it ends or fails. */
  events(id: string, options?: EventOptions): AsyncIterable<RunEvent<Output>>;
  /** This agent as a tool of another. Each call is a child run. */
  asTool(options?: AsToolOptions): Tool;
  /** Closes `runtime`, and with it the models and tool sources that were opened. The agent can still be used. */
  close(): Promise<void>;
}

/** How an agent is offered to another as a tool. */
export interface AsToolOptions
  extends Pick<Tool, "effect" | "requiresReview" | "reviewDeadlineMs" | "version" | "maxResultLength"> {
  /** The default is the agent's name. */
  name?: string;
  /** The default is the agent's description. */
  description?: string;
}

export function isAgent(value: unknown): value is Agent {
  return isObject(value) && DEFINITION in value;
}

export function definitionOf(agent: object): Definition {
  return (agent as { [DEFINITION]: Definition })[DEFINITION];
}
