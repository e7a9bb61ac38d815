// The history as a model is shown it: compacted, with long results cut, and in the protocol that the model follows.
import { fingerprint } from "../../core/ids.ts";
import { wellFormed } from "../../core/json.ts";
import { isSigned, type Message, type Part, textOf, textParts, unsigned } from "../../core/messages.ts";
import { head } from "../../core/text.ts";
import { estimateMessage } from "../../models/tokens.ts";
import type { Dialect } from "../../prompts/dialect.ts";
import type { Compacted, Place, Replied, Setup } from "../facts.ts";
import type { State } from "../state.ts";
import { type Block, type History, isBefore } from "./history.ts";

export const READER_NAME = "read_trace";
const DEFAULT_SHOW = 20_000;
/** A result this short costs no more than the note that would replace it. */
const WORTH_CLEARING = 100;

export type Cuts = Pick<Compacted, "summary" | "from" | "clearedBefore" | "shrunk" | "kept">;

/** What decides how a history is shown. */
export interface View {
  dialect: Dialect | undefined;
  /** The most characters of a result that the model's window has room for. */
  room: number;
  /** Whether the model can be sent to the trace reader for what is left out, and whether that is among its tools. */
  reader: "listed" | "unlisted" | "none";
  /** Whether the files that tools return are sent. */
  files: boolean;
  cuts: Cuts | undefined;
  unsignedBefore: Place | undefined;
  handedOverAt: number | undefined;
}

/** A quarter of the window, at about three characters to a token. */
function roomFor(windowTokens: number | undefined): number {
  return windowTokens === undefined ? Number.MAX_SAFE_INTEGER : Math.floor(windowTokens * 0.75);
}

/** The view in which a request is made. That of a past request is made in the same way. */
export function viewOf(
  { takeNoFiles, handedOverAt }: State,
  { compaction, unsignedBefore }: History,
  { model, dialect, window }: Pick<Setup, "model" | "window"> & Pick<View, "dialect">,
  reader: View["reader"],
): View {
  const files = !takeNoFiles.has(model);
  return { dialect, room: roomFor(window), reader, files, cuts: compaction, unsignedBefore, handedOverAt };
}

export function shownLength(view: Pick<View, "room">, asked: number | undefined): number {
  return Math.min(asked ?? DEFAULT_SHOW, view.room);
}

/** Grows with the history, so that each message is converted and counted once. */
export class Transcript {
  readonly view: View;
  readonly messages: Message[] = [];
  tokens = 0;
  /** Whether anything has been left out. */
  abridged: boolean;
  readonly #runNo: number;
  #blocksShown = 0;
  #summaryDue: boolean;
  #task: string | undefined;
  /** Stands for the model, the system text and the tools. */
  #head: string;
  #digest: { of: number; value: string };
  #hasSigned = false;
  #leadIn: string | undefined;

  constructor(view: View, runNo: number, demos: readonly Message[], head: string) {
    this.#head = head;
    this.#digest = { of: 0, value: head };
    this.view = view;
    this.#runNo = runNo;
    this.abridged = view.cuts !== undefined;
    this.#summaryDue = view.cuts?.summary !== undefined || view.cuts?.kept !== undefined;
    this.#add(inDialect(view.dialect, demos));
    if (demos.length > 0) this.#leadIn = view.dialect?.afterDemos;
  }

  get head(): string {
    return this.#head;
  }

