import { Readable } from "node:stream";
import { reactAgent, TreadleError } from "treadle";
import { scriptedModel } from "treadle/testing";
import { describe, expect, test } from "vitest";
import { z } from "zod";
import { call, collect, gate, lastText, spy, testRuntime } from "../support/agents.ts";
import { folderWith } from "../support/folders.ts";
import { until } from "../support/processes.ts";

const echo = (respond: (text: string) => any = (text) => `re: ${text}`) =>
  scriptedModel((request) => respond(lastText(request)));
const outcomes = async (rows: AsyncIterable<any>) => (await collect(rows)).map((row) => row.output ?? row.reason.code);
const numbers = (count: number) => Array.from({ length: count }, (_, n) => n);
const ticks = async (count: number) => {
  for (let tick = 0; tick < count; tick++) await new Promise(setImmediate);
};

describe("runAll", () => {
  test("takes an array, an iterable or a stream, keeps every column and sends only the inputs", async () => {
    const model = echo();
    const agent = reactAgent({ model, input: z.object({ text: z.string() }) });
    const records = [
      { text: "a", private: 1 },
      { text: "b", private: 2 },
    ];
    for (const source of [
      records,
      new Set(records),
      Readable.from(records),
      Readable.toWeb(Readable.from(records)) as any,
    ]) {
      expect((await collect(testRuntime().runAll(agent, source))).map(({ input }) => input)).toEqual(records);
    }
    expect(JSON.stringify(model.requests)).not.toContain("private");
    await expect(agent.run(records as any)).rejects.toThrow("runAll");
  });

  test("runs so many at once, and yields in input order or as completed", async () => {
    let [running, most] = [0, 0];
    const agent = reactAgent({
      model: echo(async (text) => {
        most = Math.max(most, ++running);
        await ticks(text === "0" ? 200 : 1);
        running--;
        return text;
      }),
    });
    expect((await outcomes(testRuntime().runAll(agent, numbers(9), { concurrency: 3 }))).join("")).toBe("012345678");
    expect(
      (await outcomes(testRuntime().runAll(agent, numbers(9), { concurrency: 3, order: "completed" }))).at(-1),
    ).toBe("0");
    expect(most).toBe(3);
  });

  test("reads no further ahead of a slow reader than a few times its concurrency", async () => {
    let read = 0;
    const endless = (function* () {
      for (;;) yield ++read;
    })();
    for await (const _ of testRuntime().runAll(reactAgent({ model: echo() }), endless, { concurrency: 2 })) {
      await ticks(100);
      break;
    }
    expect(read).toBeLessThan(20);
  });

  test("goes on with a job: equal records are told apart, and an edited or reordered one never gets another's answer", async () => {
    let n = 0;
    const [agent, app] = [reactAgent({ model: echo((text) => `${text}${++n}`) }), testRuntime()];
    const pass = async (records: string, more = {}) =>
      (await outcomes(app.runAll(agent, [...records], { job: "j", concurrency: 1, ...more }))).join(" ");
    expect(await pass("aabaaaa")).toBe("a1 a2 b3 a4 a5 a6 a7");
    expect(await pass("bacaaaaaa")).toBe("b3 a1 c8 a2 a4 a5 a6 a7 a9");
    expect([await pass("ab", { fresh: true }), await pass("ba"), await pass("abc", { limit: 1 })]).toEqual([
      "a10 b11",
      "b11 a10",
      "a10",
    ]);
  });

  test("lists a job's latest start under its name, and prunes all its starts", async () => {
    const [agent, app] = [reactAgent({ model: echo() }), testRuntime()];
    for (const records of [["a", "b"], ["c"]]) await collect(app.runAll(agent, records, { job: "j", fresh: true }));
    expect([(await app.runs({ job: "j" })).map(({ job }) => job), await app.prune({ job: "j" })]).toEqual([["j@2"], 3]);
  });

  test("fails a record whose id is missing, or is known with other content", async () => {
    const [agent, app] = [reactAgent({ model: echo(), prompt: "{text}" }), testRuntime()];
    const pass = (text: string, more = {}) =>
      outcomes(
        app.runAll(agent, [{ id: 1, text }, { text: "no id" }], { job: "j", id: (record: any) => record.id, ...more }),
      );
    expect(await pass("old")).toEqual(["re: old", "invalid_input"]);
    expect([(await pass("new"))[0], (await pass("new", { retryFailed: true }))[0], (await pass("new"))[0]]).toEqual([
      "id_conflict",
      "re: new",
      "re: new",
    ]);
  });

  test("sees the records before a source's error through, and then throws it", async () => {
    const seen: unknown[] = [];
    async function* broken() {
      yield "a";
      throw new Error("the disk is on fire");
    }
    const reading = async () => {
      for await (const row of testRuntime().runAll(reactAgent({ model: echo() }), broken())) seen.push(row.output);
    };
    await expect(reading()).rejects.toThrow("on fire");
    expect(seen).toEqual(["re: a"]);
  });
});

