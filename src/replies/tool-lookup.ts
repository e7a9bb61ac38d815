import type { ToolSpec } from "../core/model.ts";
import { memo } from "../platform/memo.ts";
import { looseName } from "./text.ts";

/** Finds the tools on offer by the names that a model may write for them. */
export interface ToolLookup {
  /** The tool of this name, or the only one that differs from it just in case, separators or a prefix such as `functions.`. */
  find(name: string): ToolSpec | undefined;
  /** Whether more characters could make this the name of a tool. */
  mayBecomeName(start: string): boolean;
}

export const toolLookupOf: (tools: readonly ToolSpec[]) => ToolLookup = memo(index);

function index(tools: readonly ToolSpec[]): ToolLookup {
  const exact = new Map(tools.map((tool) => [tool.name, tool]));
  const folded = new Map<string, ToolSpec | undefined>();
  for (const tool of tools) folded.set(looseName(tool.name), folded.has(looseName(tool.name)) ? undefined : tool);
  const names = [...folded.keys()].flatMap((name) => [name, `functions${name}`, `defaultapi${name}`]);
  return {
    find(name) {
      const tool = exact.get(name);
      if (tool) return tool;
      const bare = name.trim().replace(/^(?:functions|default_api)[.:]/i, "");
      return exact.get(bare) ?? folded.get(looseName(name)) ?? folded.get(looseName(bare));
    },
    mayBecomeName(start) {
      const prefix = looseName(start);
      return names.some((name) => name.startsWith(prefix));
    },
  };
}
