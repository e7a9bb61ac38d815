// The file that `tune` writes. It is a stored format: `{ "format": 1, "demos": [...] }`.
import { readFileSync, renameSync, writeFileSync } from "node:fs";
import { fileURLToPath } from "node:url";
import { codeOf, messageOf } from "../core/errors.ts";
import { isObject } from "../core/json.ts";
import { either, invalidOption, is, type Rule } from "../core/options.ts";
import { decodeUnicode } from "../platform/decode.ts";
import { checkDemos, type Demo } from "./demos.ts";

const FORMAT = 1;

const ADVICE: Readonly<Record<string, string>> = {
  ENOENT: "There is no such file; treadle tune makes one.",
  ERR_ENCODING_INVALID_ENCODED_DATA: "It is not in UTF-8 or UTF-16. Save it as UTF-8.",
};

export const isPath: Rule = [(value) => is.name[0](value) || value instanceof URL, "the path or URL of a file"];
export const isDemos: Rule = either(is.list, isPath);

/** The demos that an option holds or names. */
export function demosOf(option: readonly Demo[] | string | URL = []): readonly Demo[] {
  const demos = typeof option === "string" || option instanceof URL ? readDemos(pathOf(option)) : option;
  checkDemos(demos);
  return demos;
}

function readDemos(path: string): Demo[] {
  const file = readTuningFile(path, "demos", FORMAT);
  const demos = isObject(file) ? file.demos : file;
  if (Array.isArray(demos)) return demos;
  const holdsTexts = isObject(file) && ("instructions" in file || "tools" in file);
  throw invalidOption(`${path} holds no list of demos.${holdsTexts ? ' Give it as "tuned".' : ""}`);
}

export function saveDemos(file: string | URL, demos: readonly Demo[]): void {
  saveTuningFile(file, { format: FORMAT, demos });
}

/** `what` it holds is for the errors. */
export function readTuningFile(path: string, what: string, format: number): unknown {
  let file: unknown;
  try {
    file = JSON.parse(decodeUnicode(readFileSync(path), true));
  } catch (error) {
    const why = ADVICE[codeOf(error) ?? ""] ?? messageOf(error);
    throw invalidOption(`The ${what} in ${path} cannot be read. ${why}`);
  }
  if (isObject(file) && Number(file.format) > format)
    throw invalidOption(`The ${what} in ${path} were saved by a newer Treadle. Upgrade it.`);
  return file;
}

export function saveTuningFile(file: string | URL, content: object): void {
  const path = pathOf(file);
  const partial = `${path}.${process.pid}.partial`;
  writeFileSync(partial, `${JSON.stringify(content, null, 2)}\n`);
  renameSync(partial, path);
}

export function pathOf(file: string | URL): string {
  return file instanceof URL ? fileURLToPath(file) : file;
}
