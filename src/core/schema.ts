import type { Schema as Validated, Validator } from "@cfworker/json-schema";
import { messageOf } from "./errors.ts";
import { isObject, type JsonSchema, toJson } from "./json.ts";
import { mapChildren, modernised } from "./json-schema.ts";
import { invalidOption } from "./options.ts";
import { isMissingPackage, requirePackage } from "./package.ts";
import { jsonFormOfType, REVIVE, revive, type ZodNode } from "./rich-types.ts";
import { clip } from "./text.ts";

/** A schema of any library that follows the Standard Schema specification: Zod, Valibot, ArkType and others. */
export interface StandardSchema<Input = unknown, Output = Input> {
  readonly "~standard": {
    readonly version: 1;
    readonly vendor: string;
    readonly validate: (value: unknown) => StandardResult<Output> | Promise<StandardResult<Output>>;
    readonly types?: { readonly input: Input; readonly output: Output } | undefined;
  };
}

type StandardResult<Output> =
  { readonly value: Output; readonly issues?: undefined } | { readonly issues: readonly StandardIssue[] };

interface StandardIssue {
  readonly message: string;
  readonly path?: readonly (PropertyKey | { readonly key: PropertyKey })[] | undefined;
}

interface BasicTypes {
  string: string;
  number: number;
  integer: number;
  boolean: boolean;
}

/** A flat row of named basic types, such as `{ id: "string", score: "integer" }`. */
export type Row = { readonly [field: string]: keyof BasicTypes };

/** A Standard Schema, a flat row or a plain JSON Schema. */
export type Schema = StandardSchema | Row | JsonSchema;

/** The type of the values that a schema gives. `Untyped` stands in for a plain JSON Schema's. */
export type Infer<S, Untyped = unknown> =
  S extends StandardSchema<unknown, infer Output> ? Output : InferRow<S, Untyped>;

/** The type of the values that a schema takes. */
export type InferInput<S, Untyped = unknown> =
  S extends StandardSchema<infer Input, unknown> ? Input : InferRow<S, Untyped>;

type InferRow<S, Untyped> = S extends Row
  ? keyof S extends "type"
    ? Untyped
    : { -readonly [Field in keyof S]: BasicTypes[S[Field]] }
  : Untyped;

export type Checked = { value: unknown; problem?: undefined } | { problem: string; issues?: readonly Issue[] };

/** What is wrong at one place in a value. */
export type Issue = [path: string[], message: string];

/** A schema of any kind, ready for use. */
export interface Checker {
  /** What the model is shown. Throws `invalid_option` if the schema has no JSON form. */
  readonly json: JsonSchema;
  /** What approvals and jobs know the schema by. Unlike `json`, it is the same in every release. */
  readonly identity: JsonSchema;
  check(value: unknown): Checked | Promise<Checked>;
}

const BASIC: readonly unknown[] = ["string", "number", "integer", "boolean"];
const KEYWORDS = ["type", "properties", "$ref", "anyOf", "oneOf", "allOf", "enum", "const", "not", "items", "$schema"];
const MAX_ISSUES = 8;

/** `owner` starts the sentence of an error. */
export function checkerOf(schema: Schema, owner: string, writer: "model" | "program" = "model"): Checker {
  if (isStandard(schema)) return standardChecker(schema, owner, writer === "model");
  if (!isObject(schema))
    throw invalidOption(`${owner} must be a Standard Schema, a JSON Schema or a row of basic types.`);
  const fields = Object.keys(schema);
  const allBasic = fields.every((field) => BASIC.includes(schema[field]));
  if (allBasic && fields.some((field) => field !== "type")) {
    const properties = Object.fromEntries(fields.map((field) => [field, { type: schema[field] }]));
    return jsonChecker({ type: "object", properties, required: fields, additionalProperties: false });
  }
  if (fields.length > 0 && (!KEYWORDS.some((keyword) => keyword in schema) || Object.values(schema).some(isStandard))) {
    const odd = fields.find((field) => !BASIC.includes(schema[field]));
    throw invalidOption(
      `${owner} is not a schema: "${odd}" should be one of ${BASIC.join(", ")}. For other types, give a JSON Schema, or a Standard Schema such as z.object({ … }).`,
    );
  }
  const { json, identity, check } = jsonChecker(schema);
  return { json, identity, check: ownChecks.get(schema) ?? check };
}

