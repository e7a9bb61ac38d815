import { TreadleError } from "./errors.ts";
import { isObject } from "./json.ts";

/** What an option's value must be: a test, and the words for it. */
export type Rule = readonly [test: (value: unknown) => boolean, expected: string];

/** A rule for every option of `T`, so that the compiler notices an option without one. */
export type Rules<T> = { readonly [K in keyof T]-?: Rule };

export const is = {
  anything: [() => true, "anything"],
  text: [(value) => typeof value === "string", "a string"],
  name: [(value) => typeof value === "string" && value !== "", "a non-empty string"],
  flag: [(value) => typeof value === "boolean", "true or false"],
  number: [(value) => Number.isFinite(value), "a number"],
  positive: [(value) => typeof value === "number" && value > 0, "a number above 0"],
  amount: [(value) => typeof value === "number" && value >= 0, "a number, 0 or more"],
  count: [(value) => Number.isSafeInteger(value) && (value as number) >= 0, "a whole number, 0 or more"],
  positiveCount: [(value) => Number.isSafeInteger(value) && (value as number) > 0, "a whole number above 0"],
  function: [(value) => typeof value === "function", "a function"],
  object: [isObject, "an object"],
  list: [Array.isArray, "an array"],
  names: [(value) => Array.isArray(value) && value.every((item) => typeof item === "string"), "an array of strings"],
} as const satisfies Record<string, Rule>;

export function oneOf(...values: string[]): Rule {
  return [(value) => values.includes(value as string), values.map((value) => `"${value}"`).join(" or ")];
}

export function either(...rules: Rule[]): Rule {
  return [(value) => rules.some(([test]) => test(value)), rules.map(([, expected]) => expected).join(", or ")];
}

/** Refuses an unknown option, a value of the wrong kind and a missing `required` one, each by name. */
export function checkOptions(
  owner: string,
  options: unknown,
  rules: Readonly<Record<string, Rule>>,
  required: readonly string[] = [],
): void {
  if (!isObject(options)) throw invalidOption(`${owner} takes an object of options.`);
  for (const name in options) {
    const rule = Object.hasOwn(rules, name) ? rules[name] : undefined;
    if (!rule) {
      throw invalidOption(`${owner} has no option "${name}". Its options are: ${Object.keys(rules).join(", ")}.`);
    }
    // The value is left out of the message: it could be a key.
    if (options[name] !== undefined && !rule[0](options[name])) {
      throw invalidOption(`${owner}: "${name}" must be ${rule[1]}.`);
    }
  }
  for (const name of required) {
    if (options[name] === undefined) throw invalidOption(`${owner} needs "${name}": ${rules[name]?.[1]}.`);
  }
}

export function invalidOption(message: string): TreadleError {
  return new TreadleError("invalid_option", message);
}
