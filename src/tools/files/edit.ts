import { clip } from "../../core/text.ts";
import { type FileTool, FLAG, TEXT } from "./file-tool.ts";
import { contentOf, load, type Snapshot, versionOf } from "./load.ts";
import type { Sandbox } from "./sandbox.ts";
import { type Change, checkChange, discardDraft, save } from "./save.ts";
import { carrySeen, hasSeen, partOf, requireSeen } from "./seen.ts";
import { encode, withEndingsOf, withPlainEndings } from "./text.ts";

interface EditArgs {
  path: string;
  oldText: string;
  newText: string;
  all?: boolean;
}

export function editFile(sandbox: Sandbox): FileTool<EditArgs> {
  const fileAt = ({ path }: EditArgs): Snapshot => load(sandbox, sandbox.locate(path));
  const changeOf = (file: Snapshot, args: EditArgs): Change => {
    const bytes = encode(edited(file, args, sandbox.maxFileBytes), file.content);
    return checkChange(sandbox, { place: file, before: file, bytes });
  };

  return {
    name: "edit_file",
    description: "Replace an exact text in a file that you have read.",
    effect: "write",
    properties: { path: TEXT, oldText: TEXT, newText: TEXT, all: FLAG },
    required: ["path", "oldText", "newText"],
    needs: (args) => [partOf(fileAt(args))],
    precheck: (args) => changeOf(fileAt(args), args),
    async run(args, ctx) {
      const file = fileAt(args);
      requireSeen(ctx, file);
      const change = changeOf(file, args);
      await save(sandbox, change, ctx);
      carrySeen(ctx, file, { name: file.name, version: versionOf(change.bytes) });
      return `Edited ${file.name}.`;
    },
    async outcome(args, ctx) {
      const file = fileAt(args);
      await discardDraft(file, ctx);
      if (hasSeen(ctx, file)) return false;
      // More may have changed than this edit, so the file does not count as read.
      return holdsEdit(contentOf(file).text, args) ? `Edited ${file.name}.` : undefined;
    },
  };
}

/** Points to the one line that differs from the start of `old` only in case, spaces or punctuation. */
function likeliestLine(text: string, old: string): string {
  const bare = (line: string): string => line.toLowerCase().replace(/[^\p{L}\d]/gu, "");
  const wanted = bare(old.trim().split("\n", 1)[0] ?? "");
  const [line, another] = wanted === "" ? [] : text.split("\n").filter((each) => bare(each).includes(wanted));
  return line !== undefined && another === undefined ? ` The file has: ${JSON.stringify(clip(line, 200))}` : "";
}

function edited(file: Snapshot, { oldText, newText, all }: EditArgs, maxLength: number): string {
  const { text } = contentOf(file);
  const [plain, old] = [withPlainEndings(text), withPlainEndings(oldText)];
  if (old === "") throw new Error("oldText is empty. To add text, give a line next to it in both oldText and newText.");
  if (old === withPlainEndings(newText)) throw new Error("oldText and newText are the same.");
  const first = plain.indexOf(old);
  if (first < 0)
    throw new Error(
      `oldText is not in ${file.name}. Copy it exactly, with its spaces and line breaks.${likeliestLine(plain, old)}`,
    );
  if (!all && plain.includes(old, first + 1)) {
    throw new Error(`oldText is in ${file.name} more than once. Give more of the text around it, or set "all".`);
  }

  // The pieces are found without carriage returns and cut with them, so that each line keeps its own ending.
  let at = 0;
  const take = (length: number): string => {
    const start = at;
    for (let left = length; left > 0; left--) at += text.startsWith("\r\n", at) ? 2 : 1;
    return text.slice(start, at);
  };
  const kept = plain.split(old).map((piece, index) => {
    if (index > 0) take(old.length);
    return take(piece.length);
  });
  if ((kept.length - 1) * newText.length > maxLength) throw new Error(`${file.name} would be over the size limit.`);
  return kept.join(withEndingsOf(text, newText));
}

/** Whether the new text is there, and the old one nowhere but within it. */
function holdsEdit(text: string, { oldText, newText }: EditArgs): boolean {
  const [plain, old, fresh] = [withPlainEndings(text), withPlainEndings(oldText), withPlainEndings(newText)];
  const rest = fresh.includes(old) ? plain.split(fresh) : [plain];
  return plain.includes(fresh) && !rest.some((piece) => piece.includes(old));
}
