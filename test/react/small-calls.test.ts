// The checks on a small model's calls.
import { reactAgent } from "treadle";
import { scriptedModel } from "treadle/testing";
import { describe, expect, test } from "vitest";
import { z } from "zod";
import { call, collect, lastText, spy, testRuntime } from "../support/agents.ts";
import { actionsOf, finish, giveUp, guidedModel, shop, step } from "../support/steps.ts";

const REFUND = "Refund Mara's kettle.";
const refundOf = (order_id: string, more = {}) => step("refund_order", { order_id, ...more });

/** Looks Mara's orders up, and then takes these steps. */
async function afterLookups(steps, { task = REFUND, picks = [] as string[], refund: options = {} } = {}) {
  const { tools, lookups, refund, find } = shop(options);
  const model = guidedModel([...lookups, ...steps, finish("That is all.")], picks);
  const events = await collect(testRuntime().stream(reactAgent({ model, tools }), task));
  const codes = events.flatMap((event) => (event.type === "TOOL_EXECUTION_FAILED" ? event.code : []));
  return { model, codes, refunds: refund.runs, searches: find.runs, result: (events.at(-1) as any).result };
}

describe("a write", () => {
  test("that the request asks for runs, at the cost of two short questions", async () => {
    const { refunds, codes, model } = await afterLookups([refundOf("O-52")]);
    expect([refunds, codes, model.questions.length]).toEqual([[{ order_id: "O-52" }], [], 2]);
  });

  test.each([
    ["What did Mara pay for her kettle?", "information", 0],
    ["How long would a refund of Mara's kettle take?", "information", 0],
    ["Could Mara have her money for the kettle back?", "action", 1],
    ["Refund Mara's kettle. What did it cost?", "information", 1],
  ])("for %j, which the model takes by itself for %s, runs %i times", async (task, kind, runs) => {
    const { refunds } = await afterLookups([refundOf("O-52")], { task, picks: ["refund_order", kind] });
    expect(refunds).toHaveLength(runs);
  });

  /** Runs a shop whose model sorts each request as `sort` says, and gives the orders that were placed. */
  async function ordersFor(task, instructions, sort, tries = 1) {
    const order = spy("order", { effect: "write", input: z.object({}) });
    const steps = Array(tries).fill(step("order", {}));
    const model = scriptedModel(
      (request) => (request.format?.anyOf ? (steps.shift() ?? finish("That is all.")) : { output: sort(request) }),
      { small: true, grammar: true },
    );
    await reactAgent({ model, instructions, tools: [order] }).run(task);
    return order.runs;
  }
  const kindsOf = ({ format }) => format?.properties?.kind?.enum ?? [];

  test("runs though the model, shown the instructions, has a question of its own for the user", async () => {
    const sort = (request) => {
      if (!kindsOf(request).includes("order")) return {};
      return lastText(request).includes("Ask the user")
        ? { wants: "Please tell me your size.", kind: "question" }
        : { wants: "Running shoes", kind: "order" };
    };
    expect(await ordersFor("Get me running shoes.", "Ask the user for what you lack.", sort)).toEqual([{}]);
  });

  test("runs for a question that asks for it with the kinds in one order only, or whatever it asks if the instructions name it", async () => {
    const taking = (nth) => (request) =>
      kindsOf(request).includes("information") ? { kind: kindsOf(request).at(nth) } : {};
    for (const nth of [0, -1]) expect(await ordersFor("Can I have socks?", "Be brief.", taking(nth))).toEqual([{}]);
    const informing = (request) => (kindsOf(request).includes("information") ? { kind: "information" } : {});
    expect(await ordersFor("Is it wool?", "Be brief.", informing)).toEqual([]);
    expect(await ordersFor("Is it wool?", "Order a sample for each inquiry.", informing)).toEqual([{}]);
  });

  test("that the instructions name runs at the second try, though the model takes the message for a question", async () => {
    const sort = (request) => (kindsOf(request).includes("order") ? { wants: "Its fabric", kind: "question" } : {});
    const runs = async (instructions, tries) => (await ordersFor("Name the fabric.", instructions, sort, tries)).length;
    const standing = "Order a sample for each inquiry.";
    expect([await runs(standing, 1), await runs(standing, 2), await runs("Be brief.", 2)]).toEqual([0, 1, 0]);
  });

  test.each(["unknown", "O-99", "O-5", ""])("never runs on the id %j, however often it is tried", async (id) => {
    const { refunds, result, model } = await afterLookups(Array(9).fill(refundOf(id)));
    expect([refunds, result.reason.code]).toEqual([[], "no_answer"]);
    expect(actionsOf(model.turns.at(-1))).not.toContain("refund_order");
  });

  test("does not run on a made-up id or address without a grammar either", async () => {
    for (const to of ["12345", "bo@example.com"]) {
      const send = spy("send", { input: z.object({ to: z.string() }) });
      const model = scriptedModel([call("send", { to }), call("send", { to }), "I cannot."], { small: true });
      await reactAgent({ model, tools: [send], toolChoice: "required" }).run("Tell Bo.");
      expect(send.runs).toEqual([]);
    }
  });

  test("runs on an id from the task, from the thread, or from a text with no spaces", async () => {
    const send = spy("send", { input: z.object({ id: z.string() }) });
    const replies = ["A-10", "B-20"].flatMap((id) => [call("send", { id }), "Sent."]);
    const agent = reactAgent({ model: scriptedModel(replies, { small: true }), tools: [send] });
    await agent.run("注文A-10を送って。次はB-20です。", { thread: "t" });
    await agent.run("And the other.", { thread: "t" });
    expect(send.runs).toEqual([{ id: "A-10" }, { id: "B-20" }]);
  });

  test("that nobody asked for does not run, even if the model insists", async () => {
    const asked = { task: "Tell me what Mara's kettle cost.", picks: ["question"] };
    const { refunds, codes, model } = await afterLookups([refundOf("O-52"), refundOf("O-52")], asked);
    expect([refunds, codes, model.questions.length]).toEqual([[], ["not_requested", "not_requested"], 1]);
  });

  test("does not run on a record that the request does not describe", async () => {
    const { refunds, codes } = await afterLookups([refundOf("O-52")], {
      task: "Refund Mara's guitar.",
      picks: ["none"],
    });
    expect([refunds, codes]).toEqual([[], ["no_such_record"]]);
  });

  test.each([
    ["go ahead", 1, ["repeated"]],
    ["leave it", 0, ["condition_not_met", "condition_not_met"]],
    ["look it up first", 1, ["condition_unchecked"]],
  ])("under a condition of which the model concludes %j runs %i times in two tries", async (pick, runs, expected) => {
    const asked = { task: "Refund Mara's kettle if it cost under 20.", picks: ["conditional", pick] };
    const { refunds, codes, model } = await afterLookups([refundOf("O-52"), refundOf("O-52")], asked);
    expect([refunds.length, codes]).toEqual([runs, expected]);
    expect(model.questions.filter(({ format }) => !format).map(lastText)).toEqual([expect.stringContaining("31.9")]);
  });

  test("is questioned when the request names the record beside it, or the id is of another kind", async () => {
    const { refunds, codes, model } = await afterLookups([refundOf("C-48"), refundOf("O-71"), refundOf("O-52")]);
    expect([refunds, codes]).toEqual([[{ order_id: "O-52" }], ["mistaken_id", "other_record"]]);
    expect(lastText(model.turns[3])).toContain('"C-48" is the customer_id');
  });

  test("keeps an optional argument that nobody gave only if the model gives it twice", async () => {
    const partial = refundOf("O-52", { amount: 15.95 });
    expect((await afterLookups([partial])).refunds).toEqual([]);
    expect((await afterLookups([partial, partial])).refunds).toEqual([{ order_id: "O-52", amount: 15.95 }]);
  });

  test("runs once, unless it is repeatable", async () => {
    const twice = [refundOf("O-52"), refundOf("O-52")];
    expect((await afterLookups(twice)).codes).toEqual(["repeated"]);
    expect((await afterLookups(twice, { refund: { repeatable: true } })).refunds).toHaveLength(2);
  });

  test("that a person reviews is not put to the model as well", async () => {
    const { result, model } = await afterLookups([refundOf("O-52")], { refund: { requiresReview: true } });
    expect([result.status, model.questions]).toEqual(["waiting_for_review", []]);
  });

  test("whose check meets an outage has not run, and is checked when the run goes on", async () => {
    const { tools, lookups, refund } = shop();
    const inner = guidedModel([...lookups, refundOf("O-52"), finish("Done.")]);
    let down = true;
    const generate = async (request) => {
      if (down && !request.format.anyOf) throw Object.assign(new Error("Down."), { status: 503 });
      return inner.generate(request);
    };
    const agent = reactAgent({ model: { ...inner, generate }, tools, retry: { attempts: 1 } });
    const app = testRuntime();
    expect([(await app.run(agent, REFUND, { id: "r" })).resumable, refund.runs]).toEqual([true, []]);
    down = false;
    expect([(await app.resume(agent, "r")).status, refund.runs.length]).toEqual(["completed", 1]);
  });
});

