import { type Decision, workflow } from "treadle";
import { scriptedModel } from "treadle/testing";
import { describe, expect, test } from "vitest";
import { call, spy, testRuntime } from "../support/agents.ts";
import { until } from "../support/processes.ts";
import { flow, statesOf, text } from "./support.ts";

const paying = (approver: object = {}, tool = "pay") =>
  flow(
    {
      amount: { is: "input", type: "number" },
      ok: { is: "approver", ...approver },
      pay: { is: "tool", name: tool, args: { currency: "EUR" } },
      note: text("Asked for {amount}"),
      paid: "output",
      refused: "output",
      noted: "output",
    },
    "amount > ok",
    "ok.approved > pay.args.amount",
    "pay > paid",
    "ok.reason > refused",
    "amount > note",
    "note > noted",
  );

describe("an approver", () => {
  test("parks the run with its question, while the rest of the graph goes on", async () => {
    const app = testRuntime();
    const { id, reviews } = await app.run(workflow(paying({ message: "Pay?" }), { tools: [spy("pay")] }), {
      amount: 5,
    });
    expect(reviews).toMatchObject([{ kind: "call", message: "Pay?", args: { value: 5 } }]);
    expect(await statesOf(app, id)).toMatchObject({ ok: "waiting", pay: "pending", noted: "completed" });
  });

  test.each<[Decision, object, number[]]>([
    [{ decision: "approve" }, { paid: "pay done" }, [5]],
    [{ decision: "edit", args: { value: 3 } }, { paid: "pay done" }, [3]],
    [{ decision: "deny", reason: "Too much." }, { refused: "Too much." }, []],
    [{ decision: "deny" }, { refused: "" }, []],
  ])("goes on after %j", async (decision, output, amounts) => {
    const [app, pay] = [testRuntime(), spy("pay")];
    const agent = workflow(paying(), { tools: [pay] });
    const { id, reviews } = await app.run(agent, { amount: 5 });
    await app.decide(reviews![0]!.id, decision);
    expect((await app.resume(agent, id)).output).toEqual({ ...output, noted: "Asked for 5" });
    expect(pay.runs).toEqual(amounts.map((amount) => ({ amount, currency: "EUR" })));
  });

  test("denies at its deadline", async () => {
    const [app, agent] = [testRuntime(), workflow(paying({ deadlineMs: 1 }), { tools: [spy("pay")] })];
    const { id } = await app.run(agent, { amount: 5 });
    expect(await until(async () => (await app.resume(agent, id)).output)).toHaveProperty("refused");
  });

  test("is one of two that must both approve, when both lead to after", async () => {
    const [app, pay] = [testRuntime(), spy("pay")];
    const approver = { is: "approver", value: 1 };
    const json = flow(
      { a: approver, b: approver, pay: { is: "tool", name: "pay" }, out: "output" },
      "a.approved > pay.after",
      "b.approved > pay.after",
      "pay > out",
    );
    const agent = workflow(json, { tools: [pay] });
    const { id, reviews } = await app.run(agent, {});
    await app.decide(reviews![0]!.id, { decision: "approve" });
    await app.decide(reviews![1]!.id, { decision: "deny" });
    expect([(await app.resume(agent, id)).output, pay.runs]).toEqual([{}, []]);
  });
});

test("the review of an agent node's tool is the workflow's", async () => {
  const app = testRuntime({ model: scriptedModel([call("pay"), "Paid."]) });
  const json = flow({ agent: { is: "agent", task: "Pay.", tools: ["pay"] }, out: "output" }, "agent > out");
  const agent = workflow(json, { tools: [spy("pay", { requiresReview: true })] });
  const { id, reviews } = await app.run(agent, {});
  await app.decide(reviews![0]!.id, { decision: "approve" });
  expect([reviews![0]!.runId, (await app.resume(agent, id)).output]).toEqual([id, { out: "Paid." }]);
});

describe("a run that waits while its workflow is edited", () => {
  const edited = flow({ hello: text("Hello"), out: "output" }, "hello > out");
  async function approved() {
    const app = testRuntime();
    const { id, reviews } = await app.run(workflow(paying(), { tools: [spy("pay")] }), { amount: 5 });
    await app.decide(reviews![0]!.id, { decision: "approve" });
    return { app, id };
  }

  test("finishes on the graph that it began with, and new runs take the new one", async () => {
    const [{ app, id }, agent] = [await approved(), workflow(edited, { tools: [spy("pay")] })];
    expect((await app.resume(agent, id)).output).toEqual({ paid: "pay done", noted: "Asked for 5" });
    expect((await app.run(agent, {})).output).toEqual({ out: "Hello" });
  });

  test("names a tool that has gone, and goes on once it is back", async () => {
    const { app, id } = await approved();
    await expect(app.resume(workflow(edited), id)).rejects.toMatchObject({
      code: "workflow_changed",
      message: expect.stringContaining('node "pay", port "name": there is no tool "pay"'),
    });
    expect((await app.resume(workflow(edited, { tools: [spy("pay")] }), id)).output).toHaveProperty("paid");
  });
});
