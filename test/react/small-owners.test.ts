// A small model's write has to be to a record of the person whom the request names.
import { reactAgent } from "treadle";
import { expect, test } from "vitest";
import { z } from "zod";
import { spy } from "../support/agents.ts";
import { finish, giveUp, guidedModel, step } from "../support/steps.ts";

const loans = [
  { loan_id: "L-11", shelf: "north", reader: "kim.ito@example.org", due: "2031-03-01" },
  { loan_id: "L-22", shelf: "north", reader: "ravi.rao@example.org", due: "2031-03-20" },
  { loan_id: "L-33", shelf: "south", reader: "a77@example.org", due: "2031-03-02" },
  { loan_id: "L-44", shelf: "east", reader: "pnair@example.org", due: "2031-03-20" },
  ...["Ola Berg", "Lena Voss", "Ida Holm"].map((reader, nth) => ({ loan_id: `L-5${nth}`, shelf: "west", reader })),
];
const readers = { Kim: "kim.ito@example.org", Ada: "a77@example.org" };
const search = (args: object) => step("find_loans", args);
const close = (...ids: string[]) => step("close_loan", ...ids.map((loan_id) => ({ loan_id })));

async function closed(task: string, steps: string[], picks: string[]) {
  const filters = z.object({ shelf: z.string(), reader: z.string(), title: z.string() }).partial();
  const write = spy("close_loan", { effect: "write", input: z.object({ loan_id: z.string() }) });
  const tools = [
    spy("find_reader", { effect: "read", input: z.object({ name: z.string() }), run: ({ name }) => [readers[name]] }),
    spy("find_loans", {
      effect: "read",
      input: filters,
      run: (args) => loans.filter((loan) => Object.entries(args).every(([key, value]) => loan[key] === value)),
    }),
    write,
  ];
  const model = guidedModel([...steps, giveUp("Stopped.")], picks);
  await reactAgent({ model, tools, instructions: "Today is Wednesday 2031-03-12." }).run(task);
  return write.runs.map(({ loan_id }) => loan_id);
}

test("of the records that were listed together, only that person's are changed, however often it is tried", async () => {
  const steps = [search({ shelf: "north" }), close("L-11", "L-22"), close("L-22")];
  expect(await closed("Close Kim's loans on the north shelf.", steps, ["name:Kim"])).toEqual(["L-11"]);
});

test("nothing is changed for a person who has not been looked for", async () => {
  const steps = [search({ shelf: "north" }), close("L-11"), close("L-11")];
  expect(await closed("Close Ada's loans on the north shelf.", steps, ["name:Ada"])).toEqual([]);
});

test("a record that was found by way of the person need not have her name", async () => {
  const steps = [step("find_reader", { name: "Ada" }), search({ reader: readers.Ada }), close("L-33")];
  expect(await closed("Close Ada's loans.", steps, ["name:Ada"])).toEqual(["L-33"]);
});

test.each([
  ["Close the north shelf's loans, except Kim's.", ["name:Kim", "exception"]],
  ["Close the north shelf's loans.", ["name:John"]],
])("%j holds no write to a person", async (task, picks) => {
  expect(await closed(task, [search({ shelf: "north" }), close("L-22")], picks)).toEqual(["L-22"]);
});

test("a request may name two people, or one by the surname in her address", async () => {
  const both = [search({ shelf: "north" }), close("L-11", "L-22")];
  expect(await closed("Close Kim's and Ravi's loans on the north shelf.", both, ["name:Kim"])).toEqual([
    "L-11",
    "L-22",
  ]);
  const named = [search({ shelf: "west" }), close("L-50", "L-51", "L-52")];
  expect(await closed("Close Ola's and Lena's loans.", named, ["name:Ola"])).toEqual(["L-50", "L-51"]);
  const one = [search({ shelf: "east" }), close("L-44")];
  expect(await closed("Close Priya Nair's loan on the east shelf.", one, ["name:Priya"])).toEqual(["L-44"]);
});

test("the records of a search that ran without a made-up filter are checked like any others", async () => {
  const steps = [search({ shelf: "north", title: "unknown" }), close("L-11", "L-22")];
  expect(await closed("Close the north shelf's overdue loans.", steps, ["overdue", "past due"])).toEqual(["L-11"]);
});

test("after a write that worked, a loose word for it is no claim to another", async () => {
  const tools = ["add_reader", "update_reader"].map((name) => spy(name, { effect: "write", input: z.object({}) }));
  const model = guidedModel([step("add_reader", {}), finish("The list is updated.")]);
  const { output } = await reactAgent({ model, tools }).run("Add a reader.");
  expect([output, model.turns.length]).toEqual(["The list is updated.", 2]);
});

test("the model's word that the person is an exception does not count if it changes her records too", async () => {
  const steps = [search({ shelf: "north" }), close("L-22", "L-11")];
  expect(await closed("Close Kim's loans on the north shelf.", steps, ["name:Kim", "exception"])).toEqual(["L-11"]);
});
