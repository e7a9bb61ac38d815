import { readFileSync, writeFileSync } from "node:fs";
import { Validator } from "@cfworker/json-schema";
import fc from "fast-check";
import { validateWorkflow, workflow } from "treadle";
import { describe, expect, test } from "vitest";
import { z } from "zod";
import shop from "../../examples/workflow/shop.ts";
import support from "../../examples/workflow/support.json" with { type: "json" };
import { workflowSchema } from "../../src/workflows/describe.ts";
import { nodeTypesWith } from "../../src/workflows/nodes/index.ts";
import { spy } from "../support/agents.ts";
import { ROOT } from "../support/processes.ts";
import { flow, text } from "./support.ts";

const tools = [spy("pay", { input: z.object({ amount: z.number() }) })];
const faultsOf = (json: unknown) =>
  validateWorkflow(json, { tools }).map(({ code, node, port }) => [code, node, port].filter(Boolean).join(" "));

/** Beside a sound input `q` and a sound output. */
const beside = (nodes: Parameters<typeof flow>[0], ...edges: string[]) =>
  flow({ q: "input", out: "output", ...nodes }, "q > out", ...edges);

describe("validation", () => {
  test("reports every fault at once, each with its node and port", () => {
    const json = flow(
      { q: "input", a: { is: "agent", max_iterations: 3, mode: "endless" }, b: "modle", out: "output" },
      "q.value > a.maxIterations",
      "a.answer > out.value",
      "b.answer > ghost.value",
    );
    expect(validateWorkflow(json).map(({ message }) => message)).toEqual([
      'node "a", port "max_iterations": it cannot be set. Did you mean "maxIterations"?',
      expect.stringMatching(/^node "a", port "mode": .*"short","long"/),
      'node "b": there is no type "modle". Did you mean "model"?',
      'edges[0], node "a", port "maxIterations": it takes the type integer, but "q.value" gives string.',
      expect.stringMatching(/^edges\[1\], node "a", port "answer": .* The outputs are: finalAnswer, trace/),
      'edges[2], node "ghost", port "value": there is no such node. The nodes are: q, a, b, out.',
      'node "a", port "task": it has no value. Add an edge to "a.task", or set it in "config".',
    ]);
    expect(() => workflow(json)).toThrow("The workflow has 7 faults:");
  });

  const pay = { is: "tool", name: "pay" };
  const agent = { is: "agent", task: "Go." };
  test.each<[string, unknown]>([
    ["cycle b x", beside({ a: text("{x}"), b: text("{x}") }, "a > b", "b > a")],
    ["cycle a after", beside({ a: text("x") }, "a > a.after")],
    ["missing_input t name", beside({ t: text("Hi {name}") })],
    ["invalid_value t template", beside({ t: text("Hi {{name}}") }, "q > t")],
    ["invalid_value t template", beside({ t: text("{after}") })],
    ["invalid_value n default", beside({ n: { is: "input", type: "number", default: "x" } })],
    ["invalid_value a model", beside({ a: { ...agent, model: { model: "m", apiKey: "k" } } })],
    ["invalid_value a sampling", beside({ a: { ...agent, sampling: { temprature: 0 } } })],
    ["invalid_value a output", beside({ a: { ...agent, output: { n: "int" } } })],
    ["conflict a task", beside({ a: agent }, "q > a.task")],
    ["conflict a output", beside({ a: agent }, "q > a.output")],
    ["conflict out value", beside({ t: text("x") }, "t > out")],
    ["conflict p tool", beside({ a: agent, p: { ...pay, args: {} } }, "p.tool > a.tools")],
    ["conflict h tools", beside({ h: "tool_hub", p: pay }, "p.tool > h.tools", "q > p.after")],
    ["conflict pay name", beside({ pay: { is: "tool_hub", tools: ["pay"] } })],
    ["type_mismatch a tools", beside({ a: agent }, "q > a.tools")],
    [
      "unknown_field a finalAnswer",
      beside({ a: { ...agent, output: { n: "integer" } }, o: "output" }, "a.finalAnswer.m > o"),
    ],
    ["unknown_field q value", beside({ o: "output" }, "q.value.length > o")],
    ["unknown_field p args", beside({ p: { ...pay, args: { amount: 1, tip: 1 } } })],
    ["missing_input p args", beside({ p: pay })],
    ["unknown_tool a tools", beside({ a: { ...agent, tools: ["pai"] } })],
    ["unknown_port b", beside({ b: "branch", o: "output" }, "q > b", "b > o")],
    ["unknown_port q constructor", beside({ o: "output" }, "q.constructor > o")],
    ["invalid_form __proto__", { ...beside({}), nodes: [...beside({}).nodes, { id: "__proto__", type: "input" }] }],
    ["duplicate_node q", { ...beside({}), nodes: [...beside({}).nodes, { id: "q", type: "input" }] }],
    ["no_output", flow({ q: "input" })],
    ["too_large", { nodes: Array(501).fill({}), edges: [] }],
    ["invalid_form", { ...beside({}), steps: [] }],
    ["invalid_form", "{ nodes"],
    ["invalid_form", null],
  ])("finds %s, and nothing else", (fault, json) => {
    expect(faultsOf(json)).toEqual([fault]);
  });

  test("never throws, whatever is put in a workflow", () => {
    const objectsIn = (value: any): any[] =>
      typeof value === "object" ? [value, ...Object.values(value).flatMap(objectsIn)] : [];
    const names = fc.constantFrom(
      "id",
      "type",
      "config",
      "from",
      "to",
      "name",
      "tools",
      "args",
      "output",
      "model",
      "0",
    );
    const values = fc.oneof(fc.jsonValue({ maxDepth: 2 }), fc.constantFrom("tool_hub", "agent", "sort", "agree.value"));
    const property = fc.property(fc.nat(), names, values, (place, name, value) => {
      const json = structuredClone(support);
      const objects = objectsIn(json);
      objects[place % objects.length][name] = value;
      for (const { message } of validateWorkflow(json, shop)) expect(message).toMatch(/^(workflow|node|edges)/);
    });
    fc.assert(property, { seed: 8, numRuns: 150 });
  });

  test("a tool or a model that the runtime lacks is refused before anything runs", async () => {
    const json = beside({ m: { is: "model", prompt: "Hi", model: "nope" }, a: { ...agent, tools: ["pay"] } });
    await expect(workflow(json).run({ q: "" })).rejects.toThrow(
      /node "a", port "tools": there is no tool "pay".*node "m", port "model".*node "a", port "model": it has no model/s,
    );
  });
});

describe("the published JSON Schema", () => {
  const path = `${ROOT}docs/workflow.schema.json`;
  const published = () => JSON.parse(readFileSync(path, "utf8"));

  test("is that of the node types (UPDATE_SCHEMA=1 writes it)", () => {
    const schema = workflowSchema(nodeTypesWith());
    if (process.env.UPDATE_SCHEMA) writeFileSync(path, `${JSON.stringify(schema, null, 2)}\n`);
    expect(published()).toEqual(schema);
  });

  test("takes the example, and refuses a node that is set wrongly", () => {
    const isValid = (json: unknown) => new Validator(published(), "2020-12").validate(json).valid;
    const wrong = [{ is: "agent", mode: "endless" }, { is: "model", temperature: 0 }, "template"];
    expect([isValid(support), ...wrong.map((node) => isValid(beside({ node })))]).toEqual([true, false, false, false]);
  });
});
