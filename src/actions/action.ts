import { invalidOption } from "../core/options.ts";
import type { Awaitable, Memory, RunContext } from "../core/tool.ts";
import { type EventType, isEventType } from "./event.ts";

/** What an action is given besides its event's data. */
export interface ActionContext extends RunContext {
  /** The event that is being handled. */
  event: { id: string; type: string };
  /** Returns the event's id. It is sent when the action returns, together with the action's memory changes. */
  send<Sent>(type: EventType<unknown, Sent>, data: NoInfer<Sent>): string;
  /** Shared by the runs of one key or thread. */
  memory: Memory;
  /** This run's own. */
  runMemory: Memory;
  /**
   * Makes a side effect durable. An action that a crash interrupts starts again from the top, and a step that had
   * finished then gives its stored result, as JSON. One that had not runs again, with the same key.
   */
  step<T>(name: string, work: (step: { idempotencyKey: string }) => Awaitable<T>): Promise<T>;
  /** Those that the agent declares. */
  secrets: Readonly<Record<string, string>>;
  /** Aborts when the run is cancelled. */
  signal: AbortSignal;
}

/** Code that listens to events. Make one with `on`. */
export interface Action {
  readonly kind: "action";
  readonly listens: readonly EventType[];
  run(data: never, ctx: ActionContext): unknown;
}

type DataOf<Type> = Type extends EventType<infer Data, unknown> ? Data : never;

/** Defines an action that runs for each event of a type, or of any of several. */
export function on<const Types extends EventType | readonly EventType[]>(
  types: Types,
  run: (data: DataOf<Types extends readonly unknown[] ? Types[number] : Types>, ctx: ActionContext) => unknown,
): Action {
  const listens: unknown[] = Array.isArray(types) ? types : [types];
  if (listens.length === 0 || !listens.every(isEventType) || typeof run !== "function") {
    throw invalidOption("on() takes an event type made with event(), or a list of them, and then a function.");
  }
  return { kind: "action", listens, run };
}

export function isAction(value: unknown): value is Action {
  return (value as Action | undefined)?.kind === "action";
}
