export { type AiSdkModel, fromAiSdk, isAiSdkModel } from "./ai-sdk-model.ts";
export { hosted } from "./hosted.ts";
