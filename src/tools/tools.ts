import type { SourceContext, Tool, ToolSource } from "../core/tool.ts";
import { Toolbox, type ToolGroup } from "./toolbox.ts";

/** What stands behind each hub, and each `codeMode`. */
export const membersBehind: WeakMap<ToolSource, Tools> = new WeakMap();

/** The tool of each `codeMode`, as far as it is known without asking a source. */
export const scriptTools: WeakMap<ToolSource, Tool> = new WeakMap();

/** A tool that adds to the system text of the agent that has it. */
export interface InstructedTool extends Tool {
  readonly instructions: string;
}

/** Tools and sources of tools, merged into one toolbox that changes only when a source's tools do. */
export class Tools {
  readonly fixed: Toolbox;
  readonly sources: readonly ToolSource[];
  readonly #groups: readonly ToolGroup[];
  #last: { lists: (readonly Tool[])[]; toolbox: Toolbox } | undefined;

  constructor(items: readonly { origin: string; item: Tool | ToolSource }[]) {
    this.#groups = items.flatMap(({ origin, item }) => (item.kind === "tool" ? [{ origin, tools: [item] }] : []));
    this.sources = [...new Set(items.flatMap(({ item }) => (item.kind === "toolSource" ? [item] : [])))];
    this.fixed = new Toolbox(this.#groups);
  }

  /** The tools that are known without asking a source, each with the name under which the agent has it. */
  known(): { tool: Tool; via: string }[] {
    const inHubs = this.sources.flatMap((source) => {
      const members = (membersBehind.get(source)?.known() ?? []).map(({ tool }) => tool);
      return [scriptTools.get(source) ?? [], members].flat().map((tool) => ({ tool, via: source.name }));
    });
    return [...this.fixed.tools().map((tool) => ({ tool, via: tool.name })), ...inHubs];
  }

  /** What its tools add to the system text. */
  instructions(): string[] {
    return this.known().flatMap(({ tool }) => (tool as Partial<InstructedTool>).instructions ?? []);
  }

  /** What a job's fingerprint takes from each `codeMode`: its limits, and the tools that its scripts can call. */
  scriptIdentities(): string[] {
    return this.known().flatMap(({ tool }) => ("runScript" in tool ? String(tool.run) : []));
  }

  /** Each secret that is declared, with the name of what declares it. */
  secrets(): Map<string, string> {
    return new Map(
      [...this.fixed.tools(), ...this.sources].flatMap(({ name, secrets = [] }) =>
        secrets.map((secret) => [secret, name] as const),
      ),
    );
  }

  toolbox(context: SourceContext): Toolbox | Promise<Toolbox> {
    return this.sources.length === 0 ? this.fixed : this.#merged(context);
  }

  async #merged({ scope, secrets, notify }: SourceContext): Promise<Toolbox> {
    const lists = await Promise.all(
      this.sources.map((source) => {
        const own = Object.fromEntries((source.secrets ?? []).map((name) => [name, secrets[name] as string]));
        return source.tools({ scope, secrets: own, notify });
      }),
    );
    if (!this.#last?.lists.every((list, index) => list === lists[index])) {
      const found = this.sources.map(({ name }, index) => ({
        origin: `"${name}"`,
        tools: lists[index] as readonly Tool[],
      }));
      this.#last = { lists, toolbox: new Toolbox([...this.#groups, ...found]) };
    }
    return this.#last.toolbox;
  }
}
