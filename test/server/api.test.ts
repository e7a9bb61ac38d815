import { Validator } from "@cfworker/json-schema";
import { reactAgent } from "treadle";
import { fetchHandler } from "treadle/server";
import { scriptedModel } from "treadle/testing";
import { describe, expect, it } from "vitest";
import { collect, gate, testRuntime } from "../support/agents.ts";
import { until } from "../support/processes.ts";
import { clerk, eventsIn, served } from "./support.ts";

describe("starting a run", () => {
  it("waits for the result, and gives the same one for the same id", async () => {
    const { agent, model } = clerk();
    const { ask } = await served({ agents: [agent] });
    const start = () => ask("/api/runs", { id: "a/b c", input: "hello" });
    const [first, second] = await Promise.all([start(), start()]);
    expect(first.body).toMatchObject({ id: "a/b c", status: "completed", output: "Noted: hello" });
    expect([second.body, (await start()).body]).toEqual([first.body, first.body]);
    expect(model.requests).toHaveLength(1);
    expect((await ask("/api/runs/a%2Fb%20c")).body).toMatchObject({ ...first.body, agent: "clerk" });
    expect(await ask("/api/runs", { id: "a/b c", input: "other" })).toMatchObject({
      status: 409,
      body: { error: { code: "id_conflict" } },
    });
  });

  it.each([
    ["12345678901234567891", '"12345678901234567891"'],
    ["100000000000000000000", "100000000000000000000"],
  ])("does not round the number %s", async (sent, read) => {
    const { url } = await served({ agents: [clerk().agent] });
    const request = {
      method: "POST",
      headers: { "content-type": "application/json" },
      body: `{"input": {"n": ${sent}}}`,
    };
    const { output } = (await (await fetch(`${url}/api/runs`, request)).json()) as { output: string };
    expect(output.replace(/\s/g, "")).toContain(`"n":${read}`);
  });

  it("streams the deltas and ends at a pause", async () => {
    const { send } = await served({ agents: [clerk().agent] });
    const events = await collect(eventsIn(await send("/api/runs", { input: "hello there", respond: "stream" })));
    expect(events.flatMap((event) => (event.type === "TEXT_DELTA" ? event.text : [])).join("")).toBe(
      "Noted: hello there",
    );
    const paused = await collect(eventsIn(await send("/api/runs", { input: "refund", respond: "stream" })));
    expect(paused.at(-1)).toMatchObject({ type: "RUN_FINISHED", result: { status: "waiting_for_review" } });
  });

  it("detaches, and says where the run is", async () => {
    const { ask } = await served({ agents: [clerk().agent] });
    const { status, headers } = await ask("/api/runs?scope=acme", { input: "hello", respond: "detach" });
    expect(status).toBe(202);
    await until(async () => (await ask(headers.get("location")!)).body.status === "completed");
  });

  it.each([
    ["/api/runs", {}, 400, /input/],
    ["/api/runs", { input: "x", model: "other" }, 400, /model/],
    ["/api/runs", { input: "x", key: 1, thread: "t" }, 400, /not both/],
    ["/api/runs", { input: JSON.parse("[".repeat(200) + "]".repeat(200)) }, 400, /nested/],
    ["/api/runs", { input: "x", agent: "nobody" }, 404, /These are: clerk/],
    ["/api/runs?limit=501", undefined, 400, /limit/],
    ["/api/runs?after=x", undefined, 400, /cursor/],
    ["/api/runs/%zz", undefined, 400, /percent/],
    ["/api/runs/none/events", undefined, 404, /no run/],
    ["/api/runs/none/cancel", undefined, 405, /POST/],
    ["/api/nothing", undefined, 404, /openapi/],
  ])("says what is wrong with %s %j", async (path, body, status, message) => {
    const { ask } = await served({ agents: [clerk().agent] });
    expect(await ask(path, body)).toMatchObject({
      status,
      body: { error: { message: expect.stringMatching(message) } },
    });
  });
});

it("lists runs and reviews by filter, a page at a time", async () => {
  const { ask } = await served({ agents: [clerk().agent] });
  for (const id of "abcde") await ask("/api/runs", { id, input: id === "c" ? "hello" : "refund" });
  const pages = async (path: string, name: string, field: string): Promise<string[]> => {
    const found = [];
    for (let after = ""; ; ) {
      const { body } = await ask(`${path}${after}`);
      found.push(body[name].map((item: any) => item[field]).join(""));
      if (!body.next) return found;
      after = `&after=${body.next}`;
    }
  };
  expect(await pages("/api/runs?limit=2", "runs", "id")).toEqual(["ed", "cb", "a"]);
  expect(await pages("/api/runs?limit=2&status=waiting_for_review", "runs", "id")).toEqual(["ed", "ba"]);
  expect(await pages("/api/reviews?limit=3", "reviews", "runId")).toEqual(["abd", "e"]);
});