test("a lookup that was left with the default effect is not held against the request", async () => {
  const get = spy("get_order", { input: z.object({ order_id: z.string() }) });
  const model = guidedModel([step("get_order", { order_id: "O-52" }), finish("Shipped.")], ["lookup", "question"]);
  await reactAgent({ model, tools: [get] }).run("Where is O-52?");
  expect(get.runs).toHaveLength(1);
});

describe("a search", () => {
  test("runs without a filter that nobody gave, and the model is told", async () => {
    const { searches, model, result } = await afterLookups([
      step("find_customer", { name: "kettle", city: "Springfield" }),
    ]);
    expect([searches.at(-1), result.toolCalls.at(-1).args]).toEqual([{ name: "kettle" }, { name: "kettle" }]);
    expect(JSON.stringify(model.turns[3]!.messages)).toContain("(Run without city, which nobody gave.)");
  });

  test.each([
    ["dividends of $200,000", 200000],
    ["a rate of 5%", 0.05],
    ["2.5 million", 2500000],
    ["die ersten zehn", 10],
    ["by public transport", "public_transit"],
    ["the day before May 5, 2023", "2023-05-04"],
  ])("keeps a filter that %j gives in another form", async (task, value) => {
    const input = z.object({ all: z.boolean(), value: z.union([z.string(), z.number()]).optional() });
    const tool = spy("find", { effect: "read", input });
    await reactAgent({ model: guidedModel([step("find", { all: true, value }), finish("Found.")]), tools: [tool] }).run(
      task,
    );
    expect(tool.runs).toEqual([{ all: true, value }]);
  });

  const parametersOf = (request) => request.format.anyOf.map((each) => each.properties.arguments?.items);

  test("that finds nothing under a guessed choice has to be made again without it", async () => {
    const inferred = {
      thought: "She may be gold.",
      action: "find_customer",
      arguments: [{ name: "Mara", tier: "gold" }],
    };
    const { model } = await afterLookups([JSON.stringify(inferred)]);
    expect(lastText(model.turns[3])).toContain('Search again with only {"name":"Mara"}');
    expect(parametersOf(model.turns[3])).toMatchObject([{ properties: { name: { const: "Mara" } } }]);
  });

  test("runs without a choice that nobody gave and the model did not think of", async () => {
    const { searches } = await afterLookups([step("find_customer", { name: "kettle", tier: "gold" })]);
    expect(searches.at(-1)).toEqual({ name: "kettle" });
  });

  const pets = () =>
    spy("pets", { effect: "read", input: z.object({ name: z.string(), owner: z.string() }).partial(), run: () => [] });

  test("runs without its blank filters, and is made again with a value that it had twice in one field at a time", async () => {
    const search = pets();
    const steps = [step("pets", { name: "Bo", owner: "" }), step("pets", { name: "Bo", owner: "Bo" }), finish("None.")];
    const model = guidedModel(steps);
    await reactAgent({ model, tools: [search] }).run("Find Bo.");
    expect(search.runs[0]).toEqual({ name: "Bo" });
    expect(parametersOf(model.turns[2])[0].anyOf.map(({ required }) => required)).toEqual([["name"], ["owner"]]);
  });

  test("has to be tried in a second way before the model is believed that there is nothing", async () => {
    const visits = spy("visits", { effect: "read", input: z.object({ pet_id: z.string() }) });
    const model = guidedModel([
      step("pets", { name: "Bo" }),
      giveUp("No."),
      step("pets", { owner: "Bo" }),
      giveUp("None."),
    ]);
    const result = await reactAgent({ model, tools: [pets(), visits], output: { date: "string" } }).run("Bo's visit?");
    expect(lastText(model.turns[2])).toContain("Try another before you give up: pets(owner).");
    expect(parametersOf(model.turns[2])).toMatchObject([{ required: ["owner"] }]);
    expect(result.reason).toMatchObject({ code: "no_answer", message: "The model gave up: None." });
  });

  test("that finds nothing in a text run has to be tried in a second way at once", async () => {
    const model = guidedModel([step("pets", { name: "Bo" }), step("pets", { owner: "Bo" }), finish("None.")]);
    await reactAgent({ model, tools: [pets()] }).run("Bo's visit?");
    expect(model.turns.map(actionsOf).slice(1)).toEqual([["pets"], ["pets", "finish", "unable"]]);
  });

  test("that is repeated is left out of the grammar for a step", async () => {
    const again = step("find_customer", { name: "Mara" });
    const { model, searches } = await afterLookups([again, again, refundOf("O-52")]);
    const offered = model.turns.map((turn) => actionsOf(turn).includes("find_customer"));
    expect([searches.length, offered]).toEqual([1, [true, true, true, true, false, true]]);
  });
});

