// Server-sent events. Nothing is read from a run until the client has taken what came before.
import { refusal } from "./refusals.ts";

/** Proxies close a connection that stays silent for long. */
const HEARTBEAT_MS = 15_000;

const HEADERS = {
  "content-type": "text/event-stream",
  "cache-control": "no-store, no-transform",
  "x-accel-buffering": "no",
};

const encoder = new TextEncoder();

export function frame(data: unknown, id?: number): string {
  return `${id === undefined ? "" : `id: ${id}\n`}data: ${JSON.stringify(data)}\n\n`;
}

/** Opens a stream's frames. `dropped` aborts when the client has gone. */
export type Source = (dropped: AbortSignal) => AsyncGenerator<string> | Promise<AsyncGenerator<string>>;

/** The open streams of one server. */
export class Streams {
  readonly #max: number;
  #open = 0;

  constructor(max: number) {
    this.#max = max;
  }

  get size(): number {
    return this.#open;
  }

  /** What `source` throws before it has returned its frames is the answer, in place of a stream. */
  async respond(request: Request, source: Source, headers?: Record<string, string>): Promise<Response> {
    if (this.#open >= this.#max)
      throw refusal("overloaded", `The server holds ${this.#max} streams, which is its limit. Try again shortly.`);
    this.#open++;
    const dropped = new AbortController();
    const drop = (): void => dropped.abort();
    dropped.signal.addEventListener("abort", () => {
      this.#open--;
      request.signal.removeEventListener("abort", drop);
    });
    request.signal.addEventListener("abort", drop);
    if (request.signal.aborted) drop();
    try {
      return new Response(bodyOf(await source(dropped.signal), dropped), { headers: { ...HEADERS, ...headers } });
    } catch (error) {
      drop();
      throw error;
    }
  }
}

function bodyOf(frames: AsyncGenerator<string>, dropped: AbortController): ReadableStream<Uint8Array> {
  let heartbeat: NodeJS.Timeout | undefined;
  let cancelled = false;
  const release = (): void => {
    clearInterval(heartbeat);
    frames.return(undefined).catch(() => {});
  };
  if (dropped.signal.aborted) release();
  else dropped.signal.addEventListener("abort", release);

  return new ReadableStream({
    start(controller) {
      const beat = (): void => {
        if ((controller.desiredSize ?? 0) > 0) controller.enqueue(encoder.encode(":\n\n"));
      };
      if (!dropped.signal.aborted) heartbeat = setInterval(beat, HEARTBEAT_MS).unref();
    },
    async pull(controller) {
      const next = await frames.next().catch((error) => {
        dropped.abort();
        throw error;
      });
      if (cancelled) return;
      if (!next.done) return controller.enqueue(encoder.encode(next.value));
      dropped.abort();
      controller.close();
    },
    cancel() {
      cancelled = true;
      dropped.abort();
    },
  });
}
