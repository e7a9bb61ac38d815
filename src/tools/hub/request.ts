// What a model asks of a hub. It is shown one strict form, and is understood in several.
import type { Json, JsonObject, JsonSchema } from "../../core/json.ts";
import type { StandardSchema } from "../../core/schema.ts";
import { ARGUMENT_KEYS } from "../../replies/arguments.ts";

export type HubRequest =
  | { action: "search"; query: string }
  | { action: "list"; page: number }
  | { action: "describe"; name: string }
  | { action: "execute"; name: string; input: Json }
  | { action: "unclear"; problem: string };

const ACTIONS = ["search", "list", "describe", "execute"];
const NAME_KEYS = ["name", "tool", "tool_name", "toolName"];

const SHOWN: JsonSchema = {
  type: "object",
  properties: {
    action: { type: "string", enum: ACTIONS },
    query: { type: "string", description: "For search: what the tool should do" },
    name: { type: "string", description: "For describe and execute: the tool" },
    arguments: { type: "object", additionalProperties: true, description: "For execute: the tool's arguments" },
    page: { type: "integer", description: "For list" },
  },
  required: ["action"],
};

const standard = {
  version: 1,
  vendor: "treadle",
  validate: (value: unknown) => ({ value: value as JsonObject }),
  jsonSchema: { input: () => SHOWN },
} as const;

/** Lets everything through, since `requestOf` can say better than a validator what is missing. */
export const HUB_INPUT: StandardSchema<JsonObject> = { "~standard": standard };

export function requestOf(args: JsonObject, isTool: (name: string) => boolean): HubRequest {
  const written = textOf(args.action);
  const nameKey = NAME_KEYS.find((key) => textOf(args[key]));
  const name = nameKey && textOf(args[nameKey]);
  const query = textOf(args.query);
  const implied = name ? (inputKeyOf(args) ? "execute" : "describe") : query ? "search" : "list";
  const action = written?.toLowerCase() ?? implied;

  if (action === "list") return { action, page: Math.max(1, Math.floor(Number(args.page)) || 1) };
  if (action === "search") {
    const words = query ?? name;
    return words
      ? { action, query: words }
      : unclear('search needs a "query": a few words on what the tool should do.');
  }
  if (action === "describe") {
    const which = name ?? query;
    return which ? { action, name: which } : unclear('describe needs the "name" of a tool.');
  }
  if (action === "execute") {
    return name ? { action, name, input: inputOf(args, nameKey) } : unclear('execute needs the "name" of a tool.');
  }
  if (written && isTool(written)) return { action: "execute", name: written, input: inputOf(args) };
  return unclear(`"action" must be one of: ${ACTIONS.join(", ")}.`);
}

/** The tool's arguments, which a model may also have put beside the hub's own. */
function inputOf(args: JsonObject, nameKey?: string): Json {
  const key = inputKeyOf(args);
  if (key) return args[key] as Json;
  const own = ["action", "arguments", nameKey];
  return Object.fromEntries(Object.entries(args).filter(([field, value]) => !own.includes(field) && value !== null));
}

function inputKeyOf(args: JsonObject): string | undefined {
  return ARGUMENT_KEYS.find((key) => args[key] !== undefined && args[key] !== null);
}

function textOf(value: Json | undefined): string | undefined {
  return (typeof value === "string" && value.trim()) || undefined;
}

function unclear(problem: string): HubRequest {
  return { action: "unclear", problem };
}
