import { readdirSync, readFileSync } from "node:fs";
import { ROOT } from "../support/processes.ts";

/** Every page, from the root of the repository. */
export const PAGES = [
  "README.md",
  "CONTRIBUTING.md",
  ...readdirSync(`${ROOT}docs`).flatMap((name) => (name.endsWith(".md") ? [`docs/${name}`] : [])),
];

export const read = (path: string) => readFileSync(`${ROOT}${path}`, "utf8");

export interface Sample {
  page: string;
  /** Of the opening fence. */
  line: number;
  code: string;
}

export function samplesIn(...languages: string[]): Sample[] {
  return PAGES.flatMap((page) => {
    const text = read(page);
    return Array.from(text.matchAll(/^ *```(\w*)\n(.*?)^ *```$/gms))
      .filter(([, language]) => languages.includes(language!))
      .map((match) => ({ page, line: text.slice(0, match.index).split("\n").length, code: match[2]! }));
  });
}
