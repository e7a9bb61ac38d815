import { codeMode, evaluate, mcp, memoryTools, reactAgent, tool, toolHub, withFiles } from "treadle";
import { scriptedModel } from "treadle/testing";
import { describe, expect, test } from "vitest";
import { z } from "zod";
import { declarationsOf } from "../../../src/tools/code/declarations.ts";
import { call, collect, gate, lastText, spy, testRuntime } from "../../support/agents.ts";
import { finish, guidedModel, step } from "../../support/steps.ts";
import { httpServer, listing, said } from "../mcp/support/http-server.ts";
import { scriptCall, scripting, told } from "./support.ts";

const reader = (name = "find", options = {}) => spy(name, { effect: "read", run: (args) => args, ...options });

describe("the language", () => {
  test.each([
    ["interface A { n: number }\nconst a: A = { n: 2 };\nreturn new Set<number>([a.n!, 3 as number]);", "[2,3]"],
    ['declare namespace A {}\nreturn "namespace N {"', "namespace N {"],
    ["```ts\nreturn 6 * 7;\n```", "42"],
    [
      'return [new Map([["a", 1n]]), NaN, new Date(0), "\\0\\ud800é"]',
      '[{"a":"1"},"NaN","1970-01-01T00:00:00.000Z","\\u0000\\ud800é"]',
    ],
    ["async function main() { return await 7; }\nawait 0;\nmain();", "7"],
    ["return new Date(2024, 5, 1).toISOString()", "2024-06-01T00:00:00.000Z"],
    ['console.log("n is", { n: 1 }); return 1', 'The script returned:\n1\n\nIt logged:\nn is {"n":1}'],
  ])("%j", async (code, expected) => expect(await told(code, [codeMode()])).toBe(expected));

  test.each([
    [
      "type T = 1;\nconst a: any = {};\na.b.c;",
      "at line 3: TypeError: cannot read property 'c' of undefined\n3 | a.b.c;",
    ],
    ["```js\nlet a;\nlet a;\n```", "at line 3: SyntaxError"],
    ["\nfoo(", "at line 2: SyntaxError"],
    ['import fs from "node:fs";', "at line 1: SyntaxError"],
    ["async function main() {\n  null.x;\n}\nmain();", "at line 2: TypeError"],
    ['[1].forEach(async () => { await 0; throw new Error("late"); });\nreturn "done";', "at line 1: Error: late"],
    ["return [Promise.resolve(1)]", "A promise is not data"],
    ["return new Map([[{ a: 1 }, 1], [{ a: 2 }, 2]])", "A Map whose keys are objects"],
    ["await new Promise(() => {})", "a promise that nothing will settle"],
    ["let n = 0;\nnamespace N { n = 1; }\nreturn n", "at line 2: SyntaxError: A namespace is not supported"],
    ["await tools.find(1)", "takes one object"],
  ])("%j fails", async (code, expected) => {
    const result = await testRuntime().run(scripting(code, [codeMode()]), "Go.");
    expect(scriptCall(result)).toMatchObject({ status: "failed", observation: expect.stringContaining(expected) });
  });

  test("has nothing of the host, and nothing of the script before", async () => {
    const names = ["process", "require", "fetch", "setTimeout", "Buffer", "WebAssembly", "std", "os", "left"];
    const look = `const global = tools.find.constructor("return this")();
      const loaded = await import("node:fs").then(() => "loaded", () => "refused");
      return [loaded, ${JSON.stringify(names)}.filter((name) => name in global)];`;
    expect(await told(["globalThis.left = 1", look], [codeMode([reader()])])).toBe('["refused",[]]');
  });
});

