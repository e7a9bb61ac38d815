// A small model gives a record's name where its id belongs.
import { reactAgent } from "treadle";
import { expect, test } from "vitest";
import { z } from "zod";
import { lastText, spy } from "../support/agents.ts";
import { actionsOf, giveUp, guidedModel, step } from "../support/steps.ts";

const boats = [
  { boatId: "b_10", name: "Tern", harbour: "north" },
  { boatId: "b_20", name: "Puffin", harbour: "south" },
];
const moor = (boatId: string) => step("moorBoat", { boatId, berthId: "q_71" });
const berths = step("freeBerths", {});

async function run(steps: string[]) {
  const byId = ({ boatId }) => {
    if (!boats.some((boat) => boat.boatId === boatId)) throw new Error("There is no such boat.");
    return "Fine.";
  };
  const write = spy("moorBoat", { effect: "write", input: { boatId: "string", berthId: "string" }, run: byId });
  const tools = [
    spy("freeBerths", { effect: "read", input: z.object({}), run: () => [{ berthId: "q_71" }] }),
    spy("findBoats", {
      effect: "read",
      input: z.object({ name: z.string(), harbour: z.enum(["north", "south"]) }).partial(),
      run: (args) => boats.filter((boat) => Object.entries(args).every(([key, value]) => boat[key] === value)),
    }),
    spy("getLog", { effect: "read", input: { boatId: "string" }, run: byId }),
    write,
  ];
  const model = guidedModel([...steps, giveUp("Stopped.")]);
  await reactAgent({ model, tools }).run("Moor Puffin at a free berth.");
  return { turns: model.turns, tried: write.runs.map(({ boatId }) => boatId) };
}

test("a write that fails on a name is followed by a search for that name, though its other id was right", async () => {
  const { turns, tried } = await run([berths, moor("Puffin"), step("findBoats", { name: "Puffin" }), moor("b_20")]);
  expect([actionsOf(turns[2]), tried]).toEqual([["findBoats"], ["Puffin", "b_20"]]);
  expect(JSON.stringify(turns[2]!.format)).toContain('{"name":{"const":"Puffin"}}');
  expect(lastText(turns[2])).toContain("find the right one");
});

test("that write is not then made to a record with another name", async () => {
  const { tried } = await run([berths, moor("Puffin"), step("findBoats", {}), moor("b_10"), moor("b_10")]);
  expect(tried).toEqual(["Puffin"]);
});

test("a read that fails on a name is made again with the id that a result gives for it, and for no other name", async () => {
  const after = async (boatId: string) =>
    lastText((await run([step("findBoats", {}), step("getLog", { boatId })])).turns[2]);
  expect(await after("Puffin")).toContain('Call getLog with {"boatId":"b_20"} next.');
  expect(await after("Moor")).not.toContain("b_20");
});

test("a search for words that the request does not have together is made again with one of them", async () => {
  const { turns } = await run([step("findBoats", { name: "puffin-berth" })]);
  expect(lastText(turns[1])).toContain('only {"name":"puffin"} or {"name":"berth"}');
});
