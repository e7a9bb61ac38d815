import { fingerprint } from "../core/ids.ts";
import type { Json, JsonSchema } from "../core/json.ts";
import type { Message } from "../core/messages.ts";
import type { ModelRequest, ToolSpec } from "../core/model.ts";
import { estimateRequest } from "../models/tokens.ts";
import { WORK_IT_THROUGH } from "../prompts/working.ts";
import type { Toolbox } from "../tools/toolbox.ts";
import type { Protocol } from "./facts.ts";
import { WAY_OUT } from "./grounds.ts";
import type { Script } from "./script.ts";
import type { Session, Speaker } from "./session.ts";
import { type Forced, isSmall, retryOf } from "./small.ts";
import { DIALECTS } from "./transcript.ts";

/** All of a request but its history. */
export interface Frame {
  readonly key: FrameKey;
  readonly sent: Pick<ModelRequest, "system" | "tools" | "toolChoice" | "format">;
  /** The tools that the reply may call, however they were offered. */
  readonly callable: readonly ToolSpec[];
  readonly tokens: number;
  readonly kept: KeptFrame;
  /** The name of the value that holds `kept`. */
  readonly name: string;
}

/** What the store keeps of a frame. With the log, it is enough to make a request again. */
export type KeptFrame = Frame["sent"] & { demos?: readonly Message[]; noReader?: true };

interface FrameKey {
  lead: string;
  protocol: Protocol;
  /** Absent in a request for the working or the answer alone. */
  toolbox: Toolbox | undefined;
  /** Stands for the calls that the reply must hold. */
  forced: string;
  /** Whether the tool for requests that no other fits is offered too. */
  wayOut: boolean;
  small: boolean;
  showsFormat: boolean;
  working: boolean;
  answering: boolean;
}

const NO_TOOLS: readonly ToolSpec[] = [];
const FRAMES_PER_SCRIPT = 8;

/** A job's runs mostly share their frames, so each is built, counted and hashed once. */
const recent = new WeakMap<Script, Frame[]>();

export function formatInstruction(schema: JsonSchema): string {
  return `reply with only JSON that fits this JSON Schema:\n${JSON.stringify(schema)}`;
}

export function frameFor(session: Session, speaker: Speaker, toolbox: Toolbox): Frame {
  const { script, state } = session;
  const small = isSmall(session, speaker);
  const answering = state.answerTries !== undefined;
  const working = state.working !== undefined;
  const offered = answering || working ? undefined : toolbox;
  const required = script.toolChoice === "required" && state.iterations === 0;
  const forced = offered && ((small && retryOf(state, offered)) || (required ? { tools: offered.specs } : undefined));
  const key: FrameKey = {
    lead: session.lead,
    protocol: speaker.protocol,
    toolbox: offered,
    forced: forced ? [forced.several, ...forced.tools.map(({ name }) => name)].join() : "",
    wayOut: state.turns.at(-1)?.reply.doubted?.wayOut === true,
    small,
    showsFormat: !small || toolbox.specs.length === 0,
    working,
    answering,
  };
  const frames = recent.get(script) ?? [];
  let frame = frames.find((known) => sameKey(known.key, key));
  if (!frame) {
    frame = build(script, key, forced);
    recent.set(script, [frame, ...frames.slice(0, FRAMES_PER_SCRIPT - 1)]);
  }
  return frame;
}

function sameKey(a: FrameKey, b: FrameKey): boolean {
  return (
    a.toolbox === b.toolbox &&
    a.protocol === b.protocol &&
    a.forced === b.forced &&
    a.wayOut === b.wayOut &&
    a.small === b.small &&
    a.showsFormat === b.showsFormat &&
    a.working === b.working &&
    a.answering === b.answering &&
    a.lead === b.lead
  );
}

export function demosFor({ demos, workedDemos }: Script, working: boolean): readonly Message[] {
  return working ? workedDemos : demos;
}

function build(script: Script, key: FrameKey, forced: Forced | undefined): Frame {
  const { output, traceReader } = script;
  const { lead, protocol, toolbox, showsFormat, working, answering } = key;
  const dialect = DIALECTS[protocol];
  const callable = toolbox && key.wayOut ? [...toolbox.specs, WAY_OUT] : (toolbox?.specs ?? NO_TOOLS);
  const when =
    callable.length > 0
      ? "When you have finished with the tools and give your final answer,"
      : "For your final answer,";
  const parts = [
    lead,
    working && WORK_IT_THROUGH,
    output && showsFormat && `${when} ${formatInstruction(output.json)}`,
    toolbox && dialect?.instructions(callable),
  ];
  const sent: Frame["sent"] = {
    system: parts.filter(Boolean).join("\n\n") || undefined,
    tools: dialect ? NO_TOOLS : callable,
  };
  if (answering && output) sent.format = output.json;
  if (forced?.tools.length && !dialect) sent.toolChoice = "required";
  if (forced?.tools.length && dialect) sent.format = formatOf(forced);
  const kept: KeptFrame = { ...sent };
  const demos = demosFor(script, working);
  if (demos.length > 0) kept.demos = demos;
  if (traceReader === false) kept.noReader = true;
  return {
    key,
    sent,
    kept,
    callable,
    tokens: estimateRequest({ ...sent, messages: [] }),
    name: `frame:${fingerprint(kept)}`,
  };
}

/** A server that takes no tools may still enforce a format, and so can be made to call one. */
function formatOf({ tools, several }: Forced): JsonSchema | undefined {
  // A reference inside a tool's schema would point elsewhere once that is nested.
  if (JSON.stringify(tools).includes('"$ref"')) return undefined;
  const calls = tools.map(({ name, parameters }) => ({
    type: "object",
    properties: { name: { type: "string", enum: [name] }, arguments: parameters },
    required: ["name", "arguments"],
    additionalProperties: false,
  }));
  const call = calls.length === 1 ? (calls[0] as JsonSchema) : { anyOf: calls };
  return several ? { type: "array", items: call, minItems: 1 } : call;
}

export function storedForm({ kept }: Frame): Json {
  return kept as unknown as Json;
}
