// The file that `tune` writes when it rewrites an agent's texts. It is a stored format, which people also edit:
// `{ "format": 1, "instructions": { "was", "now" }, "tools": { NAME: { "was", "now" } } }`.
import { isObject } from "../core/json.ts";
import { checkOptions, either, invalidOption, is, type Rule, type Rules } from "../core/options.ts";
import { isPath, pathOf, readTuningFile, saveTuningFile } from "./json-file.ts";

const FORMAT = 1;

/** A text, or its lines, which are easier to read and compare in a file. */
type Text = string | readonly string[];

export interface Rewrite {
  /** The text in the agent's code when it was tuned. If that has changed since, it is used instead of `now`. */
  was?: Text;
  now: Text;
}

/** Texts that take the place of an agent's own. */
export interface Tuned {
  instructions?: Rewrite;
  /** Descriptions, by the tool's name. */
  tools?: Readonly<Record<string, Rewrite>>;
}

export const isTuned: Rule = either(isPath, is.object);

const isText: Rule = [(value) => [value].flat().every((line) => typeof line === "string"), "a text or a list of lines"];
const tunedRules: Rules<Tuned & { format: number }> = { format: is.count, instructions: is.object, tools: is.object };
const rewriteRules: Rules<Rewrite> = { was: isText, now: isText };

/** The texts that an option holds or names. */
export function tunedOf(option: Tuned | string | URL = {}): Tuned {
  const path = typeof option === "string" || option instanceof URL ? pathOf(option) : undefined;
  const tuned = path === undefined ? option : readTuningFile(path, "tuned texts", FORMAT);
  const owner = path ?? '"tuned"';
  if (isObject(tuned) && "demos" in tuned) throw invalidOption(`${owner} holds demos. Give it as "demos".`);
  checkOptions(owner, tuned as object, tunedRules);
  const { instructions, tools = {} } = tuned as Tuned;
  if (instructions) checkOptions(`${owner}: "instructions"`, instructions, rewriteRules, ["now"]);
  for (const [name, rewrite] of Object.entries(tools))
    checkOptions(`${owner}: the tool "${name}"`, rewrite, rewriteRules, ["now"]);
  return { instructions, tools };
}

export function saveTuned(file: string | URL, tuned: Tuned): void {
  saveTuningFile(file, { format: FORMAT, ...tuned });
}

export function rewriteOf(was: string, now: string): Rewrite {
  const inLines = (text: string): Text => (text.includes("\n") ? text.split("\n") : text);
  return { was: inLines(was), now: inLines(now) };
}

/** The text that takes the place of `own`, unless `own` was edited after it was tuned. */
export function replacementFor(own: string, { was = own, now }: Rewrite): string | undefined {
  const joined = (text: Text): string => [text].flat().join("\n");
  return joined(was) === own ? joined(now) : undefined;
}
