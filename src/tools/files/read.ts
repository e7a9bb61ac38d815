import { counted } from "../../core/text.ts";
import { type FileTool, TEXT } from "./file-tool.ts";
import { load } from "./load.ts";
import type { Sandbox } from "./sandbox.ts";
import { markLinesSeen, markSeen } from "./seen.ts";
import { linesOf, withPlainEndings } from "./text.ts";

interface ReadArgs {
  path: string;
  startLine?: number;
  endLine?: number;
}

const DEFAULT_LINES = 400;
const LINE = { type: "integer", minimum: 1 };

export function readFile(sandbox: Sandbox): FileTool<ReadArgs> {
  return {
    name: "read_file",
    description: "Read a text file. Give only its path, unless it is very long.",
    effect: "read",
    properties: { path: TEXT, startLine: LINE, endLine: LINE },
    required: ["path"],
    covers(earlier, args) {
      const [had, wanted] = [rangeOf(earlier), rangeOf(args)];
      const bare = (path: string): string => path.replace(/^\.\//, "");
      return bare(earlier.path) === bare(args.path) && had.first <= wanted.first && wanted.last <= had.last;
    },
    run(args, ctx) {
      const file = load(sandbox, sandbox.locate(args.path));
      if (!file.content) {
        // This is all that can be known of it, and so is enough for deleting it.
        markSeen(ctx, file, "part");
        return `[Not shown: ${file.unreadable}]`;
      }
      const lines = linesOf(withPlainEndings(file.content.text));
      const { first, last: asked } = rangeOf(args);
      if (asked < first) throw new Error("endLine is before startLine.");
      if (first > Math.max(1, lines.length)) throw new Error(`${file.name} has only ${counted(lines.length, "line")}.`);
      const last = Math.min(asked, lines.length);
      markLinesSeen(ctx, file, first, last, lines.length);

      const text = lines.slice(first - 1, last).join("");
      if (first === 1 && last === lines.length) return text || "[The file is empty.]";
      const next = last < lines.length ? ` For more, give startLine ${last + 1}.` : "";
      return `[Lines ${first} to ${last} of ${lines.length}.${next}]\n${text}`;
    },
  };
}

function rangeOf({ startLine: first = 1, endLine: last = first + DEFAULT_LINES - 1 }: ReadArgs): {
  first: number;
  last: number;
} {
  return { first, last };
}
