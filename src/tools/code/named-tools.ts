// The tools that a script's code names, by which `check` sees what a deploy does to calls that are still to come.
import type { InlineProgram } from "../../core/program.ts";
import type { Tool } from "../../core/tool.ts";
import { shapeOf } from "../tool.ts";
import type { Toolbox } from "../toolbox.ts";
import type { NamedTool, State } from "./state.ts";

export interface ScriptProgram extends InlineProgram {
  toolbox: Toolbox;
}

export function isScriptProgram(program: object): program is ScriptProgram {
  return "createActor" in program && "toolbox" in program;
}

const NAMED = /\btools\s*(?:\??\.\s*([\p{ID_Continue}$]+)|\[\s*["'`]([^"'`\n]+)["'`]\s*\])/gu;

export function toolsNamedIn(code: string, toolbox: Toolbox): NamedTool[] {
  const names = new Set(Array.from(code.matchAll(NAMED), ([, plain, quoted]) => (plain ?? quoted) as string));
  return [...names].flatMap((name) => {
    const tool = toolbox.get(name);
    return tool ? { name, required: requiredBy(tool) } : [];
  });
}

/** A sentence for each change since the script began that would make a call in its code fail. */
export function brokenCalls({ named, failure }: State, toolbox: Toolbox): string[] {
  if (failure) return [];
  return named.flatMap(({ name, required }) => {
    const tool = toolbox.get(name);
    if (!tool) return `Its script names the tool ${name}, which is gone.`;
    return requiredBy(tool)
      .filter((argument) => !required.includes(argument))
      .map((argument) => `Its script names the tool ${name}, which now requires the argument "${argument}".`);
  });
}

function requiredBy(tool: Tool): string[] {
  const { required } = shapeOf(tool).spec.parameters;
  return Array.isArray(required) ? required.map(String) : [];
}
