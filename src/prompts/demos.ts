import { fingerprint } from "../core/ids.ts";
import { asText, isObject, type Json, type JsonObject, toJson } from "../core/json.ts";
import { type Message, textParts } from "../core/messages.ts";
import { checkOptions, is, type Rules } from "../core/options.ts";

/** A call that was made, and what came of it. */
export interface Step {
  tool: string;
  args?: Record<string, unknown>;
  observation: unknown;
  thought?: string;
}

/** A worked example. */
export interface Demo {
  input: unknown;
  steps?: readonly Step[];
  output: unknown;
}

const demoRules: Rules<Demo> = { input: is.anything, steps: is.list, output: is.anything };
const stepRules: Rules<Step> = { tool: is.name, args: is.object, observation: is.anything, thought: is.text };

export function checkDemos(demos: readonly Demo[]): void {
  for (const [index, demo] of demos.entries()) {
    checkOptions(`Demo ${index + 1}`, demo, demoRules, ["input", "output"]);
    for (const step of demo.steps ?? []) checkOptions(`A step of demo ${index + 1}`, step, stepRules, ["tool"]);
  }
}

/** `ask` makes an input's messages, as it would for a real task. */
export function demoMessages(demos: readonly Demo[], ask: (input: Json) => Message[]): Message[] {
  return demos.flatMap(({ input, steps = [], output }, index): Message[] => [
    ...ask(toJson(input)),
    ...steps.flatMap((step, nth) => stepMessages(step, ["demo", index, nth])),
    { role: "assistant", content: textParts(asText(toJson(output))) },
  ]);
}

/** The call's id comes from its `place`, so that the same steps always make the same prompt. */
export function stepMessages({ tool: name, args, observation, thought = "" }: Step, place: Json): Message[] {
  const id = fingerprint(place).slice(0, 9);
  const call = { id, name, args: (isObject(args) ? toJson(args) : {}) as JsonObject };
  return [
    { role: "assistant", content: textParts(thought), calls: [call] },
    { role: "tool", callId: id, name, content: textParts(asText(toJson(observation ?? "")) || "(no output)") },
  ];
}
