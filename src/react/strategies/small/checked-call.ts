import { listed } from "../../../core/text.ts";
import type { Tool } from "../../../core/tool.ts";
import { type CallState, keyOf } from "../../../tools/pipeline/calls.ts";
import type { Toolbox } from "../../../tools/toolbox.ts";
import { ownTurns, type State } from "../../state.ts";
import type { Evidence } from "../evidence.ts";
import type { Argument } from "./arguments.ts";
import { isLookup } from "./tool-kinds.ts";

/** The codes of writes that are held back because it is right to leave things as they are. */
export const NEEDLESS = ["not_requested", "condition_not_met"];

/** A call, with all that its checks go by. */
export interface CheckedCall {
  state: State;
  toolbox: Toolbox;
  evidence: Evidence;
  call: CallState;
  tool: Tool;
  args: readonly Argument[];
}

export function isSame(a: CallState, b: CallState): boolean {
  return a.name === b.name && keyOf(a) === keyOf(b);
}

/** Whether the model insists on a call that was refused with this code in the round before. */
export function wasRefused(state: State, call: CallState, code: string): boolean {
  const before = ownTurns(state).at(-2)?.calls ?? [];
  return before.some((earlier) => earlier.observation?.error === code && isSame(earlier, call));
}

/** Naming the reads that it has not tried gets a small model off the tool that it is stuck on. */
export function untried(state: State, toolbox: Toolbox): string {
  const tried = new Set(state.turns.flatMap(({ calls }) => calls.map(({ name }) => name)));
  const names = toolbox.tools().flatMap((tool) => (isLookup(state, tool) && !tried.has(tool.name) ? tool.name : []));
  return names.length > 0 ? ` You have not tried: ${listed(names, 8)}.` : "";
}
