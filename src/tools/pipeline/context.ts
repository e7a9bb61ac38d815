import { toJson } from "../../core/json.ts";
import type { Context, Deps, Memory, Target, Tool, ToolContext } from "../../core/tool.ts";
import { KeyMemory } from "../memory.ts";
import type { CallState, Observation, Todo } from "./calls.ts";
import type { ToolSession } from "./session.ts";

/** What a tool did through its context. It is stored with the tool's result. */
export interface ContextChanges extends Pick<Observation, "calls" | "wrote" | "keep" | "resultUnknown"> {
  memory?: KeyMemory;
  inspected?: Target[];
  todos?: Todo[];
  recalled?: true;
}

/** Marks a built-in tool, and names the part of its context that shows it more of the run than others see. */
export const INSIDE = Symbol("inside");

export interface InsideContext extends ToolContext {
  [INSIDE]: { session: ToolSession; notes: ContextChanges };
}

const CONTINUED = Symbol("continued");

/** What a tool that asked a question in mid-call has kept, and the decision. Nothing at the call's first run. */
export function continuationOf(ctx: ToolContext): CallState["continuation"] {
  return Reflect.get(ctx, CONTINUED);
}

const IN_SCRIPT = Symbol("in script");

/** Whether the result goes to a script, which wants data, and not to a model. */
export function isInScript(ctx: ToolContext): boolean {
  return IN_SCRIPT in ctx;
}

/** The context of one attempt at a call. */
export class CallContext implements ToolContext {
  // Most calls use neither, and a signal is costly to make. They are own properties, so that `{ ...ctx }` keeps them.
  static readonly #signal = {
    enumerable: true,
    get(this: CallContext): AbortSignal {
      return this.#controller.signal;
    },
  };
  static readonly #memory = {
    enumerable: true,
    get(this: CallContext): Memory {
      this.#notes.memory ??= new KeyMemory(this.#session.io, this.#session.scrub);
      return this.#notes.memory;
    },
  };

  readonly #session: ToolSession;
  readonly #call: CallState;
  readonly #controller: AbortController;
  readonly #notes: ContextChanges;
  readonly runId: string;
  readonly scope: string | undefined;
  readonly context: Context;
  readonly deps: Deps;
  readonly callId: string;
  readonly idempotencyKey: string;
  readonly secrets: Record<string, string> = {};
  declare readonly signal: AbortSignal;
  declare readonly memory: Memory;

  constructor(session: ToolSession, call: CallState, tool: Tool, controller: AbortController, notes: ContextChanges) {
    const { io, run } = session;
    this.#session = session;
    this.#call = call;
    this.#controller = controller;
    this.#notes = notes;
    this.runId = run.runId;
    this.scope = run.scope;
    this.context = run.context;
    this.deps = run.deps;
    this.callId = call.request.id;
    this.idempotencyKey = `${io.started.uid}-${call.request.id}`;
    if (tool.secrets) for (const name of tool.secrets) this.secrets[name] = session.secrets[name] as string;
    Object.defineProperty(this, "signal", CallContext.#signal);
    Object.defineProperty(this, "memory", CallContext.#memory);
    if (call.continuation) Object.assign(this, { [CONTINUED]: call.continuation });
    if (session.inScript) Object.assign(this, { [IN_SCRIPT]: true });
    if (INSIDE in tool) Object.assign(this, { [INSIDE]: { session, notes } });
  }

  readonly progress = (data: unknown): void => {
    const { io, scrub } = this.#session;
    const { turnId, request, name: tool, phase } = this.#call;
    if (phase === "running" && io.watched)
      io.emit({ type: "TOOL_PROGRESS", turnId, callId: request.id, tool, data: scrub(toJson(data)) });
  };

  readonly markInspected = (target: Target): void => {
    this.#notes.inspected = [...(this.#notes.inspected ?? []), this.#session.scrub(target)];
  };
}
