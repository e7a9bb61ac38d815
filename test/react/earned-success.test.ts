// A run is `completed` only if the model gave this answer with the work done.
import { reactAgent } from "treadle";
import { scriptedModel } from "treadle/testing";
import { describe, expect, test } from "vitest";
import { z } from "zod";
import { call, collect, lastText, spy, testRuntime } from "../support/agents.ts";
import { finish, giveUp, guidedModel, shop, step } from "../support/steps.ts";

const price = z.object({ price: z.number() });
const QUESTION = "What did Mara's kettle cost?";

describe.each([
  ["a large model", {}],
  ["a small model with no grammar", { small: true }],
  ["a model with no native calls", { small: true, tools: false }],
])("%s", (_, traits) => {
  const run = async (replies) => {
    const { tools, list } = shop();
    const model = scriptedModel(replies, traits);
    return { ...(await reactAgent({ model, tools, output: price }).run(QUESTION)), model, list };
  };

  test("that announces a step may still take it", async () => {
    const find = call("find_customer", { name: "Mara" });
    const orders = call("list_orders", { customer_id: "C-48" });
    const { output, model } = await run([find, "I will now check the purchase.", orders, { output: { price: 31.9 } }]);
    expect([output, model.requests[2]!.format]).toEqual([{ price: 31.9 }, undefined]);
    expect(model.requests[2]!.tools).toEqual(model.requests[1]!.tools);
  });

  test.each([
    ["at once", [{ output: { no_answer: "There is no Mara." } }]],
    ["under the format", ["Sorry.", { output: { no_answer: "There is no Mara.", answer: { price: 59.99 } } }]],
    ["in words alone", ["There is no Mara.", "There is no Mara."]],
  ])("that gives up %s fails with its reason", async (_, replies) => {
    const { status, reason } = await run(["I cannot find her.", ...replies]);
    expect([status, reason]).toEqual([
      "failed",
      { code: "no_answer", message: expect.stringContaining("There is no Mara.") },
    ]);
  });

  test("is never held to a format that has no way out", async () => {
    const { output, model } = await run(["Hm.", "Hm.", { output: { no_answer: null, answer: { price: 5 } } }]);
    expect([output, model.requests[2]!.format?.required]).toEqual([{ price: 5 }, ["no_answer", "answer"]]);
  });
});

test("an output may have a field of its own named no_answer", async () => {
  const model = scriptedModel([{ output: { no_answer: "Twice" } }]);
  const { output } = await reactAgent({ model, output: z.object({ no_answer: z.string() }) }).run("Who hung up?");
  expect(output).toEqual({ no_answer: "Twice" });
});

test("a large model's id from nowhere is sent back once, since it may have composed it", async () => {
  const model = scriptedModel(() => ({ output: { draftId: "draft-1" } }));
  const { output } = await reactAgent({ model, tools: shop().tools, output: z.object({ draftId: z.string() }) }).run(
    "Draft.",
  );
  expect([output, model.requests.length]).toEqual([{ draftId: "draft-1" }, 2]);
  expect(lastText(model.requests[1])).toContain('"draft-1" is in neither the request nor any result');
});