describe("what the model is shown", () => {
  test("is one tool, with the others as declarations", async () => {
    const find = tool({
      name: "find-order",
      description: "Look an order up.",
      input: z.object({ id: z.string().describe("As */ printed"), kind: z.enum(["a", "b"]).optional() }),
      output: z.object({ lines: z.array(z.union([z.string(), z.number()])), note: z.string().nullable() }),
      run: () => ({ lines: [], note: null }),
    });
    const agent = scripting('return tools["find-order"]({ id: "7" })', [
      codeMode([find, tool({ name: "ping", run() {} })]),
    ]);
    expect((await agent.run("Go.")).output).toBe('{"lines":[],"note":null}');
    const [offered, ...others] = agent.requests[0]!.tools!;
    expect([offered!.name, offered!.parameters.required, others]).toEqual(["run_code", ["code"], []]);
    expect(offered!.description).toContain(`declare const tools: {
  /** Look an order up. */
  "find-order"(args: { /** As * / printed */ id: string; kind?: "a" | "b" }): Promise<{ lines: (string | number)[]; note: string | null }>;
  ping(): Promise<unknown>;
};`);
  });

  test("follows references, but not in a circle", () => {
    const node = { type: "object", properties: { next: { $ref: "#/$defs/node" } } };
    const pair = {
      type: "array",
      prefixItems: [{ const: 1 }, { type: "object", additionalProperties: { type: "number" } }],
    };
    const input = { type: "object", properties: { node: { $ref: "#/$defs/node" }, pair }, $defs: { node } };
    expect(declarationsOf([spy("walk", { input })])).toContain(
      "walk(args?: { node?: { next?: unknown }; pair?: [1, { [key: string]: number }] })",
    );
  });

  test.each(["many", "a hub"])("leaves the tools of %s to be looked up", async (kind) => {
    const many = Array.from({ length: 300 }, (_, index) => reader(`count_${index}`, { description: "Counts things." }));
    const all = [...many, reader("forecast", { description: "Tells the weather.", input: { city: "string" } })];
    const agent = scripting(
      ['return tools.find_tools({ query: "weather" })', 'return tools.forecast({ city: "Oslo" })'],
      [codeMode(kind === "many" ? all : [toolHub({ tools: all })])],
    );
    expect((await agent.run("Go.")).output).toBe('{"city":"Oslo"}');
    expect(agent.requests[0]!.tools![0]!.description).not.toContain("Tells the weather");
    expect(lastText(agent.requests[1])).toContain("forecast(args: { city: string }): Promise<unknown>;");
  });

  test("has an MCP tool's result type, and the script gets a result of that type", async () => {
    const outputSchema = { type: "object", properties: { degrees: { type: "number" } }, required: ["degrees"] };
    const { url } = await httpServer({
      "tools/list": listing({ name: "get-weather", inputSchema: { type: "object", properties: {} }, outputSchema }),
      "tools/call": () => ({ ...said("It is mild."), structuredContent: { degrees: 12 } }),
    });
    const code = 'return [await tools.find_tools({ query: "weather" }), await tools["get-weather"]()]';
    expect(JSON.parse(await told(code, [codeMode([mcp({ name: "sky", url })])]))).toEqual([
      expect.stringContaining('"get-weather"(): Promise<{ degrees: number }>'),
      { degrees: 12 },
    ]);
  });

  test("sends a direct call to the script, and refuses two tools of one name", async () => {
    const model = scriptedModel([call("find"), "Done."]);
    await reactAgent({ model, tools: [codeMode([reader()])] }).run("Go.");
    expect(lastText(model.requests[1])).toContain("Call run_code with a script");
    await expect(told("1", [reader(), codeMode([reader()])])).rejects.toMatchObject({ code: "duplicate_tool" });
    const find = reader();
    expect(await told("return tools.find({ n: 1 })", [find, codeMode([find])])).toBe('{"n":1}');
  });
});

