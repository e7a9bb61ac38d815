import type { JsonSchema } from "../../../core/json.ts";

const LARGEST = Number.MAX_SAFE_INTEGER;
const FRACTION = '("." [0-9]{1,16})?';

/** The whole numbers within a schema's bounds, exactly, in GBNF. */
export function integerPattern(schema: JsonSchema): string {
  const low = Math.max(
    Math.ceil(bound(schema.minimum, -LARGEST)),
    Math.floor(bound(schema.exclusiveMinimum, -Infinity)) + 1,
  );
  const high = Math.min(
    Math.floor(bound(schema.maximum, LARGEST)),
    Math.ceil(bound(schema.exclusiveMaximum, Infinity)) - 1,
  );
  if (low > high) return integerPattern({});
  const sides = [];
  if (low < 0) sides.push(`"-" (${naturals(Math.max(1, -high), -low)})`);
  if (high >= 0) sides.push(naturals(Math.max(0, low), high));
  return sides.join(" | ");
}

/** The numbers within a schema's bounds, once those are widened to whole numbers. */
export function numberPattern(schema: JsonSchema): string {
  const low = Math.floor(bound(schema.minimum ?? schema.exclusiveMinimum, -LARGEST));
  const high = Math.ceil(bound(schema.maximum ?? schema.exclusiveMaximum, LARGEST));
  if (low > high) return numberPattern({});
  const sides = [];
  if (low < 0) sides.push(`"-" (${decimals(Math.max(0, -high), -low)})`);
  if (high >= 0) sides.push(decimals(Math.max(0, low), high));
  return sides.join(" | ");
}

function bound(value: unknown, otherwise: number): number {
  return typeof value === "number" ? Math.min(LARGEST, Math.max(-LARGEST, value)) : otherwise;
}

function decimals(low: number, high: number): string {
  const last = `"${high}" ".0"?`;
  if (low === high) return last;
  const exponent = high === LARGEST && low === 0 ? " ([eE] [-+]? [0-9]{1,2})?" : "";
  return `(${naturals(low, high - 1)}) ${FRACTION}${exponent} | ${last}`;
}

function naturals(low: number, high: number): string {
  const [first, last] = [String(low), String(high)];
  if (first.length === last.length) return between(first, last);
  const ranges = [between(first, "9".repeat(first.length)), between("1".padEnd(last.length, "0"), last)];
  if (last.length - first.length > 1) ranges.push(`[1-9] [0-9]{${first.length},${last.length - 2}}`);
  return ranges.join(" | ");
}

/** The strings of digits from `low` to `high`, which have the same length. */
function between(low: string, high: string): string {
  const [from, to, rest] = [Number(low[0]), Number(high[0]), low.length - 1];
  if (rest === 0) return `[${from}-${to}]`;
  const [zeros, nines] = ["0".repeat(rest), "9".repeat(rest)];
  if (low.endsWith(zeros) && high.endsWith(nines)) return `[${from}-${to}] [0-9]{${rest}}`;
  if (from === to) return `"${from}" (${between(low.slice(1), high.slice(1))})`;
  const ranges = [between(low, from + nines), between(to + zeros, high)];
  if (to - from > 1) ranges.push(between(from + 1 + zeros, to - 1 + nines));
  return ranges.join(" | ");
}