const ownChecks = new WeakMap<object, Checker["check"]>();

/** Has a JSON Schema's values checked in another way than it says. */
export function checkedBy(schema: JsonSchema, check: Checker["check"]): JsonSchema {
  ownChecks.set(schema, check);
  return schema;
}

/** A record may have more columns than an input declares. As a Standard Schema would, this leaves them out. */
export function inputCheckerOf(schema: Schema, owner: string): Checker {
  const checker = checkerOf(schema, owner, "program");
  if (isStandard(schema)) return checker;
  const { json } = checker;
  const fields = fieldsOf(json);
  if (fields.length === 0 || takesOtherFields(json)) return checker;
  const declared = (record: object): object =>
    Object.fromEntries(Object.entries(record).filter(([name]) => fields.includes(name)));
  return { ...checker, check: (value) => checker.check(isObject(value) ? declared(value) : value) };
}

const OPEN_KEYWORDS = ["patternProperties", "allOf", "anyOf", "oneOf", "$ref"];

/** Whether a schema may describe fields that its `properties` do not name. */
export function takesOtherFields(json: JsonSchema): boolean {
  return Boolean(json.additionalProperties) || OPEN_KEYWORDS.some((keyword) => keyword in json);
}

export function isStandard(schema: unknown): schema is StandardSchema {
  return (typeof schema === "object" || typeof schema === "function") && schema !== null && "~standard" in schema;
}

function standardChecker(schema: StandardSchema, owner: string, fromModel: boolean): Checker {
  let plain: JsonSchema | undefined;
  let rich: { shown: JsonSchema; marked?: JsonSchema } | undefined;
  const isRich = fromModel && "_zod" in schema;
  const read = (result: StandardResult<unknown>): Checked => {
    if (!result.issues) return { value: result.value };
    return listIssues(
      result.issues.map(({ path = [], message }) => [
        path.map((step) => String(isObject(step) ? step.key : step)),
        message,
      ]),
    );
  };
  const threw = (error: unknown): Checked => ({ problem: messageOf(error) });
  return {
    get json() {
      if (isRich) rich ??= richFormOf(schema, owner);
      return rich?.shown ?? this.identity;
    },
    get identity() {
      plain ??= jsonFormOf(schema, owner);
      return plain;
    },
    check(value) {
      try {
        const result = schema["~standard"].validate(rich?.marked ? revive(value, rich.marked, rich.marked) : value);
        return result instanceof Promise ? result.then(read, threw) : read(result);
      } catch (error) {
        return threw(error);
      }
    },
  };
}

type Convert = (options: { target: string; libraryOptions?: object }) => Record<string, unknown>;

/** `marked` is there if some of its values have to be turned back into their types. */
function richFormOf(schema: StandardSchema, owner: string): { shown: JsonSchema; marked?: JsonSchema } {
  const convert = (node: ZodNode): JsonSchema => jsonFormOf(node as unknown as StandardSchema, owner, override);
  const override: Override = ({ zodSchema, jsonSchema }) =>
    Object.assign(jsonSchema, jsonFormOfType(zodSchema, convert));
  const marked = jsonFormOf(schema, owner, override);
  const shown = JSON.stringify(marked, (key, value) => (key === REVIVE ? undefined : value));
  return shown === JSON.stringify(marked) ? { shown: marked } : { shown: JSON.parse(shown), marked };
}

/** The JSON form of a Zod schema that has types which JSON lacks, or that coerces, with those places marked. */
export function markedFormOf(schema: unknown): JsonSchema | undefined {
  try {
    return isStandard(schema) && "_zod" in schema ? richFormOf(schema, "").marked : undefined;
  } catch {
    return undefined;
  }
}

type Override = (node: { zodSchema: ZodNode; jsonSchema: object }) => void;

const zodConverter = (): { toJSONSchema(schema: object, options: object): JsonSchema } => requirePackage("zod/v4/core");

