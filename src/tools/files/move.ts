import { mkdirSync, renameSync } from "node:fs";
import { dirname, posix } from "node:path";
import { type FileTool, TEXT } from "./file-tool.ts";
import { load, type Snapshot } from "./load.ts";
import { nothingAt, type Place, type Sandbox, statOf } from "./sandbox.ts";
import { checkFoldersAbove, syncFolderOf } from "./save.ts";
import { carrySeen } from "./seen.ts";
import { entriesIn } from "./walk.ts";

interface MoveArgs {
  from: string;
  to: string;
}

interface Move {
  from: Place;
  to: Place;
}

export function moveFile(sandbox: Sandbox): FileTool<MoveArgs> {
  const moveOf = (args: MoveArgs): Move => {
    const from = sandbox.locateEntry(args.from);
    const to = args.to.endsWith("/") ? args.to + posix.basename(from.name) : args.to;
    return { from, to: sandbox.locateEntry(to) };
  };
  const precheck = async (args: MoveArgs): Promise<void> => {
    const move = moveOf(args);
    checkMove(sandbox, move);
    if (statOf(move.from.path)?.isDirectory()) await checkContents(sandbox, move.from, move.to.name);
  };
  const moved = ({ from, to }: Move): string => `Moved ${from.name} to ${to.name}.`;

  return {
    name: "move_file",
    description: "Move or rename a file or folder.",
    effect: "write",
    properties: { from: TEXT, to: TEXT },
    required: ["from", "to"],
    precheck,
    async run(args, ctx) {
      await precheck(args);
      // Nothing waits from here to the rename, so no other run in this process can come between.
      ctx.signal.throwIfAborted();
      const move = moveOf(args);
      const file = checkMove(sandbox, move);
      mkdirSync(dirname(move.to.path), { recursive: true });
      renameSync(move.from.path, move.to.path);
      if (file) carrySeen(ctx, file, { name: move.to.name, version: file.version });
      await syncFolderOf(move.to);
      return moved(move);
    },
    outcome(args) {
      const move = moveOf(args);
      const [left, arrived] = [!statOf(move.from.path), statOf(move.to.path) !== undefined];
      return left === arrived ? arrived && moved(move) : undefined;
    },
  };
}

/** Gives what is to be moved, if it is a regular file. */
function checkMove(sandbox: Sandbox, { from, to }: Move): Snapshot | undefined {
  const stats = statOf(from.path);
  if (!stats) throw nothingAt(from);
  const taken = statOf(to.path);
  if (taken?.isDirectory()) throw new Error(`${to.name} is a folder. To move into it, give "${to.name}/".`);
  if (taken) throw new Error(`${to.name} already exists. Choose another name, or delete it first.`);
  if (to.name.startsWith(`${from.name}/`)) throw new Error(`${from.name} cannot be moved into itself.`);
  checkFoldersAbove(to);
  return stats.isFile() ? load(sandbox, from) : undefined;
}

/** A folder's move must take nothing out of a protected path, and put nothing into one. */
async function checkContents(sandbox: Sandbox, folder: Place, newName: string): Promise<void> {
  for (const entry of await entriesIn(folder)) {
    const renamed = `${newName}/${posix.basename(entry.name)}`;
    if (sandbox.protection.refusesPath(entry.name) || sandbox.protection.refusesPath(renamed)) {
      throw new Error(`Something in ${folder.name} is protected, or would be once moved, so it cannot be moved.`);
    }
    if (entry.kind === "folder") await checkContents(sandbox, entry, renamed);
  }
}
