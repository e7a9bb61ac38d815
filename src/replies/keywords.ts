// Reads the keywords of a JSON Schema, which may hold anything at all.
import { unescape as percentDecoded } from "node:querystring";
import type { JsonSchema } from "../core/json.ts";

/** What a `$ref` points to, if that is inside `root`. */
export function followRef(ref: string, root: JsonSchema): unknown {
  if (ref !== "#" && !ref.startsWith("#/")) return undefined;
  let target: unknown = root;
  for (const step of ref.split("/").slice(1)) {
    const key = percentDecoded(step).replaceAll("~1", "/").replaceAll("~0", "~");
    target = typeof target === "object" && target !== null ? Reflect.get(target, key) : undefined;
  }
  return target;
}

export function listOf(value: unknown): unknown[] {
  return Array.isArray(value) ? value : [];
}
