import { expect, test } from "vitest";
import { z } from "zod";
import { blankOf, readDraft, TypedText } from "../../inspector/src/form/draft.ts";
import { fieldsOf, fittedTo, hintsOf, shapeOf } from "../../inspector/src/form/schema.ts";

const part = z.object({
  name: z.string(),
  get parts() {
    return z.array(part).optional();
  },
});
const order = z.toJSONSchema(
  z.object({
    amount: z.number().min(1).max(500).default(20),
    note: z.string().nullable(),
    tags: z.array(z.enum(["gift", "rush"])),
    insured: z.boolean().optional(),
    either: z.union([z.string(), z.number()]).optional(),
    part,
  }),
  { io: "input" },
);
const shapesOf = (schema: any) => fieldsOf(shapeOf(schema, schema), {}).map((field) => shapeOf(field.schema, schema));

test("each field of a schema gets its control, with its limits and its default", () => {
  const shapes = shapesOf(order);
  expect(shapes.map(({ kind }) => kind)).toEqual(["number", "text", "list", "choice", "json", "object"]);
  expect(shapes[1]!.nullable).toBe(true);
  expect(hintsOf(shapes[0]!)).toEqual(["at least 1", "at most 500", "20 by default"]);
  expect(blankOf(order, order)).toEqual({ amount: 20, note: null, tags: [], part: {} });
});

test("a value whose schema is unknown still gets controls", () => {
  const kinds = shapesOf(fittedTo({}, { to: "Ada", cents: 5, now: true, list: [1] })).map(({ kind }) => kind);
  expect(kinds).toEqual(["text", "number", "choice", "json"]);
});

test("what was typed is never rounded or dropped, and each problem has its place", () => {
  const draft = { note: "", tags: ["gift"], part: { name: "Lamp" }, extra: 1 };
  const withAmount = (text: string) => readDraft({ ...draft, amount: new TypedText(text, "number") }, order);
  expect(withAmount(" 12.50 ")).toEqual({ value: { ...draft, amount: 12.5 }, issues: [] });
  for (const text of ["12,5", "0x10", "9007199254740993", "ten"])
    expect(withAmount(text).issues.map(([path]) => path)).toEqual([["amount"]]);
  const { issues } = readDraft({ ...draft, tags: [undefined], either: new TypedText("{", "json"), part: {} }, order);
  expect(issues.map(([path]) => path.join("."))).toEqual(["tags.0", "either", "part.name"]);
});