describe("a decision", () => {
  it("is applied once, and the run goes on by itself", async () => {
    const { agent, refund } = clerk();
    const { ask, statusOf } = await served({ agents: [agent] });
    const path = `/api/reviews/${(await ask("/api/runs", { id: "r", input: "refund" })).body.reviews[0].id}/decision`;
    expect((await ask(path, { decision: "retry" })).status).toBe(422);
    expect((await ask(path, { decision: "approve", args: {} })).status).toBe(400);
    const both = await Promise.all([1, 2].map(() => ask(path, { decision: "edit", args: { order: "o-2" } })));
    expect(both.map(({ status }) => status).sort()).toEqual([200, 409]);
    await until(async () => (await statusOf("r")) === "completed");
    expect(refund.runs).toEqual([{ order: "o-2" }]);
  });

  it("comes too late for a cancelled run, whose thread moves on", async () => {
    const { ask, statusOf } = await served({ agents: [clerk().agent] });
    const { body } = await ask("/api/runs", { id: "r", thread: "t", input: "refund" });
    expect((await ask("/api/runs", { id: "next", thread: "t", input: "hello" })).body.status).toBe("queued");
    expect((await ask("/api/runs/r/cancel", { reason: "No." })).body).toMatchObject({ status: "cancelled" });
    expect((await ask(`/api/reviews/${body.reviews[0].id}/decision`, { decision: "approve" })).status).toBe(410);
    await until(async () => (await statusOf("next")) === "completed");
  });
});

it("resumes a run with a higher budget", async () => {
  const { ask } = await served({ agents: [clerk({}).agent], budget: { toolCalls: 0 } });
  expect((await ask("/api/runs", { id: "r", input: "refund" })).body.reason.code).toBe("budget_exceeded");
  expect((await ask("/api/runs/r/resume", { budget: { toolCalls: 1 } })).body.status).toBe("completed");
});

describe("limits", () => {
  it("refuses a large body, whether or not its length is given", async () => {
    const { ask, url } = await served({ agents: [clerk().agent], maxBodyBytes: 1000 });
    expect((await ask("/api/runs", { input: "x".repeat(3_000_000) })).body.error.message).toMatch(/1000 bytes/);
    const body = new Blob([JSON.stringify({ input: "x".repeat(200_000) })]).stream();
    expect((await fetch(`${url}/api/runs`, { method: "POST", body, duplex: "half" } as RequestInit)).status).toBe(413);
    expect((await ask("/api/runs", { input: "x" })).status).toBe(200);
  });

  it("answers 429 when the backlog is full, and stores nothing", async () => {
    const held = gate();
    const { agent, refund } = clerk({ run: () => held.opened });
    const { ask, app } = await served({ agents: [agent], concurrency: 2, backlog: 3 });
    const answers = await Promise.all(
      [..."abcdefgh"].map((id) => ask("/api/runs", { id, input: "refund", respond: "detach" })),
    );
    const refused = answers.filter(({ status }) => status === 429);
    expect(refused[0]?.headers.get("retry-after")).toBe("1");
    expect([refused.length, (await app.runs()).length]).toEqual([3, 5]);
    await until(() => refund.runs.length === 2);
    expect((await ask("/health")).body).toEqual({ status: "ok", running: 2, backlog: 3, streams: 0 });
    held.open();
    await until(async () => (await app.runs({ status: "completed" })).length === 5);
  });

  it("does not let one busy thread take every place", async () => {
    const held = gate();
    const { ask } = await served({ agents: [clerk({ run: () => held.opened }).agent], concurrency: 2 });
    for (const id of "abcd") await ask("/api/runs", { id, thread: "busy", input: "refund", respond: "detach" });
    expect((await ask("/api/runs", { input: "hello" })).body.status).toBe("completed");
    held.open();
  });
});

it("keeps the cause of a fault in its log, and answers 503 once closed", async () => {
  const notices: string[] = [];
  const agent = reactAgent({ model: scriptedModel(["Hi."]), tools: ["not_registered"] });
  const { ask, app } = await served({ agents: [agent] }, { onNotice: ({ text }) => notices.push(text) });
  const { status, body } = await ask("/api/runs", { input: "hello" });
  expect([status, JSON.stringify(body).includes("not_registered")]).toEqual([500, false]);
  expect(notices.join()).toMatch(/not_registered/);
  await app.close();
  expect((await ask("/health")).status).toBe(503);
});

it("describes its answers in an OpenAPI document, wherever it is mounted", async () => {
  const options = { agents: [clerk().agent], authorize: () => ({}), basePath: "/agents" };
  const handler = fetchHandler(testRuntime(), options);
  const ask = async (path: string, body?: object): Promise<any> => {
    const init = body && {
      method: "POST",
      body: JSON.stringify(body),
      headers: { "content-type": "application/json" },
    };
    return (await handler(new Request(`http://localhost/agents${path}`, init))).json();
  };
  const document = await ask("/openapi.json");
  expect(document.servers).toEqual([{ url: "/agents" }]);
  const text = JSON.stringify(document);
  for (const [, name] of text.matchAll(/"\$ref":"([^"]*)"/g))
    expect(document.components.schemas).toHaveProperty([name!.replace("#/components/schemas/", "")]);

  const { paths, components } = JSON.parse(text.replaceAll("#/components/schemas/", "#/$defs/"));
  const fits = (path: string, method: string, value: unknown): void => {
    const { schema } = paths[path][method].responses[200].content["application/json"];
    expect(new Validator({ ...schema, $defs: components.schemas }, "2020-12").validate(value).errors).toEqual([]);
  };
  fits("/api/runs", "post", await ask("/api/runs", { id: "r", input: "refund" }));
  fits("/api/runs/{id}", "get", await ask("/api/runs/r"));
  for (const path of ["/api/runs", "/api/reviews", "/api/agents", "/health"]) fits(path, "get", await ask(path));
  fits("/api/runs/{id}/cancel", "post", await ask("/api/runs/r/cancel", {}));
});
