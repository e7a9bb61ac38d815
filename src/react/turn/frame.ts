import { fingerprint } from "../../core/ids.ts";
import { canonical, type Json, wellFormed } from "../../core/json.ts";
import type { Message } from "../../core/messages.ts";
import { estimateRequest } from "../../models/tokens.ts";
import type { Toolbox } from "../../tools/toolbox.ts";
import type { ReactConfig } from "../config.ts";
import type { Setup } from "../facts.ts";
import type { ReactSession, ReadyModel } from "../session.ts";
import type { Offer, RequestShape, Restriction, TurnFormat } from "../strategies/turn-format.ts";

/** All of a request but its history. */
export interface Frame {
  readonly strategy: TurnFormat;
  readonly offer: Offer;
  readonly sent: RequestShape;
  readonly tokens: number;
  readonly kept: KeptFrame;
  /** The name of the value that holds `kept`. */
  readonly name: string;
  /** A digest of what comes before the history: the system text and the tools. */
  readonly head: string;
}

/** What the store keeps of a frame. With the log, it is enough to make a request again. */
export type KeptFrame = RequestShape & {
  demos?: readonly Message[];
  noReader?: true;
  unlistedReader?: true;
  /** The corrections of a thread's earlier runs were sent. Only the first release's frames lack this. */
  withCorrections?: true;
};

const FRAMES_PER_CONFIG = 8;
const UNRESTRICTED: Restriction = { without: [] };

/** A job's runs mostly share their frames, so each is built, counted and hashed once. */
const recent = new WeakMap<ReactConfig, Frame[]>();

export function frameFor(
  { config, state, systemText }: ReactSession,
  { strategy, connection }: ReadyModel,
  toolbox: Toolbox,
): Frame {
  const { listed: tools, specs: callable } = toolbox;
  const {
    must: restricted,
    without,
    narrowed,
    ifGivenUp,
  } = strategy.restrict?.(state, toolbox, config.output?.json) ?? UNRESTRICTED;
  const { toolChoice = state.iterations === 0 ? config.toolChoice : "auto" } = state.step;
  const callsAreOff = state.closing !== undefined || state.roundsEnded || toolChoice === "none";
  const mustAnswer = callsAreOff || strategy.mustAnswer(state, tools.length > 0);
  const must = mustAnswer ? "answer" : toolChoice === "required" ? "call" : restricted;
  // Some servers ignore a tool choice.
  const keepsTools = connection.model.supportsToolChoiceNone === true && !state.turns.at(-1)?.reply.tooLate;
  const offer: Offer = {
    systemText: systemText(),
    tools,
    callable,
    keepsTools,
    output: config.output?.json,
    must,
    without,
    narrowed,
    ifGivenUp,
  };
  const frames = recent.get(config) ?? [];
  let frame = frames.find((known) => known.strategy === strategy && isSame(known.offer, offer));
  if (!frame) {
    frame = build(config, strategy, offer);
    recent.set(config, [frame, ...frames.slice(0, FRAMES_PER_CONFIG - 1)]);
  }
  return frame;
}

function isSame(a: Offer, b: Offer): boolean {
  const sameChoices =
    a.without === b.without || canonical([a.without, a.narrowed]) === canonical([b.without, b.narrowed]);
  return (
    a.callable === b.callable &&
    a.keepsTools === b.keepsTools &&
    a.must === b.must &&
    a.ifGivenUp === b.ifGivenUp &&
    sameChoices &&
    a.systemText === b.systemText
  );
}

export function demosFor(
  { demos, reasonedDemos }: ReactConfig,
  { dialect }: Pick<TurnFormat, "dialect">,
): readonly Message[] {
  return dialect?.showsThoughts ? reasonedDemos : demos;
}

function build(config: ReactConfig, strategy: TurnFormat, offer: Offer): Frame {
  const sent = wellFormed(strategy.shape(offer));
  const kept: KeptFrame = { ...sent, withCorrections: true };
  if (offer.callable !== offer.tools) kept.unlistedReader = true;
  const demos = demosFor(config, strategy);
  if (demos.length > 0) kept.demos = demos;
  if (config.traceReader === false) kept.noReader = true;
  // A grammar that stands in for the tools is no part of the prompt.
  const tokens = estimateRequest({ ...sent, ...(strategy.dialect && { format: undefined }), messages: [] });
  return { strategy, offer, sent, kept, tokens, name: `frame:${fingerprint(kept)}`, head: headOf(sent) };
}

export function headOf({ system, tools }: RequestShape): string {
  return fingerprint([system, tools]);
}

/** What a reply's signatures are bound to, besides the history. A model with no provider may be one that goes by many names. */
export function signerOf(head: string, { model, provider }: Pick<Setup, "model" | "provider">): string {
  return provider === undefined ? head : `${head} ${provider} ${model}`;
}

export function storedForm({ kept }: Frame): Json {
  return kept as unknown as Json;
}
