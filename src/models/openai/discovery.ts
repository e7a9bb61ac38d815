// Finds out what model stands behind an OpenAI-compatible server, whose protocol has no way to ask.
import { codeOf } from "../../core/errors.ts";
import { isObject } from "../../core/json.ts";
import type { ModelTraits } from "../../core/model.ts";
import { listOf } from "../../replies/keywords.ts";
import { parseExactJson } from "../../replies/numbers.ts";
import { readModelInfo, traitsOfModelInfo } from "../ollama/model-info.ts";
import { isSmall, parametersIn } from "../size.ts";
import type { Server } from "../wire/http.ts";
import type { Completion } from "./reply.ts";

const MODEL_INFO_TIMEOUT_MS = 5000;

/** By server and model, since programs often make a model anew for each run. */
const found = new Map<string, Promise<ModelTraits>>();
const MAX_FOUND = 256;

interface Discovery {
  /** The same object gains fields when a reply reveals more. */
  traits(): Promise<ModelTraits>;
  /** Learns from the first reply only. */
  learn(completion: Completion): Promise<void>;
}

export function discoveryOf(server: Server, model: string, contextWindow: number | undefined): Discovery {
  const key = `${server.identity} ${model}`;
  const traits: ModelTraits = { ...(contextWindow && { contextWindow }), ...traitsOfName(model) };
  let learning: Promise<void> | undefined;
  const find = async (ask: AskServer): Promise<ModelTraits> => {
    if (found.size >= MAX_FOUND) found.clear();
    if (!found.has(key)) found.set(key, traitsOrNone(ask, server, model, key));
    return Object.assign(traits, await found.get(key));
  };
  return {
    // For a small model, ask the server first: a request is slow, and would be wasted if the server turned out to
    // support grammars.
    traits: async () => (traits.small ? find(askForList) : Object.assign(traits, await found.get(key))),
    learn({ fromOllama, fromLlamaCpp, fromVllm, model: served }) {
      learning ??= (async () => {
        if (traits.small === undefined) Object.assign(traits, traitsOfName(served));
        if (!fromOllama && !fromLlamaCpp && !fromVllm) return;
        if (!(await found.get(key))?.grammar) found.delete(key);
        await find(fromOllama ? askOllama : askForList);
        if (!fromOllama) traits.grammar = true;
      })();
      return learning;
    },
  };
}

function traitsOfName(name: unknown): ModelTraits {
  const parameters = parametersIn(name);
  return parameters ? { small: isSmall(parameters) } : {};
}

type AskServer = (server: Server, model: string, signal: AbortSignal) => Promise<ModelTraits>;

const askOllama: AskServer = async (server, model, signal) =>
  traitsOfModelInfo(await readModelInfo(server, model, signal), model);

/** llama-server and vLLM name themselves as each model's owner, and llama-server gives its size. Ollama says "library". */
const askForList: AskServer = async (server, model, signal) => {
  const list = parseExactJson(await (await server.send(server.url("/models"), undefined, signal)).text());
  const all = listOf(isObject(list) && list.data).filter(isObject);
  const { owned_by: owner, meta } = all.find(({ id }) => id === model) ?? all[0] ?? {};
  if (owner === "library") return askOllama(server, model, signal);
  if (owner !== "llamacpp" && owner !== "vllm") return {};
  const parameters = isObject(meta) && Number(meta.n_params);
  return { grammar: true, ...(parameters && { small: isSmall(parameters) }) };
};

async function traitsOrNone(ask: AskServer, server: Server, model: string, key: string): Promise<ModelTraits> {
  try {
    return await ask(server, model, AbortSignal.timeout(MODEL_INFO_TIMEOUT_MS));
  } catch (error) {
    // A gateway may serve only the chat route. Its refusal is cached, but an outage is not.
    if (codeOf(error) !== "bad_request" && codeOf(error) !== "bad_credentials") found.delete(key);
    return {};
  }
}
