import { isObject, type JsonSchema } from "../../core/json.ts";
import { checkOptions, either, is, type Rules } from "../../core/options.ts";
import { FILE_FORMAT } from "../input-file.ts";
import { Cursor, invalidSignature } from "./cursor.ts";
import { membersOf, readType, WORD } from "./field-type.ts";

interface DescribedField {
  /** The default is `str`. */
  readonly type?: string;
  readonly description?: string;
}

interface SignatureObject {
  /** Each field's type, or its type and description. */
  readonly inputs: Readonly<Record<string, string | DescribedField>>;
  readonly outputs: Readonly<Record<string, string | DescribedField>>;
  readonly instructions?: string;
}

/** What goes in and what comes out: `"question -> answer: int"`, or an object, which can add descriptions. */
export type Signature = string | SignatureObject;

export interface Field {
  name: string;
  schema: JsonSchema;
  /** Whether its type allows None. */
  optional: boolean;
  description?: string;
}

export interface ParsedSignature {
  inputs: Field[];
  outputs: Field[];
  instructions?: string;
  /** The signature on one line. */
  text: string;
}

type Side = "input" | "output";

const objectRules: Rules<SignatureObject> = { inputs: is.object, outputs: is.object, instructions: is.text };
const fieldRules: Rules<DescribedField> = { type: is.text, description: is.text };
const NAME_ADVICE = "A name has letters, digits and _, and does not start with a digit.";

export function parseSignature(signature: Signature): ParsedSignature {
  if (typeof signature === "string") return parseText(signature);
  if (isObject(signature)) return parseObject(signature);
  throw invalidSignature('A signature is a text such as "question -> answer", or an object { inputs, outputs }.');
}

function parseText(text: string): ParsedSignature {
  const cursor = new Cursor(text, "The signature");
  const names = new Set<string>();
  const readSide = (side: Side): Field[] => {
    const fields: Field[] = [];
    do {
      const name = readName(cursor, side, names);
      fields.push(fieldOf(name, cursor.take(":") ? readFieldType(cursor, side) : { type: "string" }));
    } while (cursor.take(","));
    return fields;
  };
  const inputs = readSide("input");
  if (!cursor.take("->")) cursor.fail(adviceAfter(cursor, "input"));
  const outputs = readSide("output");
  if (!cursor.ended) cursor.fail(adviceAfter(cursor, "output"));
  return { inputs, outputs, text: text.trim().replace(/\s+/g, " ") };
}

function adviceAfter(cursor: Cursor, side: Side): string {
  if (cursor.ended) return 'The outputs are missing. Add them after an arrow, as in "question -> answer".';
  if (cursor.peek(/-*\s*>|=+>|→|<-/y))
    return side === "input" ? 'Write the arrow as "->".' : "A signature has only one arrow.";
  if (cursor.peek(WORD)) return 'Put "," between fields, ":" before a type, and "_" between the words of a name.';
  if (cursor.peek("?")) return "Write a field that may be missing as name: Optional[str].";
  if (cursor.peek("(")) return "Bounds go in square brackets, as in int[1, 5]. Descriptions need the object form.";
  return `${side === "input" ? '"," or "->"' : '"," or the end'} should come here. ${NAME_ADVICE}`;
}

function parseObject(signature: SignatureObject): ParsedSignature {
  checkOptions("The signature", signature, objectRules, ["inputs", "outputs"]);
  const names = new Set<string>();
  const readSide = (side: Side): [fields: Field[], text: string] => {
    const entries = Object.entries(signature[`${side}s`]);
    if (entries.length === 0) throw invalidSignature(`The signature needs at least one ${side}.`);
    const texts: string[] = [];
    const fields = entries.map(([key, given]) => {
      checkOptions("The signature", { [key]: given }, { [key]: either(is.text, is.object) }, [key]);
      const described = typeof given === "string" ? { type: given } : given;
      checkOptions(`The ${side} "${key}"`, described, fieldRules);
      const { type = "str", description } = described;
      const name = readWhole(key, `The name of an ${side}`, NAME_ADVICE, (cursor) => readName(cursor, side, names));
      const schema = readWhole(type, `The type of "${name}"`, "The type should end here.", (cursor) =>
        readFieldType(cursor, side),
      );
      texts.push(described.type ? `${name}: ${type}` : name);
      return { ...fieldOf(name, schema), description };
    });
    return [fields, texts.join(", ")];
  };
  const [inputs, before] = readSide("input");
  const [outputs, after] = readSide("output");
  return { inputs, outputs, instructions: signature.instructions, text: `${before} -> ${after}` };
}

function readWhole<T>(text: string, subject: string, advice: string, read: (cursor: Cursor) => T): T {
  const cursor = new Cursor(text, subject);
  const value = read(cursor);
  return cursor.ended ? value : cursor.fail(advice);
}

function readName(cursor: Cursor, side: Side, taken: Set<string>): string {
  const { place } = cursor;
  const name = cursor.expect(WORD, `The name of an ${side} should come here. ${NAME_ADVICE}`);
  if (taken.has(name)) cursor.fail(`There is already a field "${name}". Give this one another name.`, place);
  if (name in Object.prototype) cursor.fail(`Every object has a "${name}". Give this field another name.`, place);
  taken.add(name);
  return name;
}

function readFieldType(cursor: Cursor, side: Side): JsonSchema {
  const { place } = cursor;
  const schema = readType(cursor);
  if (!JSON.stringify(schema).includes(`"format":"${FILE_FORMAT}"`)) return schema;
  if (side === "output") cursor.fail("Only an input can be a file. For a path, use str.", place);
  const isFiles = ({ type, format, items }: JsonSchema): boolean =>
    type === "null" || ((items as JsonSchema | undefined)?.format ?? format) === FILE_FORMAT;
  if (!membersOf(schema).every(isFiles)) cursor.fail("Files go in file, list[file], or an Optional of either.", place);
  return schema;
}

function fieldOf(name: string, schema: JsonSchema): Field {
  return { name, schema, optional: membersOf(schema).some(({ type }) => type === "null") };
}
