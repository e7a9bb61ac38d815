import { expect, test } from "vitest";
import { Rounds, widthFor } from "../../../src/models/local/rounds.ts";
import { threadGovernor } from "../../../src/models/local/threads.ts";
import { gate } from "../../support/agents.ts";

test("the threads follow the cores that are free, down to one and back up to the most", () => {
  const load = { elapsed: 0, free: 0 };
  const threadsNow = threadGovernor(4, () => ({ ...load }));
  const after = (elapsed: number, cores: number) => {
    load.elapsed += elapsed;
    load.free += elapsed * cores;
    return threadsNow();
  };
  expect([3.9, 3.2, 0.2, 2, 16].map((cores) => after(300, cores))).toEqual([4, 3, 1, 2, 4]);
  expect([after(10, 0), after(300, Number.NaN)]).toEqual([4, 4]);
});

test("a round is widened only for tokens that are likely to be of use", () => {
  const offers = (count: number, known: number, ...chances: number[]) =>
    Array.from({ length: count }, (_, lane) => ({ lane, known, chances }));
  expect([offers(1, 1), offers(1, 1, 0.4, 0.2, 0.1), offers(4, 1, 0.3)].map(widthFor)).toEqual([1, 1, 1]);
  expect([offers(1, 1, 0.9, 0.8, 0.7), offers(1, 3), offers(4, 1, 0.9)].map(widthFor)).toEqual([4, 4, 2]);
  expect(widthFor(offers(4, 1, 0.9, 0.7, 0.2))).toBe(4);
  expect(widthFor(offers(16, 100))).toBe(4);
});

test("replies step together, and one that is held up or fails does not stop the others", async () => {
  const rounds = new Rounds(() => {});
  const step = (lane: number) => rounds.step({ lane, known: 2, chances: [] }, async (width) => width);
  expect(await Promise.all([0, 1].map((lane) => rounds.join(() => step(lane))))).toEqual([2, 2]);
  const reader = gate();
  const slow = rounds.join(() => reader.opened);
  const failing = rounds.join(() =>
    rounds.step({ lane: 0, known: 2, chances: [] }, () => Promise.reject(new Error("no"))),
  );
  const settled = await Promise.allSettled([failing, rounds.join(() => step(1))]);
  expect(settled.map(({ status }) => status)).toEqual(["rejected", "fulfilled"]);
  reader.open();
  await slow;
});
