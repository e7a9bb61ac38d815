import type { JsonSchema } from "../../core/json.ts";
import type { ToolPolicy } from "../../core/tool.ts";

/** What the compiler found out about a function. Generated modules hold it, so fields may only be added. */
export interface FunctionDocs {
  /** The function's or method's name in the source. */
  key: string;
  name: string;
  description: string;
  input: JsonSchema;
  /** The arguments to pass, in order, with `...` before a rest parameter. Absent if they are passed as one object. */
  positions?: string[];
  takesContext?: true;
  policy?: TaggedPolicy;
}

export type TaggedPolicy = ToolPolicy & { secrets?: string[] };

const generated = new WeakMap<object, readonly FunctionDocs[]>();
const waiting = new Map<() => object, readonly FunctionDocs[]>();

/** For the modules that `treadle generate` writes. `target` is called late, since its module may still be loading. */
export function describeTools(target: () => object, docs: readonly FunctionDocs[]): void {
  waiting.set(target, docs);
}

/** What was generated for this function or object, or for a class that it comes from. */
export function generatedDocs(subject: object): readonly FunctionDocs[] | undefined {
  for (const [target, docs] of waiting) {
    try {
      generated.set(target(), docs);
      waiting.delete(target);
    } catch {
      // Its module has not yet got as far as defining it.
    }
  }
  return lineageOf(subject)
    .map((each) => generated.get(each))
    .find(Boolean);
}

/** An object, and then its prototypes. */
export function lineageOf(subject: object | null): object[] {
  return subject === null ? [] : [subject, ...lineageOf(Object.getPrototypeOf(subject))];
}
