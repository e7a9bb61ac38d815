import { existsSync, readFileSync } from "node:fs";
import { ROOT } from "./processes.ts";

/** Samples of public data sets. They are not part of the repository. */
export const DATA = process.env.TREADLE_DATA ?? `${ROOT}../shared/data`;

export const hasData = existsSync(DATA);

if (!hasData)
  console.warn(`The replays of public data do not run, since there is no folder ${DATA}. Set TREADLE_DATA.`);

export function jsonLines(path: string): any[] {
  return readFileSync(path, "utf8")
    .trim()
    .split("\n")
    .map((line) => JSON.parse(line));
}
