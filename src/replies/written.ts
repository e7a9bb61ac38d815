import type { JsonObject, JsonSchema } from "../core/json.ts";
import type { ToolSpec } from "../core/model.ts";
import type { Arguments } from "./arguments.ts";
import { badCall } from "./problems.ts";
import type { Toolbox } from "./toolbox.ts";

/** What the readers of calls in text need to know. */
export interface Source {
  text: string;
  toolbox: Toolbox;
  output: JsonSchema | undefined;
  /** A token limit ended the text, so whatever has no closing mark of its own may be incomplete. */
  cut: boolean;
}

/**
 * What stands at a place in the text. `end` is as far as the reader looked, give or take a line, so that going on from
 * there never reads a long stretch twice.
 */
export type Written = { end: number } & (
  | { kind: "calls"; calls: { name: string; args: JsonObject }[] }
  | { kind: "broken"; problem: string }
  | { kind: "answer"; text: string }
  | { kind: "prose" }
);

export function prose(end: number): Written {
  return { kind: "prose", end };
}

export function broken(name: string | undefined, reason: string, end: number): Written {
  return { kind: "broken", problem: badCall(name, reason), end };
}

/** A call under the offered tool's own name, with the arguments that `read` makes for that tool. */
export function called(
  { toolbox }: Source,
  name: string,
  end: number,
  read: (tool: ToolSpec | undefined) => Arguments,
): Written {
  const tool = toolbox.find(name);
  const result = read(tool);
  if ("problem" in result) return broken(name, result.problem, end);
  return { kind: "calls", calls: [{ name: tool?.name ?? name, args: result.args }], end };
}

/** Several calls as one, or the first thing among them that is no call. */
export function together(parts: readonly Written[], end: number): Written {
  const other = parts.find((part) => part.kind !== "calls");
  if (other) return { ...other, end };
  return { kind: "calls", calls: parts.flatMap((part) => (part.kind === "calls" ? part.calls : [])), end };
}
