// Tools that stand behind one other, as those of a hub and those of a script do.
import { isObject } from "../core/json.ts";
import { invalidOption } from "../core/options.ts";
import type { Tool, ToolSource } from "../core/tool.ts";
import { memo } from "../platform/memo.ts";
import { entriesOfTools, type NamedTools, toolNamed } from "./named.ts";
import { isTool, isToolSource } from "./tool.ts";
import { isHubTool, Toolbox } from "./toolbox.ts";
import { membersBehind, type Tools } from "./tools.ts";

/** Tools, sources of tools such as an MCP server, lists of either, or tools under their names. */
export type Members = readonly (Tool | ToolSource | NamedTools | readonly (Tool | ToolSource)[])[] | NamedTools;

interface Member {
  origin: string;
  item: Tool | ToolSource;
}

/** `owner` starts the sentence of an error, and `front` names the tool that they stand behind. */
export function membersOf(owner: string, item: unknown, front: string, place = "tools"): Member[] {
  const origin = `${place} of "${front}"`;
  if (isTool(item) || isToolSource(item)) return [{ origin, item }];
  if (Array.isArray(item)) return item.flatMap((each, index) => membersOf(owner, each, front, `${place}[${index}]`));
  const notATool = (): Error =>
    invalidOption(
      `${owner}: ${place} is not a tool. Give tools made with tool() or agent.asTool(), sources of tools, or AI SDK tools under their names: { weather }.`,
    );
  if (!isObject(item)) throw notATool();
  return entriesOfTools(item).map(([name, value]) => {
    const named = toolNamed(name, value);
    if (named) return { origin, item: named };
    throw notATool();
  });
}

/** A source of one tool, which is made anew when the members' tools change. It has their secrets, and closes them. */
export function frontedSource(name: string, members: Tools, frontOf: (behind: Toolbox) => Tool): ToolSource {
  const toolsFor = memo((behind: Toolbox): readonly Tool[] => [frontOf(behind)]);
  const source: ToolSource = {
    kind: "toolSource",
    name,
    secrets: [...members.secrets().keys()],
    tools: async (context) => toolsFor(await members.toolbox(context)),
    async close() {
      const closed = await Promise.allSettled(members.sources.map(async (member) => member.close?.()));
      for (const outcome of closed) if (outcome.status === "rejected") throw outcome.reason;
    },
  };
  membersBehind.set(source, members);
  return source;
}

/** Replaces each hub among the members by its tools, since a call is unwrapped only once. */
export function withoutHubs(toolbox: Toolbox, front: string): Toolbox {
  const tools = toolbox.tools();
  if (!tools.some(isHubTool)) return toolbox;
  return new Toolbox(
    tools.map((tool) =>
      isHubTool(tool)
        ? { origin: `"${tool.name}"`, tools: tool.behind.tools() }
        : { origin: `"${front}"`, tools: [tool] },
    ),
  );
}
