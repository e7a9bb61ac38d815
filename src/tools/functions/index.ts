import type { JsonObject } from "../../core/json.ts";
import { checkOptions, invalidOption, is, type Rules } from "../../core/options.ts";
import { listed } from "../../core/text.ts";
import type { RunContext, Tool, ToolContext, ToolPolicy } from "../../core/tool.ts";
import { fingerprintAs, policyRules, tool } from "../tool.ts";
import { docsFromCaller } from "./caller.ts";
import { type FunctionDocs, generatedDocs } from "./docs.ts";

type AnyFunction = (...args: never[]) => unknown;

/** The arguments by name, as a policy sees them. Only an object parameter tells the compiler their names. */
type ArgsOf<F> = F extends (only: infer First, context: ToolContext) => unknown
  ? Fields<NonNullable<First>>
  : JsonObject;

type Fields<Each, All = Each> = Each extends string | number | boolean | readonly unknown[] | RunContext
  ? JsonObject
  : [All, string extends keyof Each ? "open" : [keyof Each] extends [never] ? "open" : "fixed"] extends [Each, "fixed"]
    ? Each
    : JsonObject;

/** These take the place of what the function's comment says. */
export interface FunctionToolOptions<Args = JsonObject> extends ToolPolicy<Args> {
  /** The default is the function's own name, or that of its `@tool` tag. */
  name?: string;
  /** Added to those that the function's `ToolContext<"NAME">` parameter names. */
  secrets?: readonly string[];
}

/** The policy here is for every method whose comment does not say otherwise. */
export interface MethodToolsOptions<Target = Record<string, AnyFunction>> extends Omit<FunctionToolOptions, "name"> {
  /** Goes before each tool's name. */
  prefix?: string;
  /** Options for single methods. `false` leaves one out. */
  methods?: { [Name in keyof Target]?: FunctionToolOptions<ArgsOf<Target[Name]>> | false };
}

const functionRules: Rules<FunctionToolOptions> = { name: is.name, secrets: is.names, ...policyRules };
const methodRules: Rules<MethodToolsOptions> = {
  prefix: is.text,
  methods: is.object,
  secrets: is.names,
  ...policyRules,
};

/** Makes a tool of a documented function. Its description and parameters come from its JSDoc and its types. */
export function functionTool<F extends AnyFunction>(
  fn: F,
  options?: FunctionToolOptions<ArgsOf<F>>,
): Tool<ArgsOf<F>, Awaited<ReturnType<F>>>;
export function functionTool(fn: AnyFunction, options: FunctionToolOptions = {}): Tool {
  if (typeof fn !== "function") throw invalidOption("functionTool() takes a function.");
  checkOptions("functionTool()", options, functionRules);
  const [docs] = (generatedDocs(fn) ?? docsFromCaller("functionTool", functionTool, fn)) as [FunctionDocs];
  if (!docs.name && !options.name) throw invalidOption('A function without a name needs the option "name".');
  return toolOf(docs, fn, undefined, [docs.policy, options]);
}

/** Makes a tool of each public method of an instance or an object, or of each static method of a class. */
export function methodTools<Target extends object>(target: Target, options?: MethodToolsOptions<Target>): Tool[];
export function methodTools(target: Record<string, unknown>, options: MethodToolsOptions = {}): Tool[] {
  if (Object(target) !== target) throw invalidOption("methodTools() takes an instance, a class or an object.");
  checkOptions("methodTools()", options, methodRules);
  const { prefix = "", methods = {}, ...shared } = options;
  const all = generatedDocs(target) ?? docsFromCaller("methodTools", methodTools, target);
  const keys = all.map(({ key }) => key);
  for (const [key, own] of Object.entries(methods)) {
    if (!keys.includes(key)) throw invalidOption(`methodTools(): "${key}" is not one of the tools: ${listed(keys)}.`);
    if (own !== false) checkOptions(`methodTools(): "${key}"`, own ?? {}, functionRules);
  }
  return all.flatMap((docs) => {
    const own = Object.hasOwn(methods, docs.key) ? methods[docs.key] : undefined;
    if (own === false) return [];
    const method = target[docs.key];
    if (typeof method !== "function") {
      throw invalidOption(
        `methodTools(): there is no method "${docs.key}". Run treadle generate again, and do not let a minifier rename properties.`,
      );
    }
    return [toolOf({ ...docs, name: prefix + docs.name }, method as AnyFunction, target, [shared, docs.policy, own])];
  });
}

/** Of the `policies`, a later one overrides an earlier. */
function toolOf(
  { name, description, input, positions, takesContext }: FunctionDocs,
  fn: AnyFunction,
  self: unknown,
  policies: readonly (FunctionToolOptions | undefined)[],
): Tool {
  const set = policies.flatMap((policy) => Object.entries(policy ?? {})).filter(([, value]) => value !== undefined);
  const secrets = [...new Set(policies.flatMap((policy) => policy?.secrets ?? []))];
  const run = (args: JsonObject, ctx: ToolContext): unknown => {
    const given = positions?.flatMap((position): unknown[] =>
      position.startsWith("...") ? ((args[position.slice(3)] ?? []) as unknown[]) : [args[position]],
    );
    return Reflect.apply(fn, self, [...(given ?? [args]), ...(takesContext ? [ctx] : [])]);
  };
  fingerprintAs(run, fn);
  return tool({ name, description, input, ...Object.fromEntries(set), secrets, run });
}
