import { statSync } from "node:fs";
import { resolve } from "node:path";
import { fileURLToPath } from "node:url";
import { fingerprint } from "../../core/ids.ts";
import { invalidOption } from "../../core/options.ts";
import { clip, listed } from "../../core/text.ts";
import type { Tool, ToolContext } from "../../core/tool.ts";
import { contentOf, loadIfThere } from "../files/load.ts";
import { isFolderPath } from "../files/sandbox.ts";
import { withPlainEndings } from "../files/text.ts";
import { walk } from "../files/walk.ts";
import { INSIDE, type InsideContext } from "../pipeline/context.ts";
import { fingerprintAs, tool } from "../tool.ts";
import type { InstructedTool } from "../tools.ts";
import { invalidSkill, SKILL_FILE, type Skill, skillsIn } from "./find.ts";

const NAME = "read_skill";
const MAX_LISTED_FILES = 100;
/** Instructions that are cut would be followed only in part. */
const MAX_SHOWN_LENGTH = 100_000;

/**
 * Offers the skills in a folder, or in several. The model is told their names and descriptions, and reads the rest with
 * one tool, `read_skill`. Throws `invalid_skill` for a SKILL.md that is malformed.
 */
export function skills(folder: string | URL | readonly (string | URL)[]): Tool {
  const byName = new Map<string, Skill>();
  for (const skill of [folder].flat().flatMap(skillsOf)) {
    const other = byName.get(skill.name);
    if (other) throw invalidSkill(skill.path, `Its name is also that of ${other.path}.`);
    byName.set(skill.name, skill);
  }
  if (byName.size === 0) throw invalidOption("skills() was given no folder.");

  const reader = tool({
    name: NAME,
    description: "Read a skill's instructions. With a path, read one of its files.",
    effect: "read",
    input: { type: "object", properties: { name: { type: "string" }, path: { type: "string" } }, required: ["name"] },
    maxResultLength: MAX_SHOWN_LENGTH,
    version: fingerprint([...byName.values()].map(({ name, description, body }) => [name, description, body])),
    async run({ name, path }: { name: string; path?: string }, ctx) {
      const skill = byName.get(name);
      if (!skill) throw new Error(`There is no skill "${clip(name, 100)}". The skills are: ${listed(byName.keys())}.`);
      const file = skill.files.locate(path || SKILL_FILE).name;
      const isBody = file === SKILL_FILE || file === ".";
      const text = isBody ? await instructionsOf(skill, ctx) : await fileOf(skill, file, ctx);
      const label = isBody ? `the skill "${name}"` : `${file} of the skill "${name}"`;
      (ctx as InsideContext)[INSIDE].notes.keep = { label, first: isBody };
      return text;
    },
  });
  fingerprintAs(reader.run, NAME);
  const lines = [...byName.values()].map(({ name, description }) => `- ${name}: ${description.replace(/\s+/g, " ")}`);
  const instructions = `You have these skills. When one fits the task, first read it with ${NAME}, and then follow it.\n${lines.join("\n")}`;
  return Object.assign(reader, { instructions, [INSIDE]: true }) satisfies InstructedTool;
}

function skillsOf(given: string | URL): Skill[] {
  if (!isFolderPath[0](given)) throw invalidOption(`skills() takes ${isFolderPath[1]}, or a list of them.`);
  const folder = resolve(given instanceof URL ? fileURLToPath(given) : given);
  if (!statSync(folder, { throwIfNoEntry: false })?.isDirectory())
    throw invalidOption(`skills(): there is no folder at ${folder}.`);
  const found = skillsIn(folder);
  if (found.length > 0) return found;
  throw invalidOption(`skills(): ${folder} holds no skill. Each is a folder with a ${SKILL_FILE} in it.`);
}

async function instructionsOf(skill: Skill, ctx: ToolContext): Promise<string> {
  const files = await filesOf(skill, ctx);
  return [
    skill.body || skill.description,
    skill.compatibility && `[It needs: ${skill.compatibility}]`,
    files && `[Its files, which ${NAME} can read but not run: ${files}]`,
  ]
    .filter(Boolean)
    .join("\n\n");
}

async function fileOf(skill: Skill, path: string, ctx: ToolContext): Promise<string> {
  const file = loadIfThere(skill.files, skill.files.locate(path));
  if (file) return withPlainEndings(contentOf(file).text);
  throw new Error(`The skill has no file ${path}. Its files are: ${(await filesOf(skill, ctx)) || "none"}.`);
}

async function filesOf({ files }: Skill, { signal }: ToolContext): Promise<string> {
  const names: string[] = [];
  for await (const { name, kind } of walk(files, files.locate("."), signal)) {
    if (kind === "folder" || name === SKILL_FILE || /(?:^|\/)\./.test(name)) continue;
    if (names.length === MAX_LISTED_FILES) return `${names.join(", ")} and more`;
    names.push(name);
  }
  return names.join(", ");
}
