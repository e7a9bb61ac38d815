// Reads a SKILL.md, by the Agent Skills specification (agentskills.io).
import type * as Yaml from "yaml";
import { isObject } from "../../core/json.ts";
import { requirePackage } from "../../core/package.ts";
import { clip, counted } from "../../core/text.ts";

export interface SkillFile {
  name: string;
  description: string;
  compatibility?: string;
  body: string;
}

const MAX_LENGTHS = { name: 64, description: 1024, compatibility: 500 };
const MAX_FRONT_MATTER_LENGTH = 20_000;
const FENCE = /^---[ \t]*$/;
const NAME = /^[\p{L}\p{N}]+(?:-[\p{L}\p{N}]+)*$/u;

/** Its errors do not name the file. The caller adds that. */
export function readSkillFile(text: string, folderName: string): SkillFile {
  const lines = text.split(/\r\n?|\n/);
  const opening = lines.findIndex((line) => line.trim() !== "");
  if (!FENCE.test(lines[opening] ?? ""))
    throw new Error('It must start with a line "---", and then its name and description in YAML.');
  const closing = lines.findIndex((line, index) => index > opening && FENCE.test(line));
  if (closing < 0) throw new Error('Its front matter has no closing line "---".');

  const fields = fieldsOf(lines.slice(0, closing).join("\n"));
  const name = requiredText(fields, "name").normalize("NFKC");
  if (!NAME.test(name) || name !== name.toLowerCase()) {
    throw new Error(
      `The name "${name}" may have only lower-case letters and digits, with single hyphens between them.`,
    );
  }
  if (name !== folderName.normalize("NFKC"))
    throw new Error(`The name "${name}" must be that of its folder, "${folderName}".`);
  const description = requiredText(fields, "description");
  const compatibility = optionalText(fields, "compatibility");
  if (fields.metadata && !isObject(fields.metadata)) throw new Error('"metadata" must be a map of names to values.');
  const body = lines.slice(closing + 1).join("\n");
  return { name, description, compatibility, body: body.replace(/^\s*\n/, "").trimEnd() };
}

function fieldsOf(frontMatter: string): Record<string, unknown> {
  if (frontMatter.length > MAX_FRONT_MATTER_LENGTH)
    throw new Error(`Its front matter is over the limit of ${counted(MAX_FRONT_MATTER_LENGTH, "character")}.`);
  const { parseDocument }: typeof Yaml = requirePackage("yaml");
  // In this schema every value is text, so a skill may be named 2024.
  const document = parseDocument(frontMatter, { schema: "failsafe", logLevel: "error" });
  const [error] = document.errors;
  if (error) {
    const [problem = ""] = error.message.split(":\n");
    throw new Error(`Its front matter is not valid YAML: ${clip(problem, 200)}.${hintFor(error, frontMatter)}`);
  }
  const description = document.get("description", true) as Yaml.Scalar | undefined;
  if (description?.type === "PLAIN" && /^\S/.test(description.comment ?? ""))
    throw new Error(
      'YAML takes " #" for the start of a comment, which would cut the description short. Put it in quotes.',
    );
  const fields: unknown = document.toJS() || {};
  if (!isObject(fields)) throw new Error('Its front matter must be lines of the form "field: value".');
  return fields;
}

function hintFor({ code }: Yaml.YAMLError, frontMatter: string): string {
  if (/[:\n]\u00a0/.test(frontMatter)) return " It has a no-break space where YAML needs a plain one.";
  if (code === "BLOCK_AS_IMPLICIT_KEY") return ' Put a value that holds ": " in quotes.';
  return code === "UNEXPECTED_TOKEN"
    ? " Put the whole of a value that starts with a bracket or a quotation mark in single quotes."
    : "";
}

function requiredText(fields: Record<string, unknown>, field: keyof typeof MAX_LENGTHS): string {
  const text = optionalText(fields, field);
  if (text === undefined) throw new Error(`Its front matter has no "${field}".`);
  return text;
}

function optionalText(fields: Record<string, unknown>, field: keyof typeof MAX_LENGTHS): string | undefined {
  const value = fields[field] ?? "";
  if (typeof value !== "string") throw new Error(`"${field}" must be text. Put it in quotes.`);
  const { length } = [...value.trim()];
  if (length <= MAX_LENGTHS[field]) return value.trim() || undefined;
  throw new Error(`"${field}" has ${counted(length, "character")}, and may have ${MAX_LENGTHS[field]}.`);
}
