// Which fields of a record can make a difference to an agent's run.
import { isObject, type Json } from "../core/json.ts";
import { fieldsOf, isStandard, jsonOf, takesOtherFields } from "../core/schema.ts";
import { bracedNamesOf, messagesOf } from "../prompts/template.ts";
import type { ReactConfig } from "../react/config.ts";
import type { ResolvedReact } from "./react-definition.ts";
import type { ResolvedAgent } from "./resolve.ts";

/** Undefined stands for all of them, and is also the answer in any doubt. */
export type Fields = readonly string[] | undefined;

/** The fields that reach the model, or the actions. */
export function fieldsGiven(resolved: ResolvedAgent): Fields {
  const { input, options } = resolved.definition;
  if (!input) return promptFields(configOf(resolved));
  const json = jsonOf(input);
  if (takesOtherFields(json)) return undefined;
  const schema: unknown = Reflect.get(options, "input");
  const keepsOthers =
    isStandard(schema) && ("_zod" in schema ? !isZodObject(schema) : !("additionalProperties" in json));
  return keepsOthers || fieldsOf(json).length === 0 ? undefined : fieldsOf(json);
}

/** The same, unless one of the agent's functions is handed the whole record. */
export function fieldsRead(resolved: ResolvedAgent): Fields {
  const { check, prepareStep, stopWhen } = configOf(resolved) ?? {};
  // A check has the record in its second parameter.
  return prepareStep || stopWhen || (check && check.length !== 1) ? undefined : fieldsGiven(resolved);
}

export function partRead(input: Json, fields: Fields): Json {
  if (!fields) return input;
  if (!isObject(input)) return fields.includes("input") ? { input } : input;
  return Object.fromEntries(Object.entries(input).filter(([name]) => fields.includes(name)));
}

function configOf(resolved: ResolvedAgent): ReactConfig | undefined {
  return (resolved as Partial<ResolvedReact>).config;
}

/** Without a user's message in the prompt, the whole record is sent as one. */
function promptFields(config: ReactConfig | undefined): Fields {
  const prompt = config?.prompt ?? [];
  const names = bracedNamesOf(prompt);
  return names.length > 0 && messagesOf(prompt).some(({ role }) => role === "user") ? names : undefined;
}

interface ZodSchema {
  _zod: { def: { type: string; in?: ZodSchema } };
}

/** Zod's objects drop other fields, but a `preprocess` ahead of one sees them. */
function isZodObject(schema: object): boolean {
  const { def } = (schema as ZodSchema)._zod;
  return def.in ? isZodObject(def.in) : def.type === "object";
}
