import { TreadleError } from "../core/errors.ts";
import type { JsonObject } from "../core/json.ts";
import type { ToolSpec } from "../core/model.ts";
import { listed } from "../core/text.ts";
import type { Tool } from "../core/tool.ts";
import type { CallRequest } from "./pipeline/calls.ts";
import { shapeOf } from "./tool.ts";

/** Tools from one place. `origin` names that place in errors. */
export interface ToolGroup {
  origin: string;
  tools: readonly Tool[];
}

/** A tool that stands for others. A call to it is unwrapped first, so that guards and review apply to the real tool. */
export interface HubTool extends Tool {
  readonly behind: Toolbox;
  unwrap(args: JsonObject): { name: string; args: JsonObject } | undefined;
}

const MAX_VARIANTS = 100;

/** The tools that one agent may call. */
export class Toolbox {
  readonly specs: readonly ToolSpec[];
  /** Those that the model is shown. It is told of the others when it needs them. */
  readonly listed: readonly ToolSpec[];
  readonly #groups: readonly ToolGroup[];
  readonly #byName = new Map<string, Tool>();
  readonly #variants = new Map<string, Toolbox>();

  constructor(groups: readonly ToolGroup[], listed?: readonly ToolSpec[]) {
    const known = new Map<string, { tool: Tool; origin: string }>();
    const note = (tool: Tool, origin: string): void => {
      const other = known.get(tool.name) ?? { tool, origin };
      known.set(tool.name, other);
      if (other.tool === tool) return;
      throw new TreadleError(
        "duplicate_tool",
        `Two tools are named "${tool.name}": one from ${other.origin} and one from ${origin}. Rename or leave out one of them.`,
      );
    };
    for (const { origin, tools } of groups) {
      for (const tool of tools) {
        note(tool, origin);
        this.#byName.set(tool.name, tool);
        // Guards and reviews know a tool by its name, behind a hub or a script too.
        for (const inner of toolsBehind(tool)) note(inner, `"${tool.name}"`);
      }
    }
    this.#groups = groups;
    this.specs = this.tools().map((tool) => shapeOf(tool).spec);
    this.listed = listed ?? this.specs;
  }

  tools(): Tool[] {
    return [...this.#byName.values()];
  }

  get(name: string): Tool | undefined {
    return this.#byName.get(name);
  }

  /** This toolbox and a built-in tool. The same object each time, so that what was worked out about it still holds. */
  plus(tool: Tool, how: "listed" | "unlisted" = "listed"): Toolbox {
    const key = `${how} ${tool.name}`;
    let extended = this.#variants.get(key);
    if (!extended) {
      const groups = [...this.#groups, { origin: "the built-in tools", tools: [tool] }];
      extended = new Toolbox(groups, how === "unlisted" ? this.listed : undefined);
      this.#variants.set(key, extended);
    }
    return extended;
  }

  /** Those of its tools that are named. As with `plus`, it is the same object each time. */
  only(names: readonly string[]): Toolbox {
    const tools = this.tools().filter(({ name }) => names.includes(name));
    const key = JSON.stringify(tools.map(({ name }) => name));
    if (this.#variants.size > MAX_VARIANTS) this.#variants.clear();
    const narrowed = this.#variants.get(key) ?? new Toolbox([{ origin: "the step", tools }]);
    this.#variants.set(key, narrowed);
    return narrowed;
  }

  request(id: string, name: string, args: JsonObject): CallRequest {
    const tool = this.get(name);
    const inner = isHubTool(tool) ? tool.unwrap(args) : undefined;
    const request: CallRequest = { id, name, args, effect: "read" };
    if (inner) request.inner = inner;
    const real = this.find(request);
    if (real) request.effect = real.effect ?? "write";
    if (real?.parallel && request.effect === "write") request.parallel = true;
    return request;
  }

  find({ name, inner }: CallRequest): Tool | undefined {
    const tool = this.get(name);
    if (!inner) return tool;
    return isHubTool(tool) ? tool.behind.get(inner.name) : undefined;
  }

  /** Tells the model that a call names no tool. */
  whyNot({ name, inner }: CallRequest): string {
    if (inner && this.get(name))
      return `There is no tool named "${inner.name}" in ${name}. Search it for the right name.`;
    const front = this.tools().find((tool) => toolsBehind(tool).some((each) => each.name === name));
    const how = isHubTool(front) ? "to execute it" : "with a script that calls it";
    if (front) return `"${name}" cannot be called directly. Call ${front.name} ${how}.`;
    const others = this.specs.length > 0 ? ` The tools are: ${listed(this.#byName.keys())}.` : "";
    return `There is no tool named "${name}".${others}`;
  }
}

/** The tools behind a hub or a script, without the unlisted `find_tools`, of which each `codeMode` has its own. */
function toolsBehind(tool: Tool): Tool[] {
  const { behind } = tool as Partial<HubTool>;
  const offered = behind?.listed.map(({ name }) => behind.get(name) as Tool) ?? [];
  return offered.flatMap((inner) => [inner, ...toolsBehind(inner)]);
}

export function isHubTool(tool: Tool | undefined): tool is HubTool {
  return tool !== undefined && "unwrap" in tool;
}
