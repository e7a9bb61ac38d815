// What the real server of test/live/redis.test.ts does not show.
import { createServer } from "node:net";
import { createServer as createTlsServer } from "node:tls";
import { reactAgent, redisSink } from "treadle";
import { scriptedModel } from "treadle/testing";
import { expect, onTestFinished, test } from "vitest";
import { portOf } from "../support/sockets.ts";

const row = await reactAgent({ model: scriptedModel(() => "ok") }).run("go");

test.each([
  ["7", "READONLY You can't write against a read only replica. script: 6b81, on @user_script:1."],
  ["6", "ERR Error running script (call to f_6b81): @user_script:1: @user_script: 1: -READONLY You can't write."],
])("a sink waits out a failover of Redis %s", async (_version, refusal) => {
  const replies = [`-${refusal}`, ":1"];
  const server = createServer((socket) => {
    socket.on("error", () => {});
    socket.on("data", (data) => {
      for (const [, command] of String(data).matchAll(/^\*\d+\r\n\$\d+\r\n(\w+)/gm))
        socket.write(`${command === "EVAL" ? replies.shift() : "+OK"}\r\n`);
    });
  });
  const sink = redisSink(`redis://127.0.0.1:${await portOf(server)}/out`, { outageTimeoutMs: 20_000 });
  onTestFinished(sink.close);
  expect([await sink.write(row), replies]).toEqual([true, []]);
});

test("a sink names its host over TLS", async () => {
  const names: string[] = [];
  const server = createTlsServer({
    SNICallback(name, done) {
      names.push(name);
      done(new Error("There is no certificate."));
    },
  });
  const sink = redisSink(`rediss://localhost:${await portOf(server, "localhost")}/out`);
  await expect(sink.write(row)).rejects.toMatchObject({ code: "redis_unavailable" });
  expect(names).toEqual(["localhost"]);
});
