import { listed } from "../core/text.ts";
import { nearest } from "../prompts/signature/suggest.ts";

/** What could have been written in place of an unknown name. `max_iterations` is a slip for `maxIterations`. */
export function choices(written: string, what: string, known: readonly string[]): string {
  const near = nearest(written, known) ?? nearest(written.replaceAll("_", ""), known);
  return near ? `Did you mean "${near}"?` : `The ${what} are: ${listed(known)}.`;
}
