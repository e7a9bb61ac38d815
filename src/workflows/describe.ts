import type { JsonSchema } from "../core/json.ts";
import { MAX_EDGES, MAX_NODES, NAME, type NodeLogic } from "./document.ts";
import type { NodeTypes } from "./nodes/index.ts";
import { template } from "./nodes/values.ts";
import { type Port, type Ports, schemaOf } from "./ports.ts";
import { HEADING } from "./read.ts";

/** A kind of node as plain data, for a person, a model or an editor. */
export interface NodeTypeInfo {
  name: string;
  description: string;
  inputs: Record<string, Omit<Port, "objection">>;
  outputs: Record<string, Omit<Port, "objection">>;
}

export function infoOf({ name, description, inputs, outputs }: NodeLogic): NodeTypeInfo {
  return JSON.parse(JSON.stringify({ name, description, inputs, outputs }));
}

function propertiesOf(ports: Ports): Record<string, JsonSchema> {
  const described = (port: Port): JsonSchema => ({
    ...(port.description && { description: port.description }),
    ...schemaOf(port),
  });
  return Object.fromEntries(Object.entries(ports).map(([name, port]) => [name, described(port)]));
}

function configRule(type: NodeLogic): JsonSchema {
  const required = Object.entries(type.inputs).flatMap(([name, port]) => (port.fixed && !port.optional ? [name] : []));
  const config = { type: "object", properties: propertiesOf(type.inputs), additionalProperties: type === template };
  return {
    if: { properties: { type: { const: type.name } }, required: ["type"] },
    // biome-ignore lint/suspicious/noThenProperty: it is a keyword of JSON Schema
    then: {
      description: type.description,
      properties: { config: required.length > 0 ? { ...config, required } : config },
      ...(required.length > 0 && { required: ["config"] }),
    },
  };
}

/** What docs/workflow.schema.json holds. A schema can check each node, but not how they are joined. */
export function workflowSchema(types: NodeTypes): JsonSchema {
  const node = {
    type: "object",
    properties: {
      id: { type: "string", pattern: NAME.source },
      type: {
        description: "A built-in type, or one of your own.",
        anyOf: [{ enum: [...types.keys()] }, { type: "string" }],
      },
      label: { type: "string", description: "What the inspector shows in place of the id." },
      config: { type: "object", description: "Values for the input ports that no edge feeds." },
    },
    required: ["id", "type"],
    additionalProperties: false,
    allOf: [...types.values()].map(configRule),
  };
  const edge = {
    type: "object",
    properties: {
      from: { type: "string", description: "node.port, and optionally a path into its value." },
      to: { type: "string", description: "node.port, and optionally one field of its object." },
    },
    required: ["from", "to"],
    additionalProperties: false,
  };
  return {
    $schema: "https://json-schema.org/draft/2020-12/schema",
    title: "Treadle workflow",
    type: "object",
    properties: {
      ...propertiesOf(HEADING),
      nodes: { type: "array", items: node, minItems: 1, maxItems: MAX_NODES },
      edges: { type: "array", items: edge, maxItems: MAX_EDGES },
    },
    required: ["nodes", "edges"],
    additionalProperties: false,
  };
}