describe("a small model's answer", () => {
  async function answered(output, answers, before = shop().lookups, task = QUESTION) {
    const model = guidedModel([...before, ...answers]);
    const result = await reactAgent({ model, tools: shop().tools, output }).run(task);
    return {
      ...result,
      sentBack: result.trace.flatMap(({ verdict }) => (verdict?.kind === "rejected" ? verdict.reason : [])),
    };
  }

  test.each([
    ["read", 31.9, "Done."],
    ["a sum", 74.4, "Done."],
    ["a count", 2, "Done."],
    ["a rounded share", 10.63, "Done."],
    ["worked out in steps", 446.4, "42.5 + 31.9 = 74.4, twice that is 148.8, and three times that is 446.4."],
  ])("passes with a number that is %s", async (_, value, thought) => {
    expect(await answered(price, [finish({ price: value }, thought)])).toMatchObject({
      output: { price: value },
      sentBack: [],
    });
  });

  test("is sent back for a number from nowhere, and may then be put right or stand as an estimate", async () => {
    const invented = finish({ price: 59.99 }, "It cost 59.99.");
    for (const second of [31.9, 59.99]) {
      const { output, sentBack } = await answered(price, [invented, finish({ price: second })]);
      expect([output, sentBack]).toEqual([{ price: second }, [expect.stringContaining("59.99 is in neither")]]);
    }
  });

  test("never stands on such a number after a search that found nothing", async () => {
    const { reason } = await answered(price, [finish({ price: 59.99 })], [step("find_customer", { name: "Olga" })]);
    expect(reason).toMatchObject({ code: "no_answer", message: expect.stringContaining("59.99") });
  });

  test("stands on 0 after a search that found nothing only if a count was asked for", async () => {
    const endingAs = async (kind: string) => {
      const model = guidedModel([step("find_customer", { name: "Olga" }), finish({ n: 0 })], [kind]);
      return (await reactAgent({ model, tools: shop().tools, output: { n: "integer" } }).run("Olga?")).status;
    };
    expect([await endingAs("count"), await endingAs("detail")]).toEqual(["completed", "failed"]);
  });

  describe("before any call", () => {
    const AS_ID = ["id", "identifier", "missing", "blank"];
    const openCase = spy("open_case", { run: () => "Opened case 4471." });
    async function triaged(steps, picks = AS_ID, instructions = "Triage it.") {
      const model = guidedModel(steps, picks);
      const output = z.object({
        topic: z.enum(["card", "loan"]),
        caseNumber: z.union([z.number(), z.string()]).nullable(),
        opened: z.boolean().optional(),
      });
      return {
        ...(await reactAgent({ model, instructions, tools: [openCase], output }).run("My card is lost.")),
        model,
      };
    }
    const withNumber = (caseNumber, more = {}) => finish({ topic: "card", caseNumber, ...more });

    test.each([0, 1, -1, "N/A", ""])("never stands on %j for a reference that a tool would give", async (filler) => {
      expect((await triaged([withNumber(filler)])).reason).toMatchObject({
        code: "no_answer",
        message: expect.stringContaining("No tool has given you the caseNumber"),
      });
      const { output } = await triaged([withNumber(filler), step("open_case", { text: "card" }), withNumber(4471)]);
      expect(output).toEqual({ topic: "card", caseNumber: 4471 });
    });

    test.each([
      ["is a count", withNumber(0), [], undefined],
      ["is a reference under only one wording", withNumber(0), ["id"], undefined],
      ["the instructions give", withNumber(0), AS_ID, "Give 0 if no case is needed."],
      ["is null", withNumber(null), AS_ID, undefined],
      ["a flag explains", withNumber(0, { opened: false }), AS_ID, undefined],
      ["is inferred", withNumber("twelve"), ["id", "identifier"], undefined],
    ])("stands at once on a value that %s", async (_, answer, picks, instructions) => {
      const { status, model } = await triaged([answer], picks, instructions);
      expect([status, model.turns.length]).toEqual(["completed", 1]);
    });
  });

  test.each(["RF-12", "unknown", "", "O-5"])("never stands on the id %j", async (refundId) => {
    const { reason } = await answered(z.object({ refundId: z.string() }), [finish({ refundId })]);
    expect(reason?.code).toBe("no_answer");
  });

  test("does not stand on an id that a result only echoed", async () => {
    const lookUp = spy("look_up", { effect: "read", run: ({ text }) => `Nothing matches ${text}.` });
    const model = guidedModel([step("look_up", { text: "order O-99" }), finish({ orderId: "O-99" })]);
    const agent = reactAgent({ model, tools: [lookUp], output: z.object({ orderId: z.string() }) });
    expect((await agent.run("Which order?")).reason?.code).toBe("no_answer");
  });

  test("never stands on a flag for a write that was not made, and passes once it has been", async () => {
    const [output, claim] = [z.object({ refunded: z.boolean() }), finish({ refunded: true })];
    const task = "Refund Mara's kettle.";
    expect((await answered(output, [claim], undefined, task)).reason?.code).toBe("no_answer");
    const made = await answered(output, [claim, step("refund_order", { order_id: "O-52" }), claim], undefined, task);
    expect([made.output, made.sentBack.length]).toEqual([{ refunded: true }, 1]);
    expect((await answered(output, [finish({ refunded: false })])).sentBack).toEqual([]);
  });

  test("is sent back once for a flag that denies a write that was made", async () => {
    const steps = [step("refund_order", { order_id: "O-52" }), finish({ refunded: false })];
    const { sentBack } = await answered(z.object({ refunded: z.boolean() }), steps, undefined, "Refund Mara's kettle.");
    expect(sentBack).toEqual(["refund_order has been run, and refunded says that it has not."]);
  });

  test("in words is sent back once for an action or a code that no result has", async () => {
    for (const text of ["I have refunded it.", "Your reference is RF-1234."]) {
      const { output, sentBack } = await answered(undefined, [finish(text), giveUp("I could not.")]);
      expect([output, sentBack.length]).toEqual(["I could not.", 1]);
    }
    for (const text of ["Order O-52 cost 31.90.", "There is nothing to refund."])
      expect((await answered(undefined, [finish(text)])).sentBack).toEqual([]);
  });
});

