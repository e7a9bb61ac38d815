import { isObject } from "../../core/json.ts";
import { textOf } from "../../core/messages.ts";
import type { ModelReply, ModelRequest } from "../../core/model.ts";
import { parseExactJson } from "../../replies/numbers.ts";
import { estimateRequest } from "../tokens.ts";
import type { Server } from "../wire/http.ts";
import { namesOf } from "../wire/tool-names.ts";
import type { Completion } from "./reply.ts";

const PROPS_TIMEOUT_MS = 5000;
/** A chat template's own words, and its default system prompt. */
const TEMPLATE_TOKENS = 40;

/** Watches for a server that leaves the tools out of the prompt and says nothing. */
interface ToolWatch {
  /** Undefined until that is known. */
  readonly modelSeesTools: boolean | undefined;
  /** Learns from the response to a request that offered tools. */
  observe(request: ModelRequest, completion: Completion): Promise<void>;
}

export function watchTools(server: Server): ToolWatch {
  let modelSeesTools: boolean | undefined;
  let props: Promise<boolean | undefined> | undefined;
  return {
    get modelSeesTools() {
      return modelSeesTools;
    },
    async observe(request, { reply, fromLlamaCpp }) {
      if (reply.calls?.length) modelSeesTools = true;
      if (modelSeesTools !== undefined) return;
      if (fromLlamaCpp) props ??= templateHasTools(server);
      const stated = await props;
      modelSeesTools ??= stated ?? (countLacksTools(request, reply) ? false : undefined);
    },
  };
}

async function templateHasTools(server: Server): Promise<boolean | undefined> {
  try {
    const response = await server.send(server.rootUrl("/props"), undefined, AbortSignal.timeout(PROPS_TIMEOUT_MS));
    const props = parseExactJson(await response.text());
    const caps = isObject(props) ? props.chat_template_caps : undefined;
    return isObject(caps) && typeof caps.supports_tools === "boolean" ? caps.supports_tools : undefined;
  } catch {
    // Older servers, and those behind a gateway, have no such page. The token count may still tell.
    return undefined;
  }
}

/** Whether the prompt's count looks measured, fits the messages alone, and leaves no room for the tools. */
function countLacksTools(request: ModelRequest, reply: ModelReply): boolean {
  const counted = reply.usage?.inputTokens ?? 0;
  // Mock servers report the same small or round number for every request.
  if (counted < 16 || counted % 5 === 0) return false;
  const messages = estimateRequest({ system: request.system, messages: request.messages });
  const tools = estimateRequest({ tools: request.tools, messages: [] });
  const fitsMessages = counted >= messages * 0.5 && counted <= messages * 1.2 + TEMPLATE_TOKENS;
  if (!fitsMessages || counted >= (messages + tools) * 0.5) return false;
  const written = textOf(reply.content) + textOf(reply.content, "reasoning");
  const { toWire } = namesOf(request.tools);
  return !request.tools.some(({ name }) => written.includes(toWire(name)));
}