  /** Takes another head, unless that changes which signatures hold. */
  adopt(head: string): boolean {
    if (head === this.#head) return true;
    if (this.#hasSigned) return false;
    this.#head = head;
    this.#digest = { of: 0, value: head };
    return true;
  }

  /** A digest of the request so far, with `more` after it. A provider may bind a reply's signatures to all of that. */
  prefix(...more: Message[]): string {
    const chain = (value: string, message: Message): string => fingerprint([value, message]);
    const { of, value } = this.#digest;
    this.#digest = { of: this.messages.length, value: this.messages.slice(of).reduce(chain, value) };
    return more.reduce(chain, this.#digest.value);
  }

  catchUp(blocks: readonly Block[]): this {
    const { cuts } = this.view;
    for (; this.#blocksShown < blocks.length; this.#blocksShown++) {
      const block = blocks[this.#blocksShown] as Block;
      if (!isBefore(block.place, cuts?.from)) this.#addSummary();
      else if (block.kind !== "task" || block.place[0] !== this.#runNo) continue;
      if (block.kind === "task") this.#task = textOf(block.messages.at(-1)?.content ?? []);
      const messages = shown(block, this.view, this.#task);
      this.abridged ||= messages.cut;
      this.#add(messages.list, block);
    }
    this.#addSummary();
    return this;
  }

  #addSummary(): void {
    if (!this.#summaryDue) return;
    this.#summaryDue = false;
    const { summary, kept = [] } = this.view.cuts ?? {};
    const texts = kept.map(({ label, text }) =>
      text === undefined
        ? `You read ${label}, and there is no room to keep it. Read it again if you need it.`
        : `You read ${label}, which says:\n${text}`,
    );
    if (summary !== undefined) texts.push(`Earlier steps were removed to save space. In short:\n${summary}`);
    this.#add([{ role: "user", content: textParts(texts.join("\n\n")) }]);
  }

  #add(messages: readonly Message[], block?: Block): void {
    for (let given of messages) {
      if (this.#leadIn && given.role === "user")
        given = { ...given, content: [...textParts(this.#leadIn), ...given.content] };
      this.#leadIn = undefined;
      const message = wellFormed(block && isSigned(given) && !this.#holds(block) ? unsigned(given) : given);
      this.messages.push(message);
      this.tokens += estimateMessage(message);
    }
  }

  /** Signatures with no recorded prefix, from a seed or from the first release, are sent until a provider refuses them. */
  #holds({ place, prefix }: Block): boolean {
    this.#hasSigned = true;
    if (this.view.dialect || isBefore(place, this.view.unsignedBefore)) return false;
    return prefix === undefined || prefix === this.prefix();
  }
}

export function tokensOf(block: Block, view: View): number {
  return shown(block, view).list.reduce((sum, message) => sum + estimateMessage(message), 0);
}

function shown(block: Block, view: View, task?: string): { list: readonly Message[]; cut: boolean } {
  const { cuts } = view;
  const cleared = isBefore(block.place, cuts?.clearedBefore);
  const shrunk = cuts?.shrunk && isBefore(block.place, cuts.shrunk.before) ? cuts.shrunk.show : Infinity;
  let cut = false;
  const list = block.messages.map((message, index) => {
    if (message.role !== "tool") return message;
    const length = Math.min(shrunk, shownLength(view, block.turn?.calls[index - 1]?.observation?.show));
    const abridged = cleared ? clear(message, view) : shorten(message, length, view);
    const content = view.files ? abridged : abridged.map(withoutFile);
    cut ||= abridged !== message.content;
    return content === message.content ? message : { ...message, content };
  });
  // An unreadable reply goes back as it was written, so that the model can see its mistake.
  const raw = block.turn?.verdict?.kind === "unreadable" && block.turn.calls.length === 0 && !block.turn.reply.gaveUp;
  return {
    list: raw || block.kind === "feedback" ? list : inDialect(view.dialect, list, block.turn?.reply, task),
    cut,
  };
}

type ToolMessage = Extract<Message, { role: "tool" }>;

function withoutFile(part: Part): Part {
  return part.type === "file"
    ? { type: "text", text: `\n[A file (${part.mediaType}) that you cannot be shown.]` }
    : part;
}

function clear({ content, callId }: ToolMessage, { reader }: View): Part[] {
  if (content.length <= 1 && textOf(content).length <= WORTH_CLEARING) return content;
  return textParts(
    reader !== "none"
      ? `[Cleared to save space. ${READER_NAME} has it, as callId ${callId}.]`
      : "[Cleared to save space.]",
  );
}

function shorten({ content, callId }: ToolMessage, length: number, { reader, dialect }: View): Part[] {
  const text = textOf(content);
  if (text.length <= length) return content;
  const start = head(text, length);
  const args = `{"callId": "${callId}", "offset": ${start.length}}`;
  const how =
    reader === "unlisted" && !dialect
      ? ` It is not among your tools, so reply with only this text: ${READER_NAME}(${args})`
      : "";
  const more = reader === "none" ? "" : ` For more, call ${READER_NAME} with ${args}.${how}`;
  const note = `[The result was cut: this is the first ${start.length} of ${text.length} characters.${more}]`;
  return [...textParts(`${start}\n${note}`), ...content.filter((part) => part.type === "file")];
}

function inDialect(
  dialect: Dialect | undefined,
  messages: readonly Message[],
  reply?: Replied,
  task?: string,
): readonly Message[] {
  if (!dialect) return messages;
  const told: Message[] = [];
  for (const [index, message] of messages.entries()) {
    const text = textOf(message.content);
    if (message.role === "assistant" && message.calls?.length) {
      const results = messages.slice(index + 1, index + 1 + message.calls.length) as ToolMessage[];
      const observations = dialect.results(
        results.map(({ name, content }) => ({ name, text: textOf(content) })),
        task,
      );
      const files = results.flatMap(({ content }) => content.filter((part) => part.type === "file"));
      told.push(
        { role: "assistant", content: textParts(dialect.turn(text.trim() || (reply?.thought ?? ""), message.calls)) },
        { role: "user", content: [...textParts(observations), ...files] },
      );
    } else if (message.role === "assistant") {
      const thought = reply?.thought ?? textOf(message.content, "reasoning");
      told.push({ role: "assistant", content: textParts(dialect.answer(text, { thought, gaveUp: reply?.gaveUp })) });
    } else if (message.role !== "tool") told.push(message);
  }
  return told;
}
