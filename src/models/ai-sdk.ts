export { type AiSdkModel, fromAiSdk, isAiSdkModel } from "./ai-sdk-model.ts";
export { type HostedOptions, type HostedProvider, hosted } from "./hosted.ts";
