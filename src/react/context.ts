// How a request stands against the model's window.
import type { Session, Speaker } from "./session.ts";
import { roomFor, Transcript, type View } from "./transcript.ts";

export interface Window {
  /** As the provider counts. */
  tokens: number | undefined;
  /** As we count. */
  limit: number;
  /** What the provider adds to every request, as we count. */
  overhead: number;
}

/** A request that was refused sets a ceiling too, this far under its size. */
const UNDER_OVERFLOW = 0.9;

export function windowOf({ state }: Session, { name, contextWindow, traits }: Speaker): Window {
  const { factor, offset } = state.calibration;
  const overflow = state.overflows.get(name);
  const overhead = offset / factor;
  const stated = Math.min(contextWindow ?? traits.contextWindow ?? Infinity, overflow?.window ?? Infinity);
  const learnt = (overflow?.estimate ?? Infinity) * UNDER_OVERFLOW;
  const tokens = stated < Infinity ? stated : overflow && Math.floor(learnt);
  return { tokens, limit: Math.min(stated / factor, learnt + overhead), overhead };
}

/** The transcript as it stands, with the history's new entries in it. */
export async function transcriptOf(session: Session, speaker: Speaker): Promise<Transcript> {
  const { history, script, io } = session;
  await history.catchUp();
  const view: View = {
    protocol: speaker.protocol,
    room: roomFor(windowOf(session, speaker).tokens),
    canRead: script.traceReader !== false,
    files: !session.state.takeNoFiles.has(speaker.name),
    cuts: history.compaction,
  };
  const last = session.transcript?.view;
  const same = (field: keyof View): boolean => last?.[field] === view[field];
  if (!session.transcript || !(same("protocol") && same("room") && same("files") && same("cuts"))) {
    session.transcript = new Transcript(view, io.run.no, script.demos);
  }
  return session.transcript.catchUp(history.blocks);
}
