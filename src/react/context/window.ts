// How a request stands against the model's window.

import type { ReactSession, ReadyModel } from "../session.ts";
import { demosFor, type Frame, signerOf } from "../turn/frame.ts";
import { Transcript, type View, viewOf } from "./transcript.ts";

export interface Window {
  /** As the provider counts. */
  tokens: number | undefined;
  /** As we count. */
  limit: number;
  /** What the provider adds to every request, as we count. */
  overhead: number;
  /** False if at most the table of prices gives it. */
  isCertain: boolean;
}

/** A request that was refused sets a ceiling too, this far under its size. */
const UNDER_OVERFLOW = 0.9;

export function windowOf({ state }: ReactSession, { name, contextWindow, tableWindow, traits }: ReadyModel): Window {
  const { factor, offset } = state.calibration;
  const overflow = state.overflows.get(name);
  const overhead = offset / factor;
  const known = contextWindow ?? traits.contextWindow ?? overflow?.window;
  const stated = Math.min(known ?? tableWindow ?? Infinity, overflow?.window ?? Infinity);
  const learnt = (overflow?.estimate ?? Infinity) * UNDER_OVERFLOW;
  const tokens = stated < Infinity ? stated : overflow && Math.floor(learnt);
  return {
    tokens,
    limit: Math.min(stated / factor, learnt + overhead),
    overhead,
    isCertain: known !== undefined || overflow !== undefined,
  };
}

/** Listing the reader would change the start of every request, so that waits until a compaction has done so anyway. */
export function readerOf({ config: { traceReader }, history }: ReactSession): View["reader"] {
  if (traceReader === false) return "none";
  return traceReader || history.compaction ? "listed" : "unlisted";
}

/** The transcript of the history, as far as that has caught up. Without a `frame`, it goes with the last one. */
export function transcriptOf(session: ReactSession, readyModel: ReadyModel, frame?: Pick<Frame, "head">): Transcript {
  const { state, history, config, transcript: last } = session;
  const setup = {
    model: readyModel.name,
    dialect: readyModel.strategy.dialect,
    window: windowOf(session, readyModel).tokens,
  };
  const view = viewOf(state, history, setup, readerOf(session));
  const head = frame
    ? signerOf(frame.head, { model: readyModel.name, provider: readyModel.connection.model.provider })
    : (last?.head ?? "");
  const isKept = last !== undefined && isSame(last.view, view) && last.adopt(head);
  session.transcript = isKept ? last : new Transcript(view, history.runNo, demosFor(config, view), head);
  return session.transcript.catchUp(history.blocks);
}

function isSame(a: View, b: View): boolean {
  const sameSignatures =
    a.unsignedBefore?.[0] === b.unsignedBefore?.[0] && a.unsignedBefore?.[1] === b.unsignedBefore?.[1];
  const sameHistory = a.cuts === b.cuts && a.handedOverAt === b.handedOverAt;
  return a.dialect === b.dialect && a.room === b.room && a.files === b.files && sameHistory && sameSignatures;
}
