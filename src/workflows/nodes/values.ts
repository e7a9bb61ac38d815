// The nodes that only move values about, and so finish at once.
import { asText, canonical, type Json } from "../../core/json.ts";
import { clip } from "../../core/text.ts";
import { fill } from "../../prompts/template.ts";
import { exactNumber } from "../../replies/numbers.ts";
import { NAME, type Node, type NodeLogic } from "../document.ts";
import { type Port, problemWith, VALUE_TYPES } from "../ports.ts";

const setting = (port: Port): Port => ({ ...port, optional: true, fixed: true });

/** The field of the workflow's input that an input node reads. */
export const fieldOf = ({ id, config }: Node): string => (config.field as string | undefined) ?? id;

export const input: NodeLogic = {
  kind: "nodeType",
  name: "input",
  description: "Gives the field of the workflow's input that is named like the node.",
  inputs: {
    type: setting({ type: "string", schema: { enum: VALUE_TYPES }, description: 'The default is "string".' }),
    field: setting({ type: "string", schema: { minLength: 1 }, description: "The field, if it is not the node's id." }),
    description: setting({ type: "string", description: "What the field holds." }),
    default: setting({ type: "any", description: "Stands in when the field is missing." }),
    optional: setting({ type: "boolean", description: "Lets the field be missing, which skips what hangs on it." }),
  },
  outputs: { value: { type: "string" } },
  portsFor(config) {
    const type = config.type === undefined ? "string" : (VALUE_TYPES.find((each) => each === config.type) ?? "any");
    return { outputs: { value: { type, optional: config.optional === true && config.default === undefined } } };
  },
  check({ id, config, outputs }, report) {
    const problem = config.default !== undefined && problemWith(outputs.value as Port, config.default);
    if (problem) report("invalid_value", { node: id, port: "default" }, `${problem}.`);
  },
  start: ({ value, default: fallback }) => ({ values: { value: value === undefined ? fallback : value } }),
};

export const output: NodeLogic = {
  kind: "nodeType",
  name: "output",
  description: "Puts its value in the workflow's result, under the node's id.",
  inputs: { value: { type: "any" } },
  outputs: {},
  start: ({ value }) => ({ values: { value } }),
};

function placeholdersIn(text: Json | undefined): string[] {
  const matches = typeof text === "string" ? [...text.matchAll(/\{([^{}]{1,64})\}/g)] : [];
  return matches.map((match) => match[1] as string).filter((name) => NAME.test(name));
}

const isReserved = (name: string): boolean => name === "template" || name === "after";

export const template: NodeLogic = {
  kind: "nodeType",
  name: "template",
  description: "Fills a text. Each {name} in it is an input port.",
  inputs: { template: { type: "string", fixed: true, description: "The text, with its {placeholders}." } },
  outputs: { text: { type: "string" } },
  portsFor({ template: text }) {
    const names = placeholdersIn(text).filter((name) => !isReserved(name));
    return { inputs: Object.fromEntries(names.map((name) => [name, { type: "any" }])) };
  },
  check({ id, config }, report) {
    const fault = (message: string): void => report("invalid_value", { node: id, port: "template" }, message);
    for (const name of new Set(placeholdersIn(config.template))) {
      if (isReserved(name)) fault(`{${name}} is the name of another port. Rename the placeholder.`);
      if (String(config.template).includes(`{{${name}}}`)) fault(`write {${name}}, with single braces.`);
    }
  },
  start: ({ template: text, ...fields }) => ({ values: { text: fill(text as string, fields) } }),
};

/** A model's "Yes " is the "yes" that was meant, and its "3" is 3. */
const plain = (value: Json): string => (typeof value === "string" ? value.trim() : canonical(value)).toLowerCase();
const same = (value: Json, operand: Json): boolean => plain(value) === plain(operand);

function numberIn(value: Json): number {
  const number = typeof value === "string" ? exactNumber(value.trim()) : value;
  if (typeof number !== "number") throw new Error(`${clip(JSON.stringify(value), 80)} is not a number.`);
  return number;
}

function isTruthy(value: Json): boolean {
  if (typeof value === "object" && value !== null) return Object.keys(value).length > 0;
  return !["", "false", "no", "0", "null"].includes(plain(value));
}

const TESTS: Readonly<Record<string, (value: Json, operand: Json) => boolean>> = {
  equals: same,
  contains: (value, operand) =>
    Array.isArray(value) ? value.some((item) => same(item, operand)) : plain(asText(value)).includes(plain(operand)),
  oneOf: (value, operand) => (operand as Json[]).some((item) => same(value, item)),
  above: (value, operand) => numberIn(value) > numberIn(operand),
  below: (value, operand) => numberIn(value) < numberIn(operand),
};

export const branch: NodeLogic = {
  kind: "nodeType",
  name: "branch",
  description: "Passes its value on by true if it meets every test that is given, and otherwise by false.",
  inputs: {
    value: { type: "any", description: "With no test, it is false if it is empty, false, no, 0 or null." },
    equals: { type: "any", optional: true, description: "Case and outer spaces do not count." },
    contains: { type: "any", optional: true, description: "A part of a text, or an item of a list." },
    oneOf: { type: "array", optional: true },
    above: { type: "number", optional: true },
    below: { type: "number", optional: true },
  },
  outputs: { true: { type: "any", optional: true }, false: { type: "any", optional: true } },
  start({ value = null, ...operands }) {
    const tests = Object.entries(operands);
    const met = tests.length === 0 ? isTruthy(value) : tests.every(([name, operand]) => TESTS[name]?.(value, operand));
    return { values: { [String(met)]: value } };
  },
};
