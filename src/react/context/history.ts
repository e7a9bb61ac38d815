// The conversation as it happened: this run's and, on a thread, that of the runs before it.

import { toJson } from "../../core/json.ts";
import { type FilePart, type Message, type Part, type ToolCall, textOf, textParts } from "../../core/messages.ts";
import type { Io } from "../../core/program.ts";
import { type EarlierRun, threadOf } from "../../core/store.ts";
import { clip, listed } from "../../core/text.ts";
import { type FileRef, loadFile } from "../../tools/pipeline/attachments.ts";
import type { Observation } from "../../tools/pipeline/calls.ts";
import { type CallState, editOf, textOfObservation } from "../../tools/pipeline/calls.ts";
import { unknownOutcome } from "../../tools/pipeline/interrupted.ts";
import type { Compacted, Place } from "../facts.ts";
import { stateOf } from "../fold.ts";
import { type Entry, roundOf, type State, type Turn } from "../state.ts";
import { clearedFacts, type Values } from "./cleared-runs.ts";
import { afterHandover } from "./handover.ts";
import { OvertakenRuns, pendingResult } from "./overtaken-runs.ts";

/** Messages that are kept or dropped together, such as a call and its result. */
export interface Block {
  place: Place;
  kind: Entry["kind"];
  messages: Message[];
  turn?: Turn;
  /** The digest of the request under which its reply was signed. */
  prefix?: string;
}

export function isBefore([run, position]: Place, other: Place | undefined): boolean {
  return other !== undefined && (run < other[0] || (run === other[0] && position < other[1]));
}

/** Whether an entry is still part of the conversation once its run is over. A model is sent the corrections too. */
function lasts(entry: Entry, { omitFromThread }: State, withCorrections: boolean): boolean {
  if (omitFromThread) return entry.kind === "seed";
  if (withCorrections) return true;
  if (entry.kind !== "turn") return entry.kind !== "feedback";
  const { calls, reply, verdict, overtaken } = entry.turn;
  return calls.length > 0 || overtaken === true || (verdict ? verdict.kind === "accepted" : reply.gaveUp === true);
}

type Source = Pick<Io<State>, "run" | "started" | "state" | "earlier"> & Values;

export class History {
  readonly blocks: Block[] = [];
  /** The number that this run's own places have. */
  readonly runNo: number;
  #source: Source;
  /** The earlier runs of which `blocks` has only the start of each result. */
  readonly #cleared = new Map<number, EarlierRun>();
  readonly #withCorrections: boolean;
  #inherited: Compacted | undefined;
  #refusedEarlier: Place | undefined;
  #threadIsDue: boolean;
  /** Entries of this run that are in `blocks`. */
  #read = 0;
  /** The blocks before this run's own. */
  #threadLength = 0;
  #handedOverAt: number | undefined;
  #loading: Promise<void> | undefined;

  /** The first release left out the corrections of a thread's earlier runs. */
  constructor(source: Source, withCorrections = true) {
    this.#withCorrections = withCorrections;
    this.#source = source;
    const { origin } = source.started;
    this.runNo = origin?.no ?? source.run.no;
    this.#threadIsDue = threadOf(source.run.key) !== undefined || origin?.earlier !== undefined;
  }

  /** Goes on under a later claim on the same run. */
  continueWith(source: Source): this {
    this.#source = source;
    return this;
  }

  /** The whole text of a call's result, even if it has been cleared. */
  async resultOf(callId: string): Promise<string | undefined> {
    const isIt = (message: Message): boolean => message.role === "tool" && message.callId === callId;
    let block = this.blocks.find(({ messages }) => messages.some(isIt));
    const cleared = block && this.#cleared.get(block.place[0]);
    if (cleared)
      block = (await this.#blocksOf(cleared.no, stateOf(await cleared.read()))).find(({ messages }) =>
        messages.some(isIt),
      );
    const result = block?.messages.find(isIt);
    return result && textOf(result.content);
  }

  get compaction(): Compacted | undefined {
    return this.#source.state.compaction ?? this.#inherited;
  }

  /** Reasoning that was signed before this place is not sent. */
  get unsignedBefore(): Place | undefined {
    const { state } = this.#source;
    return state.reasoningRefusedAt === undefined ? this.#refusedEarlier : [this.runNo, state.reasoningRefusedAt];
  }

