import type { Edit, RunDetail } from "../../../src/server/inspector/shapes.ts";
import type { TurnRef } from "./request-dialog.tsx";
import type { Call, RunState, Turn } from "./state.ts";

/** What every step of a run is drawn with. */
export interface View {
  state: RunState;
  detail: RunDetail;
  now: number;
  /** Absent for a viewer who may not read requests. */
  onShowRequest?(turn: TurnRef): void;
  /** Absent where the run cannot be forked. */
  onFork?(turn: Turn): void;
}

export function editOf(call: Call, { state, detail }: Pick<View, "state" | "detail">): Edit | undefined {
  return detail.edits.find(({ runId, callId }) => runId === state.id && callId === call.callId);
}
