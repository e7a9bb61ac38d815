import { codeMode, evaluate, type JobOptions, reactAgent, TreadleError } from "treadle";
import { scriptedModel } from "treadle/testing";
import { describe, expect, test } from "vitest";
import { z } from "zod";
import { call, collect, lastText, resultsIn, spy, testRuntime, textIn } from "../support/agents.ts";

/** An agent that looks its text up, saves it, and answers with how often it has been asked for that text. */
function shop() {
  const state = { down: "", error: undefined as Error | undefined, review: false };
  const asked: string[] = [];
  const find = spy("find", {
    effect: "read",
    run({ text }) {
      if (state.down.includes(text)) throw new Error("503");
      return "found";
    },
  });
  const save = spy("save", { requiresReview: () => state.review });
  const model = scriptedModel((request) => {
    const text = textIn(request.messages[0]);
    const step = resultsIn(request).length;
    if (state.error) return state.error;
    if (step === 0) asked.push(text);
    return step < 2 ? call(step ? "save" : "find", { text }) : text + asked.filter((each) => each === text).length;
  });
  const agent = reactAgent({ model, tools: [find, save], retry: { attempts: 1 } });
  const app = testRuntime();
  const rows = (options: JobOptions<string> = {}, used = agent, records = "abc") =>
    collect(app.runAll(used, [...records], { job: "j", id: (text) => text, concurrency: 1, ...options }));
  const pass = async (...given: Parameters<typeof rows>) =>
    (await rows(...given)).map((row) => row.output ?? row.reason?.code).join(" ");
  return { state, agent, app, save, rows, pass };
}

describe("failed tool calls", () => {
  test("are in the rows, reused ones too, with a warning on an answer", async () => {
    const { state, rows } = shop();
    state.down = "b";
    for (const _ of [1, 2]) {
      const [a, b] = await rows();
      expect([a?.failedCalls, a?.warning]).toEqual([undefined, undefined]);
      expect(b).toMatchObject({
        status: "completed",
        failedCalls: [{ name: "find", code: "tool_error", message: "find failed: 503", recovered: false }],
        warning: "The answer was given although find had failed.",
      });
    }
  });

  test.each([
    [{ n: 1 }, true],
    [{ n: 2 }, false],
  ])("are made up for only by the same call: %j", async (args, recovered) => {
    const find = spy("find", { effect: "read", run: () => (find.runs.length === 1 ? Promise.reject("503") : "ok") });
    const model = scriptedModel([call("find", { n: 1 }), call("find", args), "Done."]);
    const [row] = await collect(testRuntime().runAll(reactAgent({ model, tools: [find] }), ["a"]));
    expect([row?.failedCalls?.[0]?.recovered, row?.warning === undefined]).toEqual([recovered, recovered]);
  });

  test("include a child's, and not a call that a guard refused", async () => {
    const { state, agent, app } = shop();
    state.down = "a";
    const parent = reactAgent({
      name: "parent",
      model: scriptedModel([call("pay"), call("clerk", { input: "a" }), "Done."]),
      tools: [spy("pay"), agent.asTool({ name: "clerk", description: "Helps." })],
      guards: [{ before: ({ tool }) => (tool === "pay" ? { deny: "No." } : undefined) }],
    });
    const pass = (more = {}) => collect(app.runAll(parent, ["go"], { job: "p", ...more }));
    expect((await pass())[0]?.failedCalls?.map(({ name }) => name)).toEqual(["find"]);
    const onRedo = (plan: object) => Promise.reject(plan);
    await expect(pass({ redo: { failedTool: true }, onRedo })).rejects.toMatchObject({ records: 1, writes: 1 });
  });
});