test("a call that fails is followed by the reads not yet tried, and is made twice at most", async () => {
  const renew = spy("renew", { run: () => Promise.reject(new Error("No such loan.")) });
  const model = guidedModel([...Array(3).fill(step("renew", {})), finish("Sorry.")]);
  await reactAgent({ model, tools: [renew, spy("loans_of", { effect: "read" })] }).run("Renew it.");
  expect([renew.runs.length, lastText(model.turns[1])]).toEqual([2, expect.stringContaining("not tried: loans_of")]);
});

test("a model that begins with a guess has to look something up before it may give up", async () => {
  const model = guidedModel([refundOf("kettle-123"), shop().lookups[0], finish("Found her.")], ["lookup"]);
  await reactAgent({ model, tools: shop().tools }).run(REFUND);
  expect(model.turns.map(actionsOf).slice(1)).toEqual([["find_customer", "list_orders"], actionsOf(model.turns[0])]);
});

test("a guessed address has to be looked up with the read that is named after it", async () => {
  const tools = [spy("assign"), spy("find_email", { effect: "read" }), spy("list_tasks", { effect: "read" })];
  const model = guidedModel([step("assign", { owner_email: "bo@example.com" }), step("find_email", {}), finish("No.")]);
  await reactAgent({ model, tools }).run("Give it to Bo.");
  expect(actionsOf(model.turns[1])).toEqual(["find_email"]);
});

