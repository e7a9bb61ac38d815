import { isObject, type Json } from "../core/json.ts";

/** Gives the field that a column's name stands for, if any. */
export type FieldFinder = (name: string) => string | undefined;

/** A name without what people vary: case, spaces, separators and the way accents are stored. */
export function looseName(name: string): string {
  return name
    .normalize("NFKC")
    .toLowerCase()
    .replace(/[\s_.\p{Pd}\p{Cf}]/gu, "");
}

export function fieldFinder(fields: readonly string[]): FieldFinder {
  const exact = new Set(fields);
  const loose = new Map(fields.map((field) => [looseName(field), field]));
  return (name) => (exact.has(name) ? name : loose.get(looseName(name)));
}

/** Spells each name as its field does, unless another of the names is that field exactly. */
export function asFields(names: readonly string[], fieldOf: FieldFinder): string[] {
  const taken = new Set(names);
  return names.map((name) => {
    const field = fieldOf(name);
    return field === undefined || taken.has(field) ? name : field;
  });
}

/** The positions of the first two names that are equal. */
function firstRepeat(names: readonly string[]): [number, number] | undefined {
  const seen = new Map<string, number>();
  for (const [index, name] of names.entries()) {
    const earlier = seen.get(name);
    if (earlier !== undefined) return [earlier, index];
    seen.set(name, index);
  }
  return undefined;
}

/** Spells an object's keys as their fields do. Throws if two keys stand for one field. */
export function withFieldNames(value: Json, fields: readonly string[], fieldOf: FieldFinder): Json {
  if (!isObject(value) || fields.every((field) => Object.hasOwn(value, field))) return value;
  const keys = Object.keys(value);
  const names = asFields(keys, fieldOf);
  const repeat = firstRepeat(names);
  if (repeat) {
    throw new Error(`The keys "${keys[repeat[0]]}" and "${keys[repeat[1]]}" could both be "${names[repeat[0]]}".`);
  }
  return Object.fromEntries(Object.values(value).map((item, index) => [names[index], item]));
}
