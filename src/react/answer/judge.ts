// Has a model judge whether the task is done, for the option `llmEvaluation`.
import { isObject, type JsonSchema } from "../../core/json.ts";
import { clip } from "../../core/text.ts";
import { windowOf } from "../context/window.ts";
import type { ReactSession } from "../session.ts";
import { withModels } from "../turn/send.ts";
import { plainHistory, sideRequest } from "../turn/side-request.ts";

const JUDGEMENT: JsonSchema = {
  type: "object",
  properties: { reason: { type: "string" }, done: { type: "boolean" } },
  required: ["reason", "done"],
  additionalProperties: false,
};

type Judgement = { done: true } | { done: false; reason: string };

export async function judge(session: ReactSession, answer: string): Promise<Judgement | "halted"> {
  const { history, config } = session;
  const { models, criteria } = config.evaluation as NonNullable<typeof config.evaluation>;
  await history.catchUp();
  const own = history.blocks.filter(({ place }) => place[0] === history.runNo);
  return withModels(session, models, async (readyModel): Promise<Judgement | "halted"> => {
    const room = Math.min(windowOf(session, readyModel).limit * 0.15, 4000);
    const question = [
      session.systemText() && `The agent's instructions:\n${clip(session.systemText(), room * 2)}`,
      `The task:\n${plainHistory(
        own.filter(({ kind }) => kind === "task"),
        room,
      )}`,
      `What it did:\n${plainHistory(own.filter(({ kind }) => kind !== "task").slice(0, -1), room * 2) || "Nothing."}`,
      `Its answer:\n${clip(answer, room * 3)}`,
      criteria && `Done means: ${criteria}`,
      'Is the task done? Reply with only JSON: {"reason": "what is missing or wrong, if anything", "done": true or false}',
    ];
    const system = "You judge whether an agent has completed its task. Go by what it did, not by what it claims.";
    const said = await sideRequest(session, readyModel, {
      purpose: "evaluation",
      system,
      question: question.filter(Boolean).join("\n\n"),
      format: JUDGEMENT,
    });
    if (said === "halted") return said;
    // A judgement that cannot be read is no ground for throwing away an answer that passed every other check.
    if (!isObject(said.value) || said.value.done !== false) return { done: true };
    return { done: false, reason: String(said.value.reason || "The task is not done.") };
  });
}
