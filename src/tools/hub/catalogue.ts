// What a hub tells the model about its tools.
import { isObject, type JsonObject, toJson } from "../../core/json.ts";
import { entriesOf } from "../../core/json-schema.ts";
import type { ToolSpec } from "../../core/model.ts";
import { clip, counted, listed } from "../../core/text.ts";
import { toolLookupOf } from "../../replies/tool-lookup.ts";
import { type Ranking, rankByKeywords } from "../search/keywords.ts";

const PAGE_SIZE = 40;
const MAX_QUERY_LENGTH = 2000;

export class Catalogue {
  readonly #specs: readonly ToolSpec[];
  #ranking: Promise<Ranking<ToolSpec>> | undefined;

  constructor(specs: readonly ToolSpec[]) {
    this.#specs = specs;
  }

  /** Forgives case and separators, where only one tool can be meant. */
  find(name: string): ToolSpec | undefined {
    return toolLookupOf(this.#specs).find(name);
  }

  /** Each match comes with its arguments, so that a simple tool can be executed without `describe`. */
  async search(query: string, limit: number): Promise<string> {
    const found = await this.matches(query, limit);
    if (found.length === 0) return "No tool matches. Search with other words, or list the tools.";
    return found.map((spec) => entryOf(signatureOf(spec), spec, 300)).join("\n");
  }

  list(page: number): string {
    if (this.#specs.length === 0) return "There are no tools.";
    const pages = Math.ceil(this.#specs.length / PAGE_SIZE);
    if (page > pages) throw new Error(`The list has only ${counted(pages, "page")}.`);
    const lines = this.#specs
      .slice((page - 1) * PAGE_SIZE, page * PAGE_SIZE)
      .map((spec) => entryOf(spec.name, spec, 80));
    if (pages > 1) lines.push(`[Page ${page} of ${pages}, of ${counted(this.#specs.length, "tool")}.]`);
    return lines.join("\n");
  }

  async describe(name: string): Promise<JsonObject> {
    const spec = this.find(name);
    if (spec) return { name: spec.name, description: spec.description, arguments: toJson(spec.parameters) };
    const near = (await this.matches(name, 3)).map((each) => each.name);
    const hint = near.length > 0 ? `The nearest are: ${listed(near)}.` : "Search for the right name.";
    throw new Error(`There is no tool named "${clip(name, 200)}". ${hint}`);
  }

  async matches(query: string, limit: number): Promise<ToolSpec[]> {
    this.#ranking ??= rankByKeywords(this.#specs, {
      name: { weight: 2, of: (spec) => spec.name },
      description: { weight: 1, of: (spec) => spec.description },
      parameters: { weight: 0.5, of: (spec) => wordsIn(spec.parameters).join(" ") },
    });
    const ranked = (await this.#ranking)(clip(query, MAX_QUERY_LENGTH), limit);
    const named = this.find(query);
    return [...new Set(named ? [named, ...ranked] : ranked)].slice(0, limit);
  }
}

function entryOf(heading: string, { description }: ToolSpec, length: number): string {
  const summary = clip(description.trim().replace(/\s+/g, " "), length);
  return summary ? `${heading}: ${summary}` : heading;
}

function signatureOf({ name, parameters }: ToolSpec): string {
  const required: unknown[] = Array.isArray(parameters.required) ? parameters.required : [];
  const fields = entriesOf(parameters.properties).map(
    ([field, schema]) => `${field}${required.includes(field) ? "" : "?"}: ${typeOf(schema)}`,
  );
  return `${name}(${clip(fields.join(", "), 400)})`;
}

function typeOf(schema: unknown): string {
  if (!isObject(schema)) return "any";
  const { type, items, enum: values, anyOf, oneOf } = schema;
  if (Array.isArray(values) && values.length <= 8) return values.map((value) => JSON.stringify(value)).join("|");
  const forms = anyOf ?? oneOf;
  if (Array.isArray(forms)) return [...new Set(forms.map(typeOf))].join("|");
  if (type !== "array") return [type ?? "any"].flat().join("|");
  const item = typeOf(items);
  return item.includes("|") ? `(${item})[]` : `${item}[]`;
}

/** The names, descriptions and listed values in a schema, without its keywords. */
function wordsIn(schema: unknown): string[] {
  if (!isObject(schema)) return [];
  return [
    ...[schema.description, schema.enum].flat().filter((text) => typeof text === "string"),
    ...entriesOf(schema.properties).flatMap(([field, inner]) => [field, ...wordsIn(inner)]),
    ...[schema.items, schema.anyOf, schema.oneOf, schema.allOf].flat().flatMap(wordsIn),
  ];
}
