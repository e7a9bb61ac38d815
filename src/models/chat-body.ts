import type { JsonSchema } from "../core/json.ts";
import type { Message } from "../core/messages.ts";
import type { ToolSpec } from "../core/model.ts";
import { memo } from "./memo.ts";
import { namesOf, type ToWire } from "./tool-names.ts";

const COMMA = Buffer.from(",");
const END = Buffer.from("]}");
const TOOLS = Buffer.from('],"tools":[');

/** Serialises each message once, however many requests it is part of. */
export function messageEncoder(
  convert: (message: Message, toWire: ToWire) => object,
): (toWire: ToWire) => (message: Message) => Buffer {
  return memo((toWire: ToWire) => memo((message: Message) => Buffer.from(JSON.stringify(convert(message, toWire)))));
}

/** Serialises each list of tools once, without its brackets. */
export function toolEncoder(fitSchema: (schema: JsonSchema) => JsonSchema): (tools: readonly ToolSpec[]) => Buffer {
  return memo((tools: readonly ToolSpec[]) => {
    const { toWire } = namesOf(tools);
    const specs = tools.map(({ name, description, parameters }) => ({
      type: "function",
      function: { name: toWire(name), description, parameters: fitSchema(parameters) },
    }));
    return Buffer.from(JSON.stringify(specs).slice(1, -1));
  });
}

/** Puts a chat request together from pieces that are already serialised. `fields` holds at least the model. */
export function chatBody(fields: object, system: string | undefined, messages: Buffer[], tools: Buffer): Buffer {
  const first = system ? JSON.stringify({ role: "system", content: system }) : "";
  const pieces: Buffer[] = [Buffer.from(`${JSON.stringify(fields).slice(0, -1)},"messages":[${first}`)];
  for (const message of messages) {
    if (first || pieces.length > 1) pieces.push(COMMA);
    pieces.push(message);
  }
  if (tools.length > 0) pieces.push(TOOLS, tools);
  pieces.push(END);
  return Buffer.concat(pieces);
}
