// The built-in requests: a chat, which is a child run, and tool calls, which go through the one pipeline.
import { codeOf, messageOf } from "../core/errors.ts";
import { randomId } from "../core/ids.ts";
import { isObject, type Json, type JsonObject, toJson } from "../core/json.ts";
import { checkOptions, either, invalidOption, is, type Rules } from "../core/options.ts";
import type { Reason } from "../core/reason.ts";
import type { Result, TraceCall } from "../core/result.ts";
import { checkerOf } from "../core/schema.ts";
import { refusal } from "../engine/open.ts";
import { readSeed } from "../prompts/seed.ts";
import { isPrompt, type PromptMessage } from "../prompts/template.ts";
import type { CallRequest } from "../tools/pipeline/calls.ts";
import type { CallCommand } from "../tools/pipeline/due-calls.ts";
import { performCall } from "../tools/pipeline/index.ts";
import type { ActionsSession } from "./config.ts";
import { type ChatRequest, events, type ToolRequest } from "./event.ts";
import type { Sent } from "./state.ts";

const chatRules: Rules<ChatRequest> = {
  agent: is.name,
  model: either(is.name, is.object),
  prompt: is.name,
  input: is.anything,
  instructions: is.text,
  messages: [(value) => Array.isArray(value) && isPrompt[0](value), "a list of { role, content }"],
  tools: is.names,
  output: either(is.object, is.function),
  tag: is.anything,
  trace: is.flag,
  // The agent that is made for the request checks these.
  sampling: is.anything,
  protocol: is.anything,
  toolChoice: is.anything,
  mode: is.anything,
  maxIterations: is.anything,
  onLimit: is.anything,
  internalWindow: is.anything,
  noProgressWindows: is.anything,
  partialWindowLimit: is.anything,
  checkpointParseFailureLimit: is.anything,
  llmEvaluation: is.anything,
  todos: is.anything,
  traceReader: is.anything,
};

/** Checks a built-in request as it is sent, and gives its stored form. For any other event it gives nothing. */
export function storedRequest(type: string, data: unknown): Json | undefined {
  if (type === events.toolRequest.name) {
    checkOptions("A tool request", data, { calls: is.list, tag: is.anything }, ["calls"]);
    for (const call of (data as ToolRequest).calls)
      checkOptions("A call", call, { name: is.name, args: is.object }, ["name"]);
  }
  if (type !== events.chatRequest.name) return undefined;
  checkOptions("A chat request", data, chatRules);
  const { output, input, messages, model } = data as ChatRequest;
  if (input === undefined && messages?.at(-1)?.role !== "user")
    throw invalidOption('A chat request needs an "input", or "messages" that end with the user\'s.');
  if (holdsKey(model) || (isObject(model) && ("generate" in model || "doGenerate" in model))) {
    throw invalidOption(
      'A chat request is stored, so its "model" cannot be a live model or hold a key or headers. Put that in resources.models, and give its name.',
    );
  }
  return toJson({
    ...(data as ChatRequest),
    output: output && checkerOf(output, 'The "output" of a chat request').json,
  });
}

/** Whether a model's set-up, as an object or as JSON text, holds what must not be stored. */
export function holdsKey(model: unknown): boolean {
  if (typeof model === "string") return /^\s*[[{]/.test(model) && /"(apiKey|headers)"/.test(model);
  return isObject(model) && ("apiKey" in model || "headers" in model || holdsKey(model.connection));
}

/** These are faults of one request, and are answered by a failure. */
const REFUSED = ["resource_not_found", "invalid_option", "duplicate_tool", "too_deep"];

export async function chat({ io, config }: ActionsSession, { id, data }: Sent): Promise<void> {
  const request = data as ChatRequest;
  const { instructions, messages = [], input = messages.at(-1)?.content, tag } = request;
  const earlier: PromptMessage[] = request.input === undefined ? messages.slice(0, -1) : [...messages];
  if (instructions) earlier.unshift({ role: "system", content: instructions });
  let result: Result | "unfinished";
  try {
    result = await io.child(id, config.agentFor(request), input as Json, {
      messages: earlier.length > 0 ? readSeed(earlier) : undefined,
    });
  } catch (error) {
    if (!REFUSED.includes(codeOf(error) ?? "")) throw error;
    result = refusal("", { code: codeOf(error) as string, message: messageOf(error) });
  }
  if (result === "unfinished") return;

  const { id: runId, iterations, toolCalls, usage, output, reason, trace } = result;
  const listened = config.listeners.has(events.toolRequest.name) || config.listeners.has(events.toolResponse.name);
  // A workflow listens only for its own calls.
  const told = listened && !io.state.graph ? trace.flatMap(({ calls }) => roundEvents(id, calls)) : [];
  const response = toJson({
    requestId: id,
    tag,
    runId,
    iterations,
    usage,
    output,
    reason,
    trace: request.trace ? trace : undefined,
  });
  const type = result.success ? events.chatResponse.name : events.chatFailure.name;
  io.record({
    type: "chat_answered",
    requestId: id,
    sent: [...told, { id: `${id}-response`, type, data: response }],
    iterations,
    toolCalls,
  });
}

function roundEvents(chatId: string, round: readonly TraceCall[]): Sent[] {
  const calls = round.filter(({ status }) => status !== "pending");
  if (calls.length === 0) return [];
  const requestId = randomId(9);
  const results = calls.map(
    ({ name, args, status, observation = null }): Json =>
      status === "completed"
        ? { name, args, success: true, result: observation }
        : { name, args, success: false, code: "tool_error", error: observation },
  );
  return [
    {
      id: requestId,
      type: events.toolRequest.name,
      data: { chatId, calls: calls.map(({ name, args }) => ({ name, args })) },
    },
    { id: `${requestId}-response`, type: events.toolResponse.name, data: { requestId, chatId, results } },
  ];
}

/** A chat that failed with no action listening for that must not pass for a run that completed. */
export function unhandledChatFailure({ io, config }: ActionsSession): Reason | undefined {
  if (config.listeners.has(events.chatFailure.name)) return undefined;
  return (io.state.events.find(({ type }) => type === events.chatFailure.name)?.data as { reason?: Reason } | undefined)
    ?.reason;
}

export async function openCalls(session: ActionsSession, { id, data }: Sent): Promise<void> {
  const { io, config } = session;
  const calls: CallRequest[] = [];
  for (const { name, args = {} } of (data as unknown as ToolRequest).calls) {
    const toolbox = await (await config.sessionFor(name, session)).toolbox();
    calls.push(toolbox.request(randomId(9), name, args as JsonObject));
  }
  io.record({ type: "calls_opened", requestId: id, calls });
}

export async function callTool(session: ActionsSession, command: CallCommand): Promise<void> {
  const { io, config } = session;
  return performCall(
    { ...(await config.sessionFor(command.call.request.name, session)), io, calls: io.state.calls },
    command,
  );
}
