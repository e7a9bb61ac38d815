// A run as a file, which `playback` in treadle/testing makes a test of. It is a stored format.
import type { Fact, RunFact } from "../../core/facts.ts";
import { canonical } from "../../core/json.ts";
import { type Message, textOf } from "../../core/messages.ts";
import { invalidOption } from "../../core/options.ts";
import type { Reason } from "../../core/reason.ts";
import type { RunRow } from "../../core/store.ts";
import type { Engine } from "../../engine/engine.ts";
import type { Protocol, ReactFact, Replied, Setup } from "../../react/facts.ts";
import { type PastRequest, requestAt } from "../../react/turn/past-request.ts";
import type { Facts } from "./copy.ts";
import { startOfReplay } from "./recording.ts";

export const EXPORT_FORMAT = 1;

const CONTENT_WARNING =
  "This file holds the run's input, context, earlier conversation, prompts and tool results. The agent's declared secrets and API keys are not in it, but personal or confidential data may be. Read it before you commit or share it.";

/** A run as JSON. Beyond these fields its shape is not public. */
export interface ExportedRun {
  format: number;
  warning: string;
  agent: string;
  runId: string;
}

export interface RunFile extends ExportedRun {
  exchanges: Exchange[];
  /** The facts that the playback starts with. */
  start: Facts;
}

/** A request of the conversation and what came of it, or the reply to a request outside the conversation. */
export type Exchange = TurnExchange | { consulted: string; cutOff?: true };

export type RequestHead = Omit<PastRequest, "messages" | "model" | "protocol">;

export interface TurnExchange {
  model: Pick<Setup, "model" | "provider" | "protocol" | "window" | "small"> & { switchedTo?: Protocol };
  /** All of the request but its messages. It is left out while it stays as it was. */
  head?: RequestHead;
  /** The request starts with so many messages of the one before, and goes on with `messages`. */
  kept: number;
  messages: readonly Message[];
  reply?: Replied;
  refused?: true;
  failure?: Reason;
}

/** A failure that the run answered with a different request. After any other it sent the same again. */
function failureOf(reason: Reason, next: ReactFact | RunFact | undefined): Reason | undefined {
  if (next?.type === "overflowed") return { ...reason, detail: next.window ? { contextWindow: next.window } : {} };
  if (next?.type === "reasoning_refused") return { ...reason, detail: { cause: "signature" } };
  return reason.code === "unreadable_call" || next?.type === "files_refused" || next?.type === "ended"
    ? reason
    : undefined;
}

function isRefusal(fact: ReactFact | RunFact | undefined): boolean {
  return fact?.type === "ended" && fact.reason?.code === "refused";
}

export async function exportRun(engine: Engine, row: RunRow): Promise<RunFile> {
  const { facts: start, original } = await startOfReplay(engine, row, { skipsChildren: true }, "exported");
  const facts = original as readonly Fact[] as readonly ReactFact[];
  const exchanges: Exchange[] = [];
  const switched = new Map<string, Protocol>();
  let setup: Setup | undefined;
  let last: { head: string; messages: string[] } | undefined;

  for (const [position, fact] of facts.entries()) {
    if (fact.type === "asked") setup = fact.setup ?? setup;
    if (fact.type === "switched") switched.set(fact.model, fact.protocol);
    if (position < start.length) continue;
    if (fact.type === "checkpointed") exchanges.push({ consulted: textOf(fact.exchange?.content ?? []) });
    if (fact.type === "consulted" && fact.purpose !== "checkpoint") {
      if (fact.reply === undefined)
        throw invalidOption(
          `Run "${row.id}" cannot be exported, since version 0.1.0 did not store the model's reply for its ${fact.purpose}. Fork it, and export the fork.`,
        );
      exchanges.push({ consulted: fact.reply, ...(fact.cutOff && { cutOff: true }) });
    }
    const failure = fact.type === "withdrawn" ? failureOf(fact.reason, facts[position + 1]) : undefined;
    if (fact.type !== "replied" && !(fact.type === "withdrawn" && failure)) continue;

    const { messages, model, protocol, ...head } = (await requestAt(
      engine.storage,
      row,
      fact.turnId,
      original,
    )) as PastRequest;
    const now = { head: canonical(head), messages: messages.map((message) => canonical(message)) };
    const firstNew = now.messages.findIndex((message, index) => message !== last?.messages[index]);
    const kept = firstNew < 0 ? messages.length : firstNew;
    const { provider, window, small } = setup as Setup;
    exchanges.push({
      model: { model, provider, protocol, window, small, switchedTo: switched.get(model) },
      ...(now.head !== last?.head && { head }),
      ...(isRefusal(facts[position + 1]) && { refused: true }),
      kept,
      messages: messages.slice(kept),
      ...(fact.type === "replied" ? { reply: fact } : { failure }),
    });
    last = now;
  }
  return { format: EXPORT_FORMAT, warning: CONTENT_WARNING, agent: row.agent, runId: row.id, exchanges, start };
}
