import { askUser, codeMode, sleepUntil, waitForSignal } from "treadle";
import { expect, onTestFinished, test, vi } from "vitest";
import { gate, spy, testRuntime } from "../../support/agents.ts";
import { scripting } from "./support.ts";

const HOUR = 3_600_000;

async function started(code: string) {
  const note = spy("note");
  const tools = [
    spy("ask", { effect: "read", run: () => askUser({ message: "Which?" }) }),
    spy("wait", { effect: "read", run: ({ name = "paid" }) => waitForSignal(name) }),
    spy("nap", { effect: "read", run: () => sleepUntil(Date.now() + HOUR) }),
    spy("read", { effect: "read" }),
    note,
  ];
  const agent = scripting(code, [codeMode(tools)]);
  const app = testRuntime();
  const first = await app.run(agent, "Go.", { id: "r" });
  const differences = async () => (await app.replay(agent, "r")).differences;
  return { app, first, note, differences, resume: () => app.resume(agent, "r") };
}

test.each([
  "Promise.race([tools.wait().then(() => 1), tools.nap().then(() => 2)])",
  "Promise.any([tools.ask(), tools.nap()])",
  "Promise.race([tools.read(), tools.wait()])",
  "Promise.race([tools.read().then(() => tools.ask())])",
])("%s is refused, leaves nothing open, and replays the same", async (race) => {
  const { app, first, note, differences } = await started(`try { await ${race}; } catch {} await tools.note();`);
  expect(first.output).toMatch(/cannot be under way during Promise.race.+own deadline/);
  expect([note.runs, await app.reviews(), await differences()]).toEqual([[], [], []]);
});

test("waits may come after a race, and together", async () => {
  const { app, first, resume } = await started(
    "await Promise.race([tools.read(), tools.read()]); return Promise.all([tools.ask(), tools.wait()])",
  );
  await app.decide(first.reviews![0]!.id, { decision: "answer", value: "A" });
  await app.signal("r", "paid", 20);
  expect((await resume()).output).toBe('["A",20]');
});

test("waits end in the order of their arrivals, however late the run is resumed, and so in a replay", async () => {
  vi.useFakeTimers({ toFake: ["Date"] });
  onTestFinished(() => void vi.useRealTimers());
  const { app, first, resume, differences } = await started(`const order = [];
    const waits = { late: tools.wait({ name: "late" }), ask: tools.ask(), nap: tools.nap(), early: tools.wait() };
    await Promise.all(Object.entries(waits).map(([name, wait]) => wait.then(() => order.push(name))));
    return order.join();`);
  await app.signal("r", "paid", 1);
  vi.setSystemTime(Date.now() + 2 * HOUR);
  await app.decide(first.reviews![0]!.id, { decision: "answer", value: "A" });
  vi.setSystemTime(Date.now() + HOUR);
  await app.signal("r", "late", 1);
  expect([(await resume()).output, await differences()]).toEqual(["early,nap,ask,late", []]);
});

test("a wait holds up a write that was made with it, and not one that the script went on to make", async () => {
  const together = await started("await Promise.all([tools.wait(), tools.note()])");
  expect([together.first.status, together.note.runs]).toEqual(["queued", []]);
  const later = await started("tools.wait(); await tools.read(); return tools.note()");
  expect([later.first.status, later.note.runs]).toEqual(["completed", [{}]]);
});

test.each([
  "return Promise.race([tools.slow(), tools.fast().then(() => tools.next())]).finally(() => tools.open())",
  "tools.slow(); await tools.fast(); await Promise.all([tools.open(), tools.broken()])",
])("a replay gives overlapping reads their first order: %s", async (code) => {
  const opened = gate();
  const read = (name: string, run?: () => unknown) => spy(name, { effect: "read", run });
  const tools = [read("slow", () => opened.opened), read("fast"), read("next"), read("open", () => opened.open())];
  const agent = scripting(code, [codeMode([...tools, read("broken", () => Promise.reject(new Error("Broken.")))])]);
  const app = testRuntime();
  expect((await app.run(agent, "Go.", { id: "r" })).output).toMatch(/next done|Broken/);
  expect((await app.replay(agent, "r")).differences).toEqual([]);
});
