import { getSystemErrorMap } from "node:util";
import { isObject, type JsonSchema } from "../../core/json.ts";
import type { Awaitable, RunContext, Target, Tool, ToolContext, ToolPolicy } from "../../core/tool.ts";
import { INSIDE } from "../pipeline/context.ts";
import { fingerprintAs } from "../tool.ts";

export const TEXT: JsonSchema = { type: "string" };
export const FLAG: JsonSchema = { type: "boolean" };

/** Stored jobs have this text in their fingerprints. With any other, they would take their agent to have changed. */
const RELEASED_SOURCE = "(args, ctx) => discreetly(() => run(args, ctx))";

/** One file tool. Every word of it is in each request to the model, so the words are few. */
export interface FileTool<Args> extends Pick<ToolPolicy<Args>, "covers" | "timeoutMs"> {
  name: string;
  description: string;
  effect: "read" | "write";
  properties: Record<keyof Args, JsonSchema>;
  required: (keyof Args & string)[];
  /** What the model must have read first. */
  needs?(args: Args): Target[];
  /** Throws if the call could not succeed as things stand, so that nobody is asked to approve it. */
  precheck?(args: Args): unknown;
  run(args: Args, ctx: ToolContext): Awaitable<string>;
  /** After an interruption: the result if the change is there, `false` if it is not, and nothing if that is unclear. */
  outcome?(args: Args, ctx: ToolContext): Awaitable<string | false | undefined>;
}

export interface SharedSettings {
  prefix: string;
  reviewRole: string | undefined;
  reviewDeadlineMs: number | undefined;
  needsReview: false | ((tool: string, args: unknown, ctx: RunContext) => Awaitable<boolean>);
}

export function toTool<Args>(
  definition: FileTool<Args>,
  { prefix, needsReview, reviewRole, reviewDeadlineMs }: SharedSettings,
): Tool {
  const { description, effect, properties, required, covers, timeoutMs, needs, precheck, run, outcome } = definition;
  const name = prefix + definition.name;
  const tool: Tool<Args> & { [INSIDE]: true } = {
    [INSIDE]: true,
    kind: "tool",
    name,
    description,
    input: { type: "object", properties, ...(required.length > 0 && { required }), additionalProperties: false },
    effect,
    covers,
    timeoutMs,
    reviewDeadlineMs,
    run: (args, ctx) => hidingPaths(() => run(args, ctx)),
  };
  fingerprintAs(tool.run, RELEASED_SOURCE);
  if (effect === "write" && reviewRole) Object.assign(tool, { reviewRole, requiresReview: false });
  if (needs) tool.requiresInspection = (args) => hidingPaths(() => needs(args));
  if (effect === "write" && needsReview) {
    tool.requiresReview = async (args, ctx) => {
      await hidingPaths(() => precheck?.(args));
      return needsReview(name, args, ctx);
    };
  }
  if (outcome) {
    tool.onInterrupted = async (args, ctx) => {
      const result = await hidingPaths(() => outcome(args, ctx));
      if (result === undefined) return undefined;
      return result === false ? { happened: false } : { happened: true, result };
    };
  }
  return tool;
}

/** Rewrites the system's errors without their absolute paths, which the model must not see. */
async function hidingPaths<T>(work: () => Awaitable<T>): Promise<T> {
  try {
    return await work();
  } catch (error) {
    if (!isObject(error) || typeof error.errno !== "number") throw error;
    const [code, words] = getSystemErrorMap().get(error.errno) ?? [String(error.code), "an unknown error"];
    throw new Error(`The file system refused: ${words} (${code}).`);
  }
}
