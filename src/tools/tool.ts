import { fingerprint } from "../core/ids.ts";
import { isObject, type JsonObject, type JsonSchema, toJson } from "../core/json.ts";
import type { ToolSpec } from "../core/model.ts";
import { checkOptions, either, invalidOption, is, oneOf, type Rules } from "../core/options.ts";
import { type Checker, checkerOf, type Infer, type Schema } from "../core/schema.ts";
import type { Awaitable, Tool, ToolContext, ToolPolicy, ToolSource } from "../core/tool.ts";
import { type ToolReturn, waiting } from "./returns.ts";

/** The options of `tool()`. `Declared` types the arguments of a plain JSON Schema, which gives no types itself. */
export interface ToolOptions<Input extends Schema, Returns, Secret extends string, Declared = JsonObject>
  extends ToolPolicy<Infer<Input, JsonObject>, Secret> {
  /** What the model calls it by. */
  name: string;
  /** Tells the model what the tool is for. */
  description?: string;
  /** The arguments. Leave it out for a tool that takes none. */
  input?: Input;
  /** What it returns, for a model that calls it from a script. What `run` returns is not checked against it. */
  output?: Schema;
  /** The names of the secrets that `run` needs. */
  secrets?: readonly Secret[];
  // A property, since a method's parameters are compared loosely and could claim arguments that `input` lacks.
  /** Does the work. What it returns, or the message of what it throws, is what the model is told. */
  run: (args: Infer<Input, Declared>, ctx: Required<ToolContext<Secret>>) => Awaitable<Returns>;
}

/** The options of a tool that has no `run`: a client or a person makes the call, and answers with its result. */
interface ExternalToolOptions<Input extends Schema>
  extends Omit<ToolOptions<Input, unknown, never>, "run" | "secrets"> {
  external: true;
  /** What the answer has to fit. */
  output?: Schema;
}

export const policyRules: Rules<ToolPolicy> = {
  effect: oneOf("read", "write"),
  parallel: is.flag,
  requiresReview: either(is.flag, is.function),
  reviewRole: is.name,
  reviewDeadlineMs: is.positive,
  version: is.text,
  timeoutMs: is.positive,
  onInterrupted: either(oneOf("ask", "retry", "report"), is.function),
  maxResultLength: is.positiveCount,
  repeatable: is.flag,
  covers: is.function,
  requiresInspection: is.function,
};

const rules: Rules<ToolOptions<Schema, unknown, string>> = {
  name: is.name,
  description: is.text,
  input: either(is.object, is.function),
  output: either(is.object, is.function),
  secrets: is.names,
  run: is.function,
  ...policyRules,
};

const NO_ARGUMENTS: JsonSchema = { type: "object", properties: {} };

/** Defines a tool whose calls are made elsewhere. Each parks the run on a request of the kind `input`. */
export function tool<const Input extends Schema = JsonSchema>(
  options: ExternalToolOptions<Input>,
): Tool<Infer<Input, JsonObject>, ToolReturn, never>;
// This overload stays last, since `Parameters<typeof tool>` and `ReturnType<typeof tool>` read only the last.
/** Defines a tool. Its arguments are validated before `run` is called, and typed by `input`. */
export function tool<
  const Input extends Schema = JsonSchema,
  Returns = unknown,
  const Secret extends string = never,
  Declared = JsonObject,
>(options: ToolOptions<Input, Returns, Secret, Declared>): Tool<Infer<Input, JsonObject>, Returns, Secret>;
export function tool(given: object): Tool {
  const options = (isObject(given) && "external" in given ? withExternalRun(given) : given) as ToolOptions<
    Schema,
    unknown,
    string
  >;
  checkOptions(typeof options?.name === "string" ? `The tool "${options.name}"` : "tool()", options, rules, [
    "name",
    "run",
  ]);
  const made = {
    ...options,
    kind: "tool",
    description: options.description ?? "",
    input: options.input ?? NO_ARGUMENTS,
  } as Tool;
  shapeOf(made);
  if (made.output) checkerOf(made.output, `The output of the tool "${made.name}"`);
  return made;
}

/** An external tool's `run` only asks for the result. So it counts as a read by default, and is safe to retry. */
function withExternalRun({ external, output, ...options }: Record<string, unknown>): object {
  if (!external) return output === undefined ? options : { ...options, output };
  const owner = `The tool "${options.name}"`;
  if (external !== true || options.run)
    throw invalidOption(`${owner} is external, so give it external: true and no "run".`);
  const schema = output === undefined ? undefined : checkerOf(output as Schema, `${owner}: "output"`).json;
  const role = options.reviewRole as string | undefined;
  const message = `Give the result of ${options.name}.`;
  const run = (args: unknown): ToolReturn =>
    waiting({ for: "input", message, schema, args: toJson(args) as JsonObject, role, external });
  fingerprintAs(run, "external", JSON.stringify(schema));
  const requiresReview = options.requiresReview ?? false;
  return { effect: "read", ...options, ...(schema && { output }), requiresReview, onInterrupted: "retry", run };
}

/**
 * A job's fingerprint holds the source text of each tool's `run`. Ours changes with each release and each bundler, so a
 * wrapper gives the text of what it wraps, and a built-in tool a fixed one.
 */
export function fingerprintAs(run: object, ...wrapped: unknown[]): void {
  run.toString = () => wrapped.map(String).join("\n");
}

export function isTool(value: unknown): value is Tool {
  return isObject(value) && value.kind === "tool" && typeof value.run === "function";
}

export function isToolSource(value: unknown): value is ToolSource {
  return isObject(value) && value.kind === "toolSource" && typeof value.tools === "function";
}

/** What is worked out once about a tool. */
interface ToolShape {
  spec: ToolSpec;
  input: Checker;
  /** The spec as a job knows it. */
  identity(): ToolSpec;
  /** Changes when an approval given for the tool should no longer hold. */
  binding(): string;
}

const shapes = new WeakMap<object, ToolShape>();

export function shapeOf(tool: Pick<Tool, "name" | "description" | "input" | "version">): ToolShape {
  let shape = shapes.get(tool);
  if (shape) return shape;
  const { name, description, version } = tool;
  const input = checkerOf(tool.input, `The input of the tool "${name}"`);
  const { type } = input.json;
  if (type !== undefined && type !== "object") {
    throw invalidOption(`The input of the tool "${name}" must be an object, since models pass arguments by name.`);
  }
  const asObject = (json: JsonSchema): JsonSchema => (type === undefined ? { type: "object", ...json } : json);
  const { provider } = tool as Pick<ToolSpec, "provider">;
  const spec: ToolSpec = { name, description, parameters: asObject(input.json), ...(provider && { provider }) };
  const identity = (): ToolSpec => ({ ...spec, parameters: asObject(input.identity) });
  shape = { spec, input, identity, binding: () => fingerprint([name, identity().parameters, version]) };
  shapes.set(tool, shape);
  return shape;
}
