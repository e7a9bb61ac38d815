import { Validator } from "@cfworker/json-schema";
import { expect, test } from "vitest";
import { readValue } from "../../src/replies/value.ts";
import { cases, read, tools } from "./support.ts";

const valid = (value: unknown, schema: object): boolean => new Validator(structuredClone(schema)).validate(value).valid;

/** What a run would do with the reply, once its calls or its answer are validated. */
function outcome({ content, tool_calls: calls, protocol, output_schema: output }: any): object | "feedback" {
  const reading = read(content, { protocol, tools, output }, { calls });
  if (reading.kind === "unreadable") return "feedback";
  if (reading.kind === "calls") {
    const runs = reading.calls.every(({ name, args }) =>
      tools.some((t) => t.name === name && valid(args, t.parameters)),
    );
    return runs ? { calls: reading.calls } : "feedback";
  }
  if (!output) return { answer: reading.text };
  const found = readValue(reading.text, output);
  return "value" in found && valid(found.value, output) ? { answer: found.value } : "feedback";
}

test.each(cases)("$id", (row) => {
  expect(outcome(row)).toEqual(row.expect.feedback ? "feedback" : row.expect);
});
