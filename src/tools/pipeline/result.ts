import { messageOf } from "../../core/errors.ts";
import { asText, headAsJson, type Json } from "../../core/json.ts";
import { counted, head } from "../../core/text.ts";
import type { Tool } from "../../core/tool.ts";
import { unpack } from "../returns.ts";
import { keepFile } from "./attachments.ts";
import type { CallState, Observation } from "./calls.ts";
import type { ContextChanges } from "./context.ts";
import { checkAfter } from "./guards.ts";
import { askAbout } from "./review.ts";
import type { CallOutcome } from "./session.ts";
import { failure, type ToolSession } from "./session.ts";
import { startWaiting } from "./wait.ts";

/** The characters of one result that are stored. */
export const MAX_STORED_LENGTH = 1_000_000;

/** Turns what a tool returned into its observation, or holds it for a person. */
export async function recordResult(
  session: ToolSession,
  call: CallState,
  tool: Tool,
  returned: unknown,
  { memory, inspected, todos, recalled, calls, wrote, keep, resultUnknown }: ContextChanges = {},
): Promise<CallOutcome> {
  const { io, scrub } = session;
  let observation: Observation;
  let review: ReturnType<typeof unpack>["review"];
  try {
    const { result: value, files, forModel, wait, ...rest } = unpack(returned);
    if (wait) {
      memory?.save();
      return startWaiting(session, call, tool, wait);
    }
    review = rest.review;
    observation = { result: scrub(asData(value)) };
    if (session.guards.length > 0) observation = await checkAfter(session, call, observation.result);
    observation.result = capped(observation.result);
    if (forModel !== undefined && !observation.error) {
      const shown = await checkAfter(session, call, scrub(asData(forModel)));
      observation = shown.error ? shown : { ...observation, forModel: capped(shown.result) };
    }
    if (files && !observation.error) observation.files = files.map((file) => keepFile(io, file));
  } catch (error) {
    observation = failure("bad_result", `${tool.name} ran, but its result cannot be used: ${scrub(messageOf(error))}`);
  }
  // Nothing below waits, so the tool's memory and its result share a commit.
  memory?.save();
  if (inspected) observation.inspected = inspected;
  if (todos) observation.todos = todos;
  if (recalled) observation.recalled = recalled;
  if (resultUnknown) observation.resultUnknown = resultUnknown;
  if (calls) observation.calls = calls;
  if (wrote !== undefined) observation.wrote = wrote;
  if (keep && !observation.error) observation.keep = keep;
  if (tool.maxResultLength) observation.show = tool.maxResultLength;
  if (!review || observation.error) {
    io.record({ type: "tool_settled", callId: call.request.id, ...observation });
    return "recorded";
  }
  io.record({ type: "tool_held", callId: call.request.id, ...observation });
  const message = scrub(review.message ?? `Show the result of ${tool.name} to the model?`);
  const about = { message, result: observation.result, ...(review.role && { role: review.role }) };
  return askAbout(session, call, tool, { kind: "result", ...about }, review.deadlineMs);
}

function asData(value: unknown): Json {
  return value instanceof Uint8Array ? `(${counted(value.length, "byte")})` : headAsJson(value, MAX_STORED_LENGTH);
}

/** Only the note at the end of a result that was cut takes it past the limit. */
export function wasCut(stored: Json): boolean {
  return typeof stored === "string" && stored.length > MAX_STORED_LENGTH;
}

function capped(result: Json): Json {
  const text = asText(result);
  if (text.length <= MAX_STORED_LENGTH) return result;
  return `${head(text, MAX_STORED_LENGTH)}\n[The last ${counted(text.length - MAX_STORED_LENGTH, "character")} were not kept.]`;
}
