// Stands in for every model of an agent in a playback.

import { TreadleError } from "../core/errors.ts";
import { type Message, textOf, textParts } from "../core/messages.ts";
import type { Model, ModelReply, ModelRequest, ModelTraits } from "../core/model.ts";
import { clip } from "../core/text.ts";
import type { Replied } from "../react/facts.ts";
import type { State } from "../react/state.ts";
import type { Exchange, RequestHead, TurnExchange } from "../runtime/recorded/export.ts";
import { requestDifference } from "./request-difference.ts";

export const differs = (message: string): TreadleError => new TreadleError("playback_differs", message);

const isTurn = (exchange: Exchange | undefined): exchange is TurnExchange =>
  exchange !== undefined && "kept" in exchange;

export class RecordedModel implements Model {
  readonly supportsToolChoiceNone: boolean;
  /** The reply that was given last. */
  reply: Replied | undefined;
  readonly #exchanges: readonly Exchange[];
  #next = 0;
  #head: RequestHead | undefined;
  #messages: readonly Message[] = [];
  /** After an overflow the run works its window out by itself. */
  #windowAtOverflow: { tokens: number | undefined } | undefined;

  constructor(exchanges: readonly Exchange[]) {
    this.#exchanges = exchanges;
    this.supportsToolChoiceNone = exchanges.some((each) => isTurn(each) && each.head?.toolChoice === "none");
  }

  get isFinished(): boolean {
    return this.#next === this.#exchanges.length;
  }

  /** The model of the next turn. */
  get #model(): TurnExchange["model"] | undefined {
    return (this.#exchanges.slice(this.#next).find(isTurn) ?? this.#exchanges.findLast(isTurn))?.model;
  }

  get name(): string {
    return this.#model?.model ?? "recorded";
  }

  get provider(): string | undefined {
    return this.#model?.provider;
  }

  async prepare(): Promise<ModelTraits> {
    const traitsNow = (): ModelTraits => {
      const { protocol, small, window, switchedTo } = this.#model ?? {};
      const tools = switchedTo === "text" || switchedTo === "tags" ? false : protocol === "tags" ? protocol : true;
      return {
        small,
        grammar: protocol === "guided",
        tools,
        contextWindow: (this.#windowAtOverflow ?? { tokens: window }).tokens,
      };
    };
    return new Proxy({}, { get: (_, name) => Reflect.get(traitsNow(), name) });
  }

  generate(): Promise<ModelReply> {
    throw new Error("A playback answers each request before it is sent.");
  }

  /** Throws if the request is not the one that was recorded. */
  answer(request: ModelRequest, { asked, turns }: State): ModelReply {
    const exchange = this.#exchanges[this.#next];
    const turn = turns.length + 1;
    if (!exchange)
      throw differs(`The agent now goes on after turn ${turn - 1}, where the recorded run ended.${lastTold(request)}`);
    if (!isTurn(exchange) || !asked) {
      if (asked || isTurn(exchange))
        throw differs(
          `Before turn ${turn} the agent ${asked ? "no longer makes a" : "now makes another"} request for a summary, a checkpoint or a check.`,
        );
      this.#next++;
      return { content: textParts(exchange.consulted), ...(exchange.cutOff && { finish: "length" }) };
    }
    this.#head = exchange.head ?? this.#head;
    this.#messages = [...this.#messages.slice(0, exchange.kept), ...exchange.messages];
    const difference = requestDifference({ ...(this.#head as RequestHead), messages: this.#messages }, request);
    if (difference)
      throw differs(`The request of turn ${turn} is not the recorded one. It first differs ${difference}`);
    const { failure, reply } = exchange;
    this.reply = reply;
    if (reply && exchange.refused) return { content: reply.content, finish: "refusal" };
    if (!failure) return { content: [], finish: reply?.cut ? "length" : "stop" };
    if (failure.code === "context_overflow") this.#windowAtOverflow ??= { tokens: exchange.model.window };
    this.#next++;
    throw new TreadleError(failure.code, failure.message, { detail: failure.detail });
  }

  /** Moves on only once the reply is recorded, since the traits are read until then. */
  takeReply(turnId: string): Replied {
    this.#next++;
    return { ...(this.reply as Replied), turnId };
  }
}

function lastTold({ messages }: ModelRequest): string {
  return ` The model would be told: ${clip(textOf(messages.at(-1)?.content ?? []), 300)}`;
}