describe("a model that repeats itself", () => {
  const stuckOn = async (options = {}) => {
    const { tools, lookups, refund } = shop();
    const model = guidedModel([...lookups, lookups[0], refundOf("O-52"), finish("Done.")], [], refundOf("O-52"));
    await testRuntime().run(reactAgent({ model, tools }), REFUND, options);
    return { model, refund };
  };

  test("is shown only the request and the results, and is held to the step that it then chooses", async () => {
    const { model, refund } = await stuckOn();
    expect(lastText(model.questions[0])).toMatch(/list_orders .* gave: .*O-52.*Refund Mara's kettle\.$/s);
    expect([actionsOf(model.turns[3]), refund.runs]).toEqual([["refund_order"], [{ order_id: "O-52" }]]);
  });

  test("is not held to a step that was chosen without what a person has said", async () => {
    const { model } = await stuckOn({ messages: [{ role: "user", content: "Ask me before any refund." }] });
    expect(actionsOf(model.turns[3])).toContain("finish");
  });
});

test("an id that a call defines for its own parts is not taken for a guess", async () => {
  const draw = spy("draw", { input: { type: "object", required: ["nodes", "edges"] } });
  const graph = { nodes: [{ id: "start" }], edges: [{ from: "start.out" }] };
  await reactAgent({ model: guidedModel([step("draw", graph), finish("Drawn.")]), tools: [draw] }).run("Draw one.");
  expect(draw.runs).toEqual([graph]);
});

test("an argument that is meant as a record keeps its free keys in the grammar", async () => {
  const input = z.object({ config: z.looseObject({}), named: z.looseObject({ a: z.string() }) });
  const model = guidedModel([finish("Nothing to do.")]);
  await reactAgent({ model, tools: [spy("set", { input })] }).run("Hello.");
  const { config, named } = (model.turns[0]!.format as any).anyOf[0].properties.arguments.items.properties;
  expect([config.additionalProperties, named.additionalProperties]).toEqual([{}, false]);
});

test("an id with its argument's name before it is questioned once, unless a result has it so", async () => {
  async function runsAfter(...steps) {
    const open = spy("open", { effect: "read", input: z.object({ room_id: z.string() }) });
    const rooms = spy("rooms", { effect: "read", run: () => ["Room 4"] });
    const model = guidedModel([...steps, finish("Open.")]);
    const { trace } = await reactAgent({ model, tools: [open, rooms] }).run("Is Room 4 open?");
    return [trace.flatMap(({ calls }) => calls).find(({ name }) => name === "open")!.observation, open.runs];
  }
  const [labelled, bare] = [step("open", { room_id: "Room 4" }), step("open", { room_id: "4" })];
  const advice = 'Not run yet: give the room_id as "4", without the word "Room".';
  expect(await runsAfter(labelled, bare)).toEqual([advice, [{ room_id: "4" }]]);
  expect(await runsAfter(labelled, labelled)).toEqual([advice, [{ room_id: "Room 4" }]]);
  expect(await runsAfter(step("rooms", {}), labelled)).toEqual(["open done", [{ room_id: "Room 4" }]]);
});

test("a read that was questioned for such an id comes next, so that no write goes ahead without it", async () => {
  const find = spy("find_order", { effect: "read", input: { order: "string" } });
  const refund = spy("refund", { input: { order: "string" }, requiresReview: true });
  const model = guidedModel([step("find_order", { order: "Order 9" }), giveUp("Stopped.")]);
  await reactAgent({ model, tools: [find, refund] }).run("Order 9 never came.");
  expect(actionsOf(model.turns[1])).toEqual(["find_order"]);
  expect(JSON.stringify(model.turns[1]!.format).match(/(?<="order":\{"const":")[^"]+/g)).toEqual(["9", "Order 9"]);
});

test("a search for words that the model added is made again without them, though the argument is required", async () => {
  const { tools } = shop();
  const model = guidedModel([step("find_customer", { name: "Mara Smith" }), giveUp("There is none.")]);
  await reactAgent({ model, tools }).run(REFUND);
  expect(lastText(model.turns[1])).toContain('Search again with only {"name":"Mara"}');
});

test("no other write runs in place of one that the right record refused", async () => {
  const { tools, lookups } = shop({
    run() {
      throw new Error("It is too late.");
    },
  });
  const cancel = spy("cancel_order", { input: { order_id: "string" } });
  const instead = step("cancel_order", { order_id: "O-52" });
  const model = guidedModel([...lookups, refundOf("O-52"), instead, instead, giveUp("Too late.")], ["refund_order"]);
  await reactAgent({ model, tools: [...tools, cancel] }).run(REFUND);
  expect([cancel.runs, lastText(model.turns[3])]).toEqual([[], expect.stringContaining("do nothing in its place")]);
});

test("a write runs for a request that gives its new value, though that ends in a question", async () => {
  const task = "Refund 15 of Mara's kettle. What is the reference?";
  const { refunds } = await afterLookups([refundOf("O-52", { amount: 15 })], { task, picks: ["action", "question"] });
  expect(refunds).toEqual([{ order_id: "O-52", amount: 15 }]);
});

test("a model that gives up where a flag could say that it left the record alone is asked once", async () => {
  const { tools, lookups } = shop();
  const model = guidedModel([...lookups, giveUp("It cost more than 20."), finish({ refunded: false })]);
  const agent = reactAgent({ model, tools, output: z.object({ refunded: z.boolean() }) });
  expect((await agent.run("Refund Mara's kettle if it cost under 20.")).output).toEqual({ refunded: false });
});

describe("among several writes", () => {
  async function calling(steps: string[], picks: string[]) {
    const { tools, lookups, refund } = shop();
    const input = z.object({ order_id: z.string(), field: z.enum(["item", "price"]), value: z.string() });
    const edit = spy("edit_order", { input });
    const model = guidedModel([...lookups, ...steps, giveUp("No.")], picks);
    const { trace } = await reactAgent({ model, tools: [...tools, edit] }).run("Give Mara her money back for O-52.");
    return { ran: [edit.runs.length, refund.runs.length], told: trace[2]!.calls[0]!.observation, model };
  }
  const edit = (value: string) => step("edit_order", { order_id: "O-52", field: "price", value });

  test("one that sets a field to the value that it has never runs", async () => {
    const { ran, told } = await calling([edit("31.9"), edit("31.9")], []);
    expect([ran, told]).toEqual([[0, 0], expect.stringContaining("that is the price of O-52 already")]);
    expect((await calling([edit("0")], [])).ran).toEqual([1, 0]);
  });

  test("the tool that the request is for is named at a second miss", async () => {
    const { model } = await calling([edit("31.9"), edit("0")], ["tool:refund_order"]);
    expect(lastText(model.turns[4])).toContain("Use refund_order for that.");
  });

  test("one is questioned if the model, asked which tool carries the request out, takes another", async () => {
    const { ran, told } = await calling([edit("0")], ["tool:refund_order"]);
    expect([ran, told]).toEqual([[0, 0], expect.stringContaining("seems to be for something else")]);
  });
});

test("an unmarked tool that names no record is checked beside reads, if the model takes it for a write", async () => {
  const runsAs = async (kind: string) => {
    const order = spy("place_order", { input: z.object({ item: z.string() }) });
    const model = guidedModel([step("place_order", { item: "tea" }), finish("Tea.")], [kind, "question"]);
    await reactAgent({ model, tools: [shop().find, order] }).run("What do I drink?");
    return order.runs.length;
  };
  expect([await runsAs("action"), await runsAs("lookup")]).toEqual([0, 1]);
});

test("an answer that tells of an earlier write of its thread is not told that it never ran", async () => {
  const order = spy("order", { input: z.object({}) });
  const answers = ["It is ordered.", "Your tea is ordered. You are welcome.", "You are welcome."];
  const model = guidedModel([step("order", {}), ...answers.map((answer) => finish(answer))]);
  const agent = reactAgent({ model, tools: [order] });
  await agent.run("Order tea.", { thread: "tea" });
  const { output } = await agent.run("Thanks.", { thread: "tea" });
  expect([output, order.runs]).toEqual(["You are welcome.", [{}]]);
  expect(lastText(model.turns.at(-1))).toContain("order was run for an earlier request, and not for this one.");
});
