// What a calling model is told of a run. Only a completed run is a success, so that no client takes a wait for an answer.
import type { CallToolResult } from "@modelcontextprotocol/server";
import { asText, type Json } from "../../core/json.ts";
import type { Result } from "../../core/result.ts";
import type { ReviewRequest } from "../../core/review.ts";
import { ANSWER, RESUME } from "./tools.ts";

/** A model may answer a question that is put to the user. Everything else is for a person. */
export function isForCaller({ kind, role }: ReviewRequest): boolean {
  return kind === "input" && role === undefined;
}

export function toolResultOf(result: Result): CallToolResult {
  const { id: runId, status, output, reason, reviews = [] } = result;
  if (result.success) return toolResult(asText((output ?? null) as Json), { runId, status, output }, false);
  const data = { runId, status, reason: { code: result.reason.code, message: reason?.message } };
  if (status === "waiting_for_review" && reviews.length > 0) {
    const lines = [
      `Run ${runId} has not finished. Do not start it again. It waits for:`,
      ...reviews.map((each) => lineOf(each)),
    ];
    return toolResult(lines.join("\n"), { ...data, requests: reviews.map(shown) });
  }
  if (status === "stopped" || status === "cancelled" || (status === "failed" && !result.resumable)) {
    const partial = output === undefined ? "" : `\nWhat it had by then: ${asText(output as Json)}`;
    return toolResult(`Run ${runId} ended without an answer (${result.reason.code}): ${reason?.message}${partial}`, {
      ...data,
      output,
    });
  }
  return toolResult(`Run ${runId} has not finished: ${reason?.message} ${comeBack(runId)}`, data);
}

export function stillRunning(runId: string): CallToolResult {
  return toolResult(`Run ${runId} is still working. ${comeBack(runId)}`, { runId, status: "running" });
}

export function errorResult(error: { code: string; message: string }, runId: string | undefined): CallToolResult {
  return toolResult(runId === undefined ? error.message : `${error.message} ${comeBack(runId)}`, { runId, error });
}

function comeBack(runId: string): string {
  return `To go on, call ${RESUME} with ${JSON.stringify({ runId })}.`;
}

function lineOf(request: ReviewRequest): string {
  const { id, runId, message, role, schema, args } = request;
  if (!isForCaller(request)) {
    const who = role === undefined ? "a person" : `someone with the role "${role}"`;
    return `- A decision by ${who}, which you cannot make: ${message} Once it is made, call ${RESUME} with ${JSON.stringify({ runId })}.`;
  }
  const about = args && Object.keys(args).length > 0 ? ` (asked with ${JSON.stringify(args)})` : "";
  const fitting = schema ? ` that fits ${JSON.stringify(schema)}` : "";
  return `- An answer: ${message}${about} Call ${ANSWER} with the requestId "${id}" and a value${fitting}.`;
}

/** A result that is held for review must not reach this model either. */
function shown(request: ReviewRequest): object {
  const { id, kind, message, tool, role, deadline, schema, args } = request;
  return { id, kind, message, tool, role, deadline, ...(isForCaller(request) && { schema, args }) };
}

function toolResult(text: string, data: object, isError = true): CallToolResult {
  return { content: [{ type: "text", text }], structuredContent: JSON.parse(JSON.stringify(data)), isError };
}
