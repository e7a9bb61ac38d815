import { messageOf } from "../core/errors.ts";
import { asText, isObject, type JsonObject, type JsonSchema, toJson } from "../core/json.ts";
import type { ToolSpec } from "../core/model.ts";
import { invalidOption } from "../core/options.ts";
import { isStandard, type Schema, type StandardSchema } from "../core/schema.ts";
import type { Tool, ToolContext, ToolPolicy } from "../core/tool.ts";
import { type FileInput, shownAs, unpack, withFiles } from "./returns.ts";
import { fingerprintAs, policyRules, tool } from "./tool.ts";

/**
 * A tool made with the AI SDK's `tool()`. Those have no name of their own, so they are given as `{ name: tool }`.
 * Treadle's own options can be added to one: `{ ...weather, effect: "read" }`.
 */
export interface AiSdkTool extends ToolPolicy {
  inputSchema: unknown;
  description?: unknown;
  execute?: unknown;
  needsApproval?: unknown;
  toModelOutput?: unknown;
  outputSchema?: unknown;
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

/** Nothing says that an AI SDK tool only reads, so it is taken for a write. One without `execute` is external. */
export function fromAiSdkTool(name: string, theirs: AiSdkTool): Tool {
  const known = converted.get(theirs);
  if (known?.name === name) return known;
  const { needsApproval, toModelOutput } = theirs;
  const provider = providerOf(theirs);
  const execute = theirs.execute ?? (provider && runByProvider);
  const common: Pick<Tool<JsonObject>, "name" | "description" | "input" | "requiresReview"> = {
    name,
    description: descriptionOf(name, theirs),
    input: provider && !theirs.execute ? { type: "object" } : schemaOf(name, theirs.inputSchema),
    requiresReview:
      typeof needsApproval === "function"
        ? (args, ctx) => needsApproval(args, { toolCallId: "", messages: [], ...contextOf(ctx) })
        : Boolean(needsApproval ?? (execute && theirs.reviewRole)),
    ...Object.fromEntries(Object.entries(theirs).filter(([key, value]) => key in policyRules && value !== undefined)),
  };
  if (typeof execute !== "function") {
    const output = theirs.outputSchema === undefined ? undefined : schemaOf(name, theirs.outputSchema);
    const external = tool({ ...(common as Pick<Tool, "name">), external: true, output });
    converted.set(theirs, external);
    return external;
  }
  const made = tool({
    ...(common as Pick<Tool, "name">),
    async run(args, ctx) {
      const returned = await execute.call(theirs, args, {
        toolCallId: ctx.callId,
        messages: [],
        abortSignal: ctx.signal,
        ...contextOf(ctx),
      });
      const last = await lastOf(returned, ctx);
      const { result: output, wait } = unpack(last);
      if (wait || typeof toModelOutput !== "function") return last;
      return shownAs(last, resultOf(await toModelOutput.call(theirs, { toolCallId: ctx.callId, input: args, output })));
    },
  });
  fingerprintAs(made.run, execute);
  const output = outputOf(name, theirs);
  const offered = { ...made, ...(provider && { provider }), ...(output && { output }) };
  converted.set(theirs, offered);
  return offered;
}

/** It only describes the result, so one that cannot be read is no reason to refuse the tool. */
function outputOf(name: string, { outputSchema }: AiSdkTool): Schema | undefined {
  try {
    return outputSchema === undefined ? undefined : schemaOf(name, outputSchema);
  } catch {
    return undefined;
  }
}

function providerOf(theirs: AiSdkTool): ToolSpec["provider"] {
  const { type, id, args = {} } = theirs as { type?: string; id?: string; args?: object };
  return type === "provider" && id ? { id, args: toJson(args) as JsonObject } : undefined;
}

function runByProvider(): never {
  throw new Error("its provider did not run it, and it has no execute function.");
}

/** A description is worked out once, since a request's tools must not change. */
function descriptionOf(name: string, { description = "" }: AiSdkTool): string {
  try {
    const text = typeof description === "function" ? description(contextOf({ context: {} })) : description;
    if (typeof text === "string") return text;
    throw new Error("it is not a string");
  } catch (error) {
    throw invalidOption(
      `The description of the AI SDK tool "${name}" cannot be worked out before a run: ${messageOf(error)}.`,
    );
  }
}

/** A tool that yields results as it works means the last. Each is told as progress. */
async function lastOf(returned: unknown, ctx: ToolContext): Promise<unknown> {
  if (!isObject(returned) || !(Symbol.asyncIterator in returned)) return returned;
  let last: unknown;
  for await (last of returned as AsyncIterable<unknown>) ctx.progress?.(last);
  return last;
}

interface ModelOutput {
  type: string;
  value?: unknown;
  reason?: string;
}

interface OutputPart {
  type: string;
  text?: string;
  url?: string;
  mediaType?: string;
  filename?: string;
  data?: string | Uint8Array | { data?: string | Uint8Array; url?: string | URL; text?: string };
}

function resultOf({ type, value, reason }: ModelOutput): unknown {
  if (type === "text" || type === "json") return value;
  if (type !== "content") throw new Error(reason ?? asText(toJson(value ?? type)));
  const [texts, files]: [string[], FileInput[]] = [[], []];
  for (const { mediaType = "application/octet-stream", filename: name, ...part } of value as OutputPart[]) {
    const { data, url, text } = typeof part.data === "object" && !(part.data instanceof Uint8Array) ? part.data : part;
    if (data !== undefined) files.push({ mediaType, data: data as FileInput["data"], ...(name && { name }) });
    else texts.push(String(text ?? url ?? `(A part of the type ${part.type}, which cannot be shown.)`));
  }
  return files.length > 0 ? withFiles(texts.join("\n"), files) : texts.join("\n");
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
