// A draft is a value that is being written: JSON with gaps, in which numbers and JSON are still the text that was typed.
import { isObject, type JsonSchema } from "../../../src/core/json.ts";
import type { Issue } from "../../../src/core/schema.ts";
import { fieldsOf, itemsOf, shapeOf } from "./schema.ts";

const NUMBER = /^[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d+)?$/i;

export class TypedText {
  readonly text: string;
  readonly as: "number" | "json";

  constructor(text: string, as: TypedText["as"]) {
    this.text = text;
    this.as = as;
  }

  /** Throws what is wrong with the text. */
  read(): unknown {
    const text = this.text.trim();
    if (this.as === "number" && !NUMBER.test(text)) throw new Error("This must be a number, such as 12 or 12.5");
    const exact = (_: string, value: unknown): unknown => {
      if (typeof value !== "number" || Math.abs(value) <= Number.MAX_SAFE_INTEGER) return value;
      throw new Error("A number this large would be rounded");
    };
    if (this.as === "number") return exact("", Number(text));
    try {
      return JSON.parse(text, exact);
    } catch (error) {
      throw error instanceof SyntaxError ? new Error(`This must be JSON: ${error.message}`) : error;
    }
  }
}

/** What a new value starts as: its default, or else an empty form of it. */
export function blankOf(schema: JsonSchema, root: JsonSchema, required = true): unknown {
  const shape = shapeOf(schema, root);
  if (shape.schema.default !== undefined || !required) return shape.schema.default;
  if (shape.nullable) return null;
  if (shape.kind === "choice" && shape.choices.length === 1) return shape.choices[0];
  return emptyOf(schema, root);
}

export function emptyOf(schema: JsonSchema, root: JsonSchema): unknown {
  const shape = shapeOf(schema, root);
  if (shape.kind === "list") return [];
  if (shape.kind !== "object") return undefined;
  return Object.fromEntries(
    fieldsOf(shape, {}).map((field) => [field.name, blankOf(field.schema, root, field.required)]),
  );
}

/** The value of a draft, with what could not be read and what is missing. */
export function readDraft(draft: unknown, root: JsonSchema): { value: unknown; issues: Issue[] } {
  const issues: Issue[] = [];
  function read(part: unknown, schema: JsonSchema, path: string[], required: boolean): unknown {
    if (part === undefined && required) issues.push([path, "This is needed"]);
    if (part instanceof TypedText) {
      try {
        return part.read();
      } catch (error) {
        issues.push([path, (error as Error).message]);
        return part.text;
      }
    }
    const shape = shapeOf(schema, root);
    if (Array.isArray(part))
      return part.map((item, index) => read(item, itemsOf(shape), [...path, String(index)], true));
    if (!isObject(part)) return part;
    const entries = fieldsOf(shape, part).map(({ name, schema, required }) => {
      const field = Object.hasOwn(part, name) ? part[name] : undefined;
      return [name, read(field, schema, [...path, name], required)];
    });
    return Object.fromEntries(entries.filter(([, value]) => value !== undefined));
  }
  return { value: read(draft, root, [], true), issues };
}
