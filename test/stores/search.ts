import { reactAgent, type Store } from "treadle";
import { scriptedModel } from "treadle/testing";
import { expect, test } from "vitest";
import { call, collect, lastText, spy, testRuntime } from "../support/agents.ts";

/** Searches, as every store must answer them. */
export function searchContract(make: () => Store | Promise<Store>): void {
  async function searching() {
    const app = testRuntime({ store: await make() });
    const model = scriptedModel((request) => (lastText(request) === "pay" ? call("pay") : "It ships from Rotterdam."));
    const agent = reactAgent({ model, tools: [spy("pay", { requiresReview: true })] });
    const ids = async (q: string, filter = {}) => (await app.runs({ q, ...filter })).map(({ id }) => id);
    return { app, agent, ids };
  }

  test("finds runs by the words of their input or answer, whatever the case, accents or script", async () => {
    const { app, agent, ids } = await searching();
    await app.run(agent, { customer: "Chloé Weiß", order: "A-17", lines: ["Brass lamp"] }, { id: "r1" });
    await app.run(agent, "Order A-170: 台灯坏了, ЛАМПА, 100% \0 \ud83d", { id: "r2", context: { note: "hidden" } });
    await app.run(agent, "pay", { id: "r3" });
    const found = {
      "chloe WEISS": ["r1"],
      "lam rotterdam": ["r1"],
      rotterdam: ["r2", "r1"],
      "a-17": ["r1"],
      台灯: ["r2"],
      лампа: ["r2"],
      pay: ["r3"],
      r2: ["r2"],
      " ": ["r3", "r2", "r1"],
      ...Object.fromEntries(
        ["amp", "灯台", "customer", "hidden", "lamp pay", "%", "_", "' OR 1=1 --"].map((q) => [q, []]),
      ),
    };
    for (const [q, expected] of Object.entries(found)) expect(await ids(q), q).toEqual(expected);
  });

  test("lists and searches each scope apart from the others", async () => {
    const { app, agent, ids } = await searching();
    for (const [id, scope] of [["a1", "a"], ["b1", "b"], ["d1"], ["a2", "a"]])
      await app.run(agent, "lamp", { id, scope });
    for (const q of ["", "lamp"])
      expect([await ids(q, { scope: "a" }), await ids(q, { scope: "b" }), await ids(q)]).toEqual([
        ["a2", "a1"],
        ["b1"],
        ["d1"],
      ]);
  });

  test("finds a job's run by its record's id, and any run by its whole id", async () => {
    const { app, agent, ids } = await searching();
    const names = new Map(Object.entries({ one: "T/7", two: "T/70" }));
    await collect(app.runAll(agent, [...names.keys()], { job: "march", id: (text) => names.get(text)! }));
    const { id } = await app.run(agent, "three");
    expect(await ids("T/7")).toEqual(["march/T%2f7"]);
    expect(await ids("march/T%2f70")).toEqual(["march/T%2f70"]);
    expect(await ids(id)).toEqual([id]);
    expect([...(await ids("march")), ...(await ids("run"))]).toEqual([]);
  });

  test("searches within scopes and filters, a page at a time, and forgets what is deleted", async () => {
    const { app, agent, ids } = await searching();
    for (const id of ["a", "b", "c"]) await app.run(agent, "lamp", { id, thread: id === "b" ? "t" : undefined });
    await app.run(agent, "lamp", { id: "theirs", scope: "acme" });
    expect([await ids("theirs"), await ids("lamp", { scope: "acme" })]).toEqual([[], ["theirs"]]);
    expect(await ids("lamp", { allScopes: true })).toEqual(["theirs", "c", "b", "a"]);
    expect([await ids("lamp", { thread: "t" }), await ids("lamp", { status: "queued" })]).toEqual([["b"], []]);
    const [newest] = await app.runs({ q: "lamp", limit: 1 });
    expect(await ids("lamp", { after: newest!.cursor })).toEqual(["b", "a"]);
    await app.deleteThread("t");
    expect(await ids("lamp")).toEqual(["c", "a"]);
  });
}
