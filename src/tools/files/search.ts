import { clip, counted } from "../../core/text.ts";
import { type FileTool, FLAG, TEXT } from "./file-tool.ts";
import { regexFinder, textFinder } from "./finder.ts";
import { globMatcher } from "./glob.ts";
import { contentOf, load, textIfReadable } from "./load.ts";
import { type Sandbox, statOf } from "./sandbox.ts";
import { walk } from "./walk.ts";

interface SearchArgs {
  text: string;
  path?: string;
  glob?: string;
  regex?: boolean;
}

/** A file, with no text if it has none that may be read. */
interface Searched {
  name: string;
  text: string | undefined;
}

const MAX_MATCHES = 100;
const MAX_PATTERN_LENGTH = 1000;
const EXCERPT_LENGTH = 200;
/** The search gives what it has before the pipeline would give up on it. */
const GRACE_MS = 30_000;

export function searchFiles(sandbox: Sandbox, timeLimitMs: number): FileTool<SearchArgs> {
  return {
    name: "search_files",
    description: "Find the lines that contain a text, in all files.",
    effect: "read",
    properties: { text: TEXT, path: TEXT, glob: TEXT, regex: FLAG },
    required: ["text"],
    timeoutMs: timeLimitMs + GRACE_MS,
    async run(args, ctx) {
      if (args.text === "" || args.text.length > MAX_PATTERN_LENGTH) {
        throw new Error(`"text" must have from 1 to ${counted(MAX_PATTERN_LENGTH, "character")}.`);
      }
      const finder = args.regex ? await regexFinder(args.text) : textFinder(args.text);
      const deadline = AbortSignal.timeout(timeLimitMs);
      const signal = AbortSignal.any([ctx.signal, deadline]);
      const found: string[] = [];
      const notes: string[] = [];
      let skipped = 0;
      try {
        for await (const { name, text } of filesFor(sandbox, args, signal)) {
          if (text === undefined) skipped++;
          if (!text) continue;
          const lines = text.replace(/\r?\n$/, "").split(/\r?\n/);
          for (const [line, column] of await finder.find(lines, MAX_MATCHES + 1 - found.length, signal)) {
            found.push(`${name}:${line + 1}: ${excerptOf(lines[line] as string, column)}`);
          }
          if (found.length > MAX_MATCHES) break;
        }
      } catch (error) {
        if (!deadline.aborted) throw error;
        notes.push(`The search was stopped after ${timeLimitMs} ms. Give a simpler pattern or a narrower path.`);
      } finally {
        await finder.close();
      }
      if (found.length > MAX_MATCHES) notes.push(`These are the first ${MAX_MATCHES} matches. Narrow the search.`);
      if (found.length === 0 && notes.length === 0) notes.push("Nothing matches.");
      if (skipped > 0) notes.push(`Skipped ${counted(skipped, "file")}: not text, too large or not allowed.`);
      return [...found.slice(0, MAX_MATCHES), ...notes.map((note) => `[${note}]`)].join("\n");
    },
  };
}

async function* filesFor(
  sandbox: Sandbox,
  { path = ".", glob }: SearchArgs,
  signal: AbortSignal,
): AsyncGenerator<Searched> {
  const start = sandbox.locate(path);
  if (!statOf(start.path)?.isDirectory()) return yield { name: start.name, text: contentOf(load(sandbox, start)).text };
  const matches = globMatcher([glob || "*"]);
  for await (const entry of walk(sandbox, start, signal)) {
    if (entry.kind !== "file" || !(matches(entry.within) || matches(entry.name))) continue;
    yield { name: entry.name, text: textIfReadable(sandbox, entry) };
  }
}

function excerptOf(line: string, column: number): string {
  if (line.length <= EXCERPT_LENGTH || column < EXCERPT_LENGTH / 2) return clip(line, EXCERPT_LENGTH);
  return clip(`…${line.slice(column - EXCERPT_LENGTH / 4).replace(/^[\udc00-\udfff]/, "")}`, EXCERPT_LENGTH);
}
