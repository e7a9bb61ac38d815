import { readdirSync, rmdirSync, unlinkSync } from "node:fs";
import { type FileTool, TEXT } from "./file-tool.ts";
import { load, type Snapshot } from "./load.ts";
import { nothingAt, type Place, type Sandbox, statOf } from "./sandbox.ts";
import { syncFolderOf } from "./save.ts";
import { partOf, requireSeen } from "./seen.ts";

interface DeleteArgs {
  path: string;
}

export function deleteFile(sandbox: Sandbox): FileTool<DeleteArgs> {
  /** The file whose content would be lost. A link or an empty folder has none. */
  const lossAt = (place: Place): Snapshot | undefined => {
    const stats = statOf(place.path);
    if (!stats) throw nothingAt(place);
    if (stats.isDirectory() && readdirSync(place.path).length > 0) {
      throw new Error(`${place.name} is a folder that is not empty. Delete what is in it first.`);
    }
    return stats.isDirectory() || stats.isSymbolicLink() ? undefined : load(sandbox, place);
  };

  return {
    name: "delete_file",
    description: "Delete a file that you have read, or an empty folder.",
    effect: "write",
    properties: { path: TEXT },
    required: ["path"],
    needs({ path }) {
      const file = lossAt(sandbox.locateEntry(path));
      return file ? [partOf(file)] : [];
    },
    async run({ path }, ctx) {
      const place = sandbox.locateEntry(path);
      const file = lossAt(place);
      if (file) requireSeen(ctx, file);
      if (statOf(place.path)?.isDirectory()) rmdirSync(place.path);
      else unlinkSync(place.path);
      await syncFolderOf(place);
      return `Deleted ${place.name}.`;
    },
    outcome({ path }) {
      const place = sandbox.locateEntry(path);
      return statOf(place.path) ? false : `Deleted ${place.name}.`;
    },
  };
}
