// Whether a number was read somewhere, or can have been worked out.

/** Counts, and the factors between units, which a task seldom spells in digits. */
const COMMON = [...Array.from({ length: 13 }, (_, n) => n), 24, 30, 52, 60, 100, 365, 1000];
/** Bounds the search, which is quadratic in this. */
const MAX_KNOWN = 400;
const NUMBER = /\d+(?:[.,]\d+)*/g;

export function isCommon(number: number): boolean {
  return COMMON.includes(number);
}

/** Each number in a text, read with a decimal point and with a decimal comma, and each group of its digits. */
export function numbersIn(text: string): number[] {
  const readings = (text.match(NUMBER) ?? []).flatMap((written) => [
    written.replaceAll(",", ""),
    written.replaceAll(".", "").replace(",", "."),
    ...written.split(","),
  ]);
  return [...new Set(readings.map(Number))].filter(Number.isFinite);
}

export function lastNumberIn(text: string): number | undefined {
  return numbersIn(text.match(NUMBER)?.at(-1) ?? "")[0];
}

/** Those that a change of unit leaves as they are. */
export function significantDigits(number: number): string {
  return Math.abs(number)
    .toExponential()
    .replace(/\.|e.*/g, "");
}

/**
 * Whether `target` is in `sources`, is a small count, or follows from them by arithmetic: in one step, as the sum of a
 * few, or through the numbers of the model's `working`, each of which must follow in the same way.
 */
export function canBeDerived(target: number, sources: string, working: string): boolean {
  const known = numbersIn(sources);
  if (known.some((number) => isNear(number, target))) return true;
  const usable = known.slice(-MAX_KNOWN);
  for (const number of numbersIn(working).slice(-MAX_KNOWN)) if (follows(number, usable)) usable.push(number);
  return follows(Math.abs(target), usable);
}

/** Whether one operation on the numbers of `sources` gives it. A slip in arithmetic seldom lands on such a number. */
export function isOneStepFrom(target: number, sources: string): boolean {
  return followsInOneStep(Math.abs(target), numbersIn(sources).slice(-MAX_KNOWN));
}

function followsInOneStep(target: number, known: readonly number[]): boolean {
  const operands = [...known, ...COMMON];
  const isResult = (a: number, b: number): boolean =>
    [a + b, Math.abs(a - b), a * b, a / b, b / a, (a * b) / 100].some((result) => isNear(result, target));
  return isCommon(target) || known.some((a) => operands.some((b) => isResult(a, b)));
}

function follows(target: number, known: readonly number[]): boolean {
  if (followsInOneStep(target, known)) return true;
  const sums = new Set(known.flatMap((a, nth) => known.slice(0, nth).map((b) => (a + b).toFixed(6))));
  return known.some((c) => sums.has((target - c).toFixed(6)));
}

/** A fraction may have been rounded to two places. */
function isNear(exact: number, written: number): boolean {
  return Math.abs(exact - Math.abs(written)) < (Number.isInteger(written) ? 1e-9 : 0.005);
}
