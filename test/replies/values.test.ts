import { describe, expect, test } from "vitest";
import type { Json, JsonSchema } from "../../src/core/json.ts";
import { coerce } from "../../src/replies/coerce.ts";
import { readValue } from "../../src/replies/value.ts";

const integer = { type: "integer" };
const string = { type: "string" };
const integers = { type: "array", items: integer };
const mood = { enum: ["good", "bad"] };
const point = { type: "object", properties: { x: integer, y: integer }, required: ["x"] };
const tree = {
  $ref: "#/$defs/t",
  $defs: { t: { properties: { n: integer, kids: { items: { $ref: "#/$defs/t" } } } } },
};
const tagged = {
  oneOf: [{ properties: { kind: { const: "n" }, v: integer } }, { properties: { kind: { const: "s" }, v: string } }],
};

describe("coerce", () => {
  test.each<[Json, JsonSchema, Json]>([
    [" 12 ", integer, 12],
    ["False", { type: "boolean" }, false],
    ["null", { type: ["integer", "null"] }, null],
    [12, string, "12"],
    ["GOOD", mood, "good"],
    ['["1", 2]', integers, [1, 2]],
    ["{'x': '1'}", point, { x: 1 }],
    [{ x: 1, y: null }, point, { x: 1 }],
    [{ kids: [{ n: "1" }] }, tree, { kids: [{ n: 1 }] }],
    [{ kind: "n", v: "1" }, tagged, { kind: "n", v: 1 }],
    [{ x: "1", z: "2" }, { allOf: [point, { properties: { z: integer } }] }, { x: 1, z: 2 }],
    [["1", 2], { type: "array", prefixItems: [integer, string] }, [1, "2"]],
    [{ a: "1" }, { type: "object", additionalProperties: integer }, { a: 1 }],
  ])("turns %j into what its schema wants", (value, schema, expected) => {
    expect(coerce(value, schema)).toEqual(expected);
  });

  test.each<[Json, JsonSchema]>([
    ["", integer],
    ["2.5", integer],
    ["0x10", integer],
    ["1,000", integer],
    ["1e999", { type: "number" }],
    ["12345678901234567890", integer],
    ["9007199254740993", { type: "number" }],
    [2 ** 64, string],
    ["yes", { type: "boolean" }],
    ["12", { anyOf: [integer, string] }],
    ["null", { type: ["string", "null"] }],
    ["[1, 2", integers],
    ["1", integers],
    [{ x: null }, point],
    [{ kind: "s", v: "1" }, tagged],
    ["1", {}],
    ["1", { $ref: "#" }],
  ])("leaves %j as it is", (value, schema) => {
    expect(coerce(value, schema)).toEqual(value);
  });

  test("treats __proto__ as an ordinary key", () => {
    const value = coerce('{"__proto__": {"admin": true}, "x": "1"}', point);
    expect(Object.getPrototypeOf(value)).toBe(Object.prototype);
    expect(JSON.stringify(value)).toBe('{"__proto__":{"admin":true},"x":1}');
  });
});

describe("readValue", () => {
  test.each<[string, JsonSchema, Json]>([
    ["It is {x: '1',} as asked.", point, { x: 1 }],
    ['Fill in {name} [1]. Given {"q": 2}, I get {"x": 1}', point, { x: 1 }],
    ['Not {"x": 0} but:\n```json\n{"x": 1}\n```', point, { x: 1 }],
    ["As shown in [1], they are [2, 3].", integers, [2, 3]],
    ["**42**.", integer, 42],
    ['{"answer": "42"}', integer, 42],
    ["True.", { type: "boolean" }, true],
    ["Good.", mood, "good"],
    ['"a\\nb"', string, "a\nb"],
    ['"Hi," she said.', string, '"Hi," she said.'],
    ["1.10", string, "1.10"],
    ['{"x": 1}', string, '{"x": 1}'],
  ])("finds the value in %j", (text, schema, value) => {
    expect(readValue(text, schema)).toEqual({ value });
  });

  test.each<[string, JsonSchema, RegExp]>([
    ["", string, /empty/],
    ['"half a sen', string, /cut off/],
    ["[1, 2", {}, /cut off/],
    ['{"inner": {"x": 1}, "x": 2', point, /cut off/],
    ['{"x": 1} No, rather {"x": 2', point, /cut off/],
    ['{"a": oops, "inner": {"x": 1}}', point, /could not be read/],
    ['Either {"x": 1} or {"x": 2}.', point, /several/],
    ["I could not find order 42.", integer, /value alone/],
    ["Nothing was found [1].", integers, /no JSON/],
    [JSON.stringify(point), point, /repeats the schema/],
  ])("says what is wrong with %j", (text, schema, problem) => {
    expect(readValue(text, schema)).toEqual({ problem: expect.stringMatching(problem) });
  });
});
