import { useCallback, useEffect, useRef, useState } from "preact/hooks";
import { type ApiError, asApiError } from "./api.ts";
import { currentVisit } from "./router.ts";

export interface Loaded<T> {
  data?: T;
  /** Beside `data`, it means that the data is stale. */
  error?: ApiError;
  reload(): void;
}

/** A slow answer makes the wait before the next request this many times as long. */
const SLOWDOWN = 5;

/** Loads when `key` changes, and again every so often while the page is in view. After Back, the last data is there at once. */
export function useLoaded<T>(
  key: string,
  load: () => Promise<T>,
  everyMs: (data: T) => number | undefined = () => undefined,
): Loaded<T> {
  const [state, setState] = useState<{ key?: string; data?: T; error?: ApiError }>({});
  const [round, setRound] = useState(0);
  const visible = useVisible();
  const latest = useRef({ load, everyMs });
  latest.current = { load, everyMs };

  useEffect(() => {
    let timer: number | undefined;
    let wanted = true;
    const { cache } = currentVisit();
    setState((last) => (last.key === key ? last : { key, data: cache.get(key) as T }));
    async function poll(): Promise<void> {
      const started = Date.now();
      let waitMs: number | undefined;
      try {
        const data = await latest.current.load();
        cache.set(key, data);
        if (wanted) setState({ key, data });
        waitMs = latest.current.everyMs(data);
      } catch (thrown) {
        const error = asApiError(thrown);
        if (wanted)
          setState((last) => ({ key, data: last.key === key && error.isTransient ? last.data : undefined, error }));
        // What is not there yet may be started in a moment.
        waitMs = error.isTransient || error.status === 404 ? 1500 : undefined;
      }
      if (wanted && visible && waitMs !== undefined)
        timer = window.setTimeout(poll, Math.max(waitMs, Math.min(30_000, (Date.now() - started) * SLOWDOWN)));
    }
    poll();
    return () => {
      wanted = false;
      clearTimeout(timer);
    };
  }, [key, round, visible]);

  const reload = useCallback(() => setRound((last) => last + 1), []);
  return state.key === key
    ? { data: state.data, error: state.error, reload }
    : { data: currentVisit().cache.get(key) as T | undefined, reload };
}

/** Keeps the last key's data on the screen until the next key's has come, so that the page does not jump. */
export function useLastData<T>(loaded: Loaded<T>): Loaded<T> {
  const last = useRef(loaded.data);
  last.current = loaded.data ?? (loaded.error ? undefined : last.current);
  return { ...loaded, data: last.current };
}

/** A value that is made once for each visit to a page, and is still there after Back. */
export function useVisitValue<T>(name: string, make: () => T): T {
  const { cache } = useRef(currentVisit()).current;
  if (!cache.has(name)) cache.set(name, make());
  return cache.get(name) as T;
}

/** Gives the same id for the same request until `done`, so that sending it again after a lost answer does it once. */
export function useRequestId(): { idFor(request: unknown): string; done(): void } {
  const last = useRef<{ text: string; id: string }>(undefined);
  return {
    idFor(request) {
      const text = JSON.stringify(request);
      if (last.current?.text !== text) last.current = { text, id: randomId(14) };
      return last.current.id;
    },
    done() {
      last.current = undefined;
    },
  };
}

export function randomId(length: number): string {
  return Array.from(crypto.getRandomValues(new Uint8Array(length)), (byte) => (byte % 32).toString(32)).join("");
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
  const isBusy = useRef(false);
  function run(work: () => Promise<void>): void {
    if (isBusy.current) return;
    isBusy.current = true;
    setState({ busy: true });
    work()
      .then(
        () => setState({ busy: false }),
        (error) => setState({ busy: false, problem: asApiError(error).message }),
      )
      .finally(() => {
        isBusy.current = false;
      });
  }
  return { ...state, run };
}
