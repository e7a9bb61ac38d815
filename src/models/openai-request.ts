import type { JsonSchema } from "../core/json.ts";
import { type Message, type Part, textOf } from "../core/messages.ts";
import type { ModelRequest } from "../core/model.ts";
import { chatBody, messageEncoder, toolEncoder } from "./chat-body.ts";
import type { Concession } from "./concessions.ts";
import { askingForFormat, cannotSend, readable, withoutCalls, withToolFiles } from "./history.ts";
import { memo } from "./memo.ts";
import { basicSchema, strictSchema, toolSchema, withoutDialect } from "./schemas.ts";
import { namesOf, type ToWire } from "./tool-names.ts";

/** What Gemini takes in place of a signature, for a call that it did not make itself. */
const NO_SIGNATURE = {
  openaiCompatible: { extra_content: { google: { thought_signature: "skip_thought_signature_validator" } } },
};

const signedMessages = messageEncoder((message, toWire) => wireMessage(message, toWire, true));
const bareMessages = messageEncoder((message, toWire) => wireMessage(message, toWire, false));
const vouchedMessages = messageEncoder((message, toWire) => wireMessage(vouchedFor(message), toWire, true));
const fullTools = toolEncoder(toolSchema);
const basicTools = toolEncoder(basicSchema);

/** The body of a request to /chat/completions. */
export function completionBody(
  model: string,
  request: ModelRequest,
  stream: boolean,
  conceded: ReadonlySet<Concession>,
): string {
  const { tools, sampling, format } = request;
  const unenforced = format && conceded.has("json_schema");
  const fields = {
    model,
    stream: stream || undefined,
    stream_options: stream && !conceded.has("stream_options") ? { include_usage: true } : undefined,
    temperature: sampling.temperature,
    top_p: sampling.topP,
    top_k: sampling.topK,
    max_tokens: conceded.has("max_tokens") ? undefined : sampling.maxTokens,
    max_completion_tokens: conceded.has("max_tokens") ? sampling.maxTokens : undefined,
    frequency_penalty: sampling.frequencyPenalty,
    presence_penalty: sampling.presencePenalty,
    reasoning_effort: sampling.reasoningEffort,
    seed: sampling.seed,
    stop: sampling.stop?.length && !conceded.has("stop") ? sampling.stop : undefined,
    tool_choice: tools.length > 0 && !conceded.has("tool_choice") ? request.toolChoice : undefined,
    response_format: format && (unenforced ? jsonMode(format, conceded) : schemaMode(format)),
    ...sampling.extra,
  };
  const history = tools.length === 0 && conceded.has("past_calls") ? withoutCalls(request.messages) : request.messages;
  const signed = conceded.has("unsigned_calls") ? vouchedMessages : signedMessages;
  const encode = (conceded.has("reasoning") ? bareMessages : signed)(namesOf(tools).toWire);
  return chatBody(
    fields,
    unenforced ? askingForFormat(request.system, format) : request.system,
    withToolFiles(history).map(encode),
    (conceded.has("full_schemas") ? basicTools : fullTools)(tools),
  );
}

const schemaMode = memo((format: JsonSchema) => {
  const strict = strictSchema(format);
  const schema = strict ?? withoutDialect(format);
  return { type: "json_schema", json_schema: { name: "answer", schema, strict: strict !== undefined } };
});

function jsonMode(format: JsonSchema, conceded: ReadonlySet<Concession>): object | undefined {
  return format.type === "object" && !conceded.has("json_object") ? { type: "json_object" } : undefined;
}

function wireMessage(message: Message, toWire: ToWire, signed: boolean): object {
  const { role, content } = message;
  if (role === "user") return { role, content: userContent(content.map(readable)) };
  const text = textOf(content);
  if (message.role === "tool") return { role, tool_call_id: message.callId, content: text };
  if (message.role !== "assistant") return { role, content: text };
  const calls = message.calls?.map(({ id, name, args, meta }) => ({
    id,
    type: "function",
    function: { name: toWire(name), arguments: JSON.stringify(args) },
    ...(signed && meta?.openaiCompatible),
  }));
  return {
    role,
    content: calls?.length ? text || null : text,
    tool_calls: calls?.length ? calls : undefined,
    ...(signed && reasoningFields(content)),
  };
}

/** Gemini looks for a signature on the first call of each turn. */
function vouchedFor(message: Message): Message {
  if (message.role !== "assistant") return message;
  const [first, ...rest] = message.calls ?? [];
  if (!first || first.meta?.openaiCompatible) return message;
  return { ...message, calls: [{ ...first, meta: NO_SIGNATURE }, ...rest] };
}

/** Reasoning goes back only in the fields that it came in. */
function reasoningFields(content: readonly Part[]): object | undefined {
  for (const part of content) {
    if (part.type !== "reasoning" || !part.meta?.openaiCompatible) continue;
    const { field, ...signatures } = part.meta.openaiCompatible;
    return { ...signatures, ...(typeof field === "string" && { [field]: part.text }) };
  }
  return undefined;
}

function userContent(content: readonly Part[]): string | object[] {
  if (!content.some((part) => part.type === "file")) return textOf(content);
  return content.flatMap((part): object[] => {
    if (part.type !== "file") return part.type === "text" ? [{ type: "text", text: part.text }] : [];
    const url = `data:${part.mediaType};base64,${part.data}`;
    if (part.mediaType.startsWith("image/")) return [{ type: "image_url", image_url: { url } }];
    if (part.mediaType !== "application/pdf") throw cannotSend(part, "this back end takes images, PDFs and text.");
    return [{ type: "file", file: { filename: part.name ?? "document.pdf", file_data: url } }];
  });
}
