import { isTreadleError } from "../core/errors.ts";
import { isObject, type JsonSchema } from "../core/json.ts";
import type { Verdict } from "../core/result.ts";
import { clip } from "../core/text.ts";
import { estimateText } from "../models/tokens.ts";
import { failWith, withModels } from "./ask.ts";
import { makeRoom } from "./compact.ts";
import { consult } from "./consult.ts";
import { transcriptOf } from "./context.ts";
import type { Session, Speaker } from "./session.ts";

const KINDS = ["progress", "partial", "stalled", "done"] as const;

const VERDICT: JsonSchema = {
  type: "object",
  properties: { reason: { type: "string" }, verdict: { type: "string", enum: KINDS } },
  required: ["reason", "verdict"],
  additionalProperties: false,
};

const QUESTION = `Checkpoint. How did your latest steps go? Reply with only JSON: {"reason": "one sentence", "verdict": "…"}. The verdict is "progress" if they moved the task forward, "partial" if they did so only a little, "stalled" if they did not, or "done" if the task is finished.`;

const FEEDBACK: Partial<Record<Verdict["kind"], string>> = {
  done: "You judged the task finished, so give your final answer now.",
  stalled: "You judged that your latest steps led nowhere. Try a different approach.",
};

/** Ends a window of a long run by asking the model how it is going. */
export async function checkpoint(session: Session): Promise<void> {
  const failures = await withModels(session, session.script.models, (speaker) => askVerdict(session, speaker));
  if (failures) failWith(session, failures);
}

async function askVerdict(session: Session, speaker: Speaker): Promise<void> {
  const { io, lead } = session;
  const fixed = estimateText(lead + QUESTION + JSON.stringify(VERDICT));
  await session.history.catchUp();
  const transcript = transcriptOf(session, speaker);
  // After a compaction this command is simply due again.
  if ((await makeRoom(session, speaker, transcript, fixed)) !== false) return;
  const { messages, tokens } = transcript;
  try {
    const said = await consult(session, speaker, {
      purpose: "checkpoint",
      system: lead || undefined,
      messages,
      question: QUESTION,
      format: VERDICT,
    });
    if (!said) return;
    const { verdict: word, reason } = isObject(said.value)
      ? said.value
      : { verdict: said.text.replace(/\W/g, ""), reason: undefined };
    const kind = KINDS.find((known) => known === String(word).toLowerCase());
    const verdict = kind && { kind, ...(typeof reason === "string" && { reason: clip(reason, 500) }) };
    io.record({ type: "checkpointed", verdict, feedback: kind && FEEDBACK[kind] });
  } catch (error) {
    if (!isTreadleError(error)) throw error;
    if (error.code === "unreadable_call") io.record({ type: "checkpointed" });
    else if (error.code !== "context_overflow") throw error;
    else
      io.record({
        type: "overflowed",
        model: speaker.name,
        estimate: tokens + fixed,
        window: error.detail?.contextWindow,
      });
  }
}