describe("a number that a small model had to compute", () => {
  const TASK = "What do 14 days at 12 a day cost?";
  const agentOn = (model, output = price) => reactAgent({ model, tools: shop().tools, output });

  test("is worked out in plain words if its thought only says how, and the conclusion is appended", async () => {
    const working = "There are 14 days.\nSo 14 * 12 = 168.\nI hope that helps.";
    const replies = [finish({ price: 12 }, "We multiply."), working, finish({ price: 168 })];
    const model = scriptedModel(replies, { small: true, grammar: true });
    expect((await agentOn(model).run(TASK)).output).toEqual({ price: 168 });
    expect([model.requests[1]!.format, lastText(model.requests[1])]).toEqual([undefined, TASK]);
    expect(lastText(model.requests[2])).toContain("concluded: So 14 * 12 = 168.");
  });

  test("is worked out to its end when the token limit cuts that short, and a middle is never its conclusion", async () => {
    const cut = { text: "One week is 7 * 12 = 84.", finish: "length" };
    const toldAfter = async (parts) => {
      const replies = [finish({ price: 12 }, "We multiply."), ...parts, finish({ price: 168 })];
      const model = scriptedModel(replies, { small: true, grammar: true });
      await agentOn(model).run(TASK);
      return lastText(model.requests.at(-1));
    };
    expect(await toldAfter([cut, "Two are 168."])).toContain("concluded: Two are 168.");
    expect(await toldAfter([cut, cut, cut])).toContain("has not been worked out");
  });

  test("is worked out apart from a hasty formula, unless the working slips in its arithmetic", async () => {
    const calculate = spy("calculate", { input: { expression: "string" }, run: () => 26 });
    const toldAfter = async (working) => {
      const replies = [step("calculate", { expression: "14 + 12" }), working, finish({ price: 26 })];
      const model = scriptedModel(replies, { small: true, grammar: true });
      await reactAgent({ model, tools: [calculate], output: price }).run(TASK);
      expect(model.requests[1]!.messages.length).toBe(1);
      return lastText(model.requests[2]);
    };
    expect(await toldAfter("14 * 12 = 168")).toContain("concluded: 14 * 12 = 168");
    expect(await toldAfter("14 * 12 = 167")).not.toContain("167");
  });

  test("may go to a tool as plain digits, though the task gave it with separators", async () => {
    const convert = spy("convert", { input: { amount: "string" }, run: () => 138_000 });
    const model = guidedModel([step("convert", { amount: "150000" }), finish({ price: 138_000 })]);
    const { toolCalls } = await reactAgent({ model, tools: [convert], output: price }).run("$150,000 in euros?");
    expect(toolCalls.length).toBe(1);
  });

  test("is worked out if it is the figure of one of several records, and the task names none", async () => {
    const workings = async (task: string) => {
      const model = guidedModel([...shop().lookups, finish({ price: 42.5 })]);
      await agentOn(model).run(task);
      return model.questions.length;
    };
    expect([await workings("What has Mara spent in all?"), await workings("What did Mara's lamp cost?")]).toEqual([
      1, 0,
    ]);
  });

  test("is worked out whatever the thought shows, if the task has more than two numbers", async () => {
    const model = guidedModel([finish({ price: 168 }, "14 * 12 = 168")]);
    await agentOn(model).run("What do 14 days at 12 a day cost, with a fee of 45?");
    expect(model.questions.length).toBe(1);
  });

  test("costs no more if the thought has the working, or if it is a rating", async () => {
    const worked = guidedModel([finish({ price: 168 }, "14 * 12 = 168.")]);
    const rated = guidedModel([finish({ price: 83 })]);
    await agentOn(worked).run(TASK);
    await agentOn(rated, z.object({ price: z.number().min(0).max(100) })).run(TASK);
    expect([worked.requests.length, rated.requests.length]).toEqual([1, 1]);
  });
});

test("a small model that gives up before it has tried is asked once more", async () => {
  const { tools, lookups } = shop();
  const model = guidedModel([giveUp("I have no price."), ...lookups, finish({ price: 31.9 })]);
  expect((await reactAgent({ model, tools, output: price }).run(QUESTION)).output).toEqual({ price: 31.9 });
});

