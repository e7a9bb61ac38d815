import { matchAt } from "./text.ts";

/** A label of the text protocol. `answer` is the short form of `finalanswer`, which counts only after a thought. */
type Label = "thought" | "action" | "actioninput" | "observation" | "finalanswer" | "answer";

const LABELS: readonly Label[] = ["thought", "actioninput", "action", "observation", "finalanswer", "answer"];
const DECORATION = String.raw`(?:#{1,6} |[-*] |\d{1,2}\. )?([*_]{0,3})`;
const NUMBER = String.raw`(?: ?\d{1,3})?`;
const LABEL = new RegExp(
  String.raw`${DECORATION}(thought|action${NUMBER}[ _]?input|action|observation|final[ _]?answer|answer)${NUMBER}(?:\1 ?[:：]| ?[:：]\1| ?[:：])`,
  "iy",
);
const START = new RegExp(`^${DECORATION}`);

/** A label in the text. `unclosed` is emphasis that it opened and left open, as in `**Final Answer: 4**`. */
export interface Labelled {
  label: Label;
  end: number;
  unclosed: string;
}

/** The label that stands here, in any case, numbered or not, bold or as a heading. */
export function labelAt(text: string, at: number): Labelled | undefined {
  const match = matchAt(LABEL, text, at);
  if (!match) return undefined;
  const [written, emphasis = "", name = ""] = match;
  const unclosed = written.slice(-8).includes(emphasis) ? "" : emphasis;
  return { label: lettersOf(name) as Label, end: at + written.length, unclosed };
}

/** Whether the last characters to have arrived may be a label, or the start of one. */
export function mayBecomeLabel(tail: string): boolean {
  if (tail.length > 40) return false;
  if (/^(?:#{1,6}|-|\d{1,2}\.?)$/.test(tail)) return true;
  const rest = tail.replace(START, "");
  const letters = lettersOf(rest);
  if (/[:：]/.test(rest)) return /^[\w *]+[:：][*_]{0,2}$/.test(rest) && LABELS.includes(letters as Label);
  return /^(?:[a-z][\w *]*)?$/i.test(rest) && LABELS.some((label) => label.startsWith(letters));
}

function lettersOf(text: string): string {
  return text.toLowerCase().replace(/[^a-z]/g, "");
}
