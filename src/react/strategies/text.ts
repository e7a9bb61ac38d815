// For a model that cannot be given tools natively: they are described in the prompt, and calls are read out of the text.
import type { JsonSchema } from "../../core/json.ts";
import type { ToolSpec } from "../../core/model.ts";
import type { PromptDialect } from "../../prompts/dialect.ts";
import { textProtocol } from "../../prompts/text-protocol.ts";
import { toolTags } from "../../prompts/tool-tags.ts";
import { Definitions } from "./definitions.ts";
import { answerOrReasonFormat, freeForm, systemOf } from "./free-form.ts";
import type { Strategy } from "./strategy.ts";
import type { RequestShape } from "./turn-format.ts";

export const textCalls = (small: boolean): Strategy => inPrompt("text", textProtocol, small);
export const taggedCalls = (small: boolean): Strategy => inPrompt("tags", toolTags, small);

function inPrompt(protocol: "text" | "tags", dialect: PromptDialect, small: boolean): Strategy {
  return {
    ...freeForm(protocol === "text" ? "text" : "native"),
    protocol,
    small,
    dialect,
    shape(offer) {
      const { must, output, tools } = offer;
      const shaped: RequestShape = { system: systemOf(offer, small, dialect.instructions(tools)), tools: [] };
      if (must === "answer" && output) shaped.format = answerOrReasonFormat(output, offer, small);
      if (must === "call" && tools.length > 0) shaped.format = oneCallOf(tools);
      return shaped;
    },
  };
}

/** A server that takes no tools may still enforce a format, and so can be made to call one. */
function oneCallOf(tools: readonly ToolSpec[]): JsonSchema {
  const definitions = new Definitions();
  const calls = tools.map(({ name, parameters }) => ({
    type: "object",
    properties: { name: { type: "string", enum: [name] }, arguments: definitions.nest(parameters) },
    required: ["name", "arguments"],
    additionalProperties: false,
  }));
  return definitions.around(calls.length === 1 ? (calls[0] as JsonSchema) : { anyOf: calls });
}
