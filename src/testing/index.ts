export { type Reply, type ScriptedModel, type ScriptedOptions, scriptedModel } from "./scripted-model.ts";
