import { createHash } from "node:crypto";
import { closeSync, constants, fstatSync, openSync, readFileSync, type Stats } from "node:fs";
import { counted } from "../../core/text.ts";
import { nothingAt, type Place, type Sandbox, statOf } from "./sandbox.ts";
import { decode, type Text } from "./text.ts";

/** A file as it was at one moment. */
export type Snapshot = Place & {
  stats: Stats;
  /** A hash of its bytes. For a file too large to load, its size and time. */
  version: string;
} & ({ content: Text } | { content?: undefined; unreadable: string });

/** Neither follows a link nor waits on a pipe, should one have taken the file's place. */
const FLAGS = constants.O_RDONLY | (constants.O_NOFOLLOW ?? 0) | (constants.O_NONBLOCK ?? 0);

/** Gives nothing if no file is there. It is synchronous so that no other run can come between a check and a change. */
export function loadIfThere(sandbox: Sandbox, place: Place): Snapshot | undefined {
  const found = statOf(place.path);
  if (!found) return undefined;
  if (!found.isFile())
    throw new Error(`${place.name} is ${found.isDirectory() ? "a folder, " : ""}not a regular file.`);
  const descriptor = openSync(place.path, FLAGS);
  try {
    const stats = fstatSync(descriptor);
    if (stats.size > sandbox.maxFileBytes) {
      const unreadable = `${place.name} has ${counted(stats.size, "byte")}, and the limit is ${counted(sandbox.maxFileBytes, "byte")}.`;
      return { ...place, stats, version: `${stats.size}@${stats.mtimeMs}`, unreadable };
    }
    const bytes = readFileSync(descriptor);
    const [content, version] = [decode(bytes), versionOf(bytes)];
    if (!content) {
      return {
        ...place,
        stats,
        version,
        unreadable: `${place.name} is not text. It has ${counted(stats.size, "byte")}.`,
      };
    }
    if (sandbox.protection.refusesText(place.name, content.text)) {
      throw new Error(`${place.name} holds a private key, and cannot be read or changed.`);
    }
    return { ...place, stats, version, content };
  } finally {
    closeSync(descriptor);
  }
}

export function load(sandbox: Sandbox, place: Place): Snapshot {
  const file = loadIfThere(sandbox, place);
  if (!file) throw nothingAt(place);
  return file;
}

/** For going through many files, where one that is unreadable or has just gone must not stop the rest. */
export function textIfReadable(sandbox: Sandbox, place: Place): string | undefined {
  try {
    return loadIfThere(sandbox, place)?.content?.text;
  } catch {
    return undefined;
  }
}

export function contentOf(file: Snapshot): Text {
  if (!file.content) throw new Error(file.unreadable);
  return file.content;
}

export function versionOf(bytes: Buffer): string {
  return createHash("sha256").update(bytes).digest("hex").slice(0, 32);
}
