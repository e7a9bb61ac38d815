import { isTreadleError } from "../../core/errors.ts";
import type { Model, ModelReply, ModelRequest, OnDelta } from "../../core/model.ts";
import { checkOptions, is, oneOf, type Rules } from "../../core/options.ts";
import { loadOptional } from "../../platform/optional.ts";
import { anthropicBatches, withApiVersion } from "../batch/anthropic.ts";
import { deferringFetch, generateOrDefer } from "../batch/deferred.ts";
import { openaiBatches } from "../batch/openai.ts";
import { type BatchApi, type BatchService, withBatches } from "../batch/service.ts";
import { failure } from "../connection/failures.ts";
import { openaiCompatible } from "../openai/index.ts";
import { servedAt } from "../price-table.ts";
import { digest } from "../wire/digest.ts";
import { isHttpUrl, withKeyAdvice, withoutSecrets } from "../wire/http.ts";
import { NotStreamed, providerFetch, streamsOnly } from "./fetch.ts";
import { type AiSdkModel, fromAiSdk } from "./model.ts";

type HostedProvider = "openai" | "anthropic" | "google";

interface HostedOptions {
  /** The default comes from the provider's usual variable. */
  apiKey?: string;
  /** A gateway that stands in for the provider. */
  baseURL?: string;
  /** How long the provider may stay silent. The default is 30 minutes. */
  timeoutMs?: number;
}

interface Provider {
  keyVariables: readonly string[];
  urlVariable: string;
  origin: string;
  batches?(apiKey: string, baseURL: string | undefined): BatchApi;
  load(
    model: string,
    settings: { apiKey: string; baseURL: string | undefined; fetch: typeof fetch },
  ): Promise<AiSdkModel>;
}

const PROVIDERS: Readonly<Record<HostedProvider, Provider>> = {
  openai: {
    keyVariables: ["OPENAI_API_KEY"],
    urlVariable: "OPENAI_BASE_URL",
    origin: "https://api.openai.com",
    batches: openaiBatches,
    async load(model, settings) {
      const openai = (await import("@ai-sdk/openai")).createOpenAI(settings);
      // Nearly every gateway has chat completions, and few have the Responses API.
      const own = !settings.baseURL || new URL(settings.baseURL).hostname.endsWith(".openai.com");
      return own ? openai.responses(model) : openai.chat(model);
    },
  },
  anthropic: {
    keyVariables: ["ANTHROPIC_API_KEY"],
    urlVariable: "ANTHROPIC_BASE_URL",
    origin: "https://api.anthropic.com",
    batches: anthropicBatches,
    async load(model, settings) {
      const baseURL = settings.baseURL && withApiVersion(settings.baseURL);
      return (await import("@ai-sdk/anthropic")).createAnthropic({ ...settings, baseURL })(model);
    },
  },
  google: {
    keyVariables: ["GOOGLE_GENERATIVE_AI_API_KEY", "GEMINI_API_KEY"],
    urlVariable: "GOOGLE_GENERATIVE_AI_BASE_URL",
    origin: "https://generativelanguage.googleapis.com",
    load: async (model, settings) => (await import("@ai-sdk/google")).createGoogleGenerativeAI(settings)(model),
  },
};

const RULES: Rules<HostedOptions> = { apiKey: is.text, baseURL: isHttpUrl, timeoutMs: is.positive };

/** A model of OpenAI, Anthropic or Google. The provider's package and key are looked for on first use. */
export function hosted(provider: HostedProvider, model: string, options: HostedOptions = {}): Model {
  checkOptions("A hosted model", { provider, model }, { provider: oneOf(...Object.keys(PROVIDERS)), model: is.name }, [
    "provider",
    "model",
  ]);
  const name = `${provider}:${model}`;
  checkOptions(name, options, RULES);
  const { keyVariables, urlVariable, origin, batches, load } = PROVIDERS[provider];
  const baseURL = options.baseURL ?? (process.env[urlVariable] || undefined);
  checkOptions(name, { [urlVariable]: baseURL }, { [urlVariable]: isHttpUrl });
  const key = (): string =>
    (options.apiKey ?? keyVariables.map((variable) => process.env[variable]).find(Boolean) ?? "").trim();
  let loaded: { apiKey: string; plain: Model; streaming: Model; deferring?: Promise<Model> } | undefined;

  async function modelOn(apiKey: string, fetch: typeof globalThis.fetch): Promise<Model> {
    return fromAiSdk(await loadOptional(`@ai-sdk/${provider}`, name, () => load(model, { apiKey, baseURL, fetch })));
  }

  function requiredKey(): string {
    const apiKey = key();
    if (!apiKey) throw failure("bad_credentials", `${name} needs an API key. Set ${keyVariables[0]}.`);
    return apiKey;
  }

  async function ready(): Promise<NonNullable<typeof loaded>> {
    const apiKey = requiredKey();
    if (loaded?.apiKey !== apiKey) {
      const fetch = providerFetch(options.timeoutMs);
      const [plain, streaming] = [await modelOn(apiKey, fetch), await modelOn(apiKey, streamsOnly(fetch))];
      loaded = { apiKey, plain, streaming };
    }
    return loaded;
  }

  async function ask(request: ModelRequest, onDelta?: OnDelta): Promise<ModelReply> {
    const current = await ready();
    const { apiKey, plain, streaming } = current;
    try {
      return await (onDelta && streaming.stream ? streaming.stream(request, onDelta) : plain.generate(request));
    } catch (error) {
      if (error instanceof NotStreamed) return (await modelOn(apiKey, async () => error.response)).generate(request);
      if (!isTreadleError(error)) throw error;
      // OpenAI's package has no place for the reasoning that a gateway to DeepSeek wants back. Our own client has.
      if (provider === "openai" && baseURL && plain !== streaming && error.message.includes("reasoning_content")) {
        current.plain = current.streaming = openaiCompatible({ baseURL, apiKey, model, timeoutMs: options.timeoutMs });
        return ask(request, onDelta);
      }
      const source = options.apiKey === undefined ? keyVariables.join(" or ") : '"apiKey"';
      throw withKeyAdvice(withoutSecrets(error, [apiKey]), `Check the key in ${source}.`);
    }
  }

  const service: BatchService | undefined = batches && {
    api: () => batches(requiredKey(), baseURL),
    async generate(request, responses) {
      const current = await ready();
      current.deferring ??= modelOn(current.apiKey, deferringFetch);
      return generateOrDefer(await current.deferring, request, responses);
    },
  };

  const served = servedAt(baseURL ?? origin, {
    name: model,
    provider,
    supportsToolChoiceNone: true,
    get credentials() {
      return [key()].filter(Boolean);
    },
    rateLimitKey: `${digest(`${baseURL}\n${key()}`)} ${name}`,
    prepare: () => ready().then(() => ({})),
    generate: (request) => ask(request),
    stream: ask,
  });
  return withBatches(served, service);
}
