import { askUser, codeMode, reactAgent, tool } from "treadle";
import { scriptedModel } from "treadle/testing";
import { expect, test } from "vitest";
import { z } from "zod";
import { RunStateBuilder } from "../../inspector/src/run/state.ts";
import { served } from "../server/support.ts";
import { call, gate, spy } from "../support/agents.ts";

const input = z.object({
  amount: z.number().refine((amount) => amount !== 13, "Unlucky."),
  note: z.string().optional(),
});

function payer(options: Parameters<typeof spy>[1] = {}, amounts = [5]) {
  const pay = spy("pay", { description: "Pays.", input, requiresReview: true, ...options });
  const reply = { reasoning: "It is owed.", calls: amounts.map((amount) => ({ name: "pay", args: { amount } })) };
  const model = scriptedModel(({ messages }) => (messages.length === 1 ? reply : "Done."));
  return reactAgent({ name: "payer", model, tools: [pay] });
}

async function inbox(...options: Parameters<typeof served>) {
  const server = await served(...options);
  const about = async (what: string, id: string) =>
    (await server.ask(`/api/inspector/reviews/${what}?ids=${id}`)).body[0];
  const reaches = (id: string, state: object) =>
    expect.poll(() => about("states", id), { timeout: 30_000 }).toMatchObject(state);
  const check = async (id: string, decision: object) =>
    (await server.ask(`/api/inspector/reviews/${id}/check`, decision)).body;
  return { ...server, about, reaches, check };
}

test("while one call of a reply runs, the others stay open, and then it shows what it returned", async () => {
  const paying = gate<string>();
  const agent = payer({ run: () => paying.opened }, [1, 2]);
  const { app, ask, about, reaches } = await inbox({ agents: [agent] });
  const [first, second] = (await app.run(agent, "Pay both.")).reviews!.map(({ id }) => id) as [string, string];
  await ask(`/api/reviews/${first}/decision`, { decision: "approve", by: "Maya" });
  await reaches(first, { state: "decided", decision: { by: "Maya" }, outcome: { kind: "running" }, final: false });
  expect([await app.reviews(), (await about("states", second)).state]).toEqual([[], "open"]);
  paying.open("Paid.");
  await reaches(first, { outcome: { kind: "returned", result: "Paid." }, final: true });
});

test("an approval whose run is cancelled first says that the tool never ran", async () => {
  const { app, reaches } = await inbox({});
  const { id, reviews } = await app.run(payer({}, [1, 2]), "Pay both.");
  await app.decide(reviews![0]!.id, { decision: "approve" });
  await reaches(reviews![0]!.id, { served: false, outcome: { kind: "due" } });
  await app.cancel(id);
  await reaches(reviews![0]!.id, { state: "decided", outcome: { kind: "never_ran" }, final: true });
  await reaches(reviews![1]!.id, { state: "closed", final: true });
});

test("a request that a new message takes back is not said to have expired", async () => {
  const agent = payer({ reviewDeadlineMs: 3_600_000 });
  const { app, ask, reaches } = await inbox({ agents: [agent] });
  const { id, reviews } = await app.run(agent, "Pay.");
  await ask(`/api/runs/${id}/steer`, { message: "Wait." });
  await reaches(reviews![0]!.id, { state: "withdrawn" });
});

test("a child's request shows both tasks, the reasoning and the tool, and an edit is checked by the tool's own schema", async () => {
  const model = scriptedModel([call("payer", { input: "Pay 5." })]);
  const boss = reactAgent({ name: "boss", model, tools: [payer().asTool()] });
  const { app, about, check } = await inbox({ agents: [boss] });
  const { id } = (await app.run(boss, "Settle up.")).reviews![0]!;
  expect(await about("contexts", id)).toMatchObject({
    input: "Settle up.",
    child: { agent: "payer", input: "Pay 5." },
    reasoning: "It is owed.",
    tool: { description: "Pays.", parameters: { required: ["amount"] } },
  });
  const edit = (args: object) => check(id, { decision: "edit", args });
  expect(await edit({ amount: 6 })).toEqual({});
  expect((await edit({ amount: 13 })).issues).toEqual([[["amount"], "Unlucky."]]);
  expect((await edit({ amount: 6, nose: "x" })).problem).toContain('"nose"');
  expect((await about("states", id)).state).toBe("open");
});

test("without the agent, an edit is checked by the schema that the model was shown, and an answer by its own", async () => {
  const { app, check } = await inbox({});
  const { id } = (await app.run(payer(), "Pay.")).reviews![0]!;
  expect((await check(id, { decision: "edit", args: { amount: "six" } })).issues[0][0]).toEqual(["amount"]);
  expect((await check(id, { decision: "edit", args: { amount: 6, nose: "x" } })).problem).toContain('"nose"');

  const ask = tool({ name: "ask", run: () => askUser({ message: "How many?", schema: { count: "integer" } }) });
  const question = (await app.run(reactAgent({ model: scriptedModel([call("ask")]), tools: [ask] }), "Go."))
    .reviews![0]!;
  expect((await check(question.id, { decision: "answer", value: { count: 1.5 } })).issues[0][0]).toEqual(["count"]);
});

test("another tenant's request tells nothing", async () => {
  const { app, about, check } = await inbox({ authorize: () => ({ scope: "acme" }) });
  const { id } = (await app.run(payer(), "Pay.", { scope: "other" })).reviews![0]!;
  expect(await about("states", id)).toEqual({ id, state: "closed", final: true });
  expect(await about("contexts", id)).toBeUndefined();
  expect((await check(id, { decision: "approve" })).error.code).toBe("review_not_found");
});

test("a script's request has the reasoning of the turn that wrote it, and its call sits beneath that turn", async () => {
  const model = scriptedModel([
    { reasoning: "A script will do.", ...call("run_code", { code: "await tools.pay({ amount: 5 })" }) },
    "Done.",
  ]);
  const agent = reactAgent({
    model,
    tools: [codeMode([spy("pay", { description: "Pays.", input, requiresReview: true })])],
  });
  const { app, ask, about, reaches } = await inbox({ agents: [agent] });
  const { id, runId } = (await app.run(agent, "Pay.")).reviews![0]!;
  expect(await about("contexts", id)).toMatchObject({ reasoning: "A script will do.", tool: { description: "Pays." } });
  await ask(`/api/reviews/${id}/decision`, { decision: "approve" });
  await reaches(id, { outcome: { kind: "returned", result: "pay done" } });
  const builder = new RunStateBuilder();
  for await (const event of app.events(runId)) builder.add(event);
  expect(builder.state!.steps[0]).toMatchObject({
    calls: [{ child: { steps: [{ call: { tool: "pay", result: "pay done" } }] } }],
  });
});
