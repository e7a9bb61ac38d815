import { memory, reactAgent, runtime, sleepUntil } from "treadle";
import { scriptedModel } from "treadle/testing";
import { expect, test } from "vitest";
import { call, gate, spy, testRuntime } from "../support/agents.ts";
import { until } from "../support/processes.ts";

test("a run that once could not be woken is woken again after it has been resumed", async () => {
  const nap = spy("nap", { secrets: ["KEY"], run: () => sleepUntil(new Date(Date.now() + 100)) });
  const model = scriptedModel([call("nap", { n: 1 }), call("nap", { n: 2 }), "Done."]);
  const agent = reactAgent({ model, tools: [nap] });
  const store = memory();
  const reader = testRuntime({ store });
  const before = runtime({ store, secrets: () => "a-secret" });
  await before.run(agent, "Go.", { id: "r" });
  await before.close();

  let secret: string | undefined;
  const refused = gate();
  const app = testRuntime({ store, agents: [agent], secrets: () => secret, onNotice: refused.open });
  await refused.opened;
  secret = "a-secret";
  await app.resume(agent, "r");
  await until(async () => (await reader.result("r"))?.status === "completed");
  expect(nap.runs).toHaveLength(2);
});