function jsonFormOf(schema: StandardSchema, owner: string, override?: Override): JsonSchema {
  const { vendor, jsonSchema } = schema["~standard"] as { vendor: string; jsonSchema?: { input: Convert } };
  try {
    const libraryOptions = { unrepresentable: "any", ...(override && { override }) };
    const converted =
      jsonSchema?.input({ target: "draft-2020-12", libraryOptions }) ??
      // Zod 4 before 4.2, and its mini build, have no converter of their own.
      ("_zod" in schema ? zodConverter().toJSONSchema(schema, { io: "input", ...libraryOptions }) : undefined);
    if (!converted) throw new Error(`this ${vendor} schema does not follow Standard JSON Schema`);
    const { $schema, ...json } = converted;
    return JSON.parse(JSON.stringify(json, (key, value) => (isSafeBound(key, value) ? undefined : value)));
  } catch (error) {
    if (isMissingPackage(error)) throw error;
    throw invalidOption(
      `${owner} cannot be shown to a model: ${messageOf(error)}. Use Zod 4, ArkType, Valibot's toStandardJsonSchema(), or a plain JSON Schema.`,
    );
  }
}

/** Zod bounds every integer by the safe range, which costs tokens and tells a model nothing. */
export function isSafeBound(keyword: string, value: unknown): boolean {
  return (keyword === "minimum" || keyword === "maximum") && Math.abs(value as number) === Number.MAX_SAFE_INTEGER;
}

const validators = (): typeof import("@cfworker/json-schema") => requirePackage("@cfworker/json-schema");

export function jsonChecker(json: JsonSchema): Checker {
  let validator: Validator | undefined;
  return {
    json,
    identity: json,
    check(value) {
      try {
        // The validator writes into the schema that it is given.
        validator ??= new (validators().Validator)(
          inOneDialect(toJson(json) as JsonSchema) as Validated,
          "2020-12",
          false,
        );
        const { valid, errors } = validator.validate(value);
        if (valid) return { value };
        // An error about a whole only says that a part failed, and one about `false` repeats the error before it.
        const wholes = ["properties", "items", "prefixItems", "$ref", "allOf", "false"];
        const failed = new Set(
          errors.filter((error) => error.keyword !== "false").map((error) => error.instanceLocation),
        );
        const causes = errors.filter(({ keyword, instanceLocation }, index) =>
          keyword === "additionalProperties"
            ? errors[index + 1]?.keyword === "false" &&
              !failed.has(errors[index + 1]?.instanceLocation ?? instanceLocation)
            : !wholes.includes(keyword),
        );
        return listIssues(
          (causes.length > 0 ? causes : errors).map(({ instanceLocation, error }) => [
            instanceLocation.split("/").slice(1).map(decodeURIComponent),
            error.replace("does not match additional properties schema", "is not allowed").replace(/\.$/, ""),
          ]),
        );
      } catch (error) {
        if (isMissingPackage(error)) throw error;
        return { problem: `The schema could not be applied: ${messageOf(error)}` };
      }
    },
  };
}

/** Schemas mix the words of several drafts and of OpenAPI, and seldom say which they mean. */
function inOneDialect(given: JsonSchema): JsonSchema {
  const node = mapChildren(modernised(given), inOneDialect);
  if (node.nullable !== true) return node;
  if (node.type === undefined || "const" in node) return { anyOf: [node, { type: "null" }] };
  return { ...node, type: [node.type, "null"].flat(), ...(Array.isArray(node.enum) && { enum: [...node.enum, null] }) };
}

function listIssues(issues: Issue[]): Checked {
  const lines = issues
    .slice(0, MAX_ISSUES)
    .map(([path, message]) => clip(path.length > 0 ? `${path.join(".")}: ${message}` : message, 400));
  if (issues.length > MAX_ISSUES) lines.push(`and ${issues.length - MAX_ISSUES} more`);
  return { problem: lines.join("; "), issues: issues.slice(0, MAX_ISSUES) };
}

/** The names of an object schema's fields. */
export function fieldsOf(json: JsonSchema): string[] {
  return isObject(json.properties) ? Object.keys(json.properties) : [];
}

/** An input's schema is never shown to a model, so it need not have a JSON form. */
export function jsonOf(input: Checker | undefined): JsonSchema {
  try {
    return input?.json ?? {};
  } catch {
    return {};
  }
}
