// A file is replaced in one step: whoever reads it, even after a crash, finds all of the old bytes or all of the new.
import { accessSync, constants, renameSync } from "node:fs";
import { mkdir, open, rm } from "node:fs/promises";
import { dirname, join } from "node:path";
import { fingerprint } from "../../core/ids.ts";
import { counted } from "../../core/text.ts";
import type { ToolContext } from "../../core/tool.ts";
import { loadIfThere, type Snapshot } from "./load.ts";
import { type Place, type Sandbox, statOf } from "./sandbox.ts";

export interface Change {
  place: Place;
  bytes: Buffer;
  /** The file that the bytes replace, if there is one. */
  before: Snapshot | undefined;
}

export function checkChange(sandbox: Sandbox, change: Change): Change {
  const { place, bytes, before } = change;
  if (bytes.length > sandbox.maxFileBytes) {
    throw new Error(`${place.name} would be over the limit of ${counted(sandbox.maxFileBytes, "byte")}.`);
  }
  if (!before) checkFoldersAbove(place);
  // A rename would replace a file whatever its own permissions.
  else if ((before.stats.mode & 0o222) === 0) throw new Error(`${place.name} is read-only.`);
  else accessSync(place.path, constants.W_OK);
  return change;
}

export function checkFoldersAbove({ name, path }: Place): void {
  let above = dirname(path);
  while (!statOf(above) && dirname(above) !== above) above = dirname(above);
  if (!statOf(above)?.isDirectory()) throw new Error(`${name} cannot be made: a folder in its path is a file.`);
}

export async function save(sandbox: Sandbox, { place, bytes, before }: Change, ctx: ToolContext): Promise<void> {
  const draft = draftOf(place, ctx);
  await mkdir(dirname(place.path), { recursive: true });
  try {
    await writeDraft(draft, bytes, before);
    // Nothing waits from here to the rename, so no other run in this process can come between.
    ctx.signal.throwIfAborted();
    if (sandbox.locate(place.name).path !== place.path || loadIfThere(sandbox, place)?.version !== before?.version) {
      throw new Error(`${place.name} has just been changed by someone else, and was left as it is. Read it again.`);
    }
    renameSync(draft, place.path);
  } catch (error) {
    await discardDraft(place, ctx);
    throw error;
  }
  await syncFolderOf(place);
}

export function discardDraft(place: Place, ctx: ToolContext): Promise<void> {
  return rm(draftOf(place, ctx), { force: true });
}

/** Makes a new name last through a power cut. The change has been made by now, and not every system can do this. */
export async function syncFolderOf({ path }: Place): Promise<void> {
  const folder = await open(dirname(path)).catch(() => undefined);
  await folder?.sync().catch(() => {});
  await folder?.close();
}

/** Named after the call, so that what a crash leaves behind can be found. */
function draftOf({ path }: Place, { idempotencyKey }: ToolContext): string {
  return join(dirname(path), `.treadle-${fingerprint(idempotencyKey)}.tmp`);
}

async function writeDraft(path: string, bytes: Buffer, before: Snapshot | undefined): Promise<void> {
  await rm(path, { force: true });
  const draft = await open(path, "wx", before ? 0o600 : 0o666);
  try {
    await draft.writeFile(bytes);
    if (before) {
      // Only a privileged process may give a file to another owner.
      await draft.chown(before.stats.uid, before.stats.gid).catch(() => {});
      await draft.chmod(before.stats.mode & 0o7777);
    }
    await draft.sync();
  } finally {
    await draft.close();
  }
}
