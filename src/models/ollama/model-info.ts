import { isObject } from "../../core/json.ts";
import type { ModelTraits } from "../../core/model.ts";
import { parseExactJson } from "../../replies/numbers.ts";
import { isSmall, parametersIn } from "../size.ts";
import type { Server } from "../wire/http.ts";

/** What Ollama's /api/show tells of a model. */
export interface ModelInfo {
  capabilities?: unknown[];
  contextLength?: number;
  parameters?: number;
  template?: string;
}

export async function readModelInfo(server: Server, model: string, signal: AbortSignal): Promise<ModelInfo> {
  const response = await server.send(server.rootUrl("/api/show"), JSON.stringify({ model }), signal);
  const shown = parseExactJson(await response.text());
  if (!isObject(shown)) return {};
  const info = isObject(shown.model_info) ? shown.model_info : {};
  const lengthKey = Object.keys(info).find((key) => /^[^.]+\.context_length$/.test(key)) ?? "";
  const size = isObject(shown.details) ? shown.details.parameter_size : undefined;
  return {
    capabilities: Array.isArray(shown.capabilities) ? shown.capabilities : undefined,
    contextLength: Number(info[lengthKey]) || undefined,
    parameters: Number(info["general.parameter_count"]) || Number(size) || parametersIn(size),
    template: typeof shown.template === "string" ? shown.template : undefined,
  };
}

/**
 * If a small model's template uses our `<tool_call>` tags, we write and parse the calls ourselves. Ollama silently drops
 * a call that it cannot parse, and has no way to require one.
 */
export function traitsOfModelInfo(
  { capabilities, parameters: stated, template }: ModelInfo,
  model: string,
): ModelTraits {
  // Ollama's cloud takes a format and does not enforce it.
  const traits: ModelTraits = /[-:]cloud$/.test(model) ? {} : { grammar: true };
  const parameters = stated ?? parametersIn(model);
  if (parameters) traits.small = isSmall(parameters);
  if (capabilities) traits.tools = capabilities.includes("tools");
  if (traits.small && traits.tools && template?.includes("<tool_call>[")) traits.tools = "tags";
  return traits;
}
