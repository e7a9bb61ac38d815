import type { ToolContext } from "../../core/tool.ts";
import { type FileTool, TEXT } from "./file-tool.ts";
import { contentOf, loadIfThere, versionOf } from "./load.ts";
import type { Sandbox } from "./sandbox.ts";
import { type Change, checkChange, discardDraft, save } from "./save.ts";
import { hasSeen, markSeen, partOf, requireSeen, wholeOf } from "./seen.ts";
import { encode, withEndingsOf } from "./text.ts";

interface WriteArgs {
  path: string;
  content: string;
}

export function writeFile(sandbox: Sandbox): FileTool<WriteArgs> {
  const changeFor = ({ path, content }: WriteArgs): Change => {
    if (/[\\/]$/.test(path)) throw new Error("Name a file, not a folder. Folders are made as files need them.");
    const place = sandbox.locate(path);
    const before = loadIfThere(sandbox, place);
    const old = before && contentOf(before);
    return checkChange(sandbox, { place, before, bytes: encode(withEndingsOf(old?.text ?? "", content), old) });
  };
  const written = ({ place: { name }, bytes }: Change, ctx: ToolContext): string => {
    markSeen(ctx, { name, version: versionOf(bytes) }, "whole");
    return `Wrote ${name}.`;
  };

  return {
    name: "write_file",
    description: "Create a file, or replace one that you have read.",
    effect: "write",
    properties: { path: TEXT, content: TEXT },
    required: ["path", "content"],
    needs(args) {
      const { before } = changeFor(args);
      return before ? [partOf(before), wholeOf(before)] : [];
    },
    async run(args, ctx) {
      const change = changeFor(args);
      if (change.before) requireSeen(ctx, partOf(change.before), wholeOf(change.before));
      await save(sandbox, change, ctx);
      return written(change, ctx);
    },
    async outcome(args, ctx) {
      const change = changeFor(args);
      const { place, bytes, before: now } = change;
      await discardDraft(place, ctx);
      if (now?.version === versionOf(bytes)) return written(change, ctx);
      return !now || hasSeen(ctx, now) ? false : undefined;
    },
  };
}
