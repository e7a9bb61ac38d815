// Keeps each request inside the model's window. Sizes here are in our own estimated tokens.
import { isTreadleError, TreadleError } from "../core/errors.ts";
import { clip } from "../core/text.ts";
import { estimateText } from "../models/tokens.ts";
import { todoLines } from "./builtins.ts";
import { consult, digest } from "./consult.ts";
import type { Place } from "./facts.ts";
import { type Block, isBefore } from "./history.ts";
import type { Session, Speaker } from "./session.ts";
import { type Cuts, roomFor, Transcript, tokensOf, type View } from "./transcript.ts";

const COMPACT_AT = 0.8;
const COMPACT_TO = 0.5;
const SUMMARY_SHARE = 0.1;
/** The latest rounds, whose results are cleared or summarised only when nothing else will do. */
const LATEST = 2;
const SHORTEST_RESULT = 200;
/** Our estimate errs high, so a request that seems only this much too large is left for the provider to judge. */
const DOUBT = 1.3;

export interface Window {
  /** As the provider counts. */
  tokens: number | undefined;
  /** As we count. */
  limit: number;
}

export function windowOf({ state }: Session, { name, contextWindow, traits }: Speaker): Window {
  const overflow = state.overflows.get(name);
  const stated = Math.min(contextWindow ?? traits.contextWindow ?? Infinity, overflow?.window ?? Infinity);
  const limit = Math.min(stated / state.calibration, (overflow?.estimate ?? Infinity) * 0.9);
  if (stated < Infinity) return { tokens: stated, limit };
  return { tokens: overflow && Math.floor(overflow.estimate * 0.9), limit };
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

/**
 * Compacts the history if, with `fixed` more tokens, it nearly fills the window. Resolves to whether it did, or to
 * nothing if the run halted meanwhile. Throws `context_overflow` if the request cannot be made to fit.
 */
export async function makeRoom(
  session: Session,
  speaker: Speaker,
  transcript: Transcript,
  fixed: number,
): Promise<boolean | undefined> {
  const { tokens: window, limit } = windowOf(session, speaker);
  const before = transcript.tokens + fixed;
  if (window === undefined || before <= limit * COMPACT_AT) return false;

  const { history, io, script, state } = session;
  const sizeWith = (cuts: Cuts): number =>
    new Transcript({ ...transcript.view, cuts }, io.run.no, script.demos).catchUp(history.blocks).tokens + fixed;
  const end: Place = [io.run.no, Math.floor(history.blocks.at(-1)?.place[1] ?? 0) + 1];
  const floor = sizeWith({ from: end });
  // Where the prompt itself takes much of the window, the aim is half of what it leaves.
  const target = Math.max(limit * COMPACT_TO, floor + (limit * COMPACT_AT - floor) / 2);

  const { summary, from, clearedBefore, shrunk } = history.compaction ?? {};
  const cuts: Cuts = { summary, from, clearedBefore, shrunk };
  const live = history.blocks.filter(
    ({ place, kind }) => !isBefore(place, from) && !(kind === "task" && place[0] === io.run.no),
  );
  const viewOf = (more: Cuts = {}): View => ({ ...transcript.view, cuts: { ...cuts, ...more } });
  const latest = live.filter(({ kind }) => kind !== "feedback").slice(-LATEST)[0]?.place;

  let size = before;
  for (const [index, block] of live.entries()) {
    if (size <= target || !isBefore(block.place, latest)) break;
    if (isBefore(block.place, cuts.clearedBefore)) continue;
    const next = (live[index + 1] as Block).place;
    size -= tokensOf(block, viewOf()) - tokensOf(block, viewOf({ clearedBefore: next }));
    cuts.clearedBefore = next;
  }
  const reserve = limit * SUMMARY_SHARE;
  const latestSize = (): number => sizeWith({ ...cuts, summary: undefined, from: latest });
  for (
    let show = Math.min(transcript.view.room, 20_000);
    show > SHORTEST_RESULT && latestSize() > limit * COMPACT_AT - reserve;
  ) {
    show = Math.max(SHORTEST_RESULT, Math.floor(show * 0.6));
    cuts.shrunk = { before: end, show };
  }

  size = sizeWith(cuts);
  if (size > target && floor < limit) {
    const dropped: Block[] = [];
    size += reserve - estimateText(summary ?? "");
    for (const block of live) {
      if (size <= (isBefore(block.place, latest) ? target : limit)) break;
      size -= tokensOf(block, viewOf());
      dropped.push(block);
    }
    if (dropped.length > 0 && size < sizeWith(cuts)) {
      cuts.summary = await summarise(session, speaker, dropped, summary, limit);
      if (cuts.summary === undefined) return undefined;
      cuts.from = live[dropped.length]?.place ?? end;
    }
    size = sizeWith(cuts);
  }

  const refused = size >= (state.overflows.get(speaker.name)?.estimate ?? Infinity);
  if (refused || size > limit * DOUBT) throw doesNotFit(session, speaker, floor * state.calibration, window);
  if (size >= before) return false;
  const counted = (tokens: number): number => Math.round(tokens * state.calibration);
  io.record({ type: "compacted", ...cuts, tokensBefore: counted(before), tokens: counted(size), window });
  return true;
}

function doesNotFit({ state }: Session, { name }: Speaker, fixed: number, window: number): TreadleError {
  const overflow = state.overflows.get(name);
  const size = overflow && !overflow.window ? "the window" : `the ${window}-token window`;
  return new TreadleError(
    "context_overflow",
    `The instructions, tools and task alone (about ${Math.round(fixed)} tokens) leave no room in ${size} of ${name}. Shorten them, put the tools behind a hub, or use a model with a larger window.`,
    { detail: { cause: "fixed_prompt", ...((!overflow || overflow.window) && { contextWindow: window }) } },
  );
}

/** Resolves to nothing if the run halted. If the model writes no summary, the steps themselves are listed in short. */
async function summarise(
  session: Session,
  speaker: Speaker,
  dropped: Block[],
  earlier: string | undefined,
  limit: number,
): Promise<string | undefined> {
  const room = Math.min(2000, Math.floor(limit * SUMMARY_SHARE));
  const task = digest(session.history.blocks.filter(({ kind }) => kind === "task").slice(-1), room);
  const question = [
    `The task:\n${task}`,
    earlier && `Notes on the work before these steps:\n${earlier}`,
    `The steps:\n${digest(dropped, limit * COMPACT_TO)}`,
    `Write new notes in under ${Math.floor(room / 2)} words.`,
  ];
  const system =
    "You keep notes for an agent whose earlier steps are about to be removed. Say what it was asked, what it has done and found, and what is left. Keep names, numbers and ids exact.";
  let notes = "";
  try {
    const said = await consult(session, speaker, {
      purpose: "summary",
      system,
      question: question.filter(Boolean).join("\n\n"),
      maxTokens: room,
    });
    if (!said) return undefined;
    notes = said.text;
  } catch (error) {
    if (!isTreadleError(error) || !["context_overflow", "bad_request", "unreadable_call"].includes(error.code))
      throw error;
  }
  notes ||= [earlier && within(earlier, room / 2), digest(dropped, room / 2)].filter(Boolean).join("\n");
  const { todos } = session.state;
  return within(notes, room) + (todos.length > 0 ? `\n\nThe todo list:\n${todoLines(todos)}` : "");
}

function within(text: string, tokens: number): string {
  return clip(text, Math.max(1, Math.floor((text.length * tokens) / Math.max(1, estimateText(text)))));
}