describe("a small model with only tools that read", () => {
  async function answering(task: string, answers: string[], picks: string[]) {
    const find = spy("find", { effect: "read", run: () => "The parcel is lost." });
    const model = guidedModel([step("find", {}), ...answers.map((answer) => finish(answer))], picks);
    const { output } = await reactAgent({ model, tools: [find] }).run(task);
    return [output, model.questions.length];
  }

  test("is sent back once if it says that it has made the change that was asked for", async () => {
    const answers = ["I have sent the refund.", "I cannot make a refund."];
    expect(await answering("Please refund my parcel.", answers, ["action", "action"])).toEqual([answers[1], 3]);
  });

  test("is believed if the request is a question, and is not asked if it only tells a result", async () => {
    expect(await answering("Has it arrived?", ["It has not arrived."], ["information"])).toEqual([
      "It has not arrived.",
      2,
    ]);
    expect(await answering("Refund my parcel.", ["Your parcel is lost."], [])).toEqual(["Your parcel is lost.", 0]);
  });
});

test("a small model with no tools is told the format in words, and is then held to an answer or a reason", async () => {
  const output = z.object({ mood: z.enum(["good", "bad"]) });
  const run = async (second: object) => {
    const model = scriptedModel(['{"feeling": "good"}', JSON.stringify(second)], { small: true });
    return { model, result: await reactAgent({ model, output }).run("Lovely.") };
  };
  const { model, result } = await run({ answer: { mood: "good" }, no_answer: null });
  expect(model.requests[0]!.system).toContain('in the form {"mood": ...}.\n  - mood ("good" | "bad")');
  expect(Object.keys((model.requests[1]!.format as any).anyOf[0].properties)).toEqual(["answer", "no_answer"]);
  expect(result.output).toEqual({ mood: "good" });
  expect((await run({ answer: null, no_answer: "It is empty." })).result.reason?.code).toBe("no_answer");
});

test("a small model's word that it has made the change is sent back if it has not called the tool that the request names", async () => {
  const { tools, lookups } = shop();
  const model = guidedModel([...lookups, finish("Your refund is on its way."), giveUp("I have not made it.")]);
  const { output } = await reactAgent({ model, tools }).run("Refund Mara's kettle.");
  expect([output, lastText(model.turns[3])]).toEqual([
    "I have not made it.",
    expect.stringContaining("refund_order has not been run"),
  ]);
});

describe("a small model's word that the work is done, when no write has worked", () => {
  const claim = finish("She has her money back.");
  const heldBack = step("refund_order", { order_id: "O-99" });
  async function run(steps: string[], picks: string[], schema?) {
    const { tools, lookups } = shop();
    const agent = reactAgent({ model: guidedModel([...lookups, ...steps], picks), tools, output: schema });
    const { output, reason } = await agent.run("Pay Mara her money for the kettle.");
    return output ?? reason?.code;
  }

  test("is sent back though the request names no tool", async () => {
    expect(await run([claim, giveUp("I have not paid.")], [])).toBe("I have not paid.");
  });

  test.each([
    ["in other words", [claim, finish("The money is on its way.")], true],
    ["by the tool's name", [finish("It is refunded."), finish("It is refunded.")], true],
    ["before a write that works", [claim, step("refund_order", { order_id: "O-52" }), claim], false],
    ["after one", [step("refund_order", { order_id: "O-52" }), claim], false],
  ])("%s: its row has a warning only if the claim may still be false", async (_, steps, isWarned) => {
    const { tools, lookups } = shop();
    const agent = reactAgent({ model: guidedModel([...lookups, ...steps]), tools });
    const [row] = await collect(testRuntime().runAll(agent, ["Pay Mara her money for the kettle."]));
    expect([row!.status, row!.warning]).toEqual([
      "completed",
      isWarned ? expect.stringContaining("a change that was not made") : undefined,
    ]);
  });

  test("never stands after a write that was held back, while a reply that owns up to that does", async () => {
    expect(await run([heldBack, claim], ["done"])).toBe("no_answer");
    expect(await run([heldBack, giveUp("I could not pay.")], ["not done"])).toBe("I could not pay.");
  });

  test.each(["Done.", "已经退款了。", "She has her money back."])(
    "does not stand as %j, in text or in a typed message",
    async (reply) => {
      const schema = z.object({ reply: z.string() });
      expect(await run([heldBack, finish(reply)], ["status:done"])).toBe("no_answer");
      expect(await run([heldBack, finish({ reply })], ["status:done", "message"], schema)).toBe("no_answer");
    },
  );
});
