// What the strategies share in which the model writes as it likes: it answers by making no call.
import { isObject, type JsonSchema } from "../../core/json.ts";
import { fieldsOf } from "../../core/schema.ts";
import { memo } from "../../platform/memo.ts";
import { argumentLines, typeInWords } from "../../prompts/arguments.ts";
import { deltaFilter } from "../../replies/deltas.ts";
import { type Reading, type ReadOptions, readReply } from "../../replies/read.ts";
import { readValue } from "../../replies/value.ts";
import { inventedIds } from "./answer-ids.ts";
import { Definitions } from "./definitions.ts";
import type { Strategy } from "./strategy.ts";
import type { GivenUp, Offer } from "./turn-format.ts";

const NO_ANSWER = "no_answer";
const ANY_OBJECT: JsonSchema = { type: "object" };

export function freeForm(
  protocol: ReadOptions["protocol"],
): Pick<Strategy, "mustAnswer" | "read" | "deltas" | "answerIn" | "askForAnswer" | "objectTo"> {
  const optionsOf = (offer: Offer): ReadOptions => ({ protocol, tools: offer.callable, output: offer.output });
  return {
    // The first reply that is no answer may only have announced a step, so the tools stay for one more.
    mustAnswer: ({ answerTries }, hasTools) => answerTries !== undefined && (answerTries > 0 || !hasTools),
    read(reply, offer) {
      const reading = readReply(reply, optionsOf(offer));
      return offer.output && reading.kind === "answer" ? answerOrReason(reading, offer.output) : reading;
    },
    deltas: (offer) => deltaFilter(optionsOf(offer)),
    answerIn: (written, output) => (isObject(written) && reasonKeyOf(output) in written ? written.answer : written),
    askForAnswer: (output) =>
      `If a step remains, take it. If the task cannot be done, reply {"${reasonKeyOf(output)}": "the reason"}, and make nothing up. Otherwise ${formatInstruction(output)}`,
    objectTo: inventedIds,
  };
}

/** A small model that is shown the format beside its tools invents an answer, and calls nothing. */
export function systemOf(offer: Offer, small: boolean, howToCall?: string): string | undefined {
  const { systemText, tools, output } = offer;
  const when =
    tools.length > 0 ? "When you have finished with the tools and give your final answer," : "For your final answer,";
  const format =
    output && !(small && tools.length > 0) && `${when} ${(small ? formatInWords : formatInstruction)(output)}`;
  return [systemText, format, howToCall].filter(Boolean).join("\n\n") || undefined;
}

function formatInstruction(schema: JsonSchema): string {
  return `reply with only JSON that fits this JSON Schema:\n${JSON.stringify(schema)}`;
}

/** A small model that is shown a JSON Schema writes that back. */
function formatInWords(schema: JsonSchema): string {
  const about = typeof schema.description === "string" ? ` ${schema.description}` : "";
  const fields = fieldsOf(schema).map((name) => `${JSON.stringify(name)}: ...`);
  const form =
    fields.length > 0
      ? `in the form {${fields.join(", ")}}`
      : `of the type ${typeInWords(schema)}${schema.type === "array" ? ", in the form [...]" : ""}`;
  return [`reply with only JSON, ${form}.${about}`, ...argumentLines(schema)].join("\n");
}

/** The output schema alone would make a model invent an answer that it does not have. */
export function answerOrReasonFormat(output: JsonSchema, { tools }: Offer, small: boolean): JsonSchema {
  return small && tools.length === 0 ? answerFirst(output) : reasonFirst(output);
}

/** The root stays an object, as providers want. */
const reasonFirst = memo((output: JsonSchema): JsonSchema => {
  const definitions = new Definitions();
  const reason = { type: ["string", "null"], description: "Why there is no answer, or null if there is one." };
  const properties = { [reasonKeyOf(output)]: reason, answer: { anyOf: [definitions.nest(output), { type: "null" }] } };
  return definitions.around({
    type: "object",
    properties,
    required: Object.keys(properties),
    additionalProperties: false,
  });
});

/** For a small model that has nothing to look up. With the reason first, it gives one whenever its last answer was malformed. */
const answerFirst = memo((output: JsonSchema): JsonSchema => {
  const definitions = new Definitions();
  const reply = (answer: JsonSchema, reason: JsonSchema): JsonSchema => ({
    type: "object",
    properties: { answer, [reasonKeyOf(output)]: reason },
    required: ["answer", reasonKeyOf(output)],
    additionalProperties: false,
  });
  const [nothing, words] = [{ type: "null" }, { type: "string", minLength: 1 }];
  return definitions.around({ anyOf: [reply(definitions.nest(output), nothing), reply(nothing, words)] });
});

function reasonKeyOf(output: JsonSchema): string {
  let key = NO_ANSWER;
  while (fieldsOf(output).includes(key)) key = `_${key}`;
  return key;
}

function answerOrReason(reading: Reading, output: JsonSchema): Reading | GivenUp {
  const key = reasonKeyOf(output);
  const found = reading.text.includes(key) ? readValue(reading.text, ANY_OBJECT) : undefined;
  if (!found || !("value" in found) || !isObject(found.value)) return reading;
  const { [key]: reason, answer } = found.value;
  if (typeof reason === "string" && reason.trim() !== "") return { ...reading, kind: "given_up", text: reason };
  const isWrapped = reason !== undefined && answer !== undefined && Object.keys(found.value).length === 2;
  return isWrapped ? { ...reading, text: JSON.stringify(answer) } : reading;
}