describe("a record's failure", () => {
  function flaky(times: number, error = new TreadleError("bad_request", "No.")) {
    let left = times;
    const [model, app] = [echo((text) => (text === "b" && left-- > 0 ? error : text)), testRuntime()];
    return {
      model,
      pass: (more = {}) =>
        outcomes(
          app.runAll(reactAgent({ model, retry: { attempts: 1 } }), [..."abcd"], { job: "j", concurrency: 1, ...more }),
        ),
    };
  }

  test("is recorded, and tried again only on request", async () => {
    const { pass, model } = flaky(1);
    for (const _ of [1, 2]) expect(await pass()).toEqual(["a", "bad_request", "c", "d"]);
    for (const more of [{ retryFailed: true }, {}]) expect(await pass(more)).toEqual([..."abcd"]);
    expect(model.requests).toHaveLength(5);
  });

  test("may be retried at once, or stop the job", async () => {
    expect(await flaky(2).pass({ onFailure: "retry" })).toEqual([..."abcd"]);
    expect(await flaky(3).pass({ onFailure: "retry" })).toEqual(["a", "bad_request", "c", "d"]);
    expect(await flaky(1).pass({ onFailure: "stop" })).toEqual(["a", "bad_request"]);
  });

  test("that is not its own stops the job early, and leaves the rest to resume", async () => {
    const { pass } = flaky(1, new TreadleError("no_quota", "Out of credit."));
    expect([await pass(), await pass()]).toEqual([["a", "no_quota"], [..."abcd"]]);
  });

  test("that only it meets at the server does not hold the job up for ever", async () => {
    expect(await flaky(9, new TreadleError("unavailable", "Oops.", { detail: { status: 500 } })).pass()).toEqual([
      "a",
      "unavailable",
      "c",
      "d",
    ]);
  });
});

test("an error of onRow ends the job", async () => {
  const onRow = () => expect.fail("The disk is full.");
  await expect(collect(testRuntime().runAll(reactAgent({ model: echo() }), numbers(20), { onRow }))).rejects.toThrow(
    "disk is full",
  );
});

describe("keys", () => {
  test("never run a record that was edited since an earlier pass left it unfinished", async () => {
    let down = true;
    const model = echo((text) => (down ? new TreadleError("no_quota", "No.") : text));
    const [agent, app] = [reactAgent({ model }), testRuntime()];
    const pass = (records: string[]) => outcomes(app.runAll(agent, records, { job: "j", key: () => "k" }));
    await pass(["pay 1000", "moved"]);
    down = false;
    expect(await pass(["pay 10", "new", "moved"])).toEqual(["pay 10", "new", "moved"]);
    expect(model.requests.map(lastText)).toEqual(["pay 1000", "pay 10", "new", "moved"]);
  });

  test("wait behind such a record if it is half done", async () => {
    const model = echo((text) =>
      text === "old" ? call("pay") : text === "new" ? "ok" : new TreadleError("no_quota", "No."),
    );
    const [agent, app] = [reactAgent({ model, tools: [spy("pay")] }), testRuntime()];
    const pass = async (record: string) =>
      (await collect(app.runAll(agent, [record], { job: "j", key: () => "k" })))[0]!;
    const { id } = await pass("old");
    expect((await pass("new")).reason).toEqual({ code: "queued", message: expect.stringContaining(id) });
    await app.cancel(id);
    expect((await pass("new")).output).toBe("ok");
  });

  test("keep their order, and a slow one with a long queue holds up no other", async () => {
    const [slow, seen] = [gate(), [] as number[]];
    const model = echo(async (text) => {
      if (text === "0") await slow.opened;
      seen.push(Number(text));
      return text;
    });
    const rows = collect(
      testRuntime().runAll(reactAgent({ model }), numbers(2000), { key: (n) => (n < 1000 ? 1 : "1"), concurrency: 2 }),
    );
    await until(() => seen.length === 1000);
    slow.open();
    expect((await rows).map(({ input, output }) => input - Number(output))).toEqual(Array(2000).fill(0));
    expect(seen).toEqual([...numbers(2000).slice(1000), ...numbers(1000)]);
  });

  test("yield a parked record's row and queue those behind it, while others go on", async () => {
    const model = echo((text) => (text === "a1" ? call("pay") : "ok"));
    const [agent, app] = [reactAgent({ model, tools: [spy("pay", { requiresReview: true })] }), testRuntime()];
    const pass = async () =>
      (await collect(app.runAll(agent, ["a1", "b1", "a2", "b2"], { job: "j", key: (text) => text[0]! }))).map(
        ({ status }) => status,
      );
    expect(await pass()).toEqual(["waiting_for_review", "completed", "queued", "completed"]);
    await app.decide((await app.reviews({ job: "j" }))[0]!.id, { decision: "approve" });
    expect(await pass()).toEqual(Array(4).fill("completed"));
  });
});

test("an input that names a file sends it, and one that is missing, outside the root or no image fails alone", async () => {
  const png = Buffer.from("89504e470d0a1a0a", "hex");
  const folder = folderWith({ "scans/a.png": png, "scans/notes.png": "text", "private.png": png });
  const model = echo(() => "seen");
  const agent = reactAgent({
    model,
    input: { type: "object", properties: { scan: { type: "string", format: "file-path" } } },
  });
  const records = ["a.png", "gone.png", "../private.png", "notes.png"].map((scan) => ({ scan }));
  const rows = await collect(testRuntime().runAll(agent, records, { fileRoot: `${folder}/scans` }));
  expect(rows.map((row) => row.output ?? row.reason?.message)).toEqual([
    "seen",
    ...["no file", "outside", "not a PNG"].map((why) => expect.stringContaining(why)),
  ]);
  expect(model.requests[0]!.messages[0]!.content[1]).toMatchObject({
    mediaType: "image/png",
    data: png.toString("base64"),
  });
  await expect(agent.run(records[0])).rejects.toThrow("fileRoot");
});