describe("a script's calls", () => {
  test("are beneath it in the trace and the events, and their results stay out of the model's context", async () => {
    const app = testRuntime();
    const big = reader("big", { run: () => "x".repeat(5000) });
    const agent = scripting("return (await tools.big()).length + (await tools.pay({ n: 1 }))", [
      codeMode([big, spy("pay")]),
    ]);
    const result = await app.run(agent, "Go.");
    const { calls, childRunId } = scriptCall(result);
    expect([result.output, result.toolsUsed]).toEqual(["5000pay done", ["run_code", "big", "pay"]]);
    expect(calls!.map(({ name, observation }) => [name, observation])).toEqual([
      ["big", undefined],
      ["pay", "pay done"],
    ]);
    expect(scriptCall((await app.result(childRunId!))!).observation).toHaveLength(5000);
    expect(JSON.stringify(agent.requests[1]!.messages)).not.toContain("xxx");
    const ends = (await collect(app.events(result.id))).filter((event) => event.type === "TOOL_EXECUTION_COMPLETED");
    expect(ends.map(({ tool, parentRunId }) => [tool, parentRunId])).toEqual([
      ["big", result.id],
      ["pay", result.id],
      ["run_code", undefined],
    ]);
  });

  test("overlap if they read, and go in order if they write", async () => {
    const both = gate();
    const order: string[] = [];
    const read = reader("read", { run: ({ n }) => (n === 2 ? both.open() : both.opened) });
    const write = spy("write", {
      async run({ n }) {
        order.push(`begin ${n}`);
        await new Promise(setImmediate);
        order.push(`end ${n}`);
      },
    });
    await told('await Promise.all(["read", "write"].flatMap((name) => [1, 2].map((n) => tools[name]({ n }))))', [
      codeMode([read, write]),
    ]);
    expect(order).toEqual(["begin 1", "end 1", "begin 2", "end 2"]);
  });

  test("meet validation, guards, secrets and timeouts, and each failure is told even if the script catches it", async () => {
    const tools = [
      spy("typed", { input: z.object({ n: z.number() }) }),
      spy("banned"),
      reader("slow", { timeoutMs: 1, run: () => new Promise(() => {}) }),
      reader("leak", {
        secrets: ["KEY"],
        run: (_, { secrets, context }) => [...secrets.KEY, context.user, secrets.KEY].slice(-3),
      }),
    ];
    const code = `const calls = [["typed", { n: "x" }], ["typed", { n: 1, dry: true }], ["banned"], ["slow"], ["gone"], ["leak"]];
      return Promise.all(calls.map(([name, args]) => tools[name](args).catch((error) => error.code)));`;
    const guards = [{ before: ({ tool }) => (tool === "banned" ? { deny: "No." } : undefined) }];
    const app = testRuntime({ secrets: () => "hunter-22" });
    const result = await app.run(scripting(code, [codeMode(tools)], { guards }), "Go.", { context: { user: "ada" } });
    const codes = ["invalid_arguments", "invalid_arguments", "blocked", "timeout", "unknown_tool"];
    expect(scriptCall(result).observation).toEqual([...codes, ["2", "ada", expect.not.stringContaining("hunter")]]);
    expect(result.output).toMatch(/^These calls failed or did not run \(5\):/);
    expect([tools[0]!.runs, tools[1]!.runs]).toEqual([[], []]);
  });

  test("that had taken effect are named after an error, and those that had not begun do not run", async () => {
    const pay = spy("pay", { run: ({ n }) => (n === 2 ? Promise.reject(new Error("No funds.")) : "paid") });
    const text = await told("const all = [1, 2, 3].map((n) =>\n  tools.pay({ n }));\nawait Promise.all(all);", [
      codeMode([pay]),
    ]);
    expect(pay.runs).toEqual([{ n: 1 }, { n: 2 }]);
    expect(text).toMatch(
      /^The script failed at line 2: Error: pay failed: No funds\.[\s\S]+taken effect.*\n- pay\({"n":1}\) → paid\n\n.*\n- pay\({"n":2}\): pay failed.*\n\n.*\n- pay\({"n":3}\): pay did not run/,
    );
  });

  test("are made even if the script does not await them, and the model is told", async () => {
    const pay = spy("pay");
    const text = await told('[1, 2].forEach(async (n) => { await tools.pay({ n }); }); return "ok"', [codeMode([pay])]);
    expect([pay.runs.length, text]).toEqual([2, expect.stringContaining("returned before all its calls had ended")]);
  });

  test("never get a result that was cut, and files are not dropped in silence", async () => {
    const huge = reader("huge", { run: () => ["x".repeat(1_000_000)] });
    const photo = reader("photo", { run: () => withFiles("ok", [{ mediaType: "image/png", data: "AAAA" }]) });
    const text = await told("await tools.photo(); return tools.huge().catch(({ code }) => code)", [
      codeMode([huge, photo]),
    ]);
    expect(text).toMatch(/1 file[\s\S]+bad_result$/);
  });

  test("count what an earlier script inspected, share the run's memory, and may be agents", async () => {
    const look = reader("look", { run: (_, ctx) => ctx.markInspected("doc") });
    const edit = spy("edit", { requiresInspection: () => "doc" });
    const helper = reactAgent({ name: "helper", model: scriptedModel(["Helped."]) }).asTool();
    const scripts = [
      'await tools.look(); await tools.remember({ fact: "Likes tea." })',
      'return [await tools.edit(), (await tools.search_memory())[0].fact, await tools.helper({ input: "Help." })]',
    ];
    expect(await told(scripts, [codeMode([look, edit, helper, memoryTools()])])).toBe(
      '["edit done","Likes tea.","Helped."]',
    );
  });

  test("are held to an evaluation's guard on writes, also when they are found late", async () => {
    const pay = spy("pay");
    const task = [{ input: "Go.", expected: "pay done" }];
    const late = { kind: "toolSource", name: "late", tools: () => [pay] } as const;
    for (const member of [pay, late]) {
      const refused = evaluate(scripting("return tools.pay()", [codeMode([member])]), task);
      await expect(refused).rejects.toThrow("these write: pay.");
    }
    expect(pay.runs).toEqual([]);
    expect((await evaluate(scripting("return tools.pay()", [codeMode([pay])]), task, { allow: ["pay"] })).score).toBe(
      1,
    );
  });

  test("are part of a job's fingerprint", async () => {
    const changed: boolean[] = [];
    const app = testRuntime();
    const job = async (run: () => number) => {
      const agent = scripting("return tools.count()", [codeMode([tool({ name: "count", run })])]);
      await collect(
        app.runAll(agent, ["Go."], { job: "j", onRow: (_, { agentChanged }) => changed.push(agentChanged) }),
      );
    };
    for (const run of [() => 1, () => 1, () => 2]) await job(run);
    expect(changed).toEqual([false, false, true]);
  });

  test("that failed are in a job's row, unless a later script made up for them", async () => {
    const pay = spy("pay", { run: () => (pay.runs.length <= 2 ? Promise.reject(new Error("Down.")) : "paid") });
    const scripts = ["await tools.pay({ n: 1 })", "await tools.pay({ n: 2 })", "return tools.pay({ n: 1 })"];
    const [row] = await collect(testRuntime().runAll(scripting(scripts, [codeMode([pay])]), ["Go."]));
    const recovered = row!.failedCalls!.map(({ name, recovered }) => `${name} ${recovered}`);
    expect(recovered).toEqual(["run_code true", "run_code true", "pay true", "pay false"]);
  });

  test("that wrote are not made again by a model that takes over", async () => {
    const pay = spy("pay");
    const weak = scriptedModel([
      call("run_code", { code: "await tools.pay({ n: 1 }); oops" }),
      call("run_code", { code: "1" }),
    ]);
    const code = "for (const n of [1, 2]) await tools.pay({ n }).catch(() => {})";
    const escalateTo = scriptedModel([call("run_code", { code }), "Done."], { name: "strong" });
    const result = await reactAgent({ model: weak, escalateTo, maxIterations: 1, tools: [codeMode([pay])] }).run("Go.");
    expect([result.output, pay.runs]).toEqual(["Done.", [{ n: 1 }, { n: 2 }]]);
  });

  test("of a small model are not taken for a change that has to be asked for", async () => {
    const model = guidedModel([step("run_code", { code: "return tools.find({ n: 5 })" }), finish("5")], ["question"]);
    const result = await reactAgent({ model, tools: [codeMode([reader(), spy("pay")])] }).run("What is n?");
    expect(scriptCall(result).observation).toEqual({ n: 5 });
  });
});
