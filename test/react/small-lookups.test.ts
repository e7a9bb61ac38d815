// An agent whose tools state no effect and answer in prose, as a first one mostly does.
import { reactAgent } from "treadle";
import { describe, expect, test } from "vitest";
import { z } from "zod";
import { lastText, spy } from "../support/agents.ts";
import { actionsOf, finish, giveUp, guidedModel, step } from "../support/steps.ts";

const LOOKUPS = ["find_guest", "list_stays", "get_room", "lookup"];
const TASK = "On which floor is Mara's room?";
const found = step("find_guest", { name: "Mara" });
const withRoom = [found, step("list_stays", { guest: "G-41" }), step("get_room", { room: "R-17" })];

async function run(steps, { picks = LOOKUPS, output = z.object({ floor: z.string() }), task = TASK }: any = {}) {
  const refuse = () => {
    throw new Error("There is no such room.");
  };
  const tools = [
    spy("find_guest", { input: { name: "string" }, run: () => "Guest G-41" }),
    spy("list_stays", { input: { guest: "string" }, run: () => "A stay in room R-17" }),
    spy("get_room", {
      input: { room: "string" },
      run: ({ room }) => (room === "R-17" ? "On the mezzanine" : refuse()),
    }),
    spy("check_out", { input: { room: "string" }, run: ({ room }) => (room === "R-17" ? "Checked out." : refuse()) }),
  ];
  const model = guidedModel(steps, picks);
  return { ...(await reactAgent({ model, tools, output }).run(task)), model };
}

describe("tools that state no effect", () => {
  test("are sorted once, and a lookup is not taken for the end of the work", async () => {
    const { output, model } = await run([...withRoom, finish({ floor: "mezzanine" })]);
    expect(output).toEqual({ floor: "mezzanine" });
    expect(model.questions.filter(({ format }) => JSON.stringify(format).includes("reads")).length).toBe(1);
    expect(lastText(model.turns[1])).not.toContain("That is done");
  });

  test("hold the model to the lookup that it skipped, once another has refused its id", async () => {
    const { model } = await run([found, step("get_room", { room: "G-41" }), ...withRoom.slice(1), giveUp("No.")]);
    expect(actionsOf(model.turns[2])).toEqual(["list_stays"]);
  });

  test.each(["list_stays('G-41')", "the guest's room"])(
    "do not run on %j, which only tells of a value",
    async (room) => {
      const { trace } = await run([found, step("check_out", { room }), giveUp("No.")]);
      expect(trace[1]?.calls[0]?.observation).toMatch(/^Not run: /);
    },
  );

  test("get the checks on writes with no id among their arguments, once they are sorted", async () => {
    const { trace } = await run([step("check_out", { room: "the blue one" }), giveUp("No.")], { picks: ["question"] });
    expect(trace[0]?.calls[0]?.observation).toContain("nobody asked for check_out");
  });
});

describe("a field whose text is in no result", () => {
  const statusOf = async (steps, picks, output?) =>
    (await run(steps, { picks: [...LOOKUPS, ...picks], output })).status;
  const failed = [found, step("get_room", { room: "G-41" })];

  test("never stands if it only says that the fact is missing", async () => {
    expect(await statusOf([...withRoom, finish({ floor: "Not available" })], ["missing", "blank"])).toBe("failed");
    expect(await statusOf([...withRoom, finish({ floor: "" })], [])).toBe("failed");
    const excuse = finish({ floor: "I was unable to find the floor." });
    expect(await statusOf([...failed, excuse], ["fact", "detail"])).toBe("failed");
  });

  test("stands as an inference if it is given again, but not after a failure", async () => {
    expect(await statusOf([...withRoom, finish({ floor: "first" })], [])).toBe("completed");
    expect(await statusOf([...failed, finish({ floor: "first" })], [])).toBe("failed");
  });

  test("stands if it is a message, or if a flag beside it tells what became of the task", async () => {
    const [reply, flagged] = [z.object({ reply: z.string() }), z.object({ found: z.boolean(), floor: z.string() })];
    expect(await statusOf([...failed, finish({ reply: "I found no room of hers." })], [], reply)).toBe("completed");
    expect(await statusOf([...failed, finish({ found: false, floor: "" })], [], flagged)).toBe("completed");
  });
});

describe("a value that is in a result", () => {
  const output = z.object({ guest: z.string() });

  test("does not stand after a failure, if the model's thought says that it could not do it", async () => {
    const steps = [found, step("get_room", { room: "G-41" }), finish({ guest: "G-41" })];
    const statusIf = async (thought) => (await run(steps, { picks: [...LOOKUPS, thought], output })).status;
    expect([await statusIf("failed"), await statusIf("done")]).toEqual(["failed", "completed"]);
  });

  test("does not stand for a write that failed", async () => {
    const steps = [found, step("check_out", { room: "G-41" }), withRoom[1], finish({ guest: "G-41" })];
    const { reason } = await run(steps, { picks: LOOKUPS.slice(0, 3), output, task: "Check the guest Mara out." });
    expect(reason?.message).toContain("check_out has failed");
  });
});
