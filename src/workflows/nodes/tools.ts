// The nodes that offer or call tools, and the one that asks a person.
import type { Json, JsonObject } from "../../core/json.ts";
import type { ApprovalTool } from "../../tools/pipeline/review.ts";
import { tool as makeTool } from "../../tools/tool.ts";
import { isFed, isUsed, type Node, type NodeLogic } from "../document.ts";
import { failedCall } from "../node-type.ts";
import { ERROR } from "../ports.ts";

export const isOffered = (node: Node): boolean => isUsed(node, "tool");

export const tool: NodeLogic = {
  kind: "nodeType",
  name: "tool",
  description: "Calls a tool. If its port tool is connected, it offers the tool to an agent or a hub instead.",
  inputs: {
    name: { type: "string", fixed: true, schema: { minLength: 1 }, description: "A tool, or a source of tools." },
    args: { type: "object", optional: true, description: "An edge to args.NAME fills one argument." },
  },
  outputs: { result: { type: "any" }, tool: { type: "tools" }, error: ERROR },
  check(node, report) {
    const called = isFed(node, "args") || "args" in node.config || isUsed(node, "result") || isUsed(node, "error");
    if (called && isOffered(node))
      report("conflict", { node: node.id, port: "tool" }, "a node either offers its tool or calls it. Use two nodes.");
  },
  start: ({ name, args = {} }, node) =>
    isOffered(node)
      ? { values: { tool: [name as string] } }
      : { call: { name: name as string, args: args as JsonObject } },
  afterCall: (call) => (call.success ? { values: { result: call.result } } : failedCall(call)),
};

export const hubNameOf = ({ id, config }: Node): string => (config.name as string | undefined) ?? id;

export const toolHub: NodeLogic = {
  kind: "nodeType",
  name: "tool_hub",
  description: "Puts many tools behind one function, through which an agent searches and runs them.",
  inputs: {
    tools: { type: "tools", description: "Merges all that is connected, and the names that are set." },
    name: {
      type: "string",
      optional: true,
      fixed: true,
      schema: { minLength: 1 },
      description: "The function's name, if it is not the node's id.",
    },
    description: { type: "string", optional: true, fixed: true, description: "What kinds of tools it holds." },
    limit: {
      type: "integer",
      optional: true,
      fixed: true,
      schema: { minimum: 1 },
      description: "The most tools that a search gives.",
    },
  },
  outputs: { tool: { type: "tools" } },
  check({ id, incoming }, report) {
    for (const { index, from, to } of incoming) {
      if (to.port !== "tools" || !isFed(from.node, "after")) continue;
      const message = `a hub always holds the same tools, so "${from.node.id}" cannot have an edge to "after". Move that edge to the hub.`;
      report("conflict", { edge: index, node: id, port: "tools" }, message);
    }
  },
  start: (_, node) => ({ values: { tool: [hubNameOf(node)] } }),
};

const approvalOf = ({ id }: Node): string => `approve:${id}`;

export const approver: NodeLogic = {
  kind: "nodeType",
  name: "approver",
  description: "Waits for a person to approve, edit or deny a value.",
  inputs: {
    value: { type: "any" },
    message: { type: "string", optional: true, description: "What the person is asked." },
    role: { type: "string", optional: true, fixed: true, description: "The role that may decide over HTTP." },
    deadlineMs: {
      type: "integer",
      optional: true,
      fixed: true,
      schema: { minimum: 1 },
      description: "Denies the request when nobody has decided after so long.",
    },
  },
  outputs: {
    approved: { type: "any", optional: true, description: "The value, as the person left it." },
    denied: { type: "any", optional: true, description: "The value that was denied." },
    reason: { type: "string", optional: true, description: "The reason for a denial, or an empty text." },
  },
  toolFor(node): ApprovalTool {
    const approval = makeTool({
      name: approvalOf(node),
      input: {
        type: "object",
        properties: { message: { type: "string" }, value: {} },
        required: ["value"],
        additionalProperties: false,
      },
      effect: "read",
      requiresReview: true,
      reviewRole: node.config.role as string | undefined,
      reviewDeadlineMs: node.config.deadlineMs as number | undefined,
      run: ({ value }) => value,
    });
    return { ...approval, question: ({ message }) => String(message ?? `Approve "${node.label}"?`) };
  },
  start: ({ deadlineMs: _, role: _role, ...args }, node) => ({ call: { name: approvalOf(node), args } }),
  afterCall(call) {
    if (call.success) return { values: { approved: call.result } };
    if (call.code !== "denied") return failedCall(call);
    return { values: { denied: call.args.value as Json, reason: call.denialReason ?? "" } };
  },
};
