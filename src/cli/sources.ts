import { readFileSync, statSync } from "node:fs";
import { dirname, resolve } from "node:path";
import { fingerprint } from "../core/ids.ts";

const RELATIVE_PATH = /["'`](\.{1,2}\/[^"'`\n]+)["'`]/g;
const ENDINGS = ["", ".ts", ".tsx", ".mts", ".js", ".mjs", ".cjs", ".json", "/index.ts", "/index.js"];
/** Text that a module may import or read, such as a prompt. Other files may be what its tools write. */
const SOURCE = /\.([cm]?[jt]sx?|json|md|txt|ya?ml)$/;
const MAX_BYTES = 4 * 2 ** 20;

/** A fingerprint of some modules, and of every source file that they name by a relative path, and so on. */
export function sourcesVersion(paths: readonly string[]): string {
  const files = new Set(paths.map((path) => resolve(path)));
  const texts: string[] = [];
  for (const file of files) {
    const text = readFileSync(file, "utf8");
    texts.push(text);
    for (const [, named = ""] of /\.[cm]?[jt]sx?$/.test(file) ? text.matchAll(RELATIVE_PATH) : []) {
      const path = resolve(dirname(file), named);
      const found = [...ENDINGS.map((ending) => path + ending), path.replace(/\.([cm]?)js$/, ".$1ts")].find(isSource);
      if (found) files.add(found);
    }
  }
  return fingerprint(texts);
}

function isSource(path: string): boolean {
  try {
    const stats = SOURCE.test(path) ? statSync(path) : undefined;
    return stats?.isFile() === true && stats.size <= MAX_BYTES;
  } catch {
    return false;
  }
}
