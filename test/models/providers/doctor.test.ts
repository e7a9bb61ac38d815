import { expect, test } from "vitest";
import { folderWith } from "../../support/folders.ts";
import { cli } from "../../support/processes.ts";
import { anthropic } from "./strict/anthropic.ts";
import { type Asked, strictServer, type Turn } from "./strict/server.ts";

function receptionist({ last, body }: Asked): Turn {
  const guest = /Ada|Bo/.exec(last)?.[0];
  if (guest) return [{ name: "find_room", args: { guest } }];
  return [body.tools ? last : "one two three"];
}

async function doctor(respond: (asked: Asked) => Turn, isDown = false) {
  const server = Object.assign(await strictServer(anthropic, respond), { isDown });
  const model = JSON.stringify({ model: "anthropic:claude-opus-5-5", baseURL: server.url, apiKey: "stand-in-key" });
  const { code, stdout } = await cli(["doctor", "--model", model], { cwd: folderWith() });
  return { code, stdout, statuses: stdout.match(/^\w+/gm) };
}

test("treadle doctor passes a model that answers, calls, goes on, fits a schema and streams", async () => {
  expect(await doctor(receptionist)).toMatchObject({ code: 0, statuses: Array(5).fill("ok") });
});

test("it names what fails, and goes on to the rest", async () => {
  const { code, stdout, statuses } = await doctor(() => ["Room 12, I think."]);
  expect([code, statuses]).toEqual([1, ["ok", "FAILED", "FAILED", "FAILED", "ok"]]);
  expect(stdout).toContain('Asked "Which room is Ada in?" No tool was called: "Room 12, I think."');
});

test("it stops at a model that cannot be reached", async () => {
  expect((await doctor(receptionist, true)).statuses).toEqual(["FAILED", ...Array(4).fill("skipped")]);
});
