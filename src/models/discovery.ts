// Finds out what model stands behind an OpenAI-compatible server, whose protocol has no way to ask.
import { codeOf } from "../core/errors.ts";
import type { ModelTraits } from "../core/model.ts";
import type { Server } from "./http.ts";
import { readCard, traitsOfCard } from "./ollama-card.ts";
import type { Completion } from "./openai-reply.ts";
import { isSmall, parametersIn } from "./size.ts";

const CARD_TIMEOUT_MS = 5000;

/** By server and model, since programs often make a model anew for each run. */
const found = new Map<string, Promise<ModelTraits>>();
const MAX_FOUND = 256;

interface Discovery {
  /** The object is added to when a reply tells more. */
  traits(): Promise<ModelTraits>;
  /** Learns from the first reply only. */
  learn(completion: Completion): Promise<void>;
}

export function discoveryOf(server: Server, model: string, contextWindow: number | undefined): Discovery {
  const key = `${server.identity} ${model}`;
  const traits: ModelTraits = { ...(contextWindow && { contextWindow }), ...traitsOfName(model) };
  let learning: Promise<void> | undefined;
  return {
    traits: async () => Object.assign(traits, await found.get(key)),
    learn({ fromOllama, model: served }) {
      learning ??= (async () => {
        if (traits.small === undefined) Object.assign(traits, traitsOfName(served));
        if (!fromOllama) return;
        if (found.size >= MAX_FOUND) found.clear();
        if (!found.has(key)) found.set(key, askOllama(server, model, key));
        Object.assign(traits, await found.get(key));
      })();
      return learning;
    },
  };
}

function traitsOfName(name: unknown): ModelTraits {
  const parameters = parametersIn(name);
  return parameters ? { small: isSmall(parameters) } : {};
}

async function askOllama(server: Server, model: string, key: string): Promise<ModelTraits> {
  try {
    return traitsOfCard(await readCard(server, model, AbortSignal.timeout(CARD_TIMEOUT_MS)), model);
  } catch (error) {
    // A gateway may pass on nothing but the chat, and its refusal is kept. An outage is not.
    if (codeOf(error) !== "bad_request" && codeOf(error) !== "bad_credentials") found.delete(key);
    return {};
  }
}
