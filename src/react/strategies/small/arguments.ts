// Which of a call's arguments nobody gave.
import { isObject, type JsonObject, type JsonSchema } from "../../../core/json.ts";
import { listOf } from "../../../replies/keywords.ts";
import { parseWhole } from "../../../replies/loose-json.ts";
import { type Evidence, isNamedAsId, type Leaf, leavesOf, looksLikeId, mentions, wordsOf } from "../evidence.ts";
import { isCommon, numbersIn, significantDigits } from "./numbers.ts";

export interface Argument extends Leaf {
  /** The argument that holds it, which is not `key` if it is nested. */
  name: string;
  optional: boolean;
  /** It is one of a list of values. */
  isChoice: boolean;
  /** It names a record, and so can only be known and never inferred. */
  isId: boolean;
}

/** The values in a call that the model had to think of itself: all but flags and defaults. */
export function argumentsOf(args: JsonObject, { properties, required }: JsonSchema, evidence: Evidence): Argument[] {
  return Object.entries(args).flatMap(([name, value]) => {
    const schema = isObject(properties) && isObject(properties[name]) ? properties[name] : {};
    if (schema.default === value) return [];
    const optional = !listOf(required).includes(name);
    const leaves = leavesOf(value, name).filter((leaf) => typeof leaf.value !== "boolean");
    const isChoice = JSON.stringify(schema).includes('"enum":');
    return leaves.map((leaf) => ({
      ...leaf,
      name,
      optional,
      isChoice,
      isId:
        !isChoice && !isDefinedIn(args, leaf, name) && (isPlaceholder(leaf) ? !optional : isId(leaf, schema, evidence)),
    }));
  });
}

/** An id that a call gives to a part of what it describes, and refers to elsewhere, as a graph does for its nodes. */
function isDefinedIn(args: JsonObject, { key, value }: Leaf, argument: string): boolean {
  if (key !== "id" || key === argument || looksLikeId(value) || typeof value !== "string") return false;
  return leavesOf(args).some((other) => other.key !== key && mentions(String(other.value), value));
}

/** A value that is made from its argument's own name, such as `checkout_host` for `host`. */
function isPlaceholder({ key, value }: Leaf): boolean {
  return (
    /^[<{]?[\p{L}]+(?:[_-][\p{L}]+)*[>}]?$/u.test(String(value)) &&
    wordsOf(String(value)).includes(wordsOf(key)[0] ?? "")
  );
}

/** A few words that end in their argument's name, such as "Mara's booking reference" for `bookingRef`. */
export function describesItself({ key, value }: Leaf): boolean {
  const [noun, words] = [wordsOf(key).at(-1), String(value).toLowerCase().split(" ")];
  return (
    noun !== undefined &&
    words.length > 1 &&
    words.length <= 5 &&
    new RegExp(`^${noun}\\p{L}*$`, "u").test(words.at(-1) ?? "")
  );
}

/** The "Order" and the "9" of `order: "Order 9"`. */
export function labelAndId({ key, value }: Leaf): { label: string; id: string } | undefined {
  const [, label, id] = /^(\p{L}+) #?(\S*\d\S*)$/u.exec(String(value)) ?? [];
  return label && id && wordsOf(key).includes(label.toLowerCase()) ? { label, id } : undefined;
}

function isId({ key, value }: Leaf, { description, format }: JsonSchema, evidence: Evidence): boolean {
  if (isNamedAsId(key) || looksLikeId(value) || format === "uuid" || format === "email") return true;
  if (
    wordsOf(String(description ?? ""))
      .slice(0, 4)
      .includes("id")
  )
    return true;
  return fieldValues(evidence, key).some(looksLikeId);
}

/** The texts that results have given under this name. */
function fieldValues({ results }: Evidence, key: string): string[] {
  const marker = `${JSON.stringify(key)}:"`;
  return results.flatMap(({ text }) => text.split(marker).slice(1, 2)).map((rest) => rest.split('"', 1)[0] ?? "");
}

/** The values of the optional arguments of which nothing was given. A made-up id is not left out, but has to be looked up. */
export function inventedOptions(args: readonly Argument[], evidence: Evidence): Argument[] {
  const options = evidence.hasFiles ? [] : args.filter(({ optional, isId }) => optional && !isId);
  const told = options.length > 0 ? evidence.text.toLowerCase() : "";
  const isGiven = (each: Argument): boolean =>
    isPlaceholder(each) ? mentions(evidence.text, each.value) : mayComeFrom(told, each.value);
  const given = new Set(options.filter(isGiven).map(({ name }) => name));
  return options.filter(({ name }) => !given.has(name));
}

/** The field under which results give this id, if that is always another one than the argument's. */
export function otherKindOfId({ key, value }: Argument, evidence: Evidence): string | undefined {
  if (!isNamedAsId(key)) return undefined;
  const fields = evidence
    .resultsWith(value)
    .flatMap(({ text }) => leavesOf(parseWhole(text) ?? null))
    .flatMap((leaf) => (leaf.value === value ? leaf.key : []));
  const [noun] = wordsOf(key).slice(-2, -1);
  const isOther = (field: string): boolean =>
    isNamedAsId(field) && wordsOf(field).length > 1 && !wordsOf(field).includes(noun ?? "id");
  return fields.every(isOther) ? fields[0] : undefined;
}

/** Lenient, since a small model that is doubted may give up a right value: "$200,000" gives 200000, and "5%" 0.05. */
export function mayComeFrom(said: string, value: Leaf["value"]): boolean {
  const written = String(value).toLowerCase();
  if (typeof value === "number") {
    return isCommon(value) || numbersIn(said).some((number) => significantDigits(number) === significantDigits(value));
  }
  return said.includes(written) || (written.match(/[\p{L}\d]{3,}/gu)?.some((word) => said.includes(word)) ?? true);
}
