import { useEffect, useMemo, useState } from "preact/hooks";
import { asApiError, scope, send } from "../api.ts";
import { useVisible } from "../hooks.ts";
import { isOver, type RunState, RunStateBuilder } from "./state.ts";

const RECONNECT_MS = 1000;
/** A run that has failed and may be resumed has no stream to wait on, so it is asked about this often. */
const HALTED_MS = 3000;
const REDRAW_MS = 50;

/** EventSource cannot send a token, so the stream is read from a plain request. */
async function readEvents(
  id: string,
  builder: RunStateBuilder,
  signal: AbortSignal,
  changed: () => void,
): Promise<void> {
  const headers = { "last-event-id": String(builder.seq) };
  const { body } = await send(`runs/${encodeURIComponent(id)}/events`, { scope }, { headers, signal });
  const reader = body?.pipeThrough(new TextDecoderStream()).getReader();
  let rest = "";
  for (let piece = await reader?.read(); piece && !piece.done; piece = await reader?.read()) {
    const lines = piece.value.split("\n");
    lines[0] = rest + lines[0];
    rest = lines.pop() ?? "";
    for (const line of lines) {
      const event = line.startsWith("data: ") ? JSON.parse(line.slice(6)) : undefined;
      if (event?.type) builder.add(event);
    }
    changed();
  }
}

/** Follows a run across pauses and restarts. A hidden tab disconnects, since a browser allows few connections to one server. */
export function useRunState(id: string): { state: RunState | undefined; reconnect(): void } {
  const builder = useMemo(() => new RunStateBuilder(), [id]);
  const [, setDrawn] = useState(0);
  const [round, setRound] = useState(0);
  const visible = useVisible();

  useEffect(() => {
    const left = new AbortController();
    let redrawDue = false;
    const changed = (): void => {
      if (redrawDue) return;
      redrawDue = true;
      setTimeout(() => {
        redrawDue = false;
        setDrawn((times) => times + 1);
      }, REDRAW_MS);
    };
    async function follow(): Promise<void> {
      while (!left.signal.aborted && !(builder.state && isOver(builder.state))) {
        try {
          await readEvents(id, builder, left.signal, changed);
        } catch (error) {
          const { isTransient, status } = asApiError(error);
          if (!isTransient && status !== 404) return;
        }
        await new Promise((resolve) =>
          setTimeout(resolve, builder.state?.result?.status === "failed" ? HALTED_MS : RECONNECT_MS),
        );
      }
    }
    if (visible) follow();
    return () => left.abort();
  }, [id, builder, visible, round]);

  return { state: builder.state, reconnect: () => setRound((last) => last + 1) };
}
