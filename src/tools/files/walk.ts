import type { Dirent } from "node:fs";
import { readdir } from "node:fs/promises";
import { join } from "node:path";
import type { Place, Sandbox } from "./sandbox.ts";

export interface Entry extends Place {
  kind: "file" | "folder" | "link" | "other";
  /** The path from the folder where the walk began. */
  within: string;
}

/** What is in a folder, by name, protected or not. */
export async function entriesIn(folder: Place & { within?: string }): Promise<Entry[]> {
  const found = await readdir(folder.path, { withFileTypes: true });
  return found
    .sort((a, b) => (a.name < b.name ? -1 : 1))
    .map((entry) => ({
      name: folder.name === "." ? entry.name : `${folder.name}/${entry.name}`,
      within: folder.within ? `${folder.within}/${entry.name}` : entry.name,
      path: join(folder.path, entry.name),
      kind: kindOf(entry),
    }));
}

/** All that is below a folder and not protected. It enters no link, no `node_modules` and no folder that it may not read. */
export async function* walk(sandbox: Sandbox, start: Place, signal: AbortSignal): AsyncGenerator<Entry> {
  const waiting = (await entriesIn(start)).reverse();
  for (let entry = waiting.pop(); entry; entry = waiting.pop()) {
    signal.throwIfAborted();
    if (sandbox.protection.refusesPath(entry.name)) continue;
    yield entry;
    if (entry.kind !== "folder" || /(?:^|\/)node_modules$/.test(entry.name)) continue;
    for (const inner of (await entriesIn(entry).catch(() => [])).reverse()) waiting.push(inner);
  }
}

function kindOf(entry: Dirent): Entry["kind"] {
  if (entry.isSymbolicLink()) return "link";
  return entry.isFile() ? "file" : entry.isDirectory() ? "folder" : "other";
}
