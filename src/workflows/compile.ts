// From a graph to actions. Each node is an action, whose event is sent when the last node that feeds it has settled.
import { RunFailure } from "../actions/act.ts";
import { type Action, type ActionContext, on } from "../actions/action.ts";
import { type EventType, event, events } from "../actions/event.ts";
import { messageOf } from "../core/errors.ts";
import type { Json, JsonObject, JsonSchema } from "../core/json.ts";
import {
  type Flow,
  isUsed,
  type Node,
  type NodeLogic,
  type Outcome,
  predecessorsOf,
  successorsOf,
} from "./document.ts";
import { gather } from "./gather.ts";
import { settledEvent, valuesName } from "./graph.ts";
import { fieldOf, input, output } from "./nodes/values.ts";
import { type Port, schemaOf } from "./ports.ts";
import { handlesFailure } from "./wiring.ts";

const ready = ({ id }: Node): EventType<Json> => event(`ready:${id}`);

const ofType = ({ nodes }: Flow, type: NodeLogic): Node[] => [...nodes.values()].filter((node) => node.type === type);

/**
 * An action for each node, and a few of the workflow's own, whose names are in brackets so that no node's id can clash.
 */
export function actionsOf(flow: Flow): Record<string, Action> {
  const nodes = [...flow.nodes.values()];
  const taggedNode = (tag: Json | undefined): Node => flow.nodes.get(tag as string) as Node;

  return {
    "(start)": on(events.input, (record, ctx) => {
      for (const node of nodes.filter(({ incoming }) => incoming.length === 0)) {
        const field = node.type === input ? fieldOf(node) : undefined;
        const has = field !== undefined && Object.hasOwn(record as object, field);
        ctx.send(ready(node), has ? { value: (record as JsonObject)[field] as Json } : {});
      }
    }),
    "(answered)": on([events.chatResponse, events.chatFailure], (response, ctx) => {
      const node = taggedNode(response.tag);
      return settle(flow, node, node.type.afterChat?.(response), ctx);
    }),
    "(called)": on(events.toolResponse, ({ tag, results: [result] }, ctx) => {
      const node = taggedNode(tag);
      return settle(flow, node, result && node.type.afterCall?.(result), ctx);
    }),
    ...Object.fromEntries(
      nodes.map((node) => [node.id, on(ready(node), (seed, ctx) => begin(flow, node, seed as JsonObject, ctx))]),
    ),
  };
}

async function begin(flow: Flow, node: Node, seed: JsonObject, ctx: ActionContext): Promise<void> {
  const given = new Map<Node, JsonObject>();
  for (const each of predecessorsOf(node)) given.set(each, await valuesOf(each, ctx));
  let outcome: Outcome | undefined;
  try {
    const values = gather(node, given);
    const step = values && node.type.start({ ...values, ...seed }, node);
    if (step && "chat" in step) return void ctx.send(events.chatRequest, { ...step.chat, tag: node.id });
    if (step && "call" in step) return void ctx.send(events.toolRequest, { calls: [step.call], tag: node.id });
    outcome = step;
  } catch (error) {
    const failure = { code: "invalid_value", message: messageOf(error) };
    outcome = { values: node.type.name === "agent" ? { success: false } : {}, failure };
  }
  await settle(flow, node, outcome, ctx);
}

/** A node with no outcome was skipped. */
async function settle(flow: Flow, node: Node, outcome: Outcome | undefined, ctx: ActionContext): Promise<void> {
  const failure = outcome?.failure;
  if (failure && !handlesFailure(node)) {
    const message = `The node "${node.id}" failed: ${failure.message}`;
    throw new RunFailure({ code: "node_failed", message, detail: { node: node.id, cause: failure.code } });
  }
  if (outcome) {
    const isWanted = (port: string): boolean => node.type === output || isUsed(node, port);
    const values = Object.entries(failure ? { ...outcome.values, error: failure.message } : outcome.values);
    ctx.runMemory.set(valuesName(node.id), Object.fromEntries(values.filter(([port]) => isWanted(port))));
  }
  ctx.send(settledEvent, { node: node.id, state: failure ? "failed" : outcome ? "completed" : "skipped" });

  for (const next of successorsOf(node)) {
    if ((await countUp(`settled:${next.id}`, ctx)) === predecessorsOf(next).length) ctx.send(ready(next), {});
  }
  if ((await countUp("settled", ctx)) < flow.nodes.size) return;
  const result = new Map<string, Json | undefined>();
  for (const each of ofType(flow, output)) result.set(each.id, (await valuesOf(each, ctx)).value);
  ctx.send(events.output, result);
}

async function valuesOf({ id }: Node, { runMemory }: ActionContext): Promise<JsonObject> {
  return (await runMemory.get<JsonObject>(valuesName(id))) ?? {};
}

async function countUp(name: string, { runMemory }: ActionContext): Promise<number> {
  const count = ((await runMemory.get<number>(name)) ?? 0) + 1;
  runMemory.set(name, count);
  return count;
}

/** A field for each input node. A workflow that has none takes any input. */
export function inputSchemaOf(flow: Flow): JsonSchema | undefined {
  const nodes = ofType(flow, input);
  if (nodes.length === 0) return undefined;
  const properties = nodes.map((node) => {
    const { description } = node.config;
    return [fieldOf(node), { ...schemaOf(node.outputs.value as Port), ...(description ? { description } : {}) }];
  });
  const required = nodes.filter(({ config }) => !config.optional && config.default === undefined).map(fieldOf);
  return { type: "object", properties: Object.fromEntries(properties), required: [...new Set(required)] };
}

export function outputSchemaOf(flow: Flow): JsonSchema {
  return { type: "object", properties: Object.fromEntries(ofType(flow, output).map(({ id }) => [id, {}])) };
}
