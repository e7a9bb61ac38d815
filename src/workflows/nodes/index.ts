import { invalidOption } from "../../core/options.ts";
import type { NodeType } from "../node-type.ts";
import { agent, model } from "./models.ts";
import { approver, tool, toolHub } from "./tools.ts";
import { branch, input, output, template } from "./values.ts";

export type NodeTypes = ReadonlyMap<string, NodeType>;

/** The built-in types and the user's, by name. */
export function nodeTypesWith(own: readonly NodeType[] = []): NodeTypes {
  const types = new Map<string, NodeType>();
  for (const type of [input, output, template, model, agent, tool, toolHub, branch, approver, ...own]) {
    if (types.has(type.name)) throw invalidOption(`Two node types are named "${type.name}". Rename yours.`);
    types.set(type.name, type);
  }
  return types;
}
