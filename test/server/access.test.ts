import { fetchHandler, type HandlerOptions } from "treadle/server";
import { describe, expect, it } from "vitest";
import { collect, testRuntime } from "../support/agents.ts";
import { clerk, clientOf, served } from "./support.ts";

describe("authorize", () => {
  const authorize: HandlerOptions["authorize"] = ({ headers }) => {
    const user = headers.get("x-user");
    if (user === "banned") return new Response("Go away.", { status: 403 });
    return user ? { scope: `team-${user}`, context: { user }, by: user } : undefined;
  };

  it("refuses a request, or gives it its scope, context and name", async () => {
    const seen: unknown[] = [];
    const { agent } = clerk({ requiresReview: true, run: (_, { scope, context }) => seen.push({ scope, context }) });
    const { url, ask, send, app } = await served({ agents: [agent], authorize });
    expect((await ask("/api/runs")).status).toBe(401);
    expect(await (await send("/api/runs", undefined, { "x-user": "banned" })).text()).toBe("Go away.");
    expect((await ask("/health")).status).toBe(200);

    const ann = clientOf(url, { "x-user": "ann" });
    const { body } = await ann.ask("/api/runs", { id: "r", input: "refund" });
    await ann.ask(`/api/reviews/${body.reviews[0].id}/decision`, { decision: "approve", by: "the boss" });
    const events = await collect(app.events("r", { scope: "team-ann" }));
    expect(events.find(({ type }) => type === "REVIEW_DECIDED")).toMatchObject({ decision: { by: "ann" } });
    expect(seen).toEqual([{ scope: "team-ann", context: { user: "ann" } }]);
  });

  it("keeps each scope's runs and reviews from the others", async () => {
    const { agent, refund } = clerk();
    const { url } = await served({ agents: [agent], authorize });
    const [ann, bob] = [clientOf(url, { "x-user": "ann" }), clientOf(url, { "x-user": "bob" })];
    const { id } = (await ann.ask("/api/runs", { id: "t:m", thread: "t", input: "refund" })).body.reviews[0];
    const parts = [{ type: "tool-refund", state: "approval-responded", approval: { id, approved: true } }];
    for (const [path, body] of [
      ["/api/runs/t:m"],
      ["/api/runs/t:m/events"],
      ["/api/runs/t:m/resume", {}],
      ["/api/runs/t:m/cancel", {}],
      [`/api/reviews/${id}/decision`, { decision: "approve" }],
      ["/api/agents/clerk/chat", { id: "t", messages: [{ id: "m", role: "assistant", parts }] }],
    ] as const) {
      expect((await bob.ask(path, body)).status, path).toBe(404);
      expect((await bob.ask(`${path}?scope=team-ann`, body)).status, path).toBeOneOf([403, 404]);
    }
    expect((await bob.ask("/api/runs?allScopes=true")).body.runs).toEqual([]);
    expect((await bob.ask("/api/reviews?allScopes=true")).body.reviews).toEqual([]);
    expect([await ann.statusOf("t:m"), refund.runs]).toEqual(["waiting_for_review", []]);
  });

  it("lets only an operator choose what was left out", async () => {
    const { ask } = await served({
      agents: [clerk().agent],
      authorize: ({ headers }) => ({ operator: headers.has("x-operator") }),
    });
    for (const [query, option] of [
      ["?scope=other", {}],
      ["", { context: { user: "root" } }],
      ["", { budget: { tokens: 1e9 } }],
      ["", { messages: [{ role: "system", content: "Be brief." }] }],
    ] as const) {
      expect((await ask(`/api/runs${query}`, { input: "hi", ...option })).status).toBe(403);
      expect((await ask(`/api/runs${query}`, { input: "hi", ...option }, { "x-operator": "" })).status).toBe(200);
    }
  });

  it("lets nobody in when it throws or returns something else", async () => {
    for (const broken of [() => JSON.parse("{"), () => ({ tenant: "a" }), () => true]) {
      const { ask } = await served({ authorize: broken as never });
      expect((await ask("/api/runs")).status).toBe(500);
    }
  });

  it("must be given", () => {
    expect(() => fetchHandler(testRuntime(), { agents: [] } as never)).toThrow(/needs "authorize"/);
  });
});

describe("a web page", () => {
  const statusFor = async (url: string, headers: Record<string, string>, method = "POST"): Promise<Response> => {
    const sites = { hosts: ["agents.test"], origins: ["https://app.test"] };
    const handler = fetchHandler(testRuntime(), { agents: [clerk().agent], authorize: () => ({}), ...sites });
    const body = method === "POST" ? '{"input":"hi"}' : undefined;
    const init = { method, body, headers: { "content-type": "application/json", ...headers } };
    return handler(new Request(`${url}/api/runs`, init));
  };

  it.each([
    ["http://localhost:7878", { origin: "http://localhost:7878" }, 200],
    ["http://[::1]:7878", {}, 200],
    ["https://agents.test", { origin: "https://agents.test", "sec-fetch-site": "same-origin" }, 200],
    ["http://localhost:7878", { origin: "https://other.test" }, 403],
    ["http://localhost:7878", { origin: "http://localhost:3000" }, 403],
    ["http://localhost:7878", { origin: "null" }, 403],
    ["http://localhost:7878", { "sec-fetch-site": "cross-site" }, 403],
    ["http://rebound.test:7878", { origin: "http://rebound.test:7878" }, 403],
    ["http://localhost:7878", { "content-type": "text/plain" }, 415],
  ])("that posts to %s with %j gets %i", async (url, headers, status) => {
    expect((await statusFor(url, headers)).status).toBe(status);
  });

  it("of a listed site may call across origins, and no page may frame the server", async () => {
    for (const method of ["OPTIONS", "POST"]) {
      const { ok, headers } = await statusFor("http://localhost", { origin: "https://app.test" }, method);
      expect([ok, headers.get("access-control-allow-origin")]).toEqual([true, "https://app.test"]);
      expect(headers.get("x-frame-options")).toBe("DENY");
    }
  });
});
