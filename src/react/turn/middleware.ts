import { isObject } from "../../core/json.ts";
import type { ModelReply, ModelRequest, TokenCounts } from "../../core/model.ts";
import { invalidOption } from "../../core/options.ts";
import { type CountedReply, checkedReply } from "../../models/connection/checked-reply.ts";
import { abortable } from "../../platform/abort.ts";
import type { ReactSession } from "../session.ts";
import { inHook } from "./hook-errors.ts";

/**
 * The reply's usage is that of the requests that were really sent, however many those were. If no reply comes
 * of them, `onDiscarded` is given that usage.
 */
export async function throughMiddleware(
  { middleware, config, run, state }: ReactSession,
  model: string,
  request: ModelRequest,
  send: (request: ModelRequest) => Promise<CountedReply>,
  onDiscarded: (used: Pick<CountedReply, "usage" | "estimated">) => void,
): Promise<CountedReply> {
  const layers = [...middleware, ...config.middleware];
  const usage: TokenCounts = { inputTokens: 0, outputTokens: 0 };
  let estimated = false;

  async function from(depth: number, passed: ModelRequest): Promise<ModelReply> {
    const layer = layers[depth];
    if (layer) {
      const reply = await inHook("A middleware", () =>
        layer(passed, (next = passed) => from(depth + 1, next), { ...run, model }),
      );
      if (!isObject(reply)) throw invalidOption("A middleware must return a reply, such as that of next(request).");
      return reply;
    }
    const reply = await send(passed);
    estimated ||= reply.estimated;
    for (const [name, count] of Object.entries(reply.usage) as [keyof TokenCounts, number | undefined][])
      if (count !== undefined) usage[name] = (usage[name] ?? 0) + count;
    return reply;
  }

  // A middleware that changes the request in place must not change the run's history or its tools.
  const { signal, ...data } = request;
  try {
    const reply = await abortable(from(0, { ...structuredClone(data), signal }), signal);
    return { ...checkedReply(model, request, reply), usage, estimated };
  } catch (error) {
    // A run that has parked for a batch reads its responses again.
    if (usage.inputTokens + usage.outputTokens > 0 && !state.batch?.waitId) onDiscarded({ usage, estimated });
    throw error;
  }
}
