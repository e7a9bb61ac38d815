// Judges answers against labels, and says how far a mean of scores can be trusted.

import { canonical, isObject, type Json, type JsonSchema, toJson } from "../core/json.ts";
import { invalidOption } from "../core/options.ts";
import { fieldsOf } from "../core/schema.ts";
import { studentT, Z } from "../core/statistics.ts";
import { listed } from "../core/text.ts";
import { allows, coerce } from "../replies/coerce.ts";
import { shapesAt, shapesOf } from "../replies/shapes.ts";

/** A mean, and the range that holds the true one with 95% confidence. */
export interface Estimate {
  score: number;
  interval: [low: number, high: number];
}

/** Wilson's interval for scores that are all 0 or 1, and Student's for any others. */
export function estimateOf(scores: readonly number[]): Estimate {
  if (!scores.every((score) => score === 0 || score === 1)) return studentOf(scores);
  const { length } = scores;
  const score = meanOf(scores);
  const weight = (Z * Z) / length;
  const middle = (score + weight / 2) / (1 + weight);
  const half = (Z * Math.sqrt((score * (1 - score)) / length + weight / (4 * length))) / (1 + weight);
  return { score, interval: [Math.max(0, middle - half), Math.min(1, middle + half)] };
}

/** The mean of the differences between two scores of the same rows. */
export function differenceOf(differences: readonly number[]): Estimate {
  const { score, interval } = studentOf(differences);
  // If a few rows all changed by the same amount, their variance is zero, which would overstate the confidence.
  const least = (Z * Z * Math.abs(score)) / differences.length;
  return { score, interval: [Math.min(interval[0], score - least), Math.max(interval[1], score + least)] };
}

function studentOf(values: readonly number[]): Estimate {
  const score = meanOf(values);
  const degreesOfFreedom = values.length - 1;
  if (degreesOfFreedom === 0) return { score, interval: [-Infinity, Infinity] };
  const variance = values.reduce((sum, value) => sum + (value - score) ** 2, 0) / degreesOfFreedom;
  const half = studentT(degreesOfFreedom) * Math.sqrt(variance / values.length);
  return { score, interval: [score - half, score + half] };
}

export function meanOf(values: readonly number[]): number {
  return values.reduce((sum, value) => sum + value, 0) / values.length;
}

/**
 * What an output must match: a label converted to the output's types. For an output that is an object it is an object of
 * some of its fields, so a lone value has to be for `field`, or for the only one.
 */
export function expectedOutput(label: Json, schema: JsonSchema | undefined, field: string | undefined): Json {
  const fields = fieldsOf(schema ?? {});
  const typed = (value: Json): Json => {
    const converted = schema ? coerce(value, schema) : value;
    if (!isObject(value) || !isObject(converted)) return converted;
    // Converting drops a null for an optional field, which says that the field must be absent.
    return { ...Object.fromEntries(Object.entries(value).filter(([, item]) => item === null)), ...converted };
  };
  if (field !== undefined) {
    const value = isObject(label) && Object.hasOwn(label, field) ? (label[field] as Json) : label;
    if (fields.length === 0 || fields.includes(field)) return typed({ [field]: value });
    throw invalidOption(`The output has no field "${field}". Its fields are: ${listed(fields)}.`);
  }
  const whole = typed(label);
  if (fields.length === 0) return whole;
  if (isObject(whole) && Object.keys(whole).some((name) => fields.includes(name))) return whole as Json;
  if (fields.length === 1) return typed({ [fields[0] as string]: label });
  throw invalidOption(
    `A label is one value, and the output has the fields ${listed(fields)}. Say which it is for, with "field" or --field.`,
  );
}

/**
 * A value in the label that no output could hold, such as "1,200" for a number. Unreported, it would be scored as a
 * wrong answer.
 */
export function impossibleValueIn(wanted: Json, schema: JsonSchema): Json | undefined {
  const shapes = shapesOf(schema);
  if (!allows(shapes, wanted)) return wanted;
  const mayBeAbsent = (name: string): boolean => ![schema.required].flat().includes(name);
  return Object.entries(isObject(wanted) ? wanted : {}).find(
    ([name, value]) => !(value === null && mayBeAbsent(name)) && !allows(shapesAt(shapes, name), value),
  )?.[1];
}

/** Exact but for the space around a text, and for fields that the label does not have. */
export function matches(output: unknown, wanted: Json): boolean {
  const given = toJson(output);
  if (isObject(wanted) && isObject(given))
    return Object.entries(wanted).every(([name, value]) => same(given[name] ?? null, value));
  return same(given, wanted);
}

function same(given: unknown, wanted: unknown): boolean {
  if (typeof given === "string" && typeof wanted !== "object") return given.trim() === String(wanted).trim();
  return canonical(given) === canonical(wanted);
}
