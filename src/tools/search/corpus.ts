import { setImmediate } from "node:timers/promises";
import { invalidOption } from "../../core/options.ts";
import { counted } from "../../core/text.ts";
import { textIfReadable } from "../files/load.ts";
import { type Sandbox, statOf } from "../files/sandbox.ts";
import { withPlainEndings } from "../files/text.ts";
import { walk } from "../files/walk.ts";
import { DOCUMENT_FORMS, type Passage, passageOf, split } from "./passages.ts";

/** The passages as they are now. It gives the same array for as long as they do not change. */
export type Corpus = (signal: AbortSignal) => Promise<readonly Passage[]>;

/** The index is held in memory. */
const MAX_CHARACTERS = 50_000_000;
const TOO_MUCH = `The documents have over ${counted(MAX_CHARACTERS, "character")}. Search fewer, or give searchTool() a retriever.`;

export function corpusOf(documents: readonly unknown[], passageLength: number): Corpus {
  const wholes = documents.map((document, index) => {
    const whole = passageOf(document);
    if (!whole) throw invalidOption(`searchTool(): documents[${index}] must be ${DOCUMENT_FORMS}.`);
    return whole;
  });
  if (wholes.reduce((sum, { text }) => sum + text.length, 0) > MAX_CHARACTERS) throw invalidOption(TOO_MUCH);
  let passages: Passage[] | undefined;
  return async () => {
    passages ??= wholes.flatMap((whole) => split(whole, passageLength));
    return passages;
  };
}

interface Loaded {
  stamp: string;
  length: number;
  passages: Passage[];
}

/** Looks over the folder each time, and loads only the files that have changed. */
export function corpusIn(sandbox: Sandbox, wanted: (name: string) => boolean, passageLength: number): Corpus {
  let known = new Map<string, Loaded>();
  let passages: Passage[] = [];
  return async (signal) => {
    const found = new Map<string, Loaded>();
    let total = 0;
    for await (const entry of walk(sandbox, sandbox.locate("."), signal)) {
      const stats = entry.kind === "file" && wanted(entry.name) && statOf(entry.path);
      if (!stats) continue;
      const stamp = `${stats.ino} ${stats.size} ${stats.mtimeMs} ${stats.ctimeMs}`;
      let file = known.get(entry.name);
      if (file?.stamp !== stamp) {
        const text = withPlainEndings(textIfReadable(sandbox, entry) ?? "");
        file = { stamp, length: text.length, passages: split({ source: entry.name, text }, passageLength) };
        await setImmediate();
      }
      found.set(entry.name, file);
      total += file.length;
      if (total > MAX_CHARACTERS) throw new Error(TOO_MUCH);
    }
    if (found.size !== known.size || [...found].some(([name, file]) => known.get(name) !== file)) {
      known = found;
      passages = [...found.values()].flatMap((file) => file.passages);
    }
    return passages;
  };
}
