import { spawn } from "node:child_process";
import { once } from "node:events";
import { expect, test } from "vitest";
import { ROOT } from "../support/processes.ts";
import { isolated } from "./cluster/isolated.mjs";

test("the cluster suite passes, in a network namespace that has only loopback", async () => {
  const vitest = ["node_modules/vitest/vitest.mjs", "run", "--config", "test/live/cluster/vitest.config.ts"];
  const [program, ...args] = isolated([process.execPath, ...vitest]);
  const [code] = await once(spawn(program!, args, { cwd: ROOT, stdio: "inherit" }), "exit");
  expect(code).toBe(0);
});
