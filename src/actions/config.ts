import type { Checker } from "../core/schema.ts";
import type { RunSession } from "../tools/pipeline/session.ts";
import type { Action } from "./action.ts";
import type { ChatRequest } from "./event.ts";
import type { ActionFact, State } from "./state.ts";

/** An agent of events and actions, with its names looked up. */
export interface ActionsConfig {
  /** The actions that listen to each type of event, in the order they were declared. */
  listeners: ReadonlyMap<string, readonly (readonly [name: string, action: Action])[]>;
  input: Checker | undefined;
  output: Checker | undefined;
  secrets: readonly string[];
  maxEvents: number;
  /** The ReAct agent that answers a request. */
  agentFor(request: ChatRequest): object;
  /** A session whose toolbox holds the tool of this name, if the agent or the runtime has one. */
  sessionFor(tool: string, own: RunSession): Promise<RunSession>;
}

/** The session of a run of events and actions. */
export interface ActionsSession extends RunSession<State, ActionFact> {
  config: ActionsConfig;
}
