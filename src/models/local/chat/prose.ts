import type { Part } from "../../../core/messages.ts";
import type { Delta } from "../../../core/model.ts";

export const THINK = "<think>";
export const END_THINK = "</think>";

/**
 * Reads the free text of a reply as it is written. It parts thinking from text, notices a stop text or the start of
 * a call, and holds back whatever may yet turn out to be markup, so that the deltas add up to the content.
 */
export class Prose {
  /** Set once the text has ended. `written` is the part of the trigger that came before the last piece. */
  ending: { kind: "stop" } | { kind: "call"; written: string } | undefined;
  readonly #said = { reasoning: "", text: "" };
  readonly #trigger: string | undefined;
  readonly #stops: readonly string[];
  #mode: Delta["type"];
  #held = "";

  constructor(options: { thinking: boolean; trigger: string | undefined; stops: readonly string[] }) {
    this.#mode = options.thinking ? "reasoning" : "text";
    this.#trigger = options.trigger;
    this.#stops = options.stops.filter(Boolean);
  }

  get content(): Part[] {
    const parts = (["reasoning", "text"] as const).map((type) => ({ type, text: this.#said[type] }));
    return parts.filter(({ text }) => text !== "");
  }

  add(piece: string): Delta[] {
    const text = this.#held + piece;
    const marks = this.#marksIn(text);
    const [found] = marks.filter((mark) => text.includes(mark)).sort((a, b) => text.indexOf(a) - text.indexOf(b));
    if (found === undefined) {
      const safe = text.slice(0, text.length - Math.max(0, ...marks.map((mark) => overlap(text, mark)))).trimEnd();
      this.#held = text.slice(safe.length);
      return this.#say(safe);
    }
    const at = text.indexOf(found);
    const deltas = this.#say(text.slice(0, at).trimEnd());
    const written = this.#held.slice(at);
    this.#held = "";
    if (found === THINK || found === END_THINK) {
      this.#mode = found === THINK ? "reasoning" : "text";
      return [...deltas, ...this.add(text.slice(at + found.length))];
    }
    this.ending = found === this.#trigger ? { kind: "call", written } : { kind: "stop" };
    return deltas;
  }

  /** Gives up what was held back. */
  flush(): Delta[] {
    const rest = this.#held.trimEnd();
    this.#held = "";
    return this.#say(rest);
  }

  #marksIn(text: string): string[] {
    if (this.#mode === "reasoning") return [END_THINK];
    const opens = (mark: string): boolean =>
      this.#said.text === "" && mark.startsWith(text.trimStart().slice(0, mark.length));
    const marks = [...this.#stops];
    if (opens(THINK)) marks.push(THINK);
    // A call that is bare JSON counts only at the start: further on, it is likelier part of an answer.
    if (this.#trigger && (!this.#trigger.startsWith("{") || opens(this.#trigger))) marks.push(this.#trigger);
    return marks;
  }

  #say(piece: string): Delta[] {
    const text = this.#said[this.#mode] === "" ? piece.trimStart() : piece;
    this.#said[this.#mode] += text;
    return text === "" ? [] : [{ type: this.#mode, text }];
  }
}

/** The length of the longest start of `mark` with which `text` ends. */
function overlap(text: string, mark: string): number {
  let length = Math.min(text.length, mark.length);
  while (length > 0 && !text.endsWith(mark.slice(0, length))) length--;
  return length;
}
