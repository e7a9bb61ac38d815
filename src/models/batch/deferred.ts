// A provider's package writes a batch's requests and reads its responses too. It is given a `fetch` that sends nothing.
import type { Model, ModelReply, ModelRequest } from "../../core/model.ts";
import type { WireRequest, WireResponse } from "./service.ts";

interface Exchange {
  responses: WireResponse[];
  defer(request: WireRequest): void;
}

/** One model serves all runs, so that it remembers what its server refuses. A request is known by its signal. */
const exchanges = new WeakMap<AbortSignal, Exchange>();

export const deferringFetch: typeof fetch = async (input, init) => {
  const { responses, defer } = exchanges.get(init?.signal as AbortSignal) as Exchange;
  const response = responses.shift();
  if (response) return Response.json(response.body, { status: response.status });
  const beta = new Headers(init?.headers).get("anthropic-beta");
  defer({ endpoint: { path: new URL(String(input)).pathname, ...(beta && { beta }) }, body: String(init?.body) });
  throw init?.signal?.reason;
};

/** Takes a model whose `fetch` is `deferringFetch`. Gives its reply, or else the first request that has no response. */
export async function generateOrDefer(
  model: Model,
  request: ModelRequest,
  responses: readonly WireResponse[],
): Promise<ModelReply | WireRequest> {
  const controller = new AbortController();
  let deferred: WireRequest | undefined;
  const defer = (wire: WireRequest): void => {
    deferred = wire;
    controller.abort();
  };
  exchanges.set(controller.signal, { responses: [...responses], defer });
  try {
    return await model.generate({ ...request, signal: controller.signal });
  } catch (error) {
    if (deferred) return deferred;
    throw error;
  }
}
