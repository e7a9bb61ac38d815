// The checks on the dates in a small model's calls.
import { reactAgent } from "treadle";
import { describe, expect, test } from "vitest";
import { z } from "zod";
import { spy } from "../support/agents.ts";
import { finish, guidedModel, step } from "../support/steps.ts";

const TODAY = "Today is Wednesday 2031-03-12.";
const lessons = [
  { lesson_id: "L-10", pupil: "Kim", start: "2031-03-03 10:00" },
  { lesson_id: "L-30", pupil: "Kim", subject: "French horn", start: "2031-03-21 10:00" },
  { lesson_id: "L-20", pupil: "Kim", start: "2031-03-13 16:00" },
];
const search = step("find_lessons", { pupil: "Kim" });
const cancel = (...ids: string[]) => step("cancel_lesson", ...ids.map((lesson_id) => ({ lesson_id })));

async function run(task: string, steps: string[], picks: string[] = [], instructions = TODAY) {
  const find = spy("find_lessons", {
    effect: "read",
    input: z.object({ pupil: z.string(), from: z.string(), to: z.string() }).partial(),
    run: ({ from = "0", to = "9" }) => lessons.filter(({ start }) => start >= from && start <= to),
  });
  const input = z.object({ lesson_id: z.string(), pupil: z.string(), start: z.string(), hour: z.string() }).partial();
  const writes = ["cancel_lesson", "book_lesson"].map((name) => spy(name, { effect: "write", input }));
  const model = guidedModel([...steps, finish("That is all.")], picks);
  const { trace } = await reactAgent({ model, instructions, tools: [find, ...writes] }).run(task);
  const refusals = trace
    .flatMap(({ calls }) => calls)
    .flatMap((call) => (call.status === "failed" ? call.observation : []));
  const heldTo = (turn: number) =>
    (model.turns[turn]!.format as any).anyOf.flatMap(({ properties: { arguments: list } }) =>
      (list.items.anyOf ?? [list.items]).map(({ properties }) =>
        Object.values<any>(properties).map((each) => each.const),
      ),
    );
  return { written: writes.flatMap(({ runs }) => runs.flatMap(Object.values)), refusals, heldTo };
}

describe("a write to a record that is picked by its date", () => {
  test("runs on the next one alone, and the model is told which that is", async () => {
    const { written, refusals } = await run(
      "Cancel Kim's next lesson.",
      [search, cancel("L-10", "L-30", "L-20")],
      ["next"],
    );
    expect([written, refusals]).toEqual([
      ["L-20"],
      [expect.stringContaining("in the past, on 2031-03-03"), expect.stringContaining("That is L-20")],
    ]);
  });

  test.each([
    [
      ["future", "upcoming"],
      ["L-30", "L-20"],
    ],
    [["overdue", "past due"], ["L-10"]],
    [
      ["overdue", "no date"],
      ["L-10", "L-30", "L-20"],
    ],
  ])("that the model sorts as %j runs on %j", async (picks, expected) => {
    expect((await run("Cancel those of Kim.", [search, cancel("L-10", "L-30", "L-20")], picks)).written).toEqual(
      expected,
    );
  });

  test.each([
    [TODAY, "Cancel Kim's lesson on Friday."],
    ["Heute ist Mittwoch, 2031-03-12.", "Sag Kims Stunde am Freitag ab."],
  ])("has to be on the weekday that is named, after %j", async (instructions, task) => {
    expect((await run(task, [search, cancel("L-20", "L-30")], [], instructions)).written).toEqual(["L-30"]);
  });

  test("is the next of those that the request describes", async () => {
    const { written } = await run("Cancel Kim's next French horn lesson.", [search, cancel("L-30")], ["next"]);
    expect(written).toEqual(["L-30"]);
  });

  test.each([
    ["Kim leaves on Friday, so cancel L-20.", []],
    ["Cancel all of Kim's lessons except that on Friday.", ["exception"]],
  ])("need not be on the weekday in %j", async (task, picks) => {
    expect((await run(task, [search, cancel("L-20")], picks)).written).toEqual(["L-20"]);
  });

  test("is not pointed to another, if the request describes it but for the weekday", async () => {
    const { written, refusals } = await run("Kim fell on Thursday. Cancel her French horn.", [search, cancel("L-30")]);
    expect([written, refusals]).toEqual([[], [expect.stringContaining("Change no other in its place.")]]);
  });

  test("is not held to a date in the instructions that may not be today", async () => {
    const { written } = await run("Cancel the next.", [search, cancel("L-10")], ["next"], "Fees rose on 2031-03-12.");
    expect(written).toEqual(["L-10"]);
  });
});

describe("a search", () => {
  const within = (from: string, to: string) => step("find_lessons", { pupil: "Kim", from, to });

  test("on another day than the weekday that is named has to be made again on that", async () => {
    const { heldTo } = await run("What has Kim on Friday by 12, 2031?", [within("2031-03-12", "2031-03-12 12:00")]);
    expect(heldTo(1)).toEqual([
      ["Kim", "2031-03-14", "2031-03-14 12:00"],
      ["Kim", "2031-03-07", "2031-03-07 12:00"],
    ]);
  });

  test("for the next one that ends too soon has to be made again without its end", async () => {
    const { heldTo } = await run("When is Kim's next lesson?", [within("2031-03-12", "2031-03-12 18:00")], ["next"]);
    expect(heldTo(1)).toEqual([["Kim", "2031-03-12"]]);
  });
});

test.each([
  ["Book Kim a lesson at the first free hour.", { start: "2031-03-13 13:00" }, false],
  ["Book Kim a lesson at the first free hour.", { start: "2031-03-12T00:00:00" }, false],
  ["Book Kim a lesson at the first free hour.", { pupil: "Kim", start: "2031-03-13 16:00" }, false],
  ["Book Kim a lesson for all of tomorrow.", { start: "2031-03-13T00:00:00" }, true],
  ["Book Kim a lesson tomorrow at 1pm.", { start: "2031-03-13 13:00" }, true],
  ["Book Kim a lesson tomorrow at 1pm.", { start: "2031-03-13", hour: "13:00" }, true],
  ["Book Kim a lesson tomorrow at 1pm.", { start: "2031-03-13", hour: "15:00" }, false],
  ["Move Kim's lesson to tomorrow.", { lesson_id: "L-30", start: "2031-03-13 10:00" }, true],
  ["Move Kim's lesson to tomorrow.", { lesson_id: "L-30", start: "2031-03-13 18:00" }, false],
])("after %j, a write of %j runs: %s", async (task, args, runs) => {
  const { written } = await run(task, [search, step("book_lesson", args), step("book_lesson", args)]);
  expect(written).toEqual(runs ? Object.values(args) : []);
});

test.each([
  ["12:00", true],
  ["14:00", false],
])("with a time in words, a write of %s runs: %s", async (time, runs) => {
  const start = `2031-03-13 ${time}`;
  const { written } = await run(
    "Book Kim for noon tomorrow.",
    [search, step("book_lesson", { start })],
    ["time:12:00"],
  );
  expect(written).toEqual(runs ? [start] : []);
});
