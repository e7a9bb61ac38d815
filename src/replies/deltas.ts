import type { Delta } from "../core/model.ts";
import { MAX_REPLY_LENGTH } from "./problems.ts";
import { type ReadOptions, Scanner } from "./scanner.ts";

/** Turns one reply's raw text, as it arrives, into deltas with no labels, think tags or call markup. */
export function deltaFilter(options: ReadOptions): { push(text: string): Delta[]; end(): Delta[] } {
  const ready: Delta[] = [];
  let room = MAX_REPLY_LENGTH;
  const scanner = new Scanner(options, (delta) => {
    const last = ready.at(-1);
    if (last?.type === delta.type) last.text += delta.text;
    else ready.push(delta);
  });
  return {
    push(text) {
      if (room > 0) scanner.push(text.slice(0, room));
      room -= text.length;
      return ready.splice(0);
    },
    end() {
      scanner.end("", false);
      return ready.splice(0);
    },
  };
}
