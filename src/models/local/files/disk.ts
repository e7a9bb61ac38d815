import { statSync } from "node:fs";
import { homedir } from "node:os";
import { join, resolve } from "node:path";
import type { PrepareContext } from "../../../core/model.ts";

const PROGRESS_EVERY_MS = 200;

/** Where downloaded and converted models are kept. */
export function cacheFolder(): string {
  const { TREADLE_CACHE, XDG_CACHE_HOME, LOCALAPPDATA } = process.env;
  if (TREADLE_CACHE) return resolve(TREADLE_CACHE);
  if (process.platform === "win32") return join(LOCALAPPDATA || join(homedir(), "AppData", "Local"), "treadle");
  if (process.platform === "darwin") return join(homedir(), "Library", "Caches", "treadle");
  return join(XDG_CACHE_HOME || join(homedir(), ".cache"), "treadle");
}

export function sizeOnDisk(path: string): number | undefined {
  return statSync(path, { throwIfNoEntry: false })?.size;
}

export function sizeInWords(bytes: number): string {
  if (bytes >= 1e9) return `${(bytes / 1e9).toFixed(1)} GB`;
  return bytes >= 1e6 ? `${Math.round(bytes / 1e6)} MB` : `${Math.ceil(bytes / 1e3)} kB`;
}

/** Reports the start, the end, and a few steps a second in between. */
export function progressOf(text: string, total: number, context: PrepareContext): (done: number) => void {
  let last = Number.NEGATIVE_INFINITY;
  return (done) => {
    if (done < total && performance.now() - last < PROGRESS_EVERY_MS) return;
    last = performance.now();
    context.notify({ text, progress: { done, total } });
  };
}
