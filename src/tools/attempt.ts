import { LONGEST_TIMER_MS } from "../core/timers.ts";
import type { Memory, Target, Tool, ToolContext } from "../core/tool.ts";
import type { Call, Todo } from "./calls.ts";
import { KeyMemory } from "./memory.ts";
import type { Setting } from "./setting.ts";

export const DEFAULT_TIMEOUT_MS = 120_000;
/** How long a cancelled write is given to say how it ended. */
const GRACE_MS = 1000;

/** What a tool did through its context. It is stored with the tool's result. */
export interface Notes {
  memory?: KeyMemory;
  inspected?: Target[];
  todos?: Todo[];
  recalled?: true;
}

export type Attempt = { notes: Notes } & (
  | { kind: "returned"; value: unknown }
  | { kind: "threw"; error: unknown }
  | { kind: "timed_out"; afterMs: number }
  | { kind: "cancelled" }
);

/** Marks a built-in tool, and names the part of its context that shows it more of the run than others see. */
export const INSIDE = Symbol("inside");

export interface InsideContext extends ToolContext {
  [INSIDE]: { setting: Setting; notes: Notes };
}

/** Calls one of a tool's functions with its context, under its timeout. */
export function attempt(
  setting: Setting,
  call: Call,
  tool: Tool,
  work: (ctx: ToolContext) => unknown,
): Attempt | Promise<Attempt> {
  const { io } = setting;
  const notes: Notes = {};
  const controller = new AbortController();
  let value: unknown;
  try {
    value = work(contextOf(setting, call, tool, controller, notes));
  } catch (error) {
    return { kind: "threw", error, notes };
  }
  if (typeof (value as PromiseLike<unknown> | undefined)?.then !== "function")
    return { kind: "returned", value, notes };

  return new Promise((resolve) => {
    const finish = (outcome: Attempt): void => {
      clearTimeout(timer);
      io.cancelled.removeEventListener("abort", onCancel);
      resolve(outcome);
    };
    const onCancel = (): void => {
      controller.abort(io.cancelled.reason);
      clearTimeout(timer);
      timer = setTimeout(finish, tool.effect === "read" ? 0 : GRACE_MS, { kind: "cancelled", notes });
    };
    const afterMs = tool.timeoutMs ?? DEFAULT_TIMEOUT_MS;
    let timer = setTimeout(
      () => {
        finish({ kind: "timed_out", afterMs, notes });
        controller.abort(new DOMException(`The call timed out after ${afterMs} ms.`, "TimeoutError"));
      },
      Math.min(afterMs, LONGEST_TIMER_MS),
    );
    if (io.cancelled.aborted) onCancel();
    else io.cancelled.addEventListener("abort", onCancel);
    Promise.resolve(value).then(
      (returned) => finish({ kind: "returned", value: returned, notes }),
      (error) => finish(io.cancelled.aborted ? { kind: "cancelled", notes } : { kind: "threw", error, notes }),
    );
  });
}

function contextOf(setting: Setting, call: Call, tool: Tool, controller: AbortController, notes: Notes): ToolContext {
  const { io, run, secrets, scrub } = setting;
  const own: Record<string, string> = {};
  for (const name of tool.secrets ?? []) own[name] = secrets[name] as string;
  const ctx: ToolContext = {
    runId: run.runId,
    scope: run.scope,
    context: run.context,
    deps: run.deps,
    callId: call.request.id,
    idempotencyKey: `${io.started.uid}-${call.request.id}`,
    secrets: own,
    // Most calls use neither of these, and a signal is costly to make.
    get signal(): AbortSignal {
      return controller.signal;
    },
    get memory(): Memory {
      notes.memory ??= new KeyMemory(io, scrub);
      return notes.memory;
    },
    markInspected(target) {
      notes.inspected = [...(notes.inspected ?? []), scrub(target)];
    },
  };
  if (INSIDE in tool) Object.assign(ctx, { [INSIDE]: { setting, notes } });
  return ctx;
}