describe("redo", () => {
  test("takes rows by failed tool, id or status, and says first what that could repeat", async () => {
    const { state, pass, save } = shop();
    state.down = "bc";
    await pass();
    state.down = "c";
    const said: unknown[] = [];
    const onRedo = (plan: object) => void said.push([plan, save.runs.length]);
    expect(await pass({ redo: { failedTool: "save" } })).toBe("a1 b1 c1");
    expect(await pass({ redo: { failedTool: true }, onRedo })).toBe("a1 b2 c2");
    expect(await pass({ redo: { failedTool: true }, onRedo })).toBe("a1 b2 c3");
    expect(said).toEqual([
      [{ records: 2, writes: 2, resumed: false }, 3],
      [{ records: 1, writes: 1, resumed: false }, 5],
    ]);
    expect(await pass({ redo: { id: ["a", "j/b!2"] } })).toBe("a2 b3 c3");
    expect([await pass({ redo: { status: "completed" } }), await pass()]).toEqual(["a3 b4 c4", "a3 b4 c4"]);
  });

  test("takes rows by reason, or by a changed agent", async () => {
    const { state, agent, pass } = shop();
    await pass({}, agent, "a");
    state.error = new TreadleError("bad_request", "No.");
    expect(await pass({}, agent, "ab")).toBe("a1 bad_request");
    state.error = undefined;
    const changed = agent.with({ instructions: "Be brief." });
    expect(await pass({ redo: { reason: "bad_request" } }, changed)).toBe("a1 b1 c1");
    for (const _ of [1, 2]) expect(await pass({ redo: { changed: true } }, changed)).toBe("a2 b1 c1");
  });

  test("counts a run as changed if two versions had a part in it, and says so as it finishes", async () => {
    const { agent, rows, pass } = shop();
    await pass({ budget: { toolCalls: 1 } }, agent, "a");
    const changed = agent.with({ instructions: "Be brief." });
    const origins: Record<string, object> = {};
    await rows({ budget: {}, onRow: ({ input }, origin) => (origins[input] = origin) }, changed, "ab");
    expect(origins).toEqual({ a: { reused: false, agentChanged: true }, b: { reused: false, agentChanged: false } });
    for (const _ of [1, 2]) expect(await pass({ redo: { changed: true } }, changed, "ab")).toBe("a2 b1");
  });

  test.each(["a tool", "a script"])("takes the rows that called a changed child, as %s", async (how) => {
    const app = testRuntime();
    const pass = async (instructions: string, redo?: { changed: true }) => {
      const inner = reactAgent({ name: "inner", instructions, model: scriptedModel(() => instructions) });
      const relay = (next: ReturnType<typeof call>) =>
        scriptedModel((request) => resultsIn(request)[0] ?? (lastText(request) === "alone" ? instructions : next));
      const middle = reactAgent({
        name: "middle",
        model: relay(call("inner", { input: "x" })),
        tools: [inner.asTool()],
      });
      const outer =
        how === "a tool"
          ? reactAgent({ model: relay(call("middle", { input: "x" })), tools: [middle.asTool()] })
          : reactAgent({
              model: relay(call("run_code", { code: 'return tools.middle({ input: "x" })' })),
              tools: [codeMode([middle.asTool()])],
            });
      const rows = await collect(app.runAll(outer, ["alone", "ask"], { job: "j", id: (text) => text, redo }));
      return rows.map(({ id, output }) => `${id} ${output}`);
    };
    await pass("old");
    expect(await pass("old", { changed: true })).toEqual(["j/alone old", "j/ask old"]);
    for (const _ of [1, 2]) expect(await pass("new", { changed: true })).toEqual(["j/alone old", "j/ask!2 new"]);
  });

  test("that is cut short redoes nothing twice, whatever runs in between", async () => {
    const { agent, pass } = shop();
    const records = "abcdef";
    await pass({}, agent, records);
    const stop = new AbortController();
    const redo = { status: "completed" } as const;
    await pass({ redo, signal: stop.signal, onRow: () => stop.abort() }, agent, records);
    expect(await pass({}, agent, records)).toMatch(/^a2 .* f1$/);
    await pass({ redo: { id: "f" } }, agent, records);
    expect(await pass({ redo }, agent, records)).toBe("a2 b2 c2 d2 e2 f2");
  });

  test("that was tried on the first records goes on with the rest, and is over when none is left", async () => {
    const { pass } = shop();
    await pass();
    const redo = { status: "completed" } as const;
    expect([await pass({ redo, limit: 1 }), await pass({ redo })]).toEqual(["a2", "a2 b2 c2"]);
    expect([await pass({ redo, limit: 3 }), await pass({ redo, limit: 3 })]).toEqual(["a3 b3 c3", "a4 b4 c4"]);
  });

  test("keeps the earlier answer in the row until the new run has completed", async () => {
    const { state, app, rows, pass } = shop();
    await pass();
    const redo = { id: "a" };
    const earlier = { id: "j/a", output: "a1" };
    state.error = new TreadleError("no_quota", "Out of credit.");
    expect((await rows({ redo }))[0]).toMatchObject({ id: "j/a!2", success: false, earlier });
    Object.assign(state, { error: undefined, review: true });
    for (const _ of [1, 2])
      expect((await rows({ redo }))[0]).toMatchObject({ id: "j/a!2", status: "waiting_for_review", earlier });
    await app.decide((await app.reviews())[0]?.id as string, { decision: "approve" });
    const [done] = await rows();
    expect([done?.output, done?.earlier, (await app.result("j/a"))?.output]).toEqual(["a2", undefined, "a1"]);

    state.error = new TreadleError("bad_request", "No.");
    expect((await rows({ redo, onFailure: "retry" }))[0]).toMatchObject({
      id: "j/a!5",
      status: "failed",
      earlier: { id: "j/a!2", output: "a2" },
    });
    const onRedo = (plan: object) => Promise.reject(plan);
    await expect(rows({ redo: { status: "failed" }, onRedo })).rejects.toMatchObject({ records: 1, writes: 1 });
  });

  test("starts nothing if onRedo aborts, and refuses what it cannot do", async () => {
    const { pass, save } = shop();
    await expect(pass({ redo: { changed: true } })).rejects.toThrow("has no runs in this store");
    await pass();
    const stop = new AbortController();
    expect(await pass({ redo: { id: "a" }, signal: stop.signal, onRedo: () => stop.abort() })).toBe("");
    await expect(pass({ redo: { id: "z" } })).rejects.toThrow('There is no run "j/z"');
    await expect(pass({ redo: {} })).rejects.toThrow("needs to say which");
    await expect(pass({ redo: { status: "queued" as never } })).rejects.toThrow('"status" must be');
    await expect(pass({ redo: { id: "a" }, fresh: true })).rejects.toThrow('leave out "fresh"');
    expect([save.runs.length, await pass()]).toEqual([3, "a1 b1 c1"]);
  });
});

