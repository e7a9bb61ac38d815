// The file that `tune` writes. It is a stored format: `{ "format": 1, "demos": [...] }`.
import { isObject } from "../core/json.ts";
import { either, invalidOption, is, type Rule } from "../core/options.ts";
import { checkDemos, type Demo } from "./demos.ts";
import { isPath, pathOf, readTuningFile, saveTuningFile } from "./json-file.ts";

const FORMAT = 1;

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
