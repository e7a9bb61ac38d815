import type { Context, Deps, Memory, Target, Tool, ToolContext } from "../core/tool.ts";
import type { Call, Todo } from "./calls.ts";
import { KeyMemory } from "./memory.ts";
import type { Setting } from "./setting.ts";

/** What a tool did through its context. It is stored with the tool's result. */
export interface Notes {
  memory?: KeyMemory;
  inspected?: Target[];
  todos?: Todo[];
  recalled?: true;
}

/** Marks a built-in tool, and names the part of its context that shows it more of the run than others see. */
export const INSIDE = Symbol("inside");

export interface InsideContext extends ToolContext {
  [INSIDE]: { setting: Setting; notes: Notes };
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
      this.#notes.memory ??= new KeyMemory(this.#setting.io, this.#setting.scrub);
      return this.#notes.memory;
    },
  };

  readonly #setting: Setting;
  readonly #controller: AbortController;
  readonly #notes: Notes;
  readonly runId: string;
  readonly scope: string | undefined;
  readonly context: Context;
  readonly deps: Deps;
  readonly callId: string;
  readonly idempotencyKey: string;
  readonly secrets: Record<string, string> = {};
  declare readonly signal: AbortSignal;
  declare readonly memory: Memory;

  constructor(setting: Setting, call: Call, tool: Tool, controller: AbortController, notes: Notes) {
    const { io, run } = setting;
    this.#setting = setting;
    this.#controller = controller;
    this.#notes = notes;
    this.runId = run.runId;
    this.scope = run.scope;
    this.context = run.context;
    this.deps = run.deps;
    this.callId = call.request.id;
    this.idempotencyKey = `${io.started.uid}-${call.request.id}`;
    if (tool.secrets) for (const name of tool.secrets) this.secrets[name] = setting.secrets[name] as string;
    Object.defineProperty(this, "signal", CallContext.#signal);
    Object.defineProperty(this, "memory", CallContext.#memory);
    if (INSIDE in tool) Object.assign(this, { [INSIDE]: { setting, notes } });
  }

  readonly markInspected = (target: Target): void => {
    this.#notes.inspected = [...(this.#notes.inspected ?? []), this.#setting.scrub(target)];
  };
}
