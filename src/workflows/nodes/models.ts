// The nodes that ask a model. Each is a chat request, and so a child run.
import type { ChatFailure, ChatRequest, ChatResponse } from "../../actions/event.ts";
import { holdsKey } from "../../actions/requests.ts";
import { messageOf } from "../../core/errors.ts";
import { type Json, type JsonSchema, toJson } from "../../core/json.ts";
import type { Sampling } from "../../core/model.ts";
import { checkerOf } from "../../core/schema.ts";
import { isUsed, type NodeLogic } from "../document.ts";
import { ERROR, type Port, type Ports } from "../ports.ts";

const count = (minimum: number, description: string): Port => ({
  type: "integer",
  optional: true,
  schema: { minimum },
  description,
});

const choice = (values: string[], description: string): Port => ({
  type: "string",
  optional: true,
  schema: { enum: values },
  description,
});

export const MODEL: Port = {
  type: "any",
  optional: true,
  schema: { type: ["string", "object"], minLength: 1, required: ["model"] },
  description: 'A resource\'s name, a shorthand such as "local", or a set-up, as an object or as JSON text.',
  objection: (value) =>
    holdsKey(value)
      ? "a workflow is stored with its runs, so it cannot hold a key or headers. Put them in resources.connections, and give the name"
      : undefined,
};

function answerSchema(output: Json | undefined): JsonSchema | Error {
  try {
    return checkerOf(output as JsonSchema, "it").json;
  } catch (error) {
    return new Error(messageOf(error).replace(/, or a Standard Schema.*|\.$/, ""));
  }
}

const SAMPLING = {
  properties: {
    temperature: { type: "number", minimum: 0 },
    topP: { type: "number", minimum: 0 },
    topK: { type: "integer", minimum: 0 },
    maxTokens: { type: "integer", minimum: 1 },
    frequencyPenalty: { type: "number" },
    presencePenalty: { type: "number" },
    reasoningEffort: { type: "string", minLength: 1 },
    seed: { type: "number" },
    stop: { type: "array", items: { type: "string" } },
    extra: { type: "object" },
  } satisfies Record<keyof Sampling, JsonSchema>,
  additionalProperties: false,
};

const shared: Ports = {
  instructions: { type: "string", optional: true, description: "The system message." },
  model: MODEL,
  sampling: { type: "object", optional: true, schema: SAMPLING },
  output: {
    type: "object",
    optional: true,
    fixed: true,
    description: 'Types the answer: a JSON Schema, or a row such as { "score": "integer" }.',
    objection(value) {
      const schema = answerSchema(value);
      return schema instanceof Error ? schema.message : undefined;
    },
  },
};

/** An answer is text, unless the node has an output schema. */
function answerPort(output: Json | undefined): Port {
  if (output === undefined) return { type: "string" };
  const schema = answerSchema(output);
  if (schema instanceof Error) return { type: "any" };
  return { type: schema.type === "object" ? "object" : "any", schema };
}

const failureIn = (response: ChatResponse | ChatFailure): ChatFailure["reason"] | undefined =>
  "reason" in response ? response.reason : undefined;

export const model: NodeLogic = {
  kind: "nodeType",
  name: "model",
  description: "Asks a model once.",
  inputs: { prompt: { type: "string" }, ...shared },
  outputs: { answer: { type: "string" }, totalTokens: { type: "integer" }, error: ERROR },
  portsFor: ({ output }) => ({ outputs: { answer: answerPort(output) } }),
  start: ({ prompt, ...options }) => ({ chat: { ...(options as ChatRequest), input: prompt } }),
  afterChat: (response) => ({
    values: { answer: response.output, totalTokens: response.usage.totalTokens },
    failure: failureIn(response),
  }),
};

export const agent: NodeLogic = {
  kind: "nodeType",
  name: "agent",
  description: "A ReAct agent: it calls its tools until it can answer.",
  inputs: {
    task: { type: "string" },
    tools: { type: "tools", optional: true, description: "Merges all that is connected, and the names that are set." },
    ...shared,
    maxIterations: count(0, "Rounds of tool calls. The default is 10, and 1,000 in long mode."),
    onLimit: choice(["pause", "error", "stop", "finalize"], 'What to do at the limit. The default is "pause".'),
    protocol: choice(
      ["native", "text", "guided"],
      '"text" is for models without function calling, and "guided" holds each step to a grammar.',
    ),
    toolChoice: choice(["auto", "required"], '"required" makes the model call a tool first.'),
    llmEvaluation: { type: "boolean", optional: true, description: "Has the model judge whether the task is done." },
    todos: { type: "boolean", optional: true, description: "Offers a todo list. On by default in long mode." },
    traceReader: { type: "boolean", optional: true, description: "Offers a reader of the run's own trace." },
    mode: choice(["short", "long"], '"long" goes on for as long as it progresses.'),
    internalWindow: count(1, "Rounds between checkpoints in long mode."),
    noProgressWindows: count(1, "Windows in a row without progress before a pause."),
    partialWindowLimit: count(1, "Windows in a row of partial progress before a pause."),
    checkpointParseFailureLimit: count(1, "Unreadable checkpoint verdicts in a row before a pause."),
  },
  outputs: {
    finalAnswer: { type: "string" },
    trace: { type: "array" },
    totalTokens: { type: "integer" },
    iterationsUsed: { type: "integer" },
    success: { type: "boolean", description: "If this is connected, a failure does not fail the run." },
    error: ERROR,
  },
  portsFor: ({ output }) => ({ outputs: { finalAnswer: answerPort(output) } }),
  start: ({ task, ...options }, node) => ({
    chat: { onLimit: "pause", ...(options as ChatRequest), input: task, trace: isUsed(node, "trace") },
  }),
  afterChat(response) {
    const failure = failureIn(response);
    const { output, trace = [], usage, iterations } = response;
    return {
      values: {
        finalAnswer: output,
        trace: toJson(trace),
        totalTokens: usage.totalTokens,
        iterationsUsed: iterations,
        success: !failure,
      },
      failure,
    };
  },
};