  /** Takes in the entries that are new, up to a round that is still under way. */
  catchUp(): Promise<void> | undefined {
    if (!this.#loading && this.#readOn()) return undefined;
    this.#loading ??= this.#loadOn().finally(() => {
      this.#loading = undefined;
    });
    return this.#loading;
  }

  /** Returns false if it came to something that has to be loaded first: the thread, or an entry's files. */
  #readOn(): boolean {
    const { state } = this.#source;
    if (this.#threadIsDue) return false;
    if (this.#handedOverAt !== state.handedOverAt) {
      this.#handedOverAt = state.handedOverAt;
      this.blocks.length = this.#threadLength;
      this.#read = 0;
    }
    for (; this.#read < state.entries.length; this.#read++) {
      const entry = afterHandover(state.entries[this.#read] as Entry, state);
      if (!entry) continue;
      if (entry.kind === "turn" && entry.turn === roundOf(state)) break;
      if (hasFiles(entry)) return false;
      this.blocks.push(blockOf(this.runNo, entry, undefined));
    }
    return true;
  }

  async #loadOn(): Promise<void> {
    const { state } = this.#source;
    if (this.#threadIsDue) await this.#readThread();
    this.#threadIsDue = false;
    for (; !this.#readOn(); this.#read++) {
      const entry = afterHandover(state.entries[this.#read] as Entry, state) as Entry;
      this.blocks.push(blockOf(this.runNo, entry, await loadFiles(this.#source, entry)));
    }
  }

  /** Reads back along this run's branch, only as far as the latest compaction kept. */
  async #readThread(): Promise<void> {
    const { state } = this.#source;
    const runs = [{ no: this.runNo, state, blocks: [] as Block[] }];
    const overtaken = new OvertakenRuns(this.#source);
    overtaken.note(state);
    let before = state.replaces ?? Infinity;
    for await (const run of this.#source.earlier()) {
      const { no } = run;
      if (no >= before) continue;
      const [first, position] = this.compaction?.from ?? [0, 0];
      // News comes at a negative position, and what it tells depends on the run that began before.
      if (no < first && (position >= 0 || runs.some((each) => each.no < first && each.state.overtook))) break;
      const cut = await overtaken.stateWhenPassed(no);
      const isCleared = !cut && no < (this.compaction?.clearedBefore?.[0] ?? 0);
      if (isCleared) this.#cleared.set(no, run);
      const earlier = cut ?? stateOf(await (isCleared ? clearedFacts(this.#source, run) : run.read()));
      before = earlier.replaces ?? before;
      overtaken.note(earlier);
      this.#inherited ??= earlier.compaction;
      if (earlier.reasoningRefusedAt !== undefined) this.#refusedEarlier ??= [no, earlier.reasoningRefusedAt];
      const blocks = await this.#blocksOf(no, earlier);
      runs.push({ no, state: earlier, blocks: cut ? blocks.map((block) => asPending(block, cut)) : blocks });
    }
    let previous: State | undefined;
    for (const { no, state, blocks } of runs.reverse()) {
      const news = previous?.overtook?.length && (await overtaken.newsBetween(previous, state));
      if (news) this.blocks.push({ place: [no, -1], kind: "feedback", messages: [news] });
      if (state.overtook) previous = state;
      for (const block of blocks) this.blocks.push(block);
    }
    this.#threadLength = this.blocks.length;
  }

  async #blocksOf(no: number, earlier: State): Promise<Block[]> {
    const blocks = await lastingBlocks(this.#source, no, earlier, this.#withCorrections);
    const refused = earlier.refusedRound?.reply.turnId;
    return blocks.map((block) => (refused && block.turn?.reply.turnId === refused ? withoutResults(block) : block));
  }
}

export async function lastingBlocks(
  values: Pick<Io, "value">,
  no: number,
  state: State,
  withCorrections = false,
): Promise<Block[]> {
  const blocks: Block[] = [];
  for (const whole of state.entries.filter((each) => lasts(each, state, withCorrections))) {
    const entry = withCorrections ? afterHandover(whole, state) : whole;
    if (entry) blocks.push(blockOf(no, entry, await loadFiles(values, entry)));
  }
  return blocks;
}

function withoutResults(block: Block): Block {
  const content = textParts("[The result is left out, since the request that held it was refused.]");
  const ran = new Set(block.turn?.calls.flatMap(({ request, attempts }) => (attempts > 0 ? [request.id] : [])));
  const messages = block.messages.map((each) =>
    each.role === "tool" && ran.has(each.callId) ? { ...each, content } : each,
  );
  return { ...block, messages };
}

function asPending(block: Block, { calls }: State): Block {
  return { ...block, messages: block.messages.map((message) => pendingResult(message, calls) ?? message) };
}

type Files = Map<FileRef, FilePart>;

function hasFiles(entry: Entry): boolean {
  return entry.kind === "turn" ? entry.turn.calls.some((call) => call.observation?.files) : entry.files !== undefined;
}

function filesOf(entry: Entry): FileRef[] {
  return entry.kind === "turn"
    ? entry.turn.calls.flatMap((call) => call.observation?.files ?? [])
    : (entry.files ?? []);
}

async function loadFiles(values: Pick<Io, "value">, entry: Entry): Promise<Files> {
  const files: Files = new Map();
  for (const ref of filesOf(entry)) files.set(ref, await loadFile(values, ref));
  return files;
}

function blockOf(no: number, entry: Entry, files: Files | undefined): Block {
  const place: Place = [no, entry.position];
  if (entry.kind === "turn") {
    const { turn } = entry;
    return { place, kind: "turn", messages: messagesOf(turn, files), turn, prefix: turn.reply.prefix };
  }
  if (!files?.size) return { place, kind: entry.kind, messages: entry.messages, prefix: entry.prefix };
  const target = entry.messages.findLast((message) => message.role === "user");
  const withFiles = (message: Message): Message => ({ ...message, content: [...message.content, ...files.values()] });
  return {
    place,
    kind: entry.kind,
    messages: entry.messages.map((message) => (message === target ? withFiles(message) : message)),
  };
}

function messagesOf({ reply, calls, text }: Turn, files: Files | undefined): Message[] {
  if (calls.length === 0) return text === "" || reply.doubted ? [] : [{ role: "assistant", content: reply.content }];
  const made = calls.map(({ request: { id, name, args, meta, after } }): ToolCall => {
    const call: ToolCall = { id, name, args };
    if (meta) call.meta = meta;
    if (after !== undefined) call.after = after;
    return call;
  });
  const messages: Message[] = [{ role: "assistant", content: reply.content, calls: made }];
  for (const call of calls) messages.push(resultOf(call, files));
  return messages;
}

const UNFINISHED: Partial<Record<CallState["phase"], string>> = {
  held: "The tool ran, but its result was never released.",
  waiting: "The tool ran, and nothing has come of what it waited for.",
};

/** What came for a call just before its run ended. A signal's value is left out, since no guard has seen it. */
function unreadArrivalOf({ phase, wait, outcomeReview }: CallState): Observation | undefined {
  if (phase !== "waiting") return undefined;
  const decision = outcomeReview?.decided?.decision;
  if (decision?.decision === "answer") return { result: toJson(decision.value) };
  return (
    wait?.ended?.signal && { result: `The signal "${wait.signal}" came, but the run ended before its value was read.` }
  );
}

/** Every call gets a result, also one that a limit or a cancellation cut short. */
function resultOf(call: CallState, files: Files | undefined): Message {
  const { request, phase } = call;
  const unfinished = UNFINISHED[phase] ?? "The call was not run.";
  const inDoubt = phase === "running" || phase === "interrupted";
  const observation =
    call.observation ??
    unreadArrivalOf(call) ??
    (inDoubt ? unknownOutcome(call, "the run ended") : { result: unfinished, error: "not_run" });
  const content: Part[] = textParts(noteOn(call) + textOfObservation(observation));
  for (const ref of observation.files ?? []) content.push(files?.get(ref) as FilePart);
  const message: Message = { role: "tool", callId: request.id, name: request.name, content };
  if (observation.error && observation.error !== "repeated") message.isError = true;
  return message;
}

/** Tells the model if the call did not run as it was written. */
function noteOn(call: CallState): string {
  const { request, args, leftOut } = call;
  if (leftOut && !editOf(call)) return `(Run without ${listed(leftOut)}, which nobody gave.)\n`;
  const edited = args !== (request.inner ?? request).args;
  return edited ? `(A person changed the arguments to ${clip(JSON.stringify(args), 2000)}.)\n` : "";
}
