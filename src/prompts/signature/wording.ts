// What a model is told of a signature.
import { invalidOption } from "../../core/options.ts";
import { listed } from "../../core/text.ts";
import { messagesOf, type Prompt, placeholdersOf } from "../template.ts";
import type { Field, ParsedSignature } from "./parse.ts";
import { nearest } from "./suggest.ts";

export function instructionsFor({ inputs, outputs, instructions }: ParsedSignature): string {
  const names = (fields: readonly Field[]): string =>
    fields
      .map(({ name }) => `\`${name}\``)
      .join(", ")
      .replace(/, (?=[^,]*$)/, " and ");
  return instructions ?? `You are given ${names(inputs)}. Work out ${names(outputs)}.`;
}

/** The template, or a labelled line for each input, after what the inputs' descriptions say. */
export function promptFor({ inputs }: ParsedSignature, template?: Prompt): Prompt {
  const names = inputs.map(({ name }) => name);
  const stray = placeholdersOf(template ?? "").find((name) => !names.includes(name));
  if (stray !== undefined) {
    const meant = nearest(stray, names);
    const advice = meant ? `Did you mean {${meant}}?` : "Add it to the signature, or move that text to instructions.";
    throw invalidOption(`The template has {${stray}}, but the signature's inputs are ${listed(names)}. ${advice}`);
  }
  const prompt = template ?? names.map((name) => `${name}: {${name}}`).join("\n");
  const notes = inputs.flatMap(({ name, description }) => (description ? [`- ${name}: ${description}`] : []));
  if (notes.length === 0) return prompt;
  return [{ role: "system", content: ["The inputs:", ...notes].join("\n") }, ...messagesOf(prompt)];
}
