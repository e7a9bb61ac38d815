import { useEffect, useState } from "preact/hooks";
import type { Result, Status } from "../../../src/core/result.ts";
import type { Halt, RunDetail } from "../../../src/server/inspector/shapes.ts";
import { api } from "../api.ts";
import { type Loaded, useLoaded, useNow } from "../hooks.ts";
import { isOver, type RunState } from "./state.ts";
import { useRunState } from "./use-run-state.ts";

export interface WatchedRun {
  loaded: Loaded<RunDetail>;
  state: RunState | undefined;
  status: Status;
  halt: Halt | undefined;
  isOver: boolean;
  /** The time, or when the run ended. */
  now: number;
  /** Set from when the server has agreed to resume the run until its events say what came of that. */
  isResuming: boolean;
  resume(): Promise<void>;
}

/** A graph's states are not among the events, so they are asked for more often. */
function pollMs({ ended, graph, status }: RunDetail): number | undefined {
  if (ended) return undefined;
  return status === "running" && graph ? 700 : 3000;
}

export function useRun(id: string): WatchedRun {
  const loaded = useLoaded(`run ${id}`, () => api.run(id), pollMs);
  const { state, reconnect } = useRunState(id);
  const [resumedFrom, setResumedFrom] = useState<Result>();
  const [detail, result] = [loaded.data, state?.result];
  useEffect(() => {
    if (state) loaded.reload();
  }, [result, state?.steps[0]]);

  const over = state ? isOver(state) : (detail?.ended ?? false);
  const clock = useNow(!over);
  const isResuming = result !== undefined && result === resumedFrom;
  // The events are ahead of the row, which is only asked for now and then.
  const fromEvents = isResuming ? "running" : (result?.status ?? (state?.steps.length ? "running" : undefined));
  const status = (detail?.ended ? detail.status : (fromEvents ?? detail?.status)) ?? "queued";
  return {
    loaded,
    state,
    status,
    halt: status === "failed" && !over && !detail?.ended ? (detail?.halt ?? {}) : undefined,
    isOver: over,
    now: over && state ? state.lastAt : Math.max(clock, state?.lastAt ?? 0),
    isResuming,
    async resume() {
      await api.resume(id);
      setResumedFrom(result);
      reconnect();
      loaded.reload();
    },
  };
}
