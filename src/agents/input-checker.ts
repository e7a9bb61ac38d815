import { isObject } from "../core/json.ts";
import { type Checked, type Checker, inputCheckerOf, type Schema } from "../core/schema.ts";
import { clip } from "../core/text.ts";
import type { RecordSchema } from "../prompts/signature/records.ts";

const SHOWN_LENGTH = 80;

/** Checks an agent's input. A problem quotes the texts at fault, since "expected number" does not find a cell in a file. */
export function agentInputChecker(schema: Schema): Checker {
  const checker = inputCheckerOf(schema, '"input"');

  function withTexts(checked: Checked, input: unknown): Checked {
    if (checked.problem === undefined || !isObject(input)) return checked;
    // A signature names the fields at fault only through its own `read`.
    const { issues = [] } = ((schema as Partial<RecordSchema>).read?.(input) ?? checked) as typeof checked;
    const texts = [...new Set(issues.map(([path]) => path[0] ?? ""))].flatMap((field) => {
      const text = input[field];
      return typeof text === "string" ? `${field}: ${JSON.stringify(clip(text, SHOWN_LENGTH))}` : [];
    });
    return texts.length > 0 ? { ...checked, problem: `${checked.problem} (given ${texts.join(", ")})` } : checked;
  }

  return {
    get json() {
      return checker.json;
    },
    get identity() {
      return checker.identity;
    },
    check(input) {
      const checked = checker.check(input);
      return checked instanceof Promise ? checked.then((late) => withTexts(late, input)) : withTexts(checked, input);
    },
  };
}
