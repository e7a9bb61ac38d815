// A task as a small model is shown it to work it through: with no tools in sight, and what they gave as plain notes.
import { type Message, textOf, textParts } from "../core/messages.ts";

export const WORK_IT_THROUGH = "Work through the task step by step before you answer.";

/** The notes go before the task. After it, the model would only repeat the last result. */
export function withResults(task: readonly Message[], steps: readonly Message[]): Message[] {
  const calls = new Map(
    steps.flatMap((step) => (step.role === "assistant" && step.calls) || []).map((call) => [call.id, call]),
  );
  const notes = steps.flatMap((step) => {
    if (step.role !== "tool") return [];
    const args = JSON.stringify(calls.get(step.callId)?.args);
    return `Earlier, ${step.name} was called with ${args} and ${step.isError ? "failed" : "gave"}: ${textOf(step.content)}\n`;
  });
  const files = steps.flatMap(({ content }) => content.filter((part) => part.type === "file"));
  const last = task.findLast(({ role }) => role === "user");
  const lead = textParts(notes.length > 0 ? `${notes.join("")}\n` : "");
  return task.map((message) =>
    message === last ? { ...message, content: [...lead, ...message.content, ...files] } : message,
  );
}
