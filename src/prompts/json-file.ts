// Reads and writes the JSON files of `tune`: those of demos, and those of rewritten texts.
import { readFileSync, renameSync, writeFileSync } from "node:fs";
import { fileURLToPath } from "node:url";
import { codeOf, messageOf } from "../core/errors.ts";
import { isObject } from "../core/json.ts";
import { invalidOption, is, type Rule } from "../core/options.ts";
import { decodeUnicode } from "../platform/decode.ts";

const ADVICE: Readonly<Record<string, string>> = {
  ENOENT: "There is no such file; treadle tune makes one.",
  ERR_ENCODING_INVALID_ENCODED_DATA: "It is not in UTF-8 or UTF-16. Save it as UTF-8.",
};

export const isPath: Rule = [(value) => is.name[0](value) || value instanceof URL, "the path or URL of a file"];

/** `what` names its content in errors, as in "demos". */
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
