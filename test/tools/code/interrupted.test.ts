import { codeMode, type Decision, forReview, TreadleError } from "treadle";
import { expect, test } from "vitest";
import { z } from "zod";
import { spy, testRuntime } from "../../support/agents.ts";
import { scripting } from "./support.ts";

const RETRIES = `for (let n = 0; n < 2; n++) {
  const result = await tools.charge().catch(() => undefined);
  if (result?.paid || result === 7 || result === "7") return [result];
}`;
const PAID = z.object({ paid: z.boolean() });
const UNKNOWN = /stopped at charge\({}\), which took effect, but whose result is unknown[\s\S]+do not make them again/;

/** What the model is told of a script whose charge is interrupted. The charge is never made twice. */
async function toldAfter(options: object, decision?: Decision): Promise<unknown> {
  const run = () => Promise.reject(new TreadleError("outcome_unknown", "The line dropped."));
  const charge = spy("charge", { run, ...options });
  const agent = scripting(RETRIES, [codeMode([charge])]);
  const app = testRuntime();
  const { reviews } = await app.run(agent, "Go.", { id: "r" });
  if (decision) await app.decide(reviews![0]!.id, decision);
  const { output } = await app.resume(agent, "r");
  expect([charge.runs.length, (await app.replay(agent, "r")).differences]).toEqual([1, []]);
  return output;
}

test.each([
  [{ paid: true }, PAID, '[{"paid":true}]'],
  ['{"paid":true}', PAID, '[{"paid":true}]'],
  ['{"paid":true}', undefined, '[{"paid":true}]'],
  ["7", z.number(), "[7]"],
  ['{"paid":true,"id":12345678901234567891}', undefined, '[{"paid":true,"id":"12345678901234567891"}]'],
  ["7", z.string(), '["7"]'],
])("the reported result %j reaches the script as its tool declares it", async (result, output, expected) =>
  expect(await toldAfter({ output }, { decision: "happened", result })).toBe(expected),
);

test.each([
  [undefined, PAID],
  [undefined, undefined],
  ["It went through.", PAID],
  ['{"paid":"no"}', z.object({ paid: z.coerce.boolean() })],
])("the reported result %j ends the script", async (result, output) =>
  expect(await toldAfter({ output }, { decision: "happened", result })).toMatch(UNKNOWN),
);

test("so does what onInterrupted finds, a result that is withheld, and an unknown outcome", async () => {
  const onInterrupted = () => ({ happened: true, result: { id: 1 } });
  expect(await toldAfter({ output: PAID, onInterrupted })).toMatch(UNKNOWN);
  expect(await toldAfter({ run: () => forReview({ paid: true }) }, { decision: "deny" })).toMatch(UNKNOWN);
  expect(await toldAfter({}, { decision: "abandon" })).toMatch(/stopped at charge\({}\), which may or may not/);
});
