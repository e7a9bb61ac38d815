// Tools given under their names, as in `tools: { weather }`.
import { invalidOption } from "../core/options.ts";
import type { Tool, ToolSource } from "../core/tool.ts";
import { type AiSdkTool, fromAiSdkTool, isAiSdkTool } from "./ai-sdk.ts";
import { isTool, isToolSource } from "./tool.ts";

/** Tools under their names. This is how the AI SDK's are given. */
export type NamedTools = Readonly<Record<string, Tool | AiSdkTool>>;

/** Gives nothing for a value that is neither a tool nor a source of tools. */
export function toolNamed(name: string, value: unknown): Tool | ToolSource | undefined {
  if (isToolSource(value)) return value;
  if (isTool(value)) return value.name === name ? value : { ...value, name };
  return isAiSdkTool(value) ? fromAiSdkTool(name, value) : undefined;
}

/** A promise, a Map and a Set have no entries of their own, and would pass for no tools at all. */
export function entriesOfTools(tools: object): [string, unknown][] {
  if (typeof (tools as PromiseLike<unknown>).then === "function")
    throw invalidOption('"tools" holds a promise. Await it first.');
  if (Symbol.iterator in tools)
    throw invalidOption('"tools" holds a Map, a Set or an iterator. Give an array of its values.');
  return Object.entries(tools);
}
