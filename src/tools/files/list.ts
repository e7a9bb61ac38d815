import { counted } from "../../core/text.ts";
import { type FileTool, TEXT } from "./file-tool.ts";
import { globMatcher } from "./glob.ts";
import { nothingAt, type Sandbox, statOf } from "./sandbox.ts";
import { type Entry, entriesIn, walk } from "./walk.ts";

interface ListArgs {
  path?: string;
  glob?: string;
}

const MAX_ENTRIES = 500;
const SUFFIXES: Record<Entry["kind"], string> = { file: "", folder: "/", link: " (link)", other: " (special)" };

export function listFiles(sandbox: Sandbox): FileTool<ListArgs> {
  return {
    name: "list_files",
    description: "List a folder. A glob such as *.md looks in its subfolders too.",
    effect: "read",
    properties: { path: TEXT, glob: TEXT },
    required: [],
    async run({ path = ".", glob }, ctx) {
      const folder = sandbox.locate(path);
      const stats = statOf(folder.path);
      if (!stats) throw nothingAt(folder);
      if (!stats.isDirectory()) throw new Error(`${folder.name} is a file, not a folder. Read it instead.`);

      const matches = globMatcher([glob || "*"]);
      const lines: string[] = [];
      for await (const entry of glob ? walk(sandbox, folder, ctx.signal) : await entriesIn(folder)) {
        if (!(matches(entry.within) || matches(entry.name)) || sandbox.protection.refusesPath(entry.name)) continue;
        if (lines.length === MAX_ENTRIES) {
          lines.push(
            `[These are the first ${counted(MAX_ENTRIES, "entry", "entries")}. Give a narrower path or glob.]`,
          );
          break;
        }
        lines.push(entry.name + SUFFIXES[entry.kind]);
      }
      return lines.join("\n") || (glob ? "[Nothing matches.]" : "[The folder is empty.]");
    },
  };
}
