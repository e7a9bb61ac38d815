// What a run is doing now, in a sentence.
import type { Halt } from "../../../src/server/inspector/shapes.ts";
import { clock, dueText, relative } from "../format.ts";
import type { Call, RunState } from "./state.ts";

export function waitText({ signal, until }: NonNullable<Call["wait"]>): string {
  const time = until === undefined ? "" : ` until ${clock(until, 1000)} (${relative(until)})`;
  return signal === undefined ? `Sleeping${time}.` : `Waiting for the signal "${signal}"${time}.`;
}

export function haltText({ retryAt }: Halt): string {
  if (retryAt === undefined) return "It can be resumed from where it stopped. This server has no attempt planned.";
  return `This server tries it again by itself. The next attempt is ${dueText(retryAt)}.`;
}

export function currentStep(state: RunState, now: number): string {
  const { steps, result } = state;
  if (result?.status === "waiting_for_review") return "Waiting for a person to decide.";
  const [waiting] = state.waiting;
  if (result?.status === "queued" && waiting?.wait) return waitText(waiting.wait);
  if (result?.reason) return result.reason.message;

  const step = steps.findLast(
    ({ kind }) => kind === "turn" || kind === "call" || kind === "child" || kind === "action",
  );
  if (!step) return "Waiting to start.";
  if (step.kind === "child" && !step.child.result) return `${step.child.agent}: ${currentStep(step.child, now)}`;
  if (step.kind === "action") return `Running ${step.action}.`;
  const calls = step.kind === "turn" ? step.calls : step.kind === "call" ? [step.call] : [];
  const running = calls.filter(({ startedAt, endedAt }) => startedAt !== undefined && endedAt === undefined);
  const child = running.find(({ child }) => child)?.child;
  if (child) return `${child.agent}: ${currentStep(child, now)}`;
  const tools = running.map(({ tool }) => tool).join(", ");
  if (step.kind !== "turn") return tools ? `Running ${tools}.` : "Preparing the next step.";
  if (step.endedAt !== undefined)
    return `Turn ${step.number}: ${tools ? `running ${tools}` : "preparing the next step"}.`;
  if (step.startedAt > now)
    return `Waiting to retry turn ${step.number}. The next attempt is ${dueText(step.startedAt)}.`;
  return `Turn ${step.number}: the model is writing.`;
}
