import { isObject, type JsonSchema } from "../core/json.ts";
import { invalidOption } from "../core/options.ts";
import { isStandard, type Schema, type StandardSchema } from "../core/schema.ts";
import type { Tool, ToolContext } from "../core/tool.ts";
import { showAs, tool } from "./tool.ts";

/** A tool made with the AI SDK's `tool()`. Those have no name of their own, so they are given as `{ name: tool }`. */
export interface AiSdkTool {
  inputSchema: unknown;
  description?: unknown;
  execute?: unknown;
  needsApproval?: unknown;
}

interface AiSdkSchema {
  jsonSchema: JsonSchema;
  validate?(value: unknown): unknown;
}

type Validated = { success: true; value: unknown } | { success: false; error: Error };

export function isAiSdkTool(value: unknown): value is AiSdkTool {
  return isObject(value) && "inputSchema" in value;
}

const converted = new WeakMap<AiSdkTool, Tool>();

/** Nothing says that an AI SDK tool only reads, so it is taken for a write. */
export function fromAiSdkTool(name: string, theirs: AiSdkTool): Tool {
  const known = converted.get(theirs);
  if (known?.name === name) return known;
  const { execute, needsApproval, description } = theirs;
  if (typeof execute !== "function")
    throw invalidOption(`The AI SDK tool "${name}" has no execute function, so it cannot be run.`);
  const made = tool({
    name,
    description: typeof description === "string" ? description : "",
    input: schemaOf(name, theirs.inputSchema),
    requiresReview:
      typeof needsApproval === "function"
        ? (args, ctx) => needsApproval(args, { toolCallId: "", messages: [], ...contextOf(ctx) })
        : Boolean(needsApproval),
    async run(args, ctx) {
      const returned = await execute.call(theirs, args, {
        toolCallId: ctx.callId,
        messages: [],
        abortSignal: ctx.signal,
        ...contextOf(ctx),
      });
      if (!isObject(returned) || !(Symbol.asyncIterator in returned)) return returned;
      let last: unknown;
      for await (last of returned as AsyncIterable<unknown>);
      return last;
    },
  });
  showAs(made.run, execute);
  converted.set(theirs, made);
  return made;
}

/** The option was renamed between versions of the SDK. */
function contextOf({ context }: Pick<ToolContext, "context">): object {
  return { context, experimental_context: context };
}

function schemaOf(name: string, given: unknown): Schema {
  if (isStandard(given)) return given;
  const { jsonSchema, validate } = (typeof given === "function" ? given() : given) as AiSdkSchema;
  if (!isObject(jsonSchema) || jsonSchema instanceof Promise) {
    throw invalidOption(
      `The inputSchema of the AI SDK tool "${name}" must be a Standard Schema, or made by jsonSchema() from a plain object.`,
    );
  }
  if (!validate) return jsonSchema;
  const standard = {
    version: 1,
    vendor: "ai",
    jsonSchema: { input: () => jsonSchema },
    async validate(value: unknown) {
      const result = (await validate(value)) as Validated;
      return result.success ? { value: result.value } : { issues: [{ message: result.error.message }] };
    },
  } as const;
  return { "~standard": standard } as StandardSchema;
}
