import { isObject, type JsonObject } from "../core/json.ts";
import { type Message, type Part, type ProviderMetadata, textOf } from "../core/messages.ts";
import type { ModelRequest, ToolSpec } from "../core/model.ts";
import type { Concession } from "./concessions.ts";
import { askingForFormat, readable, withoutCalls, withToolFiles } from "./history.ts";
import { memo } from "./memo.ts";
import { strictSchema, toolSchema, withoutDialect } from "./schemas.ts";
import { namesOf, type ToWire } from "./tool-names.ts";

/** What shapes a request to one model. */
export interface Target {
  version: "v3" | "v4";
  provider: string;
  modelId: string;
}

interface PromptMessage {
  role: Message["role"];
  content: string | object[];
  providerOptions?: ProviderMetadata;
}

const CACHE_BREAKPOINT = { anthropic: { cacheControl: { type: "ephemeral" } } };
const GEMINI_2_BUDGETS: Readonly<Record<string, number>> = { none: 0, minimal: 512, low: 1024, medium: 8192 };

/** Returns the function that makes a model's call options, converting each message and list of tools once. */
export function callOptionsFor(target: Target): (request: ModelRequest, conceded: ReadonlySet<Concession>) => object {
  const family = familyOf(target.provider);
  const converter = memo((toWire: ToWire) => memo((message: Message) => promptMessage(message, toWire, target)));
  const toolsOf = memo((tools: readonly ToolSpec[]) =>
    tools.map(({ name, description, parameters }) => ({
      type: "function",
      name: namesOf(tools).toWire(name),
      description,
      inputSchema: toolSchema(parameters),
      // Left to itself, OpenAI's Responses API makes every optional argument required.
      ...(family === "openai" && { strict: false }),
    })),
  );

  return (request, conceded) => {
    const { tools, sampling, format } = request;
    const offersTools = tools.length > 0;
    const enforced = conceded.has("json_schema") ? undefined : format;
    const strict = enforced && family === "openai" ? strictSchema(enforced) : undefined;
    const system = format && !enforced ? askingForFormat(request.system, format) : request.system;
    const history = withToolFiles(offersTools ? request.messages : withoutCalls(request.messages));
    const prompt = promptOf(system, history.map(converter(namesOf(tools).toWire)));
    const defaults: JsonObject = {
      // Stored items expire, so a run that waits must carry its own reasoning.
      ...(target.provider.endsWith(".responses") && family === "openai" && { store: false }),
      ...(enforced && family === "openai" && { strictJsonSchema: strict !== undefined }),
      ...(target.version === "v3" && effortOptions(family, target.modelId, sampling.reasoningEffort)),
    };
    return {
      prompt: family === "anthropic" ? withBreakpoints(prompt) : prompt,
      tools: offersTools ? toolsOf(tools) : undefined,
      toolChoice: offersTools ? { type: (!conceded.has("tool_choice") && request.toolChoice) || "auto" } : undefined,
      responseFormat: enforced && { type: "json", name: "answer", schema: strict ?? withoutDialect(enforced) },
      temperature: sampling.temperature,
      topP: sampling.topP,
      topK: sampling.topK,
      maxOutputTokens: sampling.maxTokens,
      frequencyPenalty: sampling.frequencyPenalty,
      presencePenalty: sampling.presencePenalty,
      seed: sampling.seed,
      stopSequences: conceded.has("stop") ? undefined : sampling.stop,
      ...(target.version === "v4" && { reasoning: sampling.reasoningEffort }),
      providerOptions: providerOptions(family, defaults, sampling.extra ?? {}),
      abortSignal: request.signal,
    };
  };
}

/** The key under which a provider reads its options. */
function familyOf(provider: string): string {
  if (provider.includes("anthropic")) return "anthropic";
  const [name = provider] = provider.split(".");
  return name === "azure" ? "openai" : name === "amazon-bedrock" ? "bedrock" : name;
}

/** Extras may be the provider's own options, or be keyed by provider as the AI SDK has them. */
function providerOptions(family: string, defaults: JsonObject, extra: JsonObject): JsonObject {
  const keyed = [family, "openai", "anthropic", "google"].some((name) => isObject(extra[name]));
  if (!keyed) return { [family]: { ...defaults, ...extra } };
  const own = extra[family];
  return { ...extra, [family]: { ...defaults, ...(isObject(own) && own) } };
}

function effortOptions(family: string, modelId: string, effort: string | undefined): JsonObject {
  if (effort === undefined) return {};
  if (family === "anthropic") {
    return effort === "none" ? { thinking: { type: "disabled" } } : { effort: effort === "minimal" ? "low" : effort };
  }
  if (family !== "google") return { reasoningEffort: effort };
  if (modelId.includes("gemini-2")) return { thinkingConfig: { thinkingBudget: GEMINI_2_BUDGETS[effort] ?? 24_576 } };
  return { thinkingConfig: { thinkingLevel: effort === "none" ? "minimal" : effort } };
}

/** Providers refuse an empty turn and a system message after the start, and want a round's results in one message. */
function promptOf(system: string | undefined, messages: readonly PromptMessage[]): PromptMessage[] {
  const prompt: PromptMessage[] = system ? [{ role: "system", content: system }] : [];
  for (const message of messages) {
    const { role, content } = message;
    const last = prompt.at(-1);
    if (content.length === 0) continue;
    if (role === "system" && last && last.role !== "system") {
      prompt.push({ role: "user", content: [{ type: "text", text: content }] });
    } else if (role === "tool" && last?.role === "tool") {
      prompt[prompt.length - 1] = { role, content: [...(last.content as object[]), ...(content as object[])] };
    } else prompt.push(message);
  }
  return prompt;
}

/** Marks the instructions, which runs share, and the last message, up to which the next step repeats this one. */
function withBreakpoints(prompt: readonly PromptMessage[]): PromptMessage[] {
  const marked = [prompt.findLastIndex(({ role }) => role === "system"), prompt.length - 1];
  return prompt.map((message, at) =>
    marked.includes(at) ? { ...message, providerOptions: CACHE_BREAKPOINT } : message,
  );
}

function promptMessage(message: Message, toWire: ToWire, target: Target): PromptMessage {
  const { role } = message;
  if (message.role === "system") return { role, content: textOf(message.content) };
  if (message.role === "tool") {
    const output = { type: message.isError ? "error-text" : "text", value: textOf(message.content) };
    return {
      role,
      content: [{ type: "tool-result", toolCallId: message.callId, toolName: toWire(message.name), output }],
    };
  }
  const content = message.content.flatMap((part) => promptParts(readable(part), role, target));
  for (const { id, name, args, meta } of (message.role === "assistant" && message.calls) || []) {
    content.push({ type: "tool-call", toolCallId: id, toolName: toWire(name), input: args, providerOptions: meta });
  }
  return { role, content };
}

function promptParts(part: Part, role: Message["role"], { version, provider }: Target): object[] {
  switch (part.type) {
    case "text": {
      // Anthropic refuses blank text, whereas Gemini may have signed it.
      const wanted = part.text.trim() !== "" || (part.meta && familyOf(provider) === "google");
      return wanted ? [{ type: "text", text: part.text, providerOptions: part.meta }] : [];
    }
    case "reasoning":
      return role === "assistant" ? [{ type: "reasoning", text: part.text, providerOptions: part.meta }] : [];
    case "file": {
      const data = version === "v4" ? { type: "data", data: part.data } : part.data;
      return [{ type: "file", mediaType: part.mediaType, filename: part.name, data }];
    }
    default:
      return [];
  }
}