describe("a record is known by what the agent reads", () => {
  function counting(options: object) {
    let count = 0;
    const agent = reactAgent({ model: scriptedModel(() => String(++count)), ...options });
    const app = testRuntime();
    return async (records: object[], more = {}) => {
      const rows = await collect(app.runAll(agent, records as never[], { job: "j", concurrency: 1, ...more }));
      expect(rows.map(({ input }) => input)).toEqual(records);
      return rows.map((row) => row.output ?? row.reason?.code).join(" ");
    };
  }
  const text = z.object({ text: z.string() });
  const byId = { id: () => "a" };

  test.each<[string, object, object?]>([
    ["a prompt", { prompt: "{text}" }],
    ["a flat row", { input: { text: "string" } }],
    ["a Zod object", { input: text.transform(({ text }) => text) }],
    ["a check of the answer alone", { input: text, check: (_answer: unknown) => true }],
    ["an id", { input: text }, byId],
  ])("another field costs nothing with %s", async (_, options, more) => {
    const pass = counting(options);
    for (const other of [{ note: 1 }, { note: 2 }, {}]) expect(await pass([{ text: "a", ...other }], more)).toBe("1");
    expect(await pass([{ text: "b", note: 1 }], more)).toBe(more ? "id_conflict" : "2");
  });

  test.each<[string, object, object?]>([
    ["no prompt", {}],
    ["a prompt with no user's message", { prompt: [{ role: "system", content: "{text}" }] }],
    ["a placeholder that looks like no name", { prompt: "{text} {n (€)}" }],
    ["a loose schema", { input: text.loose() }],
    ["a preprocessed schema", { input: z.preprocess((record) => record, text) }],
    ["a check that is given the record", { input: text, check: (_answer: unknown, _ctx: unknown) => true }],
    ["prepareStep", { input: text, prepareStep: () => ({}) }],
    ["a context made of it", { input: text }, { context: (record: any) => ({ n: record["n (€)"] }) }],
    ["a key made of it", { input: text }, { key: (record: any) => record["n (€)"] }],
  ])("another field may be read with %s", async (_, options, more) => {
    const pass = counting(options);
    for (const n of [1, 2]) expect(await pass([{ text: "a", "n (€)": n }], more)).toBe(String(n));
  });

  test("records that read alike have a run each, through edits and a redo", async () => {
    const pass = counting({ prompt: "{text}" });
    const records = (notes: string) => [...notes].map((note) => ({ text: "a", note }));
    expect(await pass(records("xy"))).toBe("1 2");
    expect(await pass(records("yx"))).toBe("2 1");
    expect(await pass(records("xzw"))).toBe("1 2 3");
    expect(await pass(records("xzw"), { redo: { status: "completed" } })).toBe("4 5 6");
    expect(await pass(records("pqr"))).toBe("4 5 6");
  });

  test.each<[string, object, object?]>([
    ["a prompt", { prompt: "{text} {name}" }],
    ["a schema", { input: { text: "string", name: "string" } }],
    ["the whole record", {}],
    ["the context", { prompt: "{text}" }, { context: ({ name }: any) => ({ name }) }],
  ])("a field that an earlier pass read through %s still tells records apart", async (_, before, more) => {
    let count = 0;
    const model = scriptedModel(() => String(++count));
    const app = testRuntime();
    const pass = async (agent: object, name: string, options = {}) =>
      (await collect(app.runAll(reactAgent({ model, ...agent }), [{ text: "a", name }], { job: "j", ...options })))[0];
    await pass(before, "Ann", more);
    const after = { prompt: "{text}" };
    expect((await pass(after, "Ann"))?.output).toBe("1");
    expect((await pass(after, "Bob", { redo: { status: "failed" } }))?.output).toBe("2");
  });

  test("a record is tried again once the field that made it invalid is gone", async () => {
    const pass = counting({ input: text.strict() });
    expect([await pass([{ text: "a", note: 1 }]), await pass([{ text: "a" }])]).toEqual(["invalid_input", "1"]);
  });

  test("an evaluation is compared with a job that had other columns", async () => {
    const agent = reactAgent({ model: scriptedModel((request) => lastText(request)), prompt: "{text}" });
    const runtime = testRuntime();
    const given = [..."abc"].map((text, id) => ({ text, id }));
    await collect(runtime.runAll(agent.with({ prompt: "{text}?" }), given, { job: "j" }));
    const labelled = [..."abd"].map((text) => ({ text, source: "mail", expected: text }));
    const { gain } = await evaluate(agent, labelled, { runtime, against: "j" });
    expect(gain).toMatchObject({ compared: 2, better: 2 });
  });
});
