import { TreadleError } from "../core/errors.ts";
import { isObject } from "../core/json.ts";
import { invalidOption } from "../core/options.ts";
import type { Tool, ToolSource } from "../core/tool.ts";
import { isAiSdkTool } from "../tools/ai-sdk.ts";
import { entriesOfTools, type NamedTools, toolNamed } from "../tools/named.ts";
import { isTool, isToolSource } from "../tools/tool.ts";
import { Tools } from "../tools/tools.ts";
import type { Library } from "./library.ts";

/** A tool, a source of tools, the name of a resource, or several of them. */
export type ToolItem = Tool | ToolSource | string | NamedTools | readonly (Tool | ToolSource | string)[];

export type ToolOption = readonly ToolItem[] | NamedTools;

type Named = Tool | ToolSource | string;

export const nameOf = (item: Named): string => (typeof item === "string" ? item : item.name);

/** A flat list, in which no two different items have one name. */
export function flattenTools(option: ToolOption | undefined): Named[] {
  const byName = new Map<string, Named>();
  for (const item of flatten(option ?? [])) {
    const name = nameOf(item);
    if ((byName.get(name) ?? item) !== item) {
      throw new TreadleError(
        "duplicate_tool",
        `Two of the agent's tools are named "${name}". Rename or leave out one of them.`,
      );
    }
    byName.set(name, item);
  }
  return [...byName.values()];
}

function flatten(item: unknown): Named[] {
  if (typeof item === "string" || isTool(item) || isToolSource(item)) return [item];
  if (Array.isArray(item)) return item.flatMap(flatten);
  if (isAiSdkTool(item)) throw invalidOption("An AI SDK tool has no name of its own. Give it one: tools: { weather }.");
  if (isObject(item) && "asTool" in item)
    throw invalidOption(`To use the agent "${item.name}" as a tool, give agent.asTool().`);
  if (!isObject(item))
    throw invalidOption('"tools" must hold tools made with tool(), sources of tools, or names of resources.');
  return entriesOfTools(item).map(([name, value]) => under(name, value));
}

function under(name: string, value: unknown): Tool | ToolSource {
  const named = toolNamed(name, value);
  if (named) return named;
  throw invalidOption(`"${name}" is not a tool. Make one with tool({ name, description, input, run }).`);
}

export async function resolveTools(
  options: readonly { origin: string; tools: ToolOption | undefined }[],
  library: Library,
): Promise<Tools> {
  const resources = new Map<string, Tool | ToolSource>();
  const offers: { origin: string; item: Tool | ToolSource }[] = [];
  for (const { origin, tools } of options) {
    for (const item of flattenTools(tools)) {
      if (typeof item !== "string") offers.push({ origin, item: library.holdings.hold(item) });
      else if (!resources.has(item)) {
        const built = await library.get("tools", item);
        const resource = under(item, isObject(built) ? library.holdings.hold(built) : built);
        resources.set(item, resource);
        offers.push({ origin: "the resources", item: resource });
      }
    }
  }
  return new Tools(offers);
}
