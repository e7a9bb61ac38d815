import type { CallResult } from "../actions/state.ts";
import { isObject, type Json, type JsonObject } from "../core/json.ts";
import { checkOptions, invalidOption, is, oneOf, type Rules } from "../core/options.ts";
import { listed } from "../core/text.ts";
import type { Awaitable, ToolContext, ToolPolicy } from "../core/tool.ts";
import { policyRules, tool } from "../tools/tool.ts";
import { NAME, NAME_IN_WORDS, type NodeLogic, type NodeType, type Outcome } from "./document.ts";
import { converted, ERROR, type Port, type Ports, portOf, problemWith, VALUE_TYPES, type ValueType } from "./ports.ts";

export function failedCall({ code, error }: CallResult & { success: false }): Outcome {
  return { values: {}, failure: { code, message: error } };
}

type PortOption = ValueType | ({ type: ValueType } & Pick<Port, "description" | "optional" | "schema">);
type PortOptions = Readonly<Record<string, PortOption>>;

interface Values {
  string: string;
  number: number;
  integer: number;
  boolean: boolean;
  object: JsonObject;
  array: Json[];
  any: Json;
}

type ValueOf<P> = Values[P extends { type: infer Type extends ValueType } ? Type : P & ValueType];
type OptionalIn<P> = { [Name in keyof P]: P[Name] extends { optional: true } ? Name : never }[keyof P];
/** Makes the compiler's errors show the fields, and not the types that made them. */
type Spelled<T> = T extends unknown ? { [Name in keyof T]: T[Name] } : never;
type ValuesOf<P> = Spelled<
  { [Name in Exclude<keyof P, OptionalIn<P>>]: ValueOf<P[Name]> } & { [Name in OptionalIn<P>]?: ValueOf<P[Name]> }
>;

/** The options of `nodeType()`. */
export interface NodeTypeOptions<In = PortOptions, Out = PortOptions, Secret extends string = string>
  extends Pick<
    ToolPolicy<ValuesOf<In>, Secret>,
    "effect" | "requiresReview" | "reviewRole" | "reviewDeadlineMs" | "version" | "timeoutMs" | "onInterrupted"
  > {
  /** What a node gives as its `type`. */
  name: string;
  /** What `listNodeTypes()` says of it. */
  description?: string;
  /** By name: a type, or `{ type, optional, description, schema }`. */
  inputs?: In;
  /** As `inputs`. If an optional one is left out, the nodes that depend on it are skipped. */
  outputs?: Out;
  /** The names of the secrets that `run` needs. */
  secrets?: readonly Secret[];
  /** Takes the value of each input port, and returns that of each output port. */
  run(inputs: ValuesOf<In>, ctx: ToolContext<Secret>): Awaitable<ValuesOf<Out>>;
}

const { effect, requiresReview, reviewRole, reviewDeadlineMs, version, timeoutMs, onInterrupted } = policyRules;
const rules: Rules<NodeTypeOptions> = {
  name: is.name,
  description: is.text,
  inputs: is.object,
  outputs: is.object,
  secrets: is.names,
  run: is.function,
  effect,
  requiresReview,
  reviewRole,
  reviewDeadlineMs,
  version,
  timeoutMs,
  onInterrupted,
};

/** Defines a kind of node. It runs as a tool call does, so guards, review, secrets and timeouts apply to it. */
export function nodeType<
  const In extends PortOptions = Record<never, never>,
  const Out extends PortOptions = Record<never, never>,
  const Secret extends string = never,
>(options: NodeTypeOptions<In, Out, Secret>): NodeType {
  checkOptions("nodeType()", options, rules, ["name", "run"]);
  const { name, description = "", inputs = {}, outputs = {}, ...rest } = options as unknown as NodeTypeOptions;
  const given = portsOf(name, outputs, "error");
  const runner = tool({ ...rest, name: `node:${name}`, description, input: { type: "object" } });
  const logic: NodeLogic = {
    kind: "nodeType",
    name,
    description,
    inputs: portsOf(name, inputs, "after"),
    outputs: { ...given, error: ERROR },
    toolFor: () => runner,
    start: (args) => ({ call: { name: runner.name, args } }),
    afterCall: (call) => (call.success ? outcomeOf(given, call.result ?? {}) : failedCall(call)),
  };
  return logic;
}

export function isNodeType(value: unknown): value is NodeType {
  return isObject(value) && value.kind === "nodeType";
}

function portsOf(type: string, given: PortOptions, reserved: string): Ports {
  const portRules = { type: oneOf(...VALUE_TYPES), description: is.text, optional: is.flag, schema: is.object };
  const entries = Object.entries(given).map(([name, option]) => {
    const owner = `The port "${name}" of the node type "${type}"`;
    if (!NAME.test(name) || name === reserved)
      throw invalidOption(`${owner} needs another name: ${NAME_IN_WORDS}, and not "${reserved}".`);
    const port = typeof option === "string" ? { type: option } : option;
    checkOptions(owner, port, portRules, ["type"]);
    return [name, port] as const;
  });
  return Object.fromEntries(entries);
}

function outcomeOf(ports: Ports, returned: Json): Outcome {
  const bad = (message: string): Outcome => ({ values: {}, failure: { code: "bad_result", message } });
  if (!isObject(returned) || Object.keys(returned).some((name) => !portOf(ports, name)))
    return bad(`It must return an object of its output ports: ${listed(Object.keys(ports))}.`);
  const values: JsonObject = {};
  for (const [name, port] of Object.entries(ports)) {
    if (!Object.hasOwn(returned, name)) {
      if (port.optional) continue;
      return bad(`It returned nothing for the port "${name}", which is not optional.`);
    }
    const value = converted(port, returned[name] as Json);
    const problem = problemWith(port, value);
    if (problem) return bad(`What it returned for the port "${name}" is not valid: ${problem}.`);
    values[name] = value;
  }
  return { values };
}
