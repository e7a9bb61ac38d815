// Turns a path from a model into a place on disk, or refuses it.
import { lstatSync, readlinkSync, realpathSync, type Stats, statSync } from "node:fs";
import { basename, dirname, isAbsolute, join, relative, resolve, sep } from "node:path";
import { fileURLToPath } from "node:url";
import { codeOf, messageOf } from "../../core/errors.ts";
import { invalidOption, is, type Rule, type Rules } from "../../core/options.ts";
import { counted } from "../../core/text.ts";
import { type Protection, type ProtectionOptions, protectionOf } from "./protection.ts";

const MAX_PATH_LENGTH = 1024;
const MAX_LINKS = 40;
/** Windows takes these for a stream, a device or another spelling of some file. */
const WINDOWS_ALIAS = /:|[. ](?:\/|$)|(?:^|\/)(?:con|prn|aux|nul|com\d|lpt\d)(?:[./]|$)/i;

export interface SandboxOptions extends ProtectionOptions {
  /** The largest file that is read or written. The default is 10,000,000. */
  maxFileBytes?: number;
}

export const sandboxRules: Rules<SandboxOptions> = { deny: is.names, allow: is.names, maxFileBytes: is.positiveCount };

export const isFolderPath: Rule = [(value) => value instanceof URL || is.name[0](value), "a folder's path or file URL"];

export interface Place {
  /** The path from the root, with `/` between its names. The model is told of no other. */
  name: string;
  /** The absolute path, with no link in the folders above it. */
  path: string;
}

export class Sandbox {
  readonly maxFileBytes: number;
  readonly protection: Protection;
  readonly #given: string;
  readonly #root: string;

  /** `owner` starts the sentence of an error. */
  constructor(owner: string, root: string | URL, options: SandboxOptions) {
    this.maxFileBytes = options.maxFileBytes ?? 10_000_000;
    try {
      this.protection = protectionOf(options);
      this.#given = resolve(root instanceof URL ? fileURLToPath(root) : root);
      if (!statSync(this.#given, { throwIfNoEntry: false })?.isDirectory()) {
        throw new Error(`there is no folder at ${this.#given}. Make it, or name another.`);
      }
      this.#root = realpathSync.native(this.#given);
    } catch (error) {
      throw invalidOption(`${owner}: ${messageOf(error)}`);
    }
  }

  /** Where a path leads, through any links. Nothing need be there yet. */
  locate(path: string): Place {
    return this.#placeOf(path, throughLinks(this.#spelled(path).path));
  }

  /** As `locate`, but a link at the end of the path stands for itself. The root is refused. */
  locateEntry(path: string): Place {
    const spelled = this.#spelled(path);
    if (spelled.name === ".") throw new Error("That is the workspace itself. Name a file or a folder in it.");
    const entry = join(throughLinks(dirname(spelled.path)), basename(spelled.path));
    return this.#placeOf(path, statOf(entry)?.isSymbolicLink() ? entry : throughLinks(entry));
  }

  /** Checks the path as it is written, before the disk is asked anything about it. */
  #spelled(path: string): Place {
    if (path.length > MAX_PATH_LENGTH)
      throw new Error(`A path may have at most ${counted(MAX_PATH_LENGTH, "character")}.`);
    if (/\p{Cc}/u.test(path)) throw new Error("A path may not hold control characters.");
    const byGivenRoot = isAbsolute(path) ? nameWithin(this.#given, path) : undefined;
    return this.#placeOf(path, resolve(this.#root, byGivenRoot ?? path));
  }

  #placeOf(asked: string, path: string): Place {
    const name = nameWithin(this.#root, path);
    if (name === undefined) throw new Error(`${asked} is outside the workspace. Give a relative path within it.`);
    if (name === ".") return { name, path };
    if (sep === "\\" && WINDOWS_ALIAS.test(name)) throw new Error(`${asked} is not a usable file name.`);
    if (this.protection.refusesPath(name)) throw new Error(`${asked} is protected, and cannot be read or changed.`);
    return { name, path };
  }
}

/** What is at a path, without following a link there. */
export function statOf(path: string): Stats | undefined {
  try {
    return lstatSync(path, { throwIfNoEntry: false });
  } catch (error) {
    if (codeOf(error) === "ENOTDIR") return undefined;
    throw error;
  }
}

export function nothingAt({ name }: Place): Error {
  return new Error(`${name} does not exist. List the files to find the right path.`);
}

function nameWithin(root: string, path: string): string | undefined {
  const way = relative(root, path);
  const names = way.split(sep);
  return names[0] === ".." || isAbsolute(way) ? undefined : names.join("/") || ".";
}

/** A link that points to nothing is followed too, since a write would create its target. */
function throughLinks(path: string, followed = { links: 0 }): string {
  try {
    return realpathSync.native(path);
  } catch (error) {
    if ((codeOf(error) !== "ENOENT" && codeOf(error) !== "ENOTDIR") || dirname(path) === path) throw error;
  }
  const folder = throughLinks(dirname(path), followed);
  const entry = join(folder, basename(path));
  if (!statOf(entry)?.isSymbolicLink()) return entry;
  if (++followed.links > MAX_LINKS) throw new Error("The path has a loop of links.");
  return throughLinks(resolve(folder, readlinkSync(entry)), followed);
}
