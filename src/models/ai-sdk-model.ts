import { isObject } from "../core/json.ts";
import type { Model, ModelRequest } from "../core/model.ts";
import { invalidOption } from "../core/options.ts";
import { gather, replyOf, type SdkPart, type SdkResult } from "./ai-sdk-reply.ts";
import { callOptionsFor } from "./ai-sdk-request.ts";
import { negotiator } from "./concessions.ts";
import { asFailure } from "./failures.ts";
import { memo } from "./memo.ts";
import { namesOf } from "./tool-names.ts";

/** A language model from an AI SDK provider package. */
export interface AiSdkModel {
  readonly specificationVersion: string;
  readonly provider: string;
  readonly modelId: string;
  doGenerate(options: never): PromiseLike<unknown>;
  doStream(options: never): PromiseLike<unknown>;
}

export function isAiSdkModel(value: unknown): value is AiSdkModel {
  return (
    isObject(value) &&
    typeof value.specificationVersion === "string" &&
    typeof value.doGenerate === "function" &&
    typeof value.doStream === "function"
  );
}

/** Adapts an AI SDK model. The same model gives the same `Model`, and so the same connection. */
export const fromAiSdk: (model: AiSdkModel) => Model = memo((model: AiSdkModel): Model => {
  const { specificationVersion: version, provider, modelId } = model;
  if (version !== "v3" && version !== "v4") {
    throw invalidOption(
      `The AI SDK model "${modelId}" follows specification ${version}. Use a provider package that follows v3 or v4.`,
    );
  }
  const optionsFor = callOptionsFor({ version, provider, modelId });
  const negotiate = negotiator(["tool_choice", "json_schema", "stop"]);

  const call = (method: "doGenerate" | "doStream", request: ModelRequest): Promise<unknown> =>
    negotiate(request, async (conceded) => {
      try {
        return await model[method](optionsFor(request, conceded) as never);
      } catch (error) {
        request.signal.throwIfAborted();
        throw asFailure(error);
      }
    });

  return {
    name: modelId,
    provider: String(provider).split(".")[0],
    async generate(request) {
      return replyOf((await call("doGenerate", request)) as SdkResult, namesOf(request.tools));
    },
    async stream(request, onDelta) {
      const { stream } = (await call("doStream", request)) as { stream: ReadableStream<SdkPart> };
      const result = await gather(stream, onDelta).catch((error) => {
        throw request.signal.aborted ? request.signal.reason : error;
      });
      return replyOf(result, namesOf(request.tools));
    },
  };
});
