import { asText, type Json, type JsonSchema } from "../core/json.ts";
import { type Checked, checkerOf } from "../core/schema.ts";
import { coerce } from "../replies/coerce.ts";

export const VALUE_TYPES = ["string", "number", "integer", "boolean", "object", "array", "any"] as const;

export type ValueType = (typeof VALUE_TYPES)[number];

export interface Port {
  /** `tools` carries the names of tools. Such an input merges all that it is given. */
  type: ValueType | "tools";
  description?: string;
  /** An input that may be left without a value, or an output that does not always give one. */
  optional?: boolean;
  /** Narrows the type. */
  schema?: JsonSchema;
  /** An input that shapes the graph, and so can be set but not fed. */
  fixed?: boolean;
  /** Says what is wrong with a value that fits the schema. */
  objection?(value: Json): string | undefined;
}

export type Ports = Readonly<Record<string, Port>>;

export const AFTER: Port = {
  type: "any",
  optional: true,
  description: "Holds the node until each edge here has brought a value, and skips it if one brings none.",
};

export const ERROR: Port = {
  type: "string",
  optional: true,
  description: "Why the node failed. If nothing is connected here, a failure fails the run.",
};

export function portOf(ports: Ports, name: string): Port | undefined {
  return Object.hasOwn(ports, name) ? ports[name] : undefined;
}

export function schemaOf({ type, schema }: Port): JsonSchema {
  if (type === "tools") return { type: "array", items: { type: "string", minLength: 1 } };
  return type === "any" ? { ...schema } : { type, ...schema };
}

/** Any value can be read as text. Whether an `any` fits is known only when it comes. */
export function canFeed(from: Port["type"], to: Port["type"]): boolean {
  if (from === "tools" || to === "tools") return from === to;
  const numeric = [from, to].every((type) => type === "number" || type === "integer");
  return from === to || numeric || from === "any" || to === "any" || to === "string";
}

export function problemWith(port: Port, value: Json): string | undefined {
  const { problem } = checkerOf({ allOf: [schemaOf(port)] }, "A port's schema").check(value) as Checked;
  return problem ?? port.objection?.(value);
}

/** A value that came by an edge, in the port's type where that loses nothing. */
export function converted(port: Port, value: Json): Json {
  if (port.type === "any") return value;
  return port.type === "string" ? asText(value) : coerce(value, schemaOf(port));
}
