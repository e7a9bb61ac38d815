import { useCallback, useEffect, useRef, useState } from "preact/hooks";
import { type ApiError, asApiError } from "./api.ts";

export interface Loaded<T> {
  data?: T;
  /** Beside `data`, it means that the data is stale. */
  error?: ApiError;
  reload(): void;
}

/** A slow answer makes the wait before the next request this many times as long. */
const BACK_OFF = 5;

/** Loads when `key` changes, and again every so often while the page is in view. */
export function useLoaded<T>(
  key: string,
  load: () => Promise<T>,
  everyMs: (data: T) => number | undefined = () => undefined,
): Loaded<T> {
  const [state, setState] = useState<{ key: string; data?: T; error?: ApiError }>({ key });
  const [round, setRound] = useState(0);
  const visible = useVisible();
  const latest = useRef({ load, everyMs });
  latest.current = { load, everyMs };

  useEffect(() => {
    let timer: number | undefined;
    let wanted = true;
    async function poll(): Promise<void> {
      const started = Date.now();
      let waitMs: number | undefined;
      try {
        const data = await latest.current.load();
        if (wanted) setState({ key, data });
        waitMs = latest.current.everyMs(data);
      } catch (thrown) {
        const error = asApiError(thrown);
        if (wanted)
          setState((last) => ({ key, data: last.key === key && error.passing ? last.data : undefined, error }));
        waitMs = error.passing ? 1500 : undefined;
      }
      if (wanted && visible && waitMs !== undefined)
        timer = window.setTimeout(poll, Math.max(waitMs, Math.min(30_000, (Date.now() - started) * BACK_OFF)));
    }
    poll();
    return () => {
      wanted = false;
      clearTimeout(timer);
    };
  }, [key, round, visible]);

  const reload = useCallback(() => setRound((last) => last + 1), []);
  return state.key === key ? { data: state.data, error: state.error, reload } : { reload };
}

export function useVisible(): boolean {
  const [visible, setVisible] = useState(!document.hidden);
  useEffect(() => {
    const update = (): void => setVisible(!document.hidden);
    document.addEventListener("visibilitychange", update);
    return () => document.removeEventListener("visibilitychange", update);
  }, []);
  return visible;
}

/** The time, which moves on while `ticking`. */
export function useNow(ticking: boolean): number {
  const [, setTicks] = useState(0);
  useEffect(() => {
    const timer = ticking ? setInterval(() => setTicks((ticks) => ticks + 1), 500) : undefined;
    return () => clearInterval(timer);
  }, [ticking]);
  return Date.now();
}

export interface Action {
  busy: boolean;
  problem?: string;
  /** Does the work unless some is under way, and keeps what it throws as `problem`. */
  run(work: () => Promise<void>): void;
}

export function useAction(): Action {
  const [state, setState] = useState<{ busy: boolean; problem?: string }>({ busy: false });
  function run(work: () => Promise<void>): void {
    if (state.busy) return;
    setState({ busy: true });
    work().then(
      () => setState({ busy: false }),
      (error) => setState({ busy: false, problem: asApiError(error).message }),
    );
  }
  return { ...state, run };
}
